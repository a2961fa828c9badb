//! Tells the program's own code from its libraries, for `--own-code`.
//!
//! That is narrower than what is not the [`runtime`], since a program's dependencies are left out too.

use foldhash::HashSet;

use super::interpreter_frames::language_of;
use super::pattern::Pattern;
use super::{Frame, Location, Profile, runtime};
use crate::address_space::ModuleKind;

/// Stands for a stack that has none.
pub const NO_OWN_CODE: &str = "[no own code]";

/// Where package managers put shared libraries.
const SYSTEM_FOLDERS: [&str; 7] =
    ["/usr/lib", "/usr/local/lib", "/lib/", "/lib32/", "/lib64/", "/nix/store/", "/snap/"];
/// Parts of the paths of installed packages, be they source files or libraries.
const PACKAGE_FOLDERS: [&str; 12] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/node_modules/",
    "/registry/src/",
    "/git/checkouts/",
    "/pkg/mod/",
    "@v",
    "/vendor/",
    "/.conan",
    "/vcpkg",
    "/usr/local/include/",
];
/// The first elements of the import paths of Go's standard library.
const GO_PACKAGES: &str = "archive bufio bytes cmp compress container context crypto database debug \
    embed encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime \
    net os path plugin reflect regexp runtime slices sort strconv strings sync syscall testing text \
    time unicode unique unsafe vendor weak";
const JVM_LANGUAGES: [&str; 3] = ["kotlin.", "scala.", "clojure."];

#[derive(Clone, Debug)]
pub enum OwnCode {
    NotLibraries,
    /// By its function's name, its source file or its binary's path.
    Matching(Pattern),
}

impl OwnCode {
    /// For each of the profile's frames, whether it is not the program's own.
    pub(super) fn other_frames(&self, profile: &Profile) -> Vec<bool> {
        match self {
            Self::NotLibraries => library_frames(profile),
            Self::Matching(pattern) => unmatched_frames(profile, pattern),
        }
    }
}

fn by_frame(profile: &Profile, test: impl Fn(&Location, Frame) -> bool) -> Vec<bool> {
    let mut passes = vec![false; profile.frames.len()];
    // Script frames that could not be read may be the program's, so they stay in view.
    let is_known = |it: &&Location| it.offset != 0 || language_of(profile, it).is_none();
    for location in profile.locations.iter().filter(is_known) {
        for index in location.frames.clone() {
            passes[index] = test(location, profile.frames[index]);
        }
    }
    passes
}

fn unmatched_frames(profile: &Profile, pattern: &Pattern) -> Vec<bool> {
    let texts = Vec::from_iter(profile.strings.iter().map(|text| pattern.matches(text)));
    let paths =
        profile.modules.iter().map(|it| pattern.matches(&String::from_utf8_lossy(&it.path)));
    let paths: Vec<_> = paths.collect();
    by_frame(profile, |location, frame| {
        !(texts[frame.function as usize]
            || frame.line.is_some_and(|line| texts[line.file as usize])
            || location.module.is_some_and(|module| paths[module as usize]))
    })
}

fn library_frames(profile: &Profile) -> Vec<bool> {
    let runs_script = profile.locations.iter().any(|it| language_of(profile, it).is_some());
    let is_installed = profile.modules.iter().map(|module| {
        let (path, name) = (String::from_utf8_lossy(&module.path), module.name());
        let is_shared = name.contains(".so") || name.ends_with(".node");
        let is_systems = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        (is_shared && (is_systems || is_in_package(&path)))
            || (runs_script && runtime::is_interpreter(&name))
    });
    let is_installed: Vec<_> = is_installed.collect();
    // `python -c` has this for its file, but so has the code that `dataclasses` and its like generate.
    let has_file =
        |frame: Frame| frame.line.is_some_and(|it| profile.string(it.file) != "<string>");
    let is_own_script = by_frame(profile, |location, frame| {
        language_of(profile, location).is_some()
            && has_file(frame)
            && !is_dependency(profile, location, frame)
    });
    let runs_file = is_own_script.contains(&true);
    let is_library = by_frame(profile, |location, frame| {
        let is_generated = runs_file && frame.line.is_some() && !has_file(frame);
        location.module.is_some_and(|module| is_installed[module as usize])
            || runtime::is_runtime(profile, Some(location.binary), frame)
            || is_dependency(profile, location, frame)
            || is_generated
    });

    // People build their own code with lines. Beside such code, or beneath a script, what has none is
    // a library that was linked in or came with the interpreter.
    let has_own_line = |location: &&Location| {
        location.frames.clone().any(|it| !is_library[it] && profile.frames[it].line.is_some())
    };
    let with_lines: HashSet<_> =
        profile.locations.iter().filter(has_own_line).map(|it| it.binary).collect();
    let lacks_line = by_frame(profile, |location, frame| {
        let is_file = profile.module(location).is_some_and(|it| it.kind == ModuleKind::File);
        let is_library_of_script =
            runs_script && is_file && profile.string(location.binary).contains(".so");
        frame.line.is_none()
            && location.gap.is_some()
            && (is_library_of_script || (is_file && with_lines.contains(&location.binary)))
    });
    is_library.into_iter().zip(lacks_line).map(|(one, other)| one || other).collect()
}

fn is_in_package(path: &str) -> bool {
    PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder))
}

fn is_dependency(profile: &Profile, location: &Location, frame: Frame) -> bool {
    let name = profile.string(frame.function);
    let file = frame.line.map_or("", |line| profile.string(line.file));
    if language_of(profile, location).is_some() {
        return is_in_package(file)
            || runtime::is_standard_script(profile, frame)
            || JVM_LANGUAGES.iter().any(|package| name.starts_with(package));
    }
    let package = name.split_once('.').and_then(|(path, _)| path.split('/').next());
    match package.filter(|_| [".go", ".s", "<autogenerated>"].iter().any(|end| file.ends_with(end)))
    {
        // `go install` builds a program among its dependencies.
        Some("main") => false,
        Some(package) if GO_PACKAGES.split(' ').any(|it| it == package) => true,
        // Some of the routines in Go's assembly have no package in their names.
        _ => {
            let is_of_go = ["runtime/", "internal/bytealg/"].iter().any(|it| file.contains(it));
            is_in_package(file) || (is_of_go && file.ends_with(".s"))
        }
    }
}
