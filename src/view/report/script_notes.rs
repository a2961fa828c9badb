//! Why the frames of Python, Java or JavaScript are missing.

use crate::profile::interpreter_frames::{PYTHON_EVALUATOR, read_languages, unread_language_of};
use crate::profile::{Profile, Stack};
use crate::sample::Language;
use crate::view::notes::{NOTEWORTHY_PERCENT, Note};
use crate::view::number;

/// With so few, the samples may all be of the runtime's start.
const LEAST_SAMPLES: u64 = 100;

/// Each language, the starts of names that only its runtime has, and the versions that we read.
const RUNTIMES: [(Language, [&str; 2], &str); 3] = [
    (Language::Python, [PYTHON_EVALUATOR, "PyEval_EvalFrameEx"], "CPython 3.9 to 3.15"),
    (Language::Java, ["JavaCalls::", "jni_CallStatic"], "HotSpot 11 to 25 on x86-64"),
    (Language::JavaScript, ["Builtins_JSEntry", "node::Start("], "Node.js 20, 22 and 24 on x86-64"),
];

pub fn of(profile: &Profile) -> impl Iterator<Item = Note> {
    RUNTIMES.into_iter().filter_map(|(language, signs, versions)| {
        let (name, samples) = (language.name(), profile.stats().samples);
        if profile.modules.iter().any(|module| module.path == language.binary().as_bytes()) {
            let share = Some(unknown_share(profile, language)).filter(|&it| it >= NOTEWORTHY_PERCENT)?;
            let has_read_any = read_languages(profile).contains(&language);
            let cause = match language {
                Language::Python | Language::JavaScript if !has_read_any && samples >= LEAST_SAMPLES => "those cannot be read at 10,000 samples a second or more, with -c of an event that is no clock, or where kernel.yama.ptrace_scope forbids it",
                Language::Python if profile.modules.iter().any(|it| it.name().starts_with("_greenlet")) => "a greenlet's stack lies on that of the one that started it, whose frames are set aside",
                Language::Java => "the thread was between two frames or is a virtual one that has waited, or the JVM ended before they could be read",
                _ => "the process had only just started, or the thread was between two frames or ran on before they could be read, which is rarer for root and with an idle core",
            };
            let text = format!("{} of stacks have [unknown {name} frames]: {cause}", number::percent(share));
            return Some(Note::on_part(&format!("[unknown {name} frames]"), share, text));
        }
        let is_sign = |text: &str| signs.iter().any(|sign| text.starts_with(sign));
        if samples < LEAST_SAMPLES || !profile.strings.iter().any(|text| is_sign(text)) {
            return None;
        }
        let has_sign = |it: Stack| profile.frames(it.location).iter().any(|it| is_sign(profile.string(it.function)));
        let share = Some(profile.share_with(has_sign)).filter(|&it| it > 0.0)?;
        let text = format!("{name} functions are not shown: `perfmon record` reads them from 64-bit {versions}, with its default stacks and symbols");
        Some(Note::on_part(&format!("missing {name} functions"), share, text))
    })
}

fn unknown_share(profile: &Profile, language: Language) -> f64 {
    profile.share_with(|stack| {
        let location = &profile.locations[stack.location as usize];
        unread_language_of(profile, location) == Some(language)
    })
}
