//! Judges machines that are described by the text of ethtool and the files of /sys and /proc.

use std::fs;

use crate::machine::{Amount, Card, Coalescing, Hash, Hugepages, Interrupt, Offload, Pause};
use crate::*;

fn cpus(text: &str) -> Cpus {
    text.parse().unwrap()
}

fn pinned(workers: &str) -> Purpose {
    Purpose { workers: Some(cpus(workers)), uses_dpdk: false }
}

fn finding(machine: &Machine, purpose: &Purpose, topic: Topic) -> Finding {
    judge(machine, purpose).into_iter().find(|finding| finding.topic == topic).unwrap()
}

fn commands(finding: &Finding) -> Vec<&str> {
    finding.changes.iter().map(|change| change.command.as_str()).collect()
}

fn ethtool_of_a_new_card(option: &str, more: &[&str]) -> Option<String> {
    let text = match (option, more) {
        ("-k", _) => {
            "Features for eth2:\nrx-checksumming: on\ntcp-segmentation-offload: on\n\ttx-tcp-segmentation: on\n\
             \ttx-tcp6-segmentation: off [requested on]\ngeneric-receive-offload: on\nlarge-receive-offload: off [fixed]\n\
             rx-vlan-offload: on [fixed]\n"
        }
        ("-g", _) => {
            "Ring parameters for eth2:\nPre-set maximums:\nRX:\t\t8160\nRX Mini:\tn/a\nTX:\t\t8160\n\
             Current hardware settings:\nRX:\t\t512\nRX Mini:\tn/a\nTX:\t\t512\n"
        }
        ("-a", _) => "Pause parameters for eth2:\nAutonegotiate:\toff\nRX:\t\ton\nTX:\t\ton\n",
        ("-c", _) => "Coalesce parameters for eth2:\nAdaptive RX: on  TX: off\nrx-usecs: 50\nrx-usecs-irq: n/a\n",
        ("-l", _) => {
            "Channel parameters for eth2:\nPre-set maximums:\nRX:\t\tn/a\nOther:\t\t1\nCombined:\t64\n\
             Current hardware settings:\nRX:\t\tn/a\nOther:\t\t1\nCombined:\t16\n"
        }
        ("-x", _) => {
            "RX flow hash indirection table for eth2 with 16 RX ring(s):\n    0:      0     1     2     3\n\
             RSS hash key:\n01:02:03:04:05:06\nRSS hash function:\n    toeplitz: on\n    xor: off\n    crc32: off\n"
        }
        ("-n", [_, "tcp4"]) => {
            "TCP over IPV4 flows use these fields for computing Hash flow key:\nIP SA\nIP DA\n\
             L4 bytes 0 & 1 [TCP/UDP src port]\nL4 bytes 2 & 3 [TCP/UDP dst port]\n"
        }
        ("-n", [_, "udp4"]) => "UDP over IPV4 flows use these fields for computing Hash flow key:\nIP SA\nIP DA\n",
        _ => return None,
    };
    Some(text.to_owned())
}

fn two_socket_server() -> Machine {
    let root = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("sys/class/net/eth2/device/numa_node", "1"),
        ("sys/class/net/eth2/device/msi_irqs/100", "msix"),
        ("sys/class/net/eth2/device/msi_irqs/99", "msix"),
        ("sys/class/net/eth2/device/msi_irqs/101", "msix"),
        ("sys/devices/system/cpu/online", "0-15"),
        ("sys/devices/system/node/node1/cpulist", "8-15"),
        ("sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages", "100"),
        ("sys/devices/system/node/node1/hugepages/hugepages-2048kB/free_hugepages", "32"),
        ("proc/irq/99/smp_affinity_list", "0-15"),
        ("proc/irq/100/smp_affinity_list", "3"),
        ("proc/irq/101/smp_affinity_list", "8"),
        ("proc/712/comm", "irqbalance"),
    ] {
        let file = root.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n")).unwrap();
    }
    Machine::around(ethtool::read_card("eth2", &ethtool_of_a_new_card), root.path())
}

fn tuned_server() -> Machine {
    let card = Card {
        name: "eth2".to_owned(),
        offloads: vec![Offload { name: "rx-checksumming".to_owned(), is_fixed: false }],
        ring: Some(Amount { now: 4096, most: 8160 }),
        pause: Some(Pause { negotiated: true, rx: false, tx: false }),
        coalescing: Some(Coalescing { is_adaptive: false, microseconds: 125 }),
        queues: Some(("combined", Amount { now: 6, most: 64 })),
        hash: Some(Hash { key: [0x6d, 0x5a].repeat(20), is_symmetric_by_design: false }),
        hashed_fields: vec![("tcp4", "sd".to_owned())],
    };
    Machine {
        card,
        cpus: cpus("0-15"),
        node: Some((1, cpus("8-15"))),
        interrupts: vec![Interrupt { number: 99, cpus: cpus("8") }],
        runs_irqbalance: false,
        hugepages: Some(Hugepages { free_mib: 0, file: "pages".to_owned(), reserved: 0 }),
    }
}

#[test]
fn a_new_server_gets_every_command_and_its_undoing() {
    let findings = judge(&two_socket_server(), &pinned("10-15"));
    let changes = findings.iter().flat_map(|finding| &finding.changes);
    let changes: Vec<_> = changes.map(|change| (change.command.as_str(), change.undo.as_str())).collect();
    let expected = [
        ("ethtool -K eth2 gro off", "ethtool -K eth2 gro on"),
        ("ethtool -K eth2 tx-tcp-segmentation off", "ethtool -K eth2 tx-tcp-segmentation on"),
        ("ethtool -G eth2 rx 4096", "ethtool -G eth2 rx 512"),
        ("ethtool -A eth2 rx off tx off", "ethtool -A eth2 rx on tx on"),
        ("ethtool -C eth2 adaptive-rx off rx-usecs 125", "ethtool -C eth2 rx-usecs 50; ethtool -C eth2 adaptive-rx on"),
        ("ethtool -L eth2 combined 6", "ethtool -L eth2 combined 16"),
        ("ethtool -X eth2 hkey 6d:5a:6d:5a:6d:5a", "ethtool -X eth2 hkey 01:02:03:04:05:06"),
        ("ethtool -N eth2 rx-flow-hash tcp4 sd", "ethtool -N eth2 rx-flow-hash tcp4 sdfn"),
        ("systemctl stop irqbalance", "systemctl start irqbalance"),
        ("echo 8 > /proc/irq/99/smp_affinity_list", "echo 0-15 > /proc/irq/99/smp_affinity_list"),
        ("echo 9 > /proc/irq/100/smp_affinity_list", "echo 3 > /proc/irq/100/smp_affinity_list"),
    ];
    assert_eq!(changes, expected);
    assert!(findings[0].text.contains("cannot turn rxvlan off"));
}

#[test]
fn a_tuned_server_has_no_fault() {
    let faults: Vec<_> = judge(&tuned_server(), &pinned("10-15")).into_iter().filter(|found| found.is_fault).collect();
    assert_eq!(faults, []);
}

#[test]
fn a_driver_that_tells_nothing_has_no_fault() {
    let machine = Machine { card: ethtool::read_card("lo", &|_, _| None), cpus: cpus("0-1"), ..Machine::default() };
    assert!(judge(&machine, &Purpose::default()).iter().all(|finding| !finding.is_fault));
}

#[test]
fn workers_on_the_other_node_are_named() {
    let found = finding(&tuned_server(), &pinned("6-11"), Topic::Numa);
    assert!(found.is_fault && found.text.contains("workers on 6-7") && found.text.contains("from 8-15"), "{found:?}");
}

#[test]
fn unpinned_workers_are_given_the_cards_node_less_a_cpu_for_interrupts() {
    let (machine, purpose) = (tuned_server(), Purpose::default());
    assert_eq!(commands(&finding(&machine, &purpose, Topic::Queues)), ["ethtool -L eth2 combined 7"]);
    assert_eq!(finding(&machine, &purpose, Topic::Interrupts).text, "They stay on 8. Pin the workers to 9-15.");
}

#[test]
fn interrupts_are_not_moved_when_workers_fill_the_node() {
    let found = finding(&tuned_server(), &pinned("8-15"), Topic::Interrupts);
    assert!(found.is_fault && found.changes.is_empty());
}

#[test]
fn the_key_is_left_alone_where_it_cannot_matter() {
    let mut machine = tuned_server();
    machine.card.hash = Some(Hash { key: vec![1, 2, 3, 4], is_symmetric_by_design: false });
    assert!(finding(&machine, &pinned("10-15"), Topic::Hash).is_fault);
    assert!(!finding(&machine, &pinned("10"), Topic::Hash).is_fault);
    machine.card.hash = Some(Hash { key: vec![1, 2, 3, 4], is_symmetric_by_design: true });
    assert!(!finding(&machine, &pinned("10-15"), Topic::Hash).is_fault);
}

#[test]
fn hugepages_are_reserved_on_the_cards_node_for_dpdk_alone() {
    let machine = two_socket_server();
    assert!(!finding(&machine, &pinned("10-11"), Topic::Hugepages).is_fault);
    let found = finding(&machine, &Purpose { uses_dpdk: true, ..pinned("10-11") }, Topic::Hugepages);
    let command = commands(&found)[0];
    assert!(command.starts_with("echo 196 > ") && command.ends_with("node1/hugepages/hugepages-2048kB/nr_hugepages"));
}

#[test]
fn an_interface_name_stays_one_word() {
    let mut machine = tuned_server();
    machine.card.name = "a;b$c".to_owned();
    assert_eq!(commands(&finding(&machine, &pinned("10"), Topic::Queues)), ["ethtool -L 'a;b$c' combined 1"]);
}

#[test]
fn cpu_lists_are_read_and_written_as_the_kernel_does() {
    assert_eq!(cpus("8, 0-2,3,6").to_string(), "0-3,6,8");
    assert!(["", "3-1", "x", "0-99999999999"].iter().all(|text| text.parse::<Cpus>().is_err()));
}

#[test]
fn the_undo_script_holds_what_succeeded_last_first_and_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("undo.sh");
    let mut script = UndoScript::create(&path).unwrap();
    let mut apply = |command: &str, undo: &str| script.apply(&Change { command: command.into(), undo: undo.into() });
    assert_eq!(apply("true", "echo first").unwrap(), Ok(()));
    assert_eq!(apply("true", "echo second").unwrap(), Ok(()));
    assert_eq!(apply("echo refused >&2; false", "echo the failed one").unwrap(), Err("refused".to_owned()));
    assert!(script.finish().unwrap());
    assert_eq!(read::command("sh").arg(&path).output().unwrap().stdout, b"second\nfirst\n");
    assert!(UndoScript::create(&path).is_err());
}
