//! Opens the recordings that a command reads.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::fstat;

use super::output;
use crate::cli::{DEFAULT_RECORDING, ProfileArgs};
use crate::profile::Profile;
use crate::profile::build::{self, Grain, Input, LoadOptions};
use crate::progress::Step;
use crate::usage::bad_usage;
use crate::view::text;

const PERFS_RECORDING: &str = "perf.data";

pub fn load(paths: &[PathBuf], args: &ProfileArgs, grain: Grain) -> Result<Profile> {
    load_with(paths, args, &args.load_options(grain)?)
}

pub fn load_with(paths: &[PathBuf], args: &ProfileArgs, options: &LoadOptions) -> Result<Profile> {
    let inputs = open_inputs(paths)?;
    let names: Vec<_> = inputs.iter().map(Input::name).collect();
    let _step = Step::begin(format!("reading {}", text::listed(&names)), None);
    let mut profile = build::load(inputs, options)?;
    if let Some(name) = &args.event {
        profile.keep_event(find_event(&profile, name)?);
    }
    Ok(profile)
}

fn open_inputs(paths: &[PathBuf]) -> Result<Vec<Input>> {
    if !paths.is_empty() {
        return paths.iter().map(|path| open_input(path)).collect();
    }
    let is_piped = has_live_pipe();
    match [DEFAULT_RECORDING, PERFS_RECORDING].map(Path::new).into_iter().find(|path| path.exists())
    {
        Some(path) if is_piped => {
            let note = format!("this is {}; to read standard input, give -i -", path.display());
            output::note(note)?;
            Ok(vec![open_input(path)?])
        }
        Some(path) => Ok(vec![open_input(path)?]),
        None if is_piped => bail!(
            "there is no {DEFAULT_RECORDING} or {PERFS_RECORDING} here; name a recording with -i, or standard input with -i -"
        ),
        None => bail!(
            "there is no {DEFAULT_RECORDING} or {PERFS_RECORDING} here; make one with `perfmon record COMMAND`, or name one with -i"
        ),
    }
}

/// perf would read such a pipe unasked. Here it may as well be that of ssh or of a shell's loop.
fn has_live_pipe() -> bool {
    let stdin = io::stdin();
    let is_pipe = fstat(&stdin).is_ok_and(|it| it.st_mode & libc::S_IFMT == libc::S_IFIFO);
    let mut polled = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    is_pipe && poll(&mut polled, 0u8).is_ok() && polled[0].revents() != Some(PollFlags::POLLHUP)
}

fn open_input(path: &Path) -> Result<Input> {
    if path == "-" {
        ensure!(
            !io::stdin().is_terminal(),
            "standard input is a terminal; pipe a recording in, or give -i a file name"
        );
        return Ok(Input::Recording {
            name: "standard input".into(),
            file: io::stdin().as_fd().try_clone_to_owned()?.into(),
        });
    }
    let name = path.display().to_string();
    if path.is_dir() {
        return Ok(Input::Folder(path.to_owned()));
    }
    let file = File::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => {
            anyhow::anyhow!("only its owner may read it; run as that user, or chown it")
        }
        io::ErrorKind::NotFound
            if path == PERFS_RECORDING && Path::new(DEFAULT_RECORDING).exists() =>
        {
            anyhow::anyhow!(
                "there is none; `perfmon record` writes {DEFAULT_RECORDING}, so name that"
            )
        }
        _ => error.into(),
    });
    Ok(Input::Recording { file: file.with_context(|| format!("cannot open {name}"))?, name })
}

/// By its whole name, or by the name without its modifiers.
fn find_event(profile: &Profile, wanted: &str) -> Result<usize> {
    let names: Vec<&str> = profile.events.iter().map(|event| &*event.name).collect();
    let is_wanted = |name: &str| name.eq_ignore_ascii_case(wanted.trim());
    let bare = || {
        names.iter().position(|name| name.rsplit_once(':').is_some_and(|(bare, _)| is_wanted(bare)))
    };
    match names.iter().position(|name| is_wanted(name)).or_else(bare) {
        Some(index) => Ok(index),
        None => {
            bad_usage!("the recording has no event '{wanted}'; it has {}", text::listed(&names))
        }
    }
}
