//! Tells the program's own code from its libraries, for `--own-code`.
//!
//! That is narrower than what is not the [`runtime`], since a program's dependencies are left out too.

use foldhash::HashSet;

use super::interpreter_frames::{language_of, unread_language_of};
use super::pattern::Pattern;
use super::{Frame, Location, Profile, runtime};
use crate::address_space::{Module, ModuleKind};

/// Where package managers put shared libraries.
const SYSTEM_FOLDERS: [&str; 7] =
    ["/usr/lib", "/usr/local/lib", "/lib/", "/lib32/", "/lib64/", "/nix/store/", "/snap/"];
/// Parts of the paths of installed packages, be they source files or libraries.
const PACKAGE_FOLDERS: [&str; 9] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/node_modules/",
    "/registry/src/",
    "/git/checkouts/",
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
    let is_known = |it: &&Location| unread_language_of(profile, it).is_none();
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
            || frame.file.is_some_and(|file| texts[file as usize])
            || location.module.is_some_and(|module| paths[module as usize]))
    })
}

fn library_frames(profile: &Profile) -> Vec<bool> {
    let (is_installed, go_root) = (installed_modules(profile), go_root(profile));
    let file_of = |frame: Frame| frame.file.map_or("", |file| profile.string(file));
    let is_script = |location: &Location| language_of(profile, location).is_some();
    let is_dependency = |location: &Location, frame: Frame| {
        let (name, file) = (profile.string(frame.function), file_of(frame));
        match go_root {
            _ if is_script(location) => {
                is_in_package(file)
                    || runtime::is_standard_script(profile, frame)
                    || JVM_LANGUAGES.iter().any(|package| name.starts_with(package))
            }
            Some(root) if is_go_dependency(name, file, root) => true,
            _ => is_in_package(file),
        }
    };
    // `python -c` has this for its file, but so has the code that `dataclasses` and its like generate.
    let is_from_string = |frame: Frame| file_of(frame) == "<string>";
    let is_own_script = by_frame(profile, |location, frame| {
        is_script(location) && !is_from_string(frame) && !is_dependency(location, frame)
    });
    let runs_file = is_own_script.contains(&true);
    let is_library = by_frame(profile, |location, frame| {
        location.module.is_some_and(|module| is_installed[module as usize])
            || runtime::is_runtime(profile, Some(location.binary), frame)
            || is_dependency(location, frame)
            || (runs_file && is_from_string(frame))
    });

    // Beside code that was built with lines, what has none is a library that was linked in.
    let has_own_line = |location: &&Location| {
        location.frames.clone().any(|it| !is_library[it] && profile.frames[it].line.is_some())
    };
    let with_lines: HashSet<_> =
        profile.locations.iter().filter(has_own_line).map(|it| it.binary).collect();
    let is_linked_in = by_frame(profile, |location, frame| {
        frame.file.is_none()
            && location.gap.is_some()
            && with_lines.contains(&location.binary)
            && profile.module(location).is_some_and(|it| it.kind == ModuleKind::File)
    });
    is_library.into_iter().zip(is_linked_in).map(|(one, other)| one || other).collect()
}

/// For each module, whether it is an interpreter or a shared library that was installed.
fn installed_modules(profile: &Profile) -> Vec<bool> {
    let runs_script = profile.locations.iter().any(|it| language_of(profile, it).is_some());
    let is_interpreter = |module: &Module| runs_script && runtime::is_interpreter(&module.name());
    // A JDK or a conda environment brings libraries of its own.
    let homes = profile.modules.iter().filter(|it| is_interpreter(it)).filter_map(|module| {
        let folder =
            module.as_path().ancestors().find(|it| it.ends_with("bin") || it.ends_with("lib"));
        Some(folder?.with_file_name("lib"))
    });
    let homes: HashSet<_> = homes.collect();
    let is_installed = |module: &Module| {
        let (path, name) = (String::from_utf8_lossy(&module.path), module.name());
        let is_shared = name.ends_with(".so") || name.contains(".so.") || name.ends_with(".node");
        is_interpreter(module)
            || is_shared
                && (SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
                    || is_in_package(&path)
                    || module.as_path().ancestors().any(|folder| homes.contains(folder)))
    };
    profile.modules.iter().map(is_installed).collect()
}

fn is_in_package(path: &str) -> bool {
    PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder))
}

/// The folder of the source of Go's standard library, which -trimpath leaves empty.
fn go_root(profile: &Profile) -> Option<&str> {
    profile.frames.iter().find_map(|frame| {
        let file = profile.string(frame.file?);
        let is_of_runtime = profile.string(frame.function).starts_with("runtime.");
        let (root, name) = file.rsplit_once("runtime/").filter(|_| is_of_runtime)?;
        (name == "proc.go" || name.starts_with("asm_")).then_some(root)
    })
}

fn is_go_dependency(name: &str, file: &str, root: &str) -> bool {
    let is_standard = |path: &str| {
        let package = path.split(['/', '.']).next().unwrap_or_default();
        GO_PACKAGES.split(' ').any(|it| it == package)
    };
    let has_version =
        file.split("@v").skip(1).any(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    match file {
        "<autogenerated>" => is_standard(name),
        // `go install` builds a program among its dependencies.
        _ if name.starts_with("main.") || !(file.ends_with(".go") || file.ends_with(".s")) => false,
        _ => {
            file.strip_prefix(root).is_some_and(is_standard)
                || has_version
                || file.contains("/vendor/")
        }
    }
}
