//! TLS and SASL.

use servers::Kafka;

use super::site::{Broker, Site};
use crate::harness::{PROBE_RULE, Sensor, probes};
use crate::running::Running;

fn secured(site: &Site, broker: &Broker, listener: &str) -> Sensor {
    let sensor = site.sensor().rules(PROBE_RULE).set(&format!("kafka.brokers={listener}"));
    sensor.set(&format!("kafka.tls.ca-file={}", broker.key("broker.pem")))
}

fn logging_in(site: &Site, broker: &Broker, mechanism: &str) -> Sensor {
    let sensor = secured(site, broker, &broker.sasl).set(&format!("kafka.sasl.mechanism={mechanism}"));
    sensor.set(&format!("kafka.sasl.username={}", Kafka::USER.0))
}

#[test]
fn records_arrive_with_a_certificate_and_with_each_kind_of_login() {
    let broker = Broker::shared();
    let (site, (_, password)) = (Site::new(&broker.kafka, "secured"), Kafka::USER);
    let certified = secured(&site, &broker, &broker.tls)
        .set(&format!("kafka.tls.cert-file={}", broker.key("client.pem")))
        .set(&format!("kafka.tls.key-file={}", broker.key("client.key")));
    let from_file = logging_in(&site, &broker, "SCRAM-SHA-512").file("secret", format!("\u{feff}{password}\r\n"));
    let typed = |mechanism| logging_in(&site, &broker, mechanism).set(&format!("kafka.sasl.password={password}"));
    for sensor in [certified, typed("PLAIN"), typed("SCRAM-SHA-256"), from_file.set("kafka.sasl.password-file=secret")]
    {
        let outcome = sensor.capture(&probes(2)).args(&["-vv"]).run();
        assert!(!outcome.console.contains(password), "{}", outcome.console);
    }
    assert_eq!(site.alerts().len(), 8);
}

#[test]
fn a_wrong_password_or_certificate_is_named_and_the_records_are_kept() {
    let broker = Broker::shared();
    let site = Site::new(&broker.kafka, "refused");
    let mistaken = || logging_in(&site, &broker, "SCRAM-SHA-256").set("kafka.sasl.password=mistaken");
    let doubting = mistaken().set(&format!("kafka.tls.ca-file={}", broker.key("stranger.pem")));
    for (sensor, cause) in [(mistaken(), "Authentication failed"), (doubting, "certificate verify failed")] {
        let mut sensor = Running::on_stream(sensor.set("kafka.timeout=1").args(&["-vv"]));
        sensor.feed(&probes(2));
        sensor.await_text("console", cause, 1);
        assert_eq!(sensor.ask("conf-get kafka.sasl.password"), "(hidden)");
        let outcome = sensor.shut_down();
        assert!(!outcome.assert_says("which the next run will send").console.contains("mistaken"));
    }
    assert!(site.messages("events").is_empty());
    assert!(
        !mistaken().args(&["--dump-config"]).run().assert_says("kafka.sasl.password = ").console.contains("mistaken")
    );
}
