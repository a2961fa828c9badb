//! Counts and times every call of some functions.

mod budget;
mod distribution;
mod function;
mod pairing;
mod stack_reader;
mod stacks;
mod totals;

use std::time::Duration;

use anyhow::{Context, Result};

pub use budget::Budget;
pub use distribution::Distribution;
pub use function::{Function, Statistic};
pub use stacks::NamedCall;

use super::workload::Workload;
use crate::arch::Arch;
use crate::backend::Caveat;
use crate::backend::probing::{Moment, ProbePlan, Probed, Setup};
use crate::child::{Outcome, Signals};
use crate::host;
use crate::probe::{InlinedEverywhere, Planner};
use crate::progress::Step;
use pairing::Pairing;
use totals::Totals;

pub struct Calls {
    pub setup: Setup,
    pub outcome: Outcome,
    /// On the monotonic clock.
    pub start: u64,
    /// Those with the most wall time first.
    pub functions: Vec<Function>,
    pub inlined_everywhere: InlinedEverywhere,
    /// Whether a library may have come and gone unseen.
    pub missed_library: bool,
    /// For how long threads waited for their probes.
    pub held: Duration,
    pub caveats: Vec<Caveat>,
}

/// Keeps the stacks of so many `slowest` calls of each function.
pub fn measure(
    plan: &dyn ProbePlan,
    workload: &Workload,
    planner: &mut Planner,
    slowest: usize,
    review: &mut dyn FnMut(&Planner, Moment) -> Result<()>,
) -> Result<Calls> {
    let (setup, arch) =
        (plan.setup().clone(), Arch::host().context("this architecture is not known")?);
    let mut pairing = Pairing::new(arch, setup.metrics.clone(), slowest);
    let (start, Probed { outcome, entries, mut missed, missed_library, held, caveats }) = {
        let signals = Signals::catch()?;
        let launch = workload.prepare(&signals)?;
        let prober = plan.attach(&workload.scope, launch.pid())?;
        (
            host::monotonic_time(),
            launch.run(|watch| prober.run(watch, planner, review, &mut pairing))?,
        )
    };

    let mut totals = pairing.totals;
    totals.resize_with(planner.functions.len(), Totals::default);
    let slowest = totals.iter_mut().map(|it| std::mem::take(&mut it.slowest)).collect();
    let slowest = stacks::name(slowest, arch, planner);
    let remarks = {
        let _step = Step::begin("looking for inlined calls", None);
        planner.remarks()
    };
    let parts = totals.into_iter().zip(slowest).zip(remarks.functions).enumerate();
    let mut functions = Vec::from_iter(parts.map(|(id, ((totals, slowest), remarks))| Function {
        missed: missed.remove(&id),
        slowest,
        remarks,
        ..Function::new(
            &planner.functions[id],
            totals,
            entries.get(&id).copied().unwrap_or(0),
            &setup.metrics,
        )
    }));
    functions
        .sort_by_key(|function| std::cmp::Reverse((function.figures[0].all.sum, function.calls)));
    for function in functions.iter_mut().filter(|it| !it.is_unmeasured()) {
        if planner.functions.iter().filter(|other| other.name == function.name).nth(1).is_some() {
            function.label = format!("{}:{}", function.binary, function.name);
        }
    }
    let caveats = [setup.caveats.clone(), caveats].concat();
    Ok(Calls {
        missed_library,
        setup,
        outcome,
        start,
        functions,
        inlined_everywhere: remarks.inlined_everywhere,
        held,
        caveats,
    })
}
