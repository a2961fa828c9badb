//! Probes: uprobes where we may define them, and otherwise hardware breakpoints.
//!
//! Each thread has its own group of counters and probes, and its own ring. An inherited event would
//! have to be opened for each CPU, and its counts would say nothing of a call that changed CPUs. So
//! the threads are traced, and each is held until it has its probes.

mod calibration;
mod group;
mod job_control;
mod opener;
mod reader;
mod supervisor;
mod tasks;
mod uprobes;

use anyhow::{Result, anyhow};

use super::syscall::Target;
use super::{PerfEvent, resolve};
use crate::arch::Arch;
use crate::backend::Caveat;
use crate::backend::probing::{Mechanism, Metric, ProbePlan, Prober, Setup};
use crate::counts::{CPU_TIME, NANOSECONDS, WALL_TIME};
use crate::event::EventGroup;
use crate::host;
use crate::sample::Pid;
use crate::scope::Scope;
use crate::usage::bad_usage;
use opener::{Counter, Opener};
use supervisor::Supervisor;
use uprobes::Uprobes;

pub struct Plan<'b> {
    opener: Opener<'b>,
    setup: Setup,
}

impl<'b> Plan<'b> {
    pub fn new(backend: &'b PerfEvent, groups: &[EventGroup]) -> Result<Self> {
        let Some(arch @ (Arch::X86_64 | Arch::Aarch64)) = Arch::host() else {
            bad_usage!("calls can find the returns of x86-64 and arm64 code only");
        };
        host::descriptors::raise_limit();
        let time = |name: &str| Metric {
            name: name.into(),
            unit: NANOSECONDS.into(),
            scale: 1.0,
            ..Metric::default()
        };
        let (mut metrics, mut counters, mut caveats) =
            (vec![time(WALL_TIME), time(CPU_TIME)], Vec::new(), Vec::new());
        let events = resolve::groups(&backend.sysfs, groups)?.concat();
        let core = resolve::core_types(&backend.sysfs, &events).remove(0);
        for event in events {
            let name = event.spec.label.clone();
            let opened = backend.open(&event, event.attr_on(&core), Target::OURSELVES, None);
            let opened = opened.map_err(|why| anyhow!("cannot count {name}: {why}"))?;
            let is_user_only = opened.user_only && !event.attr.is_clock();
            caveats.extend(
                is_user_only.then(|| Caveat::UserOnly { paranoid: backend.sysfs.paranoid() }),
            );
            metrics.push(Metric {
                name,
                unit: event.unit.clone(),
                scale: event.scale,
                is_user_only,
                ..Metric::default()
            });
            counters.push(Counter { event, attr: opened.attr });
        }
        let mut opener = Opener {
            backend,
            arch,
            counters,
            uprobes: Uprobes::open(&backend.sysfs).map(Into::into),
        };
        // A container's root may have tracefs, and still be refused.
        if opener.uprobes.is_some() && calibration::measure(&opener, &mut metrics).is_err() {
            opener.uprobes = None;
        }
        let mechanism =
            if opener.uprobes.is_some() { Mechanism::Uprobes } else { Mechanism::Breakpoints };
        if mechanism == Mechanism::Breakpoints {
            calibration::measure(&opener, &mut metrics)
                .map_err(|why| anyhow!("cannot set a probe: {why}"))?;
        }
        Ok(Self { opener, setup: Setup { mechanism, metrics, caveats } })
    }
}

impl ProbePlan for Plan<'_> {
    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn attach(&self, scope: &Scope, command: Option<Pid>) -> Result<Box<dyn Prober + '_>> {
        Ok(Box::new(Supervisor::new(&self.opener, scope, command)?))
    }
}
