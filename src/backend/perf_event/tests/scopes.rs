//! Whole CPUs, cgroups, uncore units and single kinds of core.

use super::*;
use crate::counts::Part;
use crate::measure::stat::Passes;
use crate::scope::Split;

const UNCORE: &[(&str, &str)] = &[
    ("uncore_imc_0/type", "20"),
    ("uncore_imc_0/cpumask", "0,4"),
    ("uncore_imc_0/format/event", "config:0-7"),
    ("uncore_imc_0/events/reads", "event=4"),
    ("uncore_imc_0/events/reads.scale", "0.5"),
    ("uncore_imc_0/events/reads.unit", "MiB"),
    ("uncore_imc_1/type", "21"),
    ("uncore_imc_1/cpumask", "0"),
    ("uncore_imc_1/format/event", "config:8-15"),
    ("uncore_imc_1/events/reads", "event=4"),
];

impl Machine {
    /// The type, the config, the pid and the CPU of all that was opened since the last call.
    fn places(&self) -> Vec<(u32, u64, i32, Option<u32>)> {
        let opened = self.opened.take().into_iter();
        opened.map(|(attr, target)| (attr.kind, attr.config, target.pid, target.cpu)).collect()
    }
}

fn cpus(cpus: &[u32]) -> Subject {
    Subject::Machine { cpus: Some(cpus.to_vec()), cgroup: None }
}

#[test]
fn without_sys_the_online_cpus_come_from_proc() {
    let machine = machine(&[], "0", |_, _| Ok([7, 100, 100]));
    fs::remove_dir_all(machine.root.path().join("sys")).unwrap();
    fs::write(machine.root.path().join("proc/stat"), "cpu  9 9\ncpu0 4 4\ncpu3 5 5\nctxt 1\n")
        .unwrap();
    machine.count_on(Subject::WHOLE_MACHINE, "faults").unwrap();
    assert_eq!(machine.places(), [(1, 2, -1, Some(0)), (1, 2, -1, Some(3))]);
}

#[test]
fn the_whole_machine_is_the_sum_of_its_cpus_each_with_its_own_pmu() {
    let machine = machine(HYBRID, "0", |_, _| Ok([7, 100, 100]));
    let (counts, _) = machine.count_on(Subject::WHOLE_MACHINE, "cycles").unwrap();
    assert_eq!((counts[0].value(), counts[0].reading.status()), (Some(21.0), CountStatus::Counted));
    let inherited = flag::INHERIT | flag::ENABLE_ON_EXEC;
    assert!(machine.opened.borrow().iter().all(|(attr, _)| !attr.has(inherited)));
    assert_eq!(
        machine.places(),
        [(0, 4 << 32, -1, Some(0)), (0, 4 << 32, -1, Some(1)), (0, 10 << 32, -1, Some(4))]
    );

    machine.count_on(cpus(&[4]), "cycles").unwrap();
    assert_eq!(machine.places(), [(0, 10 << 32, -1, Some(4))]);
    assert!(machine.count_on(cpus(&[4]), "cpu_core/cycles/").is_err());
    let error = machine.count_on(cpus(&[2]), "cycles").unwrap_err();
    assert!(error.to_string().contains("CPU 2 is not online"));
}

#[test]
fn a_cgroup_is_found_under_its_mount() {
    let machine = machine(ONE_PMU, "0", |_, _| Ok([7, 100, 100]));
    let root = machine.root.path();
    fs::create_dir_all(root.join("cg/web"))
        .and_then(|()| fs::create_dir(root.join("proc/self")))
        .unwrap();
    fs::write(root.join("proc/self/mounts"), "none /cg cgroup2 rw 0 0\n").unwrap();
    let cgroup = |name: &str| Subject::Machine { cpus: None, cgroup: Some(name.into()) };
    machine.count_on(cgroup("/web"), "cycles").unwrap();
    let opened = machine.opened.take();
    assert!(opened.len() == 3 && opened.iter().all(|(_, target)| target.cgroup.is_some()));
    let error = machine.count_on(cgroup("db"), "cycles").unwrap_err();
    assert!(error.to_string().contains("no cgroup 'db'"));
}

#[test]
fn a_refused_machine_names_the_level_that_allows_it() {
    let machine = machine(ONE_PMU, "2", |attr, _| {
        if attr.kind == kind::SOFTWARE { Ok([1; 3]) } else { Err(Errno::EACCES) }
    });
    let error = machine.count_on(Subject::WHOLE_MACHINE, "cycles").unwrap_err();
    assert!(error.to_string().contains("perf_event_paranoid=0"), "{error}");
}

#[test]
fn like_uncore_units_are_added_up_in_their_unit() {
    let machine = machine(UNCORE, "0", |_, _| Ok([10, 100, 100]));
    for name in ["uncore_imc/reads/", "imc/reads/", "reads"] {
        let (counts, caveats) = machine.count(name);
        assert_eq!((counts[0].value(), &*counts[0].unit), (Some(15.0), "MiB"));
        assert_eq!(caveats, [Caveat::Uncore { event: name.into() }]);
        assert_eq!(
            machine.places(),
            [(20, 4, -1, Some(0)), (20, 4, -1, Some(4)), (21, 0x400, -1, Some(0))]
        );
    }
    machine.count("{cpu-clock,uncore_imc_1/reads/}");
    assert_eq!(machine.places(), [(1, 0, 1, None), (21, 0x400, -1, Some(0))]);
}

#[test]
fn an_event_of_one_kind_of_core_is_scaled_only_to_the_time_on_that_kind() {
    // The task spends 30 ns on each of the two large cores, out of 100.
    let answer: Answer = |attr, _| match (attr.kind, attr.config as u32) {
        (kind::SOFTWARE, _) => Ok([30, 100, 30]),
        (_, 0) => Ok([600, 100, 60]),
        _ => Ok([600, 100, 20]),
    };
    let machine = machine(HYBRID, "2", answer);
    let (counts, _) = machine.count("cpu_core/cycles/,cpu_core/instructions/");
    let found: Vec<_> =
        counts.iter().map(|count| (count.value(), count.reading.status())).collect();
    assert_eq!(found, [(Some(600.0), CountStatus::Counted), (Some(1800.0), CountStatus::Scaled)]);
    assert_eq!(machine.places()[0], (kind::HARDWARE, 4 << 32, 1, None));
}

#[test]
fn a_group_that_cannot_be_counted_exactly_is_taken_apart() {
    let answer: Answer = |attr, has_leader| match attr.config {
        1 if has_leader => Err(Errno::EINVAL),
        _ => Ok([1, 100, 100]),
    };
    let machine = machine(ONE_PMU, "2", answer);
    let leaders = |events| {
        let passes = Passes::exact(&machine.backend, &event::parse(events).unwrap(), true).unwrap();
        let steps = passes.describe(&Scope::default()).unwrap();
        steps
            .iter()
            .filter(|step| matches!(step, crate::backend::Programming::Step { fields, .. } if fields.iter().all(|(name, _)| name != "group leader")))
            .count()
    };
    assert_eq!(leaders("{cycles,branches}"), 1);
    assert_eq!(leaders("{cycles,instructions}"), 2);
}

#[test]
fn cpus_are_added_up_by_core_and_by_socket() {
    let machine = machine(&[HYBRID, UNCORE].concat(), "0", |_, _| Ok([7, 100, 100]));
    for (cpu, socket, siblings) in [(0, 0, "0-1"), (1, 0, "0-1"), (4, 1, "4")] {
        let folder = machine.root.path().join(format!("sys/devices/system/cpu/cpu{cpu}/topology"));
        fs::create_dir_all(&folder).unwrap();
        for (name, text) in [
            ("physical_package_id", &*socket.to_string()),
            ("core_id", "3"),
            ("thread_siblings_list", siblings),
        ] {
            fs::write(folder.join(name), text).unwrap();
        }
    }
    let parts = |split| {
        let events = event::parse("cycles,cpu_atom/cycles/,uncore_imc_0/event=4/").unwrap();
        let plan = counting::Plan::new(&machine.backend, &events).unwrap();
        let scope =
            Scope { subject: Subject::WHOLE_MACHINE, split: Some(split), ..Scope::default() };
        let counted =
            plan.attach_in(&scope, None).unwrap().read(Outcome::lasting(Duration::from_secs(1)));
        let ticks =
            |counts: Vec<Count>| Vec::from_iter(counts.iter().map(|count| count.reading.ticks()));
        counted
            .unwrap()
            .parts
            .into_iter()
            .map(|(part, counts)| (part, ticks(counts)))
            .collect::<Vec<_>>()
    };
    let (first, second) = (vec![Some(14), None, Some(7)], vec![Some(7); 3]);
    let core = |socket, cpus: &[u32]| Part::Core { socket, die: 0, core: 3, cpus: cpus.into() };
    assert_eq!(parts(Split::Core), [(core(0, &[0, 1]), first), (core(1, &[4]), second.clone())]);
    assert_eq!(parts(Split::Socket)[1], (Part::Socket { socket: 1, cpus: vec![4] }, second));
    assert_eq!(parts(Split::Cpu)[1], (Part::Cpu(1), vec![Some(7), None, None]));
}
