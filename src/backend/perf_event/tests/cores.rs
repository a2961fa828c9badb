//! CPUs whose kinds of core differ in what they count.

use super::*;

const BIG_LITTLE: &[(&str, &str)] = &[
    ("armv8_cortex_a55/type", "8"),
    ("armv8_cortex_a55/cpus", "0-1"),
    ("armv8_cortex_a55/events/inst_retired", "event=0x0008"),
    ("armv8_cortex_a76/type", "9"),
    ("armv8_cortex_a76/cpus", "4"),
    ("armv8_cortex_a76/events/inst_retired", "event=0x0008"),
];

#[test]
fn an_event_that_one_kind_lacks_names_the_kind_that_has_it() {
    let answer: Answer = |attr, _| match attr.config >> 32 {
        10 => Err(Errno::ENOENT),
        _ => Ok([5, 100, 100]),
    };
    let (machine, event) = (machine(HYBRID, "1", answer), "L1-dcache-load-misses");
    let instead = format!("cpu_core/{event}/");
    let why = Refusal::OnlyOnSomeCores { instead: instead.clone() };
    assert_eq!(machine.sample(Some(event)), Err((event.into(), why.clone())));
    assert_eq!(machine.count(event).1, [Caveat::Unavailable { event: event.into(), why }]);
    assert!(machine.count(&instead).0[0].value().is_some());
}

#[test]
fn a_software_event_counts_once_in_a_group_that_has_no_hardware_left() {
    let answer: Answer =
        |attr, _| if attr.kind == kind::SOFTWARE { Ok([64, 100, 100]) } else { Err(Errno::ENOENT) };
    let (counts, _) = machine(HYBRID, "1", answer).count("{stalled-cycles-frontend,page-faults}");
    assert_eq!([counts[0].value(), counts[1].value()], [None, Some(64.0)]);
}

#[test]
fn big_little_is_counted_where_a_generic_event_cannot_name_its_cores() {
    let answer: Answer = |attr, _| match (attr.kind, attr.config) {
        (8, 8) => Ok([700, 100, 60]),
        (9, 8) => Ok([200, 100, 40]),
        _ => Err(Errno::ENOENT),
    };
    let machine = machine(BIG_LITTLE, "1", answer);
    let (counts, _) = machine.count("instructions,bus-cycles");
    assert_eq!([counts[0].value(), counts[1].value()], [Some(900.0), None]);
    assert_eq!(machine.sample(Some("instructions")), Ok((vec!["instructions".into()], vec![])));
}

#[test]
fn guests_are_left_out_of_any_event_only_where_the_pmu_insists() {
    let insisting: Answer =
        |attr, _| if attr.has(flag::EXCLUDE_GUEST) { Ok([1; 3]) } else { Err(Errno::EOPNOTSUPP) };
    for (answer, is_left_out) in [(insisting, true), (|_, _| Ok([1; 3]), false)] {
        let machine = machine(ONE_PMU, "1", answer);
        let (counts, _) = machine.count("cycles,r3c,cpu/event=0x3c/,mem-loads");
        assert!(counts.iter().all(|count| count.value() == Some(1.0)));
        assert!(
            machine
                .opened
                .take()
                .iter()
                .all(|(attr, _)| attr.has(flag::EXCLUDE_GUEST) == is_left_out)
        );
    }
    assert_eq!(machine(ONE_PMU, "1", insisting).count("cycles:G").0[0].value(), None);
}

#[test]
fn a_name_that_unlike_units_share_is_not_added_up() {
    let others = [
        ("armv8_cortex_a55/format/event", "config:0-15"),
        ("armv8_cortex_a76/format/event", "config:0-15"),
        ("arm_dsu_0/type", "12"),
        ("arm_dsu_0/cpumask", "0"),
        ("arm_dsu_0/events/inst_retired", "config=8"),
        ("arm_dsu_0/events/ticks", "config=1"),
        ("arm_cmn_0/type", "13"),
        ("arm_cmn_0/cpumask", "0"),
        ("arm_cmn_0/events/ticks", "config=1"),
    ];
    let machine = machine(&[BIG_LITTLE, &others].concat(), "0", |_, _| Ok([7, 100, 100]));
    let count = |event| {
        machine.count_on(Subject::WHOLE_MACHINE, event).map(|(counts, _)| counts[0].value())
    };
    assert_eq!(count("inst_retired").unwrap(), Some(21.0));
    assert_eq!(count("arm_dsu_0/inst_retired/").unwrap(), Some(7.0));
    assert!(count("ticks").unwrap_err().to_string().contains("arm_cmn_0/ticks/"));
}

#[test]
fn sampling_one_kind_of_core_is_multiplexed_only_by_the_time_on_that_kind() {
    // The task runs for 100, of which 20 on each large core. The event had a counter for 20, or 10.
    let whole: Answer = |_, _| Ok([0, 100, 20]);
    let halved: Answer = |attr, _| Ok([0, 100, if attr.kind == kind::SOFTWARE { 20 } else { 10 }]);
    for (answer, share) in [(whole, 1.0), (halved, 0.5)] {
        let opened = machine(HYBRID, "1", answer)
            .open_for_sampling(Some("cpu_core/cycles/"), &[Target::task(1)]);
        assert_eq!(opened.unwrap().0[0].counter_time(1).unwrap().share(), Some(share));
    }
}
