//! Sensors and hubs with a real Kafka and a real OpenSearch. `make test-cluster` runs these.
#![cfg(target_os = "linux")]

mod outages;
mod program;
mod site;
mod split_scan;
mod stored;
mod traffic;
