use std::path::Path;

use super::{Overrides, Plan};
use crate::setup::{Mode, Setup};

fn parse(text: &str, overrides: &Overrides) -> crate::Result<Plan> {
    Plan::parse(format!("rule-text = ''\n{text}"), "plan", Path::new("/plans"), overrides)
}

fn setups(text: &str, overrides: &Overrides) -> Vec<Setup> {
    parse(text, overrides).unwrap().sweeps.into_iter().flat_map(|sweep| sweep.points).map(|point| point.setup).collect()
}

const LAYERED: &str = "
factors = { mbps = [1, 2], threads = [1, 2] }
short = { threads = 1 }
[[sweep]]
name = 'a'
factors = { pps = [10, 20, 30] }
short = { pps = 10 }";

#[test]
fn factors_multiply_and_later_layers_win() {
    let rates = |overrides| -> Vec<_> {
        setups(LAYERED, &overrides)
            .iter()
            .map(|setup| (setup.traffic.pps.unwrap() as u32, setup.launch.threads))
            .collect()
    };
    assert_eq!(rates(Overrides::default()), [(10, 1), (10, 2), (20, 1), (20, 2), (30, 1), (30, 2)]);
    assert_eq!(rates(Overrides { short: true, ..Overrides::default() }), [(10, 1)]);
    let set = vec![("pps".into(), "5, 6".into())];
    assert_eq!(rates(Overrides { short: true, set, ..Overrides::default() }), [(5, 1), (6, 1)]);
}

#[test]
fn a_case_sets_factors_together_and_files_lie_beside_the_plan() {
    let text = "[[sweep]]\nname = 'a'\ncases.one = { mode = 'inline', threads = 2 }\ncases.two = { file = 'a.pcap' }";
    let [one, two] = &setups(text, &Overrides::default())[..] else { panic!("two cases make two points") };
    assert_eq!((one.launch.mode, one.launch.threads, two.launch.threads), (Mode::Inline, 2, 1));
    assert_eq!(two.traffic.file.as_deref(), Some(Path::new("/plans/a.pcap")));
}

#[test]
fn what_an_engine_cannot_do_is_left_out_and_said() {
    let text = "[[sweep]]\nname = 'a'\nfactors = { engine = ['lapwing', 'suricata'], matcher = 'bm' }";
    let plan = parse(text, &Overrides::default()).unwrap();
    assert_eq!((plan.sweeps[0].points.len(), plan.omissions.len()), (1, 1));
}

#[test]
fn mistakes_are_named() {
    let many = format!("{:?}", (1..=400).collect::<Vec<_>>());
    for (sweep, complaint) in [
        ("factors.mpbs = 1", "there is no factor `mpbs`; did you mean `mbps`?"),
        ("factors.threads = 'two'", "threads: invalid type"),
        ("factors.seconds = -1", "seconds is -1, but must be from"),
        ("factors.frame-size = 1538", "with an mtu of 1500, frame-size is 1538"),
        ("factors = { mbps = 1, pps = 1 }", "keep one"),
        ("factors.mbps = []", "the number of points is 0"),
        (&format!("factors = {{ mbps = {many}, flows = {many} }}"), "the number of points is 160000"),
        ("factors.engine = 'bro'", "the profile bro: there is no such profile"),
        ("factors.source = 'capture'", "needs a `file`"),
        ("y = ['los']", "line 4: unknown variant `los`"),
        ("x = 'rate'", "not a factor"),
        ("search = { factor = 'threads', from = 1, to = 2, steps = 2 }", "a search varies one of"),
        ("[sender]\ninterfaces = ['eth1']", "go together"),
    ] {
        let error = parse(&format!("[[sweep]]\nname = 'a'\n{sweep}"), &Overrides::default()).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn every_example_loads_in_each_form() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/testbed");
    let plans: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(plans.len() >= 7);
    for (short, offline) in [(false, false), (true, false), (false, true)] {
        let overrides = Overrides { rules: Some("/dev/null".into()), short, offline, ..Overrides::default() };
        for path in &plans {
            let plan = Plan::load(path, &overrides).unwrap();
            assert!(plan.sweeps.iter().all(|sweep| !sweep.points.is_empty()), "{}", path.display());
        }
    }
}
