//! The library, on regions with known answers.
#![cfg(target_os = "linux")]

use std::hint::black_box;

use memmap2::{Advice, MmapMut};
use perfmon::{Counters, Hardware};

use crate::harness::assert_near;
use crate::harness::needs::perf_events;

const PAGES: usize = 300;

/// Memory that takes one fault for each page, the first time.
struct Untouched(MmapMut);

impl Untouched {
    fn new() -> Self {
        let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).unwrap().unwrap();
        let map = MmapMut::map_anon(PAGES * page as usize).unwrap();
        // A kernel without huge pages refuses the advice, and has no need of it.
        let _ = map.advise(Advice::NoHugePage);
        // Another test's fork would make each page fault again.
        map.advise(Advice::DontFork).unwrap();
        Self(map)
    }

    fn touch(&mut self) {
        let page = self.0.len() / PAGES;
        black_box(&mut self.0).chunks_mut(page).for_each(|page| page[0] = 1);
    }
}

/// The slack is for our own stack and heap, which fault after a fork by another test.
#[track_caller]
fn assert_faults(found: Option<f64>, expected: usize) {
    assert_near("page faults", found.unwrap(), expected as f64, 15.0);
}

#[test]
fn a_closure_and_a_span_are_charged_their_own_faults_only() {
    need!(perf_events());
    let mut counters = Counters::open("page-faults, task-clock").unwrap();
    let [mut first, mut second, mut outside] = [(); 3].map(|()| Untouched::new());
    let (result, counts) = counters.measure(|| (first.touch(), 7).1).unwrap();
    assert_eq!(result, 7);
    assert_faults(counts.get("Page-Faults"), PAGES);
    assert!(counts.get("task-clock") > Some(0.0));
    assert_eq!(counts.get("cycles"), None);

    let abandoned = counters.start().unwrap();
    outside.touch();
    let _ = abandoned;
    let span = counters.start().unwrap();
    second.touch();
    assert_faults(span.stop().unwrap().get("page-faults"), PAGES);
}

#[test]
fn other_threads_are_not_counted() {
    need!(perf_events());
    let mut counters = Counters::open("page-faults").unwrap();
    let in_a_thread = || std::thread::spawn(|| Untouched::new().touch()).join().unwrap();
    let ((), counts) = counters.measure(in_a_thread).unwrap();
    assert!(counts.get("page-faults").unwrap() < PAGES as f64 / 3.0, "{counts}");
}

#[test]
fn the_cold_pass_is_told_from_the_steady_ones() {
    need!(perf_events());
    let mut counters = Counters::open("page-faults").unwrap();
    let (mut kept, mut runs) = (Untouched::new(), 0);
    let pass = || {
        kept.touch();
        Untouched::new().touch();
        runs += 1;
    };
    let passes = counters.repeat(5, pass).unwrap();
    assert_eq!(runs, 5);
    assert_faults(passes.cold.get("page-faults"), 2 * PAGES);
    assert_faults(passes.steady.get("page-faults"), PAGES);
}

#[test]
fn the_cost_of_measuring_is_taken_off() {
    need!(perf_events());
    let mut counters = Counters::open("task-clock,instructions:u").unwrap();
    assert!(counters.overhead().get("task-clock") > Some(0.0));
    // Left in, the overhead would be the least that a span could cost. How much a span costs varies
    // with the machine's load, so the calibration gets several tries.
    let leaves_little = |_| {
        let mut counters = Counters::open("task-clock").unwrap();
        let half = counters.overhead().get("task-clock").map(|overhead| overhead / 2.0);
        (0..100).any(|_| counters.measure(|| ()).unwrap().1.get("task-clock") < half)
    };
    let tries = (0..21).map(leaves_little);
    assert!(tries.filter(|&holds| holds).count() > 10);

    // A direct read that is interrupted starts again, inside its span.
    let span = |_| counters.measure(|| ()).unwrap().1.get("instructions:u");
    match (0..5).map(span).collect::<Option<Vec<_>>>() {
        Some(mut instructions) => {
            instructions.sort_by(f64::total_cmp);
            assert_near("instructions in nothing", instructions[2], 0.0, 20.0)
        }
        None => assert!(counters.notes().concat().contains("instructions:u could not be counted")),
    }
}

#[test]
fn mistakes_are_errors_that_name_the_remedy() {
    let failure = |hardware: Hardware, events| hardware.open(events).unwrap_err().to_string();
    assert!(failure(Hardware::default(), "cylces").contains("did you mean cycles?"));
    assert!(failure(Hardware::default(), "").contains("event"));
    assert!(
        failure(Hardware::default().backend("papi"), "cycles")
            .contains("the backends are perf-event")
    );
    let absent = Hardware::default().cpu_model("PIII").device("/nonexistent");
    assert!(failure(absent, "cycles").contains("options PERFMON"));

    need!(perf_events());
    let too_few = Counters::open("task-clock").unwrap().repeat(1, || ()).unwrap_err();
    assert!(too_few.to_string().contains("at least 2 passes"));
}
