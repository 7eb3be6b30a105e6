# Each target installs what it needs first, so they all work on a fresh machine.

export PATH := $(HOME)/.cargo/bin:$(PATH)
PYTHON_TOOLS := $(CURDIR)/target/python
# Where tests leave what they feed to the parsers.
SEEDS := LAPWING_SEEDS="$(CURDIR)/target/seeds"

.PHONY: demo test test-cluster fuzz release deb test-install check-portable build-tools test-tools

# Runs demo/demo.rules on a small capture that it writes itself.
demo: build-tools
	cargo build --locked -p lapwing --bin lapwing --example demo-capture
	rm -rf target/demo
	mkdir -p target/demo
	target/debug/examples/demo-capture target/demo/demo.pcap
	target/debug/lapwing -r target/demo/demo.pcap -S demo/demo.rules -l target/demo
	@echo
	@echo "The alerts, from target/demo/fast.log (the full records are in eve.json beside it):"
	@cat target/demo/fast.log

test: test-tools
	cargo fmt --all --check
	scripts/lint-c
	shellcheck --severity=warning $$(grep -rlE '^#!/bin/(ba)?sh' .ci packaging scripts)
	scripts/check-licences
	luacheck --quiet --std lua54 examples/scripts
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(SEEDS) PATH="$(PYTHON_TOOLS)/bin:$$PATH" cargo test --locked --workspace --all-features -- --include-ignored
	$(SEEDS) target/debug/examples/lapwing-fuzz
	cd crates/web && npm run --silent check && npm test --silent

# A balancer, sensors and hubs, with a real Kafka and a real OpenSearch.
test-cluster:
	@scripts/install-tools cluster
	cargo clippy --locked --workspace --all-features --test cluster -- -D warnings
	cargo test --locked --workspace --all-features --test cluster

# target/release/lapwing, with every optional feature.
release:
	@scripts/install-tools release
	cargo build --locked --release --all-features -p lapwing

# target/deb/lapwing_VERSION_ARCHITECTURE.deb. With PROGRAM=PATH it packs a lapwing that is built already.
deb: $(if $(PROGRAM),,release)
	@scripts/install-tools deb
	scripts/build-deb $(or $(PROGRAM),target/release/lapwing)

# Runs the package in a fresh Debian root, which takes root, and then the result of `cargo install --git`.
PROFILE = release
test-install: deb
	@scripts/install-tools test-install
	scripts/test-install deb target/deb/*.deb
	scripts/test-install cargo --profile $(PROFILE)

check-portable: build-tools
	scripts/check-portable

# Fuzzes TARGETS, or else all of them, for SECONDS each and JOBS at a time.
SECONDS = 300
JOBS = $(shell getconf _NPROCESSORS_ONLN)
fuzz:
	@scripts/install-tools fuzz
	scripts/fuzz $(SECONDS) $(JOBS) $(TARGETS)

build-tools:
	@scripts/install-tools build

test-tools:
	@scripts/install-tools test "$(PYTHON_TOOLS)"
