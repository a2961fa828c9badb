//! Forks the command and holds it just before exec, so that nothing of the launcher is measured.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdin, dup2_stdout, fork};

use super::descendants::Descendants;
use super::running::RunningChild;
use super::signals::Signals;
use super::trace;
use super::usage::{self, Usage, UsageWords};
use crate::host::descriptors;
use crate::sample::Pid;

const SIGNAL_CHECK_MS: u8 = 50;

#[derive(Debug, thiserror::Error)]
#[error("cannot run '{}': {}", program.display(), self.cause())]
pub struct ExecError {
    program: PathBuf,
    error: io::Error,
}

impl ExecError {
    pub fn is_not_found(&self) -> bool {
        self.error.kind() == io::ErrorKind::NotFound
    }

    fn cause(&self) -> String {
        let name = self.program.display().to_string();
        match self.error.kind() {
            io::ErrorKind::NotFound if self.program.exists() && name.contains('/') => {
                "its interpreter or dynamic loader is missing (a script with CRLF line ends looks like this too)".into()
            }
            io::ErrorKind::NotFound if self.program.is_file() => format!("it is not on PATH; write ./{name}"),
            io::ErrorKind::NotFound if name.contains(' ') => {
                "no such program; give the command without quotes, or as sh -c '...'".into()
            }
            io::ErrorKind::NotFound => "no such program".into(),
            io::ErrorKind::PermissionDenied if self.program.is_dir() => "it is a directory".into(),
            io::ErrorKind::PermissionDenied => "permission denied; is it executable?".into(),
            _ => self.error.to_string(),
        }
    }
}

/// A forked process that has not yet run the command. Dropping it ends the process.
pub struct HeldChild<'s> {
    unstarted: Unstarted,
    program: PathBuf,
    go: PipeWriter,
    report: PipeReader,
    descendants: Descendants,
    signals: &'s Signals,
}

struct Unstarted(nix::unistd::Pid);

impl Drop for Unstarted {
    fn drop(&mut self) {
        let _ = kill(self.0, Signal::SIGKILL);
        let _ = usage::wait(self.0.as_raw(), 0);
    }
}

impl<'s> HeldChild<'s> {
    /// `command` is the program and its arguments. A silent one has /dev/null as its standard streams.
    pub fn spawn(command: &[OsString], is_silent: bool, signals: &'s Signals) -> Result<Self> {
        let null = || File::options().read(true).write(true).open("/dev/null");
        let streams = is_silent.then(null).transpose().context("cannot open /dev/null")?;
        let program = PathBuf::from(command.first().context("the command is empty")?);
        let words = command
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        let argv: Vec<_> =
            words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        let (go_reader, go) = io::pipe()?;
        let (report, report_writer) = io::pipe()?;
        let descendants = Descendants::adopt()?;

        // SAFETY: the child neither allocates nor locks before it execs or exits.
        match unsafe { fork() }.context("cannot start a process")? {
            ForkResult::Parent { child } => {
                Ok(Self { unstarted: Unstarted(child), program, go, report, descendants, signals })
            }
            ForkResult::Child => {
                drop(go);
                signals.restore_for_child();
                if let Some(file) = &streams {
                    let _ = (dup2_stdin(file), dup2_stdout(file), dup2_stderr(file));
                }
                descriptors::restore_limit();
                exec_when_released(&argv, go_reader, report_writer)
            }
        }
    }

    pub fn pid(&self) -> Pid {
        self.unstarted.0.as_raw()
    }

    /// Lets the command run, and returns once it has replaced the launcher.
    pub fn release(mut self) -> Result<RunningChild<'s>> {
        let started = Instant::now();
        // If a signal has already killed the child, waiting for it will say so.
        let _ = self.go.write_all(&[0]);
        let report = self.read_report()?;
        let mut words = report.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
        let launcher_usage: UsageWords = std::array::from_fn(|_| words.next().unwrap_or(0));
        if let Some(errno) = words.next() {
            let error = io::Error::from_raw_os_error(errno as i32);
            return Err(ExecError { program: self.program, error }.into());
        }
        let pid = self.pid();
        std::mem::forget(self.unstarted);
        Ok(RunningChild::new(pid, started, launcher_usage, self.descendants, self.signals))
    }

    fn read_report(&mut self) -> io::Result<Vec<u8>> {
        let (mut report, mut piece) = (Vec::new(), [0; 64]);
        loop {
            let mut pipe = [PollFd::new(self.report.as_fd(), PollFlags::POLLIN)];
            match poll(&mut pipe, SIGNAL_CHECK_MS) {
                // A traced launcher that gets a signal waits for us, and would never reach its exec.
                Ok(0) | Err(Errno::EINTR) => trace::pass_on_early_signal(self.pid()),
                _ => match self.report.read(&mut piece)? {
                    0 => return Ok(report),
                    length => report.extend_from_slice(&piece[..length]),
                },
            }
        }
    }
}

/// Reports the launcher's usage and, if exec fails, its errno. A successful exec closes `report`.
fn exec_when_released(argv: &[*const c_char], mut go: PipeReader, mut report: PipeWriter) -> ! {
    // The pipe closes without a byte if the parent dies.
    if go.read_exact(&mut [0]).is_ok() {
        let _ = report.write_all(Usage::own_words().map(u64::to_ne_bytes).as_flattened());
        // SAFETY: `argv` is a null-terminated array of C strings that the caller keeps alive.
        unsafe { libc::execvp(argv[0], argv.as_ptr()) };
        let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
        let _ = report.write_all(&(errno as u64).to_ne_bytes());
    }
    // SAFETY: `_exit` runs none of the handlers and destructors that belong to the parent.
    unsafe { libc::_exit(127) }
}
