//! Folds an interpreter's own frames away, so that their cost goes to the script's functions.

use foldhash::HashSet;

use super::{Caller, Location, Profile, Stack, StringId};
use crate::address_space::ModuleKind;
use crate::sample::Language;

pub const PYTHON_EVALUATOR: &str = "_PyEval_EvalFrameDefault";
/// Node has libuv, OpenSSL and zlib in the same binary, so its own functions go by the starts of their names.
const NODE_FUNCTIONS: [&str; 4] = ["Builtins_", "v8::", "heap::base::", "node::"];

/// Of a script's frame that has a name. Site 0 stands for frames that could not be read.
pub fn language_of(profile: &Profile, location: &Location) -> Option<Language> {
    match profile.module(location)?.kind {
        ModuleKind::Script(language) if location.nameless_start.is_none() => Some(language),
        _ => None,
    }
}

/// Of a frame that stands for those which could not be read.
pub fn unread_language_of(profile: &Profile, location: &Location) -> Option<Language> {
    language_of(profile, location).filter(|_| location.offset == 0)
}

/// Those of which any frame could be read.
pub fn read_languages(profile: &Profile) -> HashSet<Language> {
    let read = profile.locations.iter().filter(|location| location.offset != 0);
    read.filter_map(|it| language_of(profile, it)).collect()
}

/// Stacks without a script's frame stay as they are, and so do all if none could be read.
pub(super) fn fold(profile: &mut Profile) {
    let languages = read_languages(profile);
    if languages.is_empty() {
        return;
    }
    let is_script =
        |location| language_of(profile, location).is_some_and(|it| languages.contains(&it));
    let is_script = Vec::from_iter(profile.locations.iter().map(is_script));
    let is_folded = interpreters_own(profile, languages.iter().any(|&it| it != Language::Python));

    // What each stack is without those frames, and whether it has a script's.
    let mut became = Vec::<(Caller, bool)>::with_capacity(profile.stacks.len());
    for index in 0..profile.stacks.len() {
        let Stack { caller, location } = profile.stacks[index];
        let (caller, has_script) = match caller {
            Caller::Stack(old) => became[old as usize],
            root => (root, false),
        };
        let has_script = has_script || is_script[location as usize];
        became.push(match is_folded[location as usize] {
            true => (caller, has_script),
            false => (Caller::Stack(profile.stacks.intern(Stack { caller, location })), has_script),
        });
    }
    for bucket in &mut profile.buckets {
        if let (Caller::Stack(stack), true) = became[bucket.key.stack as usize] {
            bucket.key.stack = stack;
        }
    }
}

/// By location.
fn interpreters_own(profile: &Profile, compiles_scripts: bool) -> Vec<bool> {
    let function = |location: &Location| {
        profile.frames[location.frames.clone()]
            .last()
            .map_or("", |frame| profile.string(frame.function))
    };
    let binaries_with = |is_sign: &dyn Fn(&Location) -> bool| -> HashSet<StringId> {
        profile.locations.iter().filter(|it| is_sign(it)).map(|it| it.binary).collect()
    };
    let interpreters = binaries_with(&|it| {
        function(it).starts_with(PYTHON_EVALUATOR)
            || profile.string(it.binary).ends_with("libjvm.so")
    });
    let nodes = binaries_with(&|it| function(it).starts_with("v8::"));
    let is_own = |location: &Location| match profile.module(location).map(|module| &module.kind) {
        // A perf map names the same functions again. Under Python it may also name those of Numba.
        Some(ModuleKind::Jit { .. }) => {
            compiles_scripts
                || location.nameless_start.is_some()
                || function(location).starts_with("py::")
        }
        _ if nodes.contains(&location.binary) => {
            location.nameless_start.is_some()
                || NODE_FUNCTIONS.iter().any(|start| function(location).starts_with(start))
        }
        _ => interpreters.contains(&location.binary),
    };
    profile.locations.iter().map(is_own).collect()
}
