//! Kernels and CPUs that the test machine is not: multiplexing, hybrid cores, old versions, refusals.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::rc::Rc;
use std::time::Duration;

use nix::errno::Errno;

mod cores;
mod scopes;

use super::open_event::OpenEvent;
use super::syscall::{Kernel, Target};
use super::sysfs::Sysfs;
use super::{PerfEvent, attach, counting, resolve, sampling};
use crate::backend::{CallGraph, Caveat, CountingPlan, Rate, Refusal, SamplingRequest};
use crate::child::{Outcome, Status};
use crate::counts::{Count, CountStatus};
use crate::event;
use crate::sample::attr::{Attr, field, flag, kind, read};
use crate::scope::{Scope, Subject};

/// What an event reads as (value, time enabled, time running), given whether it has a leader.
type Answer = fn(&Attr, bool) -> Result<[u64; 3], Errno>;
type Opened = Rc<RefCell<Vec<(Attr, Target)>>>;

struct Model(Answer, Opened);

impl Kernel for Model {
    fn open(&self, attr: &Attr, target: Target, leader: Option<&File>) -> Result<File, Errno> {
        let values = (self.0)(attr, leader.is_some())?;
        self.1.borrow_mut().push((attr.clone(), target));
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(values.map(u64::to_ne_bytes).as_flattened())
            .and_then(|()| file.rewind())
            .unwrap();
        Ok(file)
    }

    fn switch(&self, _: &File, _: bool) -> io::Result<()> {
        Ok(())
    }
}

struct Machine {
    backend: PerfEvent,
    opened: Opened,
    root: tempfile::TempDir,
}

const ONE_PMU: &[(&str, &str)] = &[
    ("cpu/type", "4"),
    ("cpu/format/event", "config:0-7,32-35"),
    ("cpu/format/umask", "config:8-15"),
    ("cpu/format/inv", "config:23"),
    ("cpu/format/ldlat", "config1:0-15"),
    ("cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
];
const HYBRID: &[(&str, &str)] = &[
    ("cpu_core/type", "4"),
    ("cpu_core/cpus", "0-1"),
    ("cpu_atom/type", "10"),
    ("cpu_atom/cpus", "4"),
];

fn machine(pmus: &[(&str, &str)], paranoid: &str, answer: Answer) -> Machine {
    let root = tempfile::tempdir().unwrap();
    let settings = [
        ("sys/devices/system/cpu/online", "0-1,4"),
        ("proc/sys/kernel/perf_event_paranoid", paranoid),
        ("proc/sys/kernel/perf_event_max_sample_rate", "5000"),
    ];
    let pmus = pmus
        .iter()
        .map(|(name, text)| (root.path().join("sys/bus/event_source/devices").join(name), text));
    for (path, text) in
        pmus.chain(settings.iter().map(|(name, text)| (root.path().join(name), text)))
    {
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, format!("{text}\n")))
            .unwrap();
    }
    let opened = Opened::default();
    let backend = PerfEvent {
        kernel: Box::new(Model(answer, opened.clone())),
        sysfs: Sysfs::at(root.path()),
    };
    Machine { backend, opened, root }
}

impl Machine {
    fn count(&self, events: &str) -> (Vec<Count>, Vec<Caveat>) {
        self.count_on(Subject::Command, events).unwrap()
    }

    fn count_on(
        &self,
        subject: Subject,
        events: &str,
    ) -> anyhow::Result<(Vec<Count>, Vec<Caveat>)> {
        let plan = counting::Plan::new(&self.backend, &event::parse(events)?)?;
        let wall_time = Duration::from_secs(1);
        let counted = plan
            .attach_in(&Scope { subject, ..Scope::default() }, Some(1))?
            .read(Outcome { status: Status::Exited(0), wall_time, usage: None, left_running: 0 })?;
        Ok((counted.counts, counted.caveats))
    }

    fn sample(&self, events: Option<&str>) -> Result<(Vec<String>, Vec<Caveat>), attach::Refused> {
        let (events, caveats) = self.open_for_sampling(events, &[Target::task(1)])?;
        Ok((events.into_iter().map(|event| event.description.name).collect(), caveats))
    }

    fn open_for_sampling(
        &self,
        events: Option<&str>,
        targets: &[Target],
    ) -> Result<(Vec<OpenEvent>, Vec<Caveat>), attach::Refused> {
        let groups = events.map(|events| event::parse(events).unwrap()).unwrap_or_default();
        let request = SamplingRequest {
            groups,
            scope: Scope::default(),
            rate: Some(Rate::Frequency(9999)),
            call_graph: CallGraph::FramePointers,
            buffer_bytes: None,
            takes_addresses: false,
        };
        let mut caveats = Vec::new();
        let plan = sampling::Plan::new(&self.backend, &request).unwrap();
        let opener = attach::Opener { plan: &plan, ring_bytes: 1 << 20 };
        let events = opener.open_events(&request.scope, targets, &mut caveats)?;
        Ok((events, caveats))
    }
}

#[test]
fn terms_fill_their_bits() {
    let machine = machine(ONE_PMU, "2", |_, _| Err(Errno::ENOENT));
    let resolve = |text| resolve::groups(&machine.backend.sysfs, &event::parse(text).unwrap());
    let words = |text| {
        resolve(text).map(|groups| (groups[0][0].attr.config, groups[0][0].attr.config1)).unwrap()
    };
    assert_eq!(words("cpu/event=0x1c2,umask=3,inv/"), (0x1_0080_03c2, 0));
    assert_eq!(words("CPU/mem_loads,ldlat=30/"), (0x1cd, 30));
    assert_eq!(words("mem-loads"), (0x1cd, 3));
    assert!(
        resolve("cpu/umask=0x100/").unwrap_err().to_string().contains("does not fit the 8 bits")
    );
    assert!(resolve("cpu/unask=1/").unwrap_err().to_string().contains("did you mean umask?"));
}

#[test]
fn multiplexed_counts_are_scaled_and_a_member_that_does_not_fit_counts_alone() {
    let answer: Answer = |attr, has_leader| match attr.config {
        0 => Ok([300, 100, 25]),
        1 if has_leader => Err(Errno::EINVAL),
        _ => Ok([0, 100, 0]),
    };
    let (counts, caveats) = machine(ONE_PMU, "2", answer).count("{cycles,instructions}");
    let found: Vec<_> =
        counts.iter().map(|count| (count.reading.ticks(), count.reading.status())).collect();
    assert_eq!(found, [(Some(1200), CountStatus::Scaled), (None, CountStatus::NotCounted)]);
    assert_eq!(caveats, [Caveat::LeftGroup { event: "instructions".into() }]);
}

#[test]
fn hybrid_cores_are_added_before_scaling_and_sampled_on_their_own_cpus() {
    let answer: Answer =
        |attr, _| Ok(if attr.config >> 32 == 4 { [700, 100, 60] } else { [200, 100, 40] });
    let machine = machine(HYBRID, "2", answer);
    let reading = machine.count("instructions").0[0].reading;
    assert_eq!((reading.ticks(), reading.status()), (Some(900), CountStatus::Counted));

    machine.opened.take();
    machine.sample(None).unwrap();
    let places: Vec<_> = machine
        .opened
        .take()
        .into_iter()
        .map(|(attr, target)| (attr.config >> 32, target.cpu.unwrap()))
        .collect();
    assert_eq!(places, [(10, 4), (4, 0), (4, 1)]);
}

#[test]
fn each_refusal_is_told_from_the_others() {
    let user_only: Answer =
        |attr, _| if attr.has(flag::EXCLUDE_KERNEL) { Ok([1; 3]) } else { Err(Errno::EACCES) };
    let cases: [(_, _, Answer, _, _); 6] = [
        (&[][..], "2", |_, _| Err(Errno::ENOENT), "cycles", Refusal::NoPmu),
        (ONE_PMU, "2", |_, _| Err(Errno::ENOENT), "cycles", Refusal::NoSuchEvent),
        (ONE_PMU, "3", |_, _| Err(Errno::EACCES), "cycles", Refusal::AllForbidden(3)),
        (ONE_PMU, "2", user_only, "cycles:k", Refusal::KernelForbidden(2)),
        (ONE_PMU, "2", user_only, "migrations", Refusal::KernelForbidden(2)),
        (ONE_PMU, "2", |_, _| Err(Errno::EMFILE), "cycles", Refusal::TooManyFiles),
    ];
    for (pmus, paranoid, answer, event, why) in cases {
        assert_eq!(
            machine(pmus, paranoid, answer).count(event).1,
            [Caveat::Unavailable { event: event.into(), why }]
        );
    }
}

#[test]
fn only_what_is_in_the_way_is_blamed() {
    const FILTERED: &str = "Seccomp:\t2";
    const CAPABLE: &str = "CapEff:\t0000004000000000";
    let user_only: Answer =
        |attr, _| if attr.has(flag::EXCLUDE_KERNEL) { Ok([1; 3]) } else { Err(Errno::EACCES) };
    let locked_down: Answer =
        |attr, _| if attr.has(flag::EXCLUDE_KERNEL) { Ok([1; 3]) } else { Err(Errno::EPERM) };
    let cases: [(_, Answer, _); 6] = [
        (FILTERED, |_, _| Err(Errno::EPERM), Refusal::Seccomp),
        (FILTERED, |_, _| Err(Errno::ENOSYS), Refusal::Seccomp),
        (FILTERED, locked_down, Refusal::Denied),
        (CAPABLE, user_only, Refusal::Denied),
        ("", |_, _| Err(Errno::EACCES), Refusal::Denied),
        ("", |_, _| Err(Errno::ENFILE), Refusal::Other(Errno::ENFILE)),
    ];
    for (status, answer, why) in cases {
        let machine = machine(ONE_PMU, "2", answer);
        let own = machine.root.path().join("proc/self");
        fs::create_dir(&own).and_then(|()| fs::write(own.join("status"), status)).unwrap();
        let event = "cycles:k".into();
        assert_eq!(machine.count("cycles:k").1, [Caveat::Unavailable { event, why }]);
    }
    assert!(!Refusal::KernelForbidden(1).to_string().contains("paranoid"));
}

#[test]
fn only_the_default_event_falls_back_to_a_timer() {
    let machine = machine(&[], "2", |attr, _| {
        if attr.kind == kind::SOFTWARE { Ok([0; 3]) } else { Err(Errno::ENOENT) }
    });
    assert_eq!(
        machine.sample(None),
        Ok((vec!["cpu-clock".into()], vec![Caveat::SampledTimer { why: Refusal::NoPmu }]))
    );
    assert_eq!(machine.sample(Some("cycles")), Err(("cycles".into(), Refusal::NoPmu)));
    assert!(machine.opened.take().iter().all(|(attr, _)| attr.period == 5000));
}

#[test]
fn where_the_kernel_is_hidden_the_default_is_a_clock_that_can_account_for_it() {
    let machine = machine(ONE_PMU, "2", |attr, _| {
        if attr.has(flag::EXCLUDE_KERNEL) { Ok([0; 3]) } else { Err(Errno::EACCES) }
    });
    assert_eq!(machine.sample(None).unwrap().0, ["cpu-clock:u"]);
    assert_eq!(machine.sample(Some("cycles")).unwrap().0, ["cycles:u"]);
}

#[test]
fn an_old_kernel_gets_fewer_features_and_group_reads_in_the_main_thread_only() {
    let answer: Answer = |attr, _| {
        let is_too_new = attr.read_format & read::LOST != 0
            || (attr.has(flag::INHERIT) && attr.samples(field::READ));
        if is_too_new { Err(Errno::EINVAL) } else { Ok([0; 3]) }
    };
    let machine = machine(ONE_PMU, "1", answer);
    assert_eq!(machine.sample(Some("cycles")).unwrap().1, []);
    assert_eq!(
        machine.sample(Some("{cycles,cache-misses}:S")).unwrap().1,
        [Caveat::MainThreadOnly]
    );
}

#[test]
fn an_event_gives_up_only_what_it_was_refused_for() {
    fn precision(attr: &Attr) -> u64 {
        (attr.flags & flag::PRECISE) >> flag::PRECISE_SHIFT
    }
    // AMD's precise sampling has two levels, and cannot leave out guests.
    let amd: Answer = |attr, _| match precision(attr) {
        3 => Err(Errno::EOPNOTSUPP),
        1 | 2 if attr.has(flag::EXCLUDE_GUEST) => Err(Errno::EINVAL),
        _ => Ok([0; 3]),
    };
    let apple: Answer = |attr, _| match attr.has(flag::EXCLUDE_GUEST) && precision(attr) == 0 {
        true => Ok([0; 3]),
        false => Err(Errno::EOPNOTSUPP),
    };
    let before_6_0: Answer =
        |attr, _| if attr.read_format & read::LOST != 0 { Err(Errno::EINVAL) } else { Ok([0; 3]) };
    for (answer, event, expected) in [
        (amd, "cycles:p", (1, true, false)),
        (amd, "cycles:P", (2, true, false)),
        (before_6_0, "cycles:P", (3, false, false)),
        (apple, "cycles", (0, true, true)),
        (apple, "cycles:P", (0, true, true)),
    ] {
        let opened =
            machine(ONE_PMU, "1", answer).open_for_sampling(Some(event), &[Target::task(1)]);
        let opened = opened.unwrap().0.remove(0);
        let attr = &opened.description.attr;
        assert_eq!(
            (precision(attr), opened.counts_losses(), attr.has(flag::EXCLUDE_GUEST)),
            expected
        );
    }
}

#[test]
fn a_tasks_time_on_other_cpus_is_not_taken_for_multiplexing() {
    let machine = machine(ONE_PMU, "0", |_, _| Ok([0, 90, 30]));
    let share = |event, target| {
        let opened = machine.open_for_sampling(Some(event), &[target]).unwrap().0;
        opened[0].counter_time(1).unwrap().share()
    };
    assert_eq!(share("cycles", Target::task(1)), Some(1.0));
    assert_eq!(share("cycles", Target::task(-1)), Some(1.0 / 3.0));
    assert_eq!(share("faults", Target::task(-1)), None);
}
