//! Tells the program's own code from the runtime: the kernel, the C library and the language's own.
//!
//! Time in `memcmp` is saved where it is called, so views lead from the runtime to the program.

use foldhash::HashMap;

use super::breakdown::Breakdown;
use super::interpreter_frames::language_of;
use super::tree::RowId;
use super::{Cost, Frame, LocationId, NO_OWN_CODE, Profile, SourceLine, StackId, StringId};
use crate::symbols::is_stub;

/// The starts of their names.
const LIBRARIES: [&str; 12] = [
    "libc.so",
    "libc-",
    "libm.so",
    "libm-",
    "libpthread",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "libstd-",
    "ld-linux",
    "ld-musl",
    "[vdso]",
];
const SOURCE_FOLDERS: [&str; 6] =
    ["/usr/include/", "/include/c++/", "/usr/lib/gcc/", "/rustc/", "/rust/deps/", "/lib/rustlib/"];
/// For code that has no source lines.
const SCOPES: [&str; 5] = ["std", "core", "alloc", "hashbrown", "__gnu_cxx"];

pub fn is_runtime_binary(profile: &Profile, binary: StringId) -> bool {
    let name = profile.string(binary);
    profile.is_kernel(binary)
        || profile.marker(binary).is_some()
        || name == NO_OWN_CODE
        || LIBRARIES.iter().any(|library| name.starts_with(library))
}

/// By the name of a binary.
pub fn is_interpreter(binary: &str) -> bool {
    ["node", "java", "python"].contains(&binary)
        || ["libjvm.so", "libnode.so", "libpython", "python3"]
            .iter()
            .any(|it| binary.starts_with(it))
}

/// Of the library that comes with Python, Java or Node.js.
pub(super) fn is_standard_script(profile: &Profile, frame: Frame) -> bool {
    let file = frame.file.map_or("", |file| profile.string(file));
    let name = profile.string(frame.function);
    (file.contains("/lib/python3") && !file.contains("-packages/"))
        || ["<frozen ", "node:"].iter().any(|start| file.starts_with(start))
        || ["java.", "javax.", "jdk.", "sun."].iter().any(|start| name.starts_with(start))
}

pub fn is_runtime(profile: &Profile, binary: Option<StringId>, frame: Frame) -> bool {
    binary.is_some_and(|binary| is_runtime_binary(profile, binary))
        || match frame.line.map(|line| profile.string(line.file)) {
            Some(file) => SOURCE_FOLDERS.iter().any(|folder| file.contains(folder)),
            None => is_runtime_name(profile.string(frame.function)),
        }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c)))
}

fn is_runtime_name(name: &str) -> bool {
    let is_runtime = |(scope, _): (&str, &str)| scope.is_empty() || SCOPES.contains(&scope);
    // Rust's `<A as b::C>::f` is the program's if either the type or the trait is. `<str>::f` has neither.
    let first_path = |text| words(text).find_map(|word| word.split_once("::")).map(is_runtime);
    let is_in_scope = match name.starts_with('<') {
        true => name.splitn(2, " as ").filter_map(first_path).reduce(|one, other| one && other),
        false => words(name).next().and_then(|word| word.split_once("::")).map(is_runtime),
    };
    is_in_scope == Some(true) || name == "_start" || name.starts_with("__rust") || is_stub(name)
}

/// Finds the innermost frame of a stack that is the program's own.
pub struct OwnFrames<'p> {
    profile: &'p Profile,
    inlined: bool,
    /// By location, once it has been looked at.
    known: Vec<Option<Option<&'p Frame>>>,
}

impl<'p> OwnFrames<'p> {
    pub fn new(profile: &'p Profile, inlined: bool) -> Self {
        Self { profile, inlined, known: vec![None; profile.locations.len()] }
    }

    pub fn of(&mut self, stack: StackId) -> Option<(LocationId, &'p Frame)> {
        self.profile.locations_of(stack).find_map(|location| self.at(location))
    }

    /// A script works and waits deep in its language's library and in native code, so its own function
    /// comes first.
    pub fn preferring_scripts(
        &mut self,
        locations: impl Iterator<Item = LocationId>,
    ) -> Option<(LocationId, &'p Frame)> {
        let (profile, mut innermost) = (self.profile, None);
        for location in locations {
            let own = self.at(location);
            if language_of(profile, &profile.locations[location as usize]).is_some() {
                let mut frames = profile.shown_frames(location, self.inlined).iter();
                if let Some(frame) = frames.find(|&&frame| !is_standard_script(profile, frame)) {
                    return Some((location, frame));
                }
            }
            innermost = innermost.or(own);
        }
        innermost
    }

    fn at(&mut self, location: LocationId) -> Option<(LocationId, &'p Frame)> {
        let Self { profile, inlined, known } = self;
        let binary = Some(profile.locations[location as usize].binary);
        let frames = profile.shown_frames(location, *inlined);
        let find = || frames.iter().find(|&&frame| !is_runtime(profile, binary, frame));
        Some((location, (*known[location as usize].get_or_insert_with(find))?))
    }
}

/// A line of the program from which the runtime was entered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub row: RowId,
    pub line: Option<SourceLine>,
}

/// For each row of the runtime, how its self cost divides among its origins.
pub type OriginCosts = HashMap<RowId, HashMap<Origin, Cost>>;

pub fn origins(breakdown: &Breakdown, event: usize) -> OriginCosts {
    let profile = breakdown.profile;
    let mut own_frames = OwnFrames::new(profile, breakdown.inlined_rows);
    let mut costs = OriginCosts::default();
    for bucket in profile.buckets_of(event) {
        let sampled = profile.stacks[bucket.key.stack as usize].location;
        if let Some(leaf) = breakdown.frames(sampled).first()
            && let Some((location, own)) = own_frames.of(bucket.key.stack)
            && !std::ptr::eq(leaf, own)
            && let Some(leaf) = breakdown.row_of(bucket, sampled, leaf)
            && let Some(row) = breakdown.row_of(bucket, location, own)
        {
            *costs.entry(leaf).or_default().entry(Origin { row, line: own.line }).or_default() +=
                bucket.cost;
        }
    }
    costs
}

/// The program's functions, by their own cost together with that of the runtime beneath them.
pub fn costliest_own_functions(profile: &Profile, event: usize) -> Vec<StringId> {
    let (mut own_frames, mut costs) =
        (OwnFrames::new(profile, true), HashMap::<_, Cost>::default());
    for bucket in profile.buckets_of(event) {
        if let Some((_, frame)) =
            own_frames.preferring_scripts(profile.locations_of(bucket.key.stack))
        {
            *costs.entry(frame.function).or_default() += bucket.cost;
        }
    }
    let mut functions: Vec<_> = costs.keys().copied().collect();
    functions.sort_by_key(|function| (std::cmp::Reverse(costs[function].period), *function));
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_line_a_function_belongs_to_its_first_scope() {
        for name in [
            "hashbrown::raw::RawTable<T,A>::reserve_rehash",
            "<u64 as core::fmt::Display>::fmt",
            "<&mut alloc::string::String as core::fmt::Write>::write_str",
            "<str>::trim",
            "std::vector<mine::Item>::push_back(mine::Item const&)",
        ] {
            assert!(is_runtime_name(name), "{name}");
        }
        for name in [
            "<mine::Item as core::ops::drop::Drop>::drop",
            "<u64 as mine::Weigh>::weigh",
            "<alloc::vec::Vec<u64> as mine::Weigh>::weigh",
            "parse(std::string const&)",
            "core_loop::run",
        ] {
            assert!(!is_runtime_name(name), "{name}");
        }
    }
}
