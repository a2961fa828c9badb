//! `diff --max-regression`: a limit passes only if the recordings show that it holds.

use anyhow::{Result, bail, ensure};

use super::output::Output;
use crate::profile::Profile;
use crate::profile::difference::{Change, Difference, Side};
use crate::sample::Ending;
use crate::view::text::listed;
use crate::view::{diff, gate, number};

/// Of the functions to blame for a regression.
const MAX_NAMED: usize = 3;
const UNCHECKED: &str = "the limit cannot be checked";

/// `limit` is a fraction. Returns the exit status.
pub fn check(profiles: &[Profile; 2], differences: &[Difference], limit: f64) -> Result<u8> {
    ensure_same_work(profiles)?;
    let verdict = |difference| {
        let (holds, reason) = judge(difference, limit);
        let (totals, limit) = (diff::totals(difference), gate::allowance(limit));
        (holds, format!("{totals}, where {limit} is allowed; {reason}"))
    };
    conclude(&differences.iter().map(verdict).collect::<Vec<_>>())
}

/// Says whether each limit holds, and returns the exit status.
pub fn conclude(verdicts: &[(Option<bool>, String)]) -> Result<u8> {
    Output::stderr()?.write(|out, terminal| {
        let mut lines = verdicts.iter().map(|(holds, text)| gate::message(*holds, text, terminal));
        lines.try_for_each(|line| writeln!(out, "{line}"))
    })?;
    let any = |wanted| verdicts.iter().any(|(holds, _)| *holds == wanted);
    Ok(match (any(Some(false)), any(None)) {
        (true, _) => super::LIMIT_BROKEN,
        (_, true) => super::FAILURE,
        _ => 0,
    })
}

/// Whether the limit holds, and why.
fn judge(difference: &Difference, limit: f64) -> (Option<bool>, String) {
    let Difference { sides: [_, later], whole, .. } = *difference;
    let holds = |change: Change| difference.growth(change).holds(limit);
    let [at_best, at_worst] = difference.bounds().map(holds);
    let growth = difference.growth(whole);
    let range = format!("the true change is {}", gate::interval(growth.interval()));
    let took_turns = |side: &Side| side.described().stats.counter_time.partial_share().is_some();
    let unguarded_kernel_time =
        difference.unsampled_kernel_time().filter(|&kernel| holds(whole.and(kernel)) != Some(true));

    let doubt = if let Some(side) = difference.sides.into_iter().find(took_turns) {
        let name = &side.described().name;
        format!(
            "{name} was multiplexed, so it was sampled for only part of the time; record fewer events at once"
        )
    } else if at_best == Some(false) {
        let grown = difference.functions.iter().filter(|(_, change)| change.amount() > 0);
        let names: Vec<_> = grown.take(MAX_NAMED).map(|(name, _)| name).collect();
        return (Some(false), format!("{range}, and what grew most is {}", listed(&names)));
    } else if whole.after.samples == 0 && later.described().unfiltered_cost.samples > 0 {
        format!(
            "no sample of {} passes the filters; if a function was renamed, match both its names",
            later.breakdown.profile.sources[0].name
        )
    } else if growth.holds(limit).is_none() {
        format!("{range}; {}", gate::remedy(&growth, limit, "record"))
    } else if at_worst != Some(true) {
        "lost samples, throttling or [unsampled] time could change the verdict; record with a \
         lower rate (-F, -c), with larger buffers (-m), or as root"
            .into()
    } else if let Some(kernel) = unguarded_kernel_time {
        format!(
            "time in the kernel, which the samples leave out, went from {} to {}; `perfmon \
             compare --max-regression cpu-time={}` checks user and kernel time together",
            number::duration(kernel.before.period),
            number::duration(kernel.after.period),
            gate::allowance(limit).trim_start_matches('+')
        )
    } else {
        return (Some(true), range);
    };
    (None, doubt)
}

fn ensure_same_work(profiles: &[Profile; 2]) -> Result<()> {
    let [before, after] = profiles.each_ref().map(|profile| &profile.sources[0]);
    for (source, other) in [(after, before), (before, after)] {
        let name = &source.name;
        ensure!(source.damage.is_empty(), "{UNCHECKED}, as {name} is incomplete; record it again");
        let Some(ending) = source.ending() else { continue };
        let is_excused = match ending {
            Ending::Exited(0) => true,
            Ending::Killed(_) if ending.is_failure() => false,
            // `cmp` does all its work and then exits with 1, and a server is always interrupted.
            _ => other.ending() == Some(ending),
        };
        ensure!(is_excused, "{UNCHECKED}, as the command in {name} {ending}; record a whole run");
    }
    unlike_repeats(profiles).map_or(Ok(()), |unlike| bail!("{UNCHECKED}, as {unlike}"))
}

pub fn unlike_repeats(profiles: &[Profile; 2]) -> Option<String> {
    let repeats = |profile: &Profile| Some(profile.sources[0].run.as_ref()?.repeats);
    let (before, after) = (repeats(&profiles[0])?, repeats(&profiles[1])?);
    (before != after).then(|| {
        format!(
            "the earlier recording is of {} and the later of {after}; record both with the same --repeat",
            number::counted(before.into(), "run")
        )
    })
}
