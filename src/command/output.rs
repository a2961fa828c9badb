//! Where a command's result goes.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::output_name;
use crate::output_file::{self, Access, Replacement, is_same_file};
use crate::progress::Step;
use crate::view::notes;
use crate::view::terminal::{Colour, Terminal};

/// One for the whole process, as its streams are.
static COLOUR: OnceLock<Colour> = OnceLock::new();
/// A command has one `-o`, so this is one too.
static ACCESS: OnceLock<Access> = OnceLock::new();

pub fn choose_access(access: Access) {
    ACCESS.get_or_init(|| access);
}

fn access() -> Access {
    ACCESS.get().copied().unwrap_or(Access::Private)
}

pub fn choose_colour(colour: Colour) {
    COLOUR.get_or_init(|| colour);
}

pub fn terminal(stream: impl AsFd) -> Terminal {
    Terminal::behind(stream, COLOUR.get().copied().unwrap_or_default())
}

/// A name that promises a format which the command lacks is refused, rather than filled with a table.
pub fn format<F: clap::ValueEnum>(chosen: Option<F>, path: Option<&Path>) -> Result<Option<F>> {
    let Some(path) = path else { return Ok(chosen) };
    let format = chosen.or_else(|| F::from_str(&output_name::extension(path), true).ok());
    if format.is_none() {
        let formats: Vec<_> = F::value_variants().iter().filter_map(F::to_possible_value).collect();
        // That is JSON too, and so has no extension of its own.
        let names =
            formats.iter().map(|format| format.get_name()).filter(|&name| name != "firefox");
        let extensions = names.map(|name| match name {
            "table" => "txt",
            "markdown" => "md",
            name => name,
        });
        output_name::refuse_other_format(path, &extensions.collect::<Vec<_>>())?;
    }
    Ok(format)
}

pub fn is_behind(stream: impl AsFd, file: &Metadata) -> bool {
    let stream = stream.as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata());
    stream.is_ok_and(|stream| is_same_file(&stream, file))
}

pub struct Output {
    /// `None` for a regular file, until its first part is written.
    file: Option<File>,
    /// For a standard stream, what messages call it.
    path: PathBuf,
}

impl Output {
    fn stream(stream: BorrowedFd) -> Result<Self> {
        Ok(Self { file: Some(stream.try_clone_to_owned()?.into()), path: "the output".into() })
    }

    pub fn stdout() -> Result<Self> {
        Self::stream(io::stdout().as_fd())
    }

    pub fn stderr() -> Result<Self> {
        Self::stream(io::stderr().as_fd())
    }

    /// `-` is standard output. A file keeps its contents until there is something to replace them.
    pub fn file(path: &Path) -> Result<Self> {
        // The command writes to these streams too, and what it wrote must stay. A device may be
        // there only for reading, as /dev/null often is.
        let existing = path.metadata().ok().filter(|it| !it.file_type().is_char_device());
        match existing {
            _ if path == "-" => Self::stdout(),
            Some(file) if is_behind(io::stdout(), &file) => Self::stdout(),
            Some(file) if is_behind(io::stderr(), &file) => Self::stderr(),
            _ => {
                let file = output_file::prepare(path, access());
                Ok(Self { file: file.with_context(|| cannot_write(path))?, path: path.to_owned() })
            }
        }
    }

    pub fn file_or_stdout(path: Option<&Path>) -> Result<Self> {
        path.map_or_else(Self::stdout, Self::file)
    }

    pub fn file_or_stderr(path: Option<&Path>) -> Result<Self> {
        path.map_or_else(Self::stderr, Self::file)
    }

    /// Only for a file: progress would scribble over a terminal's text, or a pager's.
    pub fn step(&self, total: Option<u64>) -> Option<Step> {
        let is_file =
            self.file.as_ref().is_none_or(|it| it.metadata().is_ok_and(|it| it.is_file()));
        is_file.then(|| Step::begin(format!("writing {}", self.path.display()), total))
    }

    /// For a view that may take a while.
    pub fn write_with_progress(
        self,
        view: impl FnOnce(&mut dyn Write, Terminal) -> io::Result<()>,
    ) -> Result<()> {
        let _step = self.step(None);
        self.write(view)
    }

    pub fn write(
        mut self,
        view: impl FnOnce(&mut dyn Write, Terminal) -> io::Result<()>,
    ) -> Result<()> {
        self.write_part(view)
    }

    /// The first part replaces the previous file, and the others are added to it. A reader that has
    /// gone away, as `head` does, is no failure.
    pub fn write_part(
        &mut self,
        view: impl FnOnce(&mut dyn Write, Terminal) -> io::Result<()>,
    ) -> Result<()> {
        let write_to = |file: &File| {
            let mut out = BufWriter::with_capacity(64 << 10, file);
            view(&mut out, terminal(file))?;
            out.flush()
        };
        let written = match &self.file {
            Some(file) => write_to(file),
            None => Replacement::begin(&self.path, access()).and_then(|replacement| {
                write_to(replacement.file())?;
                replacement.finish().map(|file| self.file = Some(file))
            }),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other.with_context(|| cannot_write(&self.path)),
        }
    }
}

/// Writes one note to standard error.
pub fn note(text: String) -> Result<()> {
    Output::stderr()?.write(|out, terminal| notes::write(out, &[text], terminal))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
