//! The library against the model.

use perfmon::Hardware;

use super::bench::Bench;
use super::model::Signal::Ref;

#[test]
fn spans_are_exact_across_wraps_and_miss_what_lies_between() {
    let Bench { lab, mut monitor } = Bench::new();
    let hardware = Hardware::default().backend("PowerQUICC").device(lab.path("block"));
    let mut counters = hardware.open("ecm.dispatch,cycles").unwrap();
    assert!(hardware.open("cycles").unwrap_err().to_string().contains("busy"));

    for _ in 0..3 {
        monitor.occur(Ref(15), 11);
        let region = || (monitor.occur(Ref(15), 3_000_000_007), monitor.pass(10_000_000_001));
        let (_, counts) = counters.measure(region).unwrap();
        assert_eq!(
            counts.iter().collect::<Vec<_>>(),
            [("ecm.dispatch", Some(3_000_000_007.0)), ("cycles", Some(10_000_000_001.0))]
        );
    }
    assert!(counters.notes().concat().contains("machine-wide"));

    let _abandoned = counters.start().unwrap();
    drop(counters);
    monitor.assert_restored();
}
