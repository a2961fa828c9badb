//! Why the frames of Python, Java or JavaScript are missing.

use crate::intern::Linked;
use crate::profile::Profile;
use crate::profile::interpreter_frames::{PYTHON_EVALUATOR, language_of};
use crate::sample::Language;
use crate::view::notes::NOTEWORTHY_PERCENT;
use crate::view::number;

/// With so few, the samples may all be of the runtime's start.
const LEAST_SAMPLES: u64 = 100;
const MOST_PERCENT: f64 = 50.0;

/// Each language, the starts of names that only its runtime has, and the versions that we read.
const RUNTIMES: [(Language, [&str; 2], &str); 3] = [
    (Language::Python, [PYTHON_EVALUATOR, "PyEval_EvalFrameEx"], "CPython 3.9 to 3.15"),
    (Language::Java, ["JavaCalls::", "jni_CallStatic"], "HotSpot 11 to 25 on x86-64"),
    (Language::JavaScript, ["Builtins_JSEntry", "node::Start("], "Node.js 20, 22 and 24 on x86-64"),
];

pub fn of(profile: &Profile) -> impl Iterator<Item = String> {
    RUNTIMES.into_iter().filter_map(|(language, signs, versions)| {
        let (name, samples) = (language.name(), profile.stats().samples);
        if profile.modules.iter().any(|module| module.path == language.binary().as_bytes()) {
            let share = Some(unknown_share(profile, language)).filter(|&it| it >= NOTEWORTHY_PERCENT)?;
            let cause = match language {
                Language::Python | Language::JavaScript if share > MOST_PERCENT => "those cannot be read at 10,000 samples a second or more, with -c of an event that is no clock, or where kernel.yama.ptrace_scope forbids it",
                Language::Python if profile.modules.iter().any(|it| it.name().starts_with("_greenlet")) => "a greenlet's stack lies on that of the one that started it, whose frames are set aside",
                Language::Java => "the thread was between two frames or is a virtual one that has waited, or the JVM ended before they could be read",
                _ => "the process had only just started, or the thread was between two frames or ran on before they could be read",
            };
            return Some(format!("{} of stacks have [unknown {name} frames]: {cause}", number::percent(share)));
        }
        let has_run = profile.strings.iter().any(|text| signs.iter().any(|sign| text.starts_with(sign)));
        (has_run && samples >= LEAST_SAMPLES).then(|| {
            format!("{name} functions are not shown: `perfmon record` reads them from 64-bit {versions}, with its default stacks and names")
        })
    })
}

fn unknown_share(profile: &Profile, language: Language) -> f64 {
    let mut is_unknown = Vec::<bool>::new();
    for stack in profile.stacks.iter() {
        let location = &profile.locations[stack.location as usize];
        let is_itself = location.offset == 0 && language_of(profile, location) == Some(language);
        is_unknown
            .push(is_itself || stack.parent().is_some_and(|caller| is_unknown[caller as usize]));
    }
    let shares = profile.own_shares().into_iter().zip(is_unknown);
    shares.filter(|(_, is_unknown)| *is_unknown).map(|(share, _)| share).sum::<f64>()
        / profile.events.len() as f64
}
