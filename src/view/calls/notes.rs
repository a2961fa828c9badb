//! What qualifies the figures of calls, and why a function has none.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::backend::probing::{Mechanism, Missed};
use crate::measure::calls::{Calls, Function};
use crate::probe::{InlinedEverywhere, Obstacle, Planner};
use crate::view::text::listed;
use crate::view::{notes, number};

const MAX_NAMED: usize = 5;
/// Threads are held for less than this in all if there are only a few.
const NOTEWORTHY_HOLD: Duration = Duration::from_millis(1);

fn some_of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
    if names.len() > MAX_NAMED + 1 {
        let others = names.drain(MAX_NAMED..).len();
        names.push(format!("{others} others"));
    }
    listed(&names)
}

pub fn of(calls: &Calls) -> Vec<String> {
    let Calls { setup, outcome, functions, held, caveats, .. } = calls;
    let mut all = notes::of_run(outcome.status, false, caveats);
    all.extend(functions.iter().flat_map(of_function));
    // Functions that share a reason share a sentence.
    let mut about = |has: &dyn Fn(&Function) -> bool, say: &dyn Fn(String) -> String| {
        let names = Vec::from_iter(functions.iter().filter(|it| has(it)).map(|it| &it.label));
        all.extend((!names.is_empty()).then(|| say(some_of(names))));
    };
    let reasons = functions.iter().filter_map(shortfall).collect::<BTreeSet<_>>();
    for why in &reasons {
        about(&|it| shortfall(it).as_ref() == Some(why), &|names| {
            format!("calls of {names} may be missing: {why}")
        });
    }
    about(&Function::is_too_short, &|names| {
        format!(
            "most calls of {names} are too short to measure compared with the probe overhead; they are still counted, and `perfmon record` shows their share of the time"
        )
    });
    about(&|it| it.is_go, &|names| {
        format!("only wall time is known for {names}, as a goroutine shares its thread with others")
    });
    let cut = functions.iter().flat_map(|it| &it.slowest).filter(|call| call.is_truncated).count();
    all.extend((cut > 0).then(|| {
        format!("{} did not reach the root; a deep stack is unwound completely only if the call lasts about a millisecond or more", number::counted(cut as u64, "stack"))
    }));
    let inlined = calls
        .inlined_everywhere
        .keys()
        .filter(|(selector, _)| functions.iter().any(|it| it.selectors.contains(selector)));
    let inlined = Vec::from_iter(inlined.map(|(_, name)| name));
    all.extend(
        (!inlined.is_empty())
            .then(|| format!("inlined everywhere, and so not measured: {}", some_of(inlined))),
    );

    let costs = functions
        .iter()
        .map(|it| &it.figures[0])
        .filter(|it| it.all.calls > 0)
        .map(|it| it.probe_cost as u64);
    if let Some((least, most)) = costs.clone().min().zip(costs.max()) {
        let probes =
            if setup.mechanism == Mechanism::Uprobes { "uprobes" } else { "hardware breakpoints" };
        let [least, most] = [least, most].map(number::duration);
        let cost = if least == most { least } else { format!("{least} to {most}") };
        all.push(format!("{probes} added {cost} to a call, which has been subtracted"));
    }
    all.extend((*held >= NOTEWORTHY_HOLD).then(|| {
        format!("new threads, programs and libraries waited {} in total for their probes to be set; a call that waited for them includes that time", number::duration(held.as_nanos() as u64))
    }));
    all.extend(notes::of_caveats(caveats));
    all.extend(notes::of_left_running(outcome.left_running));
    all
}

fn of_function(function: &Function) -> impl Iterator<Item = String> {
    let Function { label: name, lost, jumped, remarks, .. } = function;
    let calls = |count: &u64| number::counted(*count, "call");
    let notes = [
        (*lost > 0).then(|| format!("{} of {name} could be counted but not timed, as records were lost; more locked memory (`ulimit -l`) or an idle core helps", calls(lost))),
        (*jumped > 0).then(|| format!("{} of {name} ended in a tail call that cannot be followed, such as one through a pointer, and could be counted but not timed; measure the function that it jumps to", calls(jumped))),
        function.may_be_overcounted.then(|| format!("{name} loops back to its first instruction, so iterations whose records were lost count as calls")),
        (!remarks.inlined_into.is_empty()).then(|| format!("{name} was also inlined into {}; those calls are not counted", some_of(&remarks.inlined_into))),
        (!remarks.shares_code_with.is_empty()).then(|| format!("{name} has the same code as {}, whose calls are counted too", some_of(&remarks.shares_code_with))),
    ];
    notes.into_iter().flatten()
}

/// Why some or all of its calls could not be seen.
pub fn shortfall(function: &Function) -> Option<String> {
    let of_missed = |missed: &Missed| {
        match missed {
        Missed::Late => "a library was loaded and could run before it had probes, as the thread that loaded it blocks SIGURG or had no breakpoint to spare".into(),
        Missed::Multiplexed => "the events were multiplexed, and the probes were off whenever the events had no counter; ask for fewer events, or keep the program on one kind of core".into(),
        Missed::Untraced => "the process cannot be traced, so new threads and children got their probes late; run perfmon as root, or let it start the command".into(),
        Missed::LeftOut(pids) => format!("perfmon has no permission to inspect process {}, which runs as another user or from a file that cannot be read; run perfmon as root", some_of(pids.iter().map(ToString::to_string))),
        Missed::Refused(why) => why.to_string(),
    }
    };
    function.obstacle.map(|it| of_obstacle(it).into()).or(function.missed.as_ref().map(of_missed))
}

pub fn of_obstacle(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::TooMany => "the other functions have taken all the probes; name fewer",
        Obstacle::Architecture => "it is not x86-64 or arm64 code",
        Obstacle::Undecodable => {
            "its instructions cannot be told from data with certainty, and a probe in data would harm the program; measure its caller"
        }
        Obstacle::Indirect => {
            "it is an IFUNC resolver, and the implementation that it selects is not known; name the one that `perfmon report` shows"
        }
    }
}

/// Follows [`not_found`].
pub const MISSED_LIBRARY: &str = ". A library may have been loaded and unloaded unseen, as its thread blocks SIGURG or had no breakpoint to spare";

/// For a selector that names no function with code of its own.
pub fn not_found(planner: &Planner, index: usize, inlined: &InlinedEverywhere) -> String {
    let selector = &planner.selectors[index];
    let (names, callers): (Vec<_>, Vec<_>) = inlined
        .iter()
        .filter(|(key, _)| key.0 == index)
        .map(|(key, callers)| (&key.1, callers))
        .unzip();
    if !names.is_empty() {
        return format!(
            "{} was inlined everywhere, so there is no call to measure; measure a caller ({}), or build it with the attribute noinline",
            some_of(names),
            some_of(BTreeSet::from_iter(callers.into_iter().flatten()))
        );
    }
    let advice = planner.suggestion(selector).unwrap_or_else(|| match planner.stripped_programs() {
        none if none.is_empty() => "`perfmon record` and `perfmon report` show the program's function names".into(),
        stripped => format!("only exported symbols are known in {}; install the debug package, or name a folder with --debug-dir", some_of(stripped)),
    });
    format!(
        "no function {} '{}' was found; {advice}",
        if selector.is_pattern() { "that matches" } else { "named" },
        selector.text
    )
}
