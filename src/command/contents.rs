//! Tells what a file holds, by its first bytes and its name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::output_file::is_recording;

/// Of source code, build files and settings. No command writes such a file.
const SOURCE_EXTENSIONS: &str = "\
    adb ads asm awk bash bazel bzl c c++ cc cfg cjs clj cmake conf cpp cs css cu cuh cxx dart dts \
    dtsi el erl ex exs f f03 f90 f95 fish go gradle groovy h h++ hh hpp hs hxx ini inl ipynb java \
    jl js jsx kt kts lisp lua mjs mk ml mli mm nim nix php pl pm proto py pyi pyx rb rs rst s \
    scala scm sh sql swift tcl tex toml ts tsx vue xml yaml yml zig zsh";
const SOURCE_NAMES: &str = "\
    .bashrc .env .gitignore .profile .zshrc cargo.lock cmakelists.txt compile_commands.json \
    dockerfile gemfile gnumakefile go.mod go.sum justfile kbuild kconfig license makefile \
    meson.build package-lock.json package.json readme readme.md requirements.txt tsconfig.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Recording,
    Program,
    Source,
    /// Such as an archive or a database.
    Binary,
    Other,
}

impl Contents {
    pub fn of(path: &Path) -> io::Result<Self> {
        // Devices, FIFOs and the files of /proc have no length, and reading them may block.
        if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return Ok(Self::Other);
        }
        let mut start = Vec::new();
        File::open(path)?.take(512).read_to_end(&mut start)?;
        Ok(match &*start {
            _ if is_recording(&start) => Self::Recording,
            [0x7f, b'E', b'L', b'F', ..] | [b'#', b'!', ..] => Self::Program,
            _ if has_source_name(&path.canonicalize()?) => Self::Source,
            // Our pprof files are gzip streams with no flags, whereas `gzip FILE` sets one.
            [0x1f, 0x8b, 8, 0, ..] if !has_archive_name(path) => Self::Other,
            _ if start.contains(&0) => Self::Binary,
            _ => Self::Other,
        })
    }
}

fn has_source_name(path: &Path) -> bool {
    let is_among = |list: &str, word: Option<&std::ffi::OsStr>| {
        word.is_some_and(|word| list.split(' ').any(|known| word.eq_ignore_ascii_case(known)))
    };
    is_among(SOURCE_EXTENSIONS, path.extension()) || is_among(SOURCE_NAMES, path.file_name())
}

fn has_archive_name(path: &Path) -> bool {
    [".tar.gz", ".tgz"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
}
