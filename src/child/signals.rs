//! Turns signals into bytes on a pipe, so that one `poll` can wait for them and for samples.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, sigaction};
use nix::sys::time::TimeSpec;

/// SIGXFSZ is caught so that a file size limit fails the write instead of killing us.
const CAUGHT: [Signal; 8] = [
    Signal::SIGCHLD,
    Signal::SIGCONT,
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR2,
    Signal::SIGXFSZ,
];
const SENT_BY_PROCESS: u8 = 0x80;
#[cfg(not(target_os = "freebsd"))]
const SI_KERNEL: i32 = libc::SI_KERNEL;
/// From `sys/signal.h`: the `libc` crate lacks it.
#[cfg(target_os = "freebsd")]
const SI_KERNEL: i32 = 0x10006;

static PIPE: AtomicI32 = AtomicI32::new(-1);
static CONTINUED: AtomicBool = AtomicBool::new(false);
static SNAPSHOT_REQUEST: AtomicBool = AtomicBool::new(false);
static STOP_REQUEST: AtomicI32 = AtomicI32::new(0);
static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, so what we inherited must be noted earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = note_sigpipe;

extern "C" fn note_sigpipe() {
    SIGPIPE_WAS_IGNORED.store(is_ignored(Signal::SIGPIPE), Ordering::Relaxed);
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: a null new action only queries, into a structure for which zero is valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

extern "C" fn forward_to_pipe(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let saved = Errno::last_raw();
    CONTINUED.fetch_or(signal == libc::SIGCONT, Ordering::Relaxed);
    SNAPSHOT_REQUEST.fetch_or(signal == libc::SIGUSR2, Ordering::Relaxed);
    if matches!(signal, libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT) {
        STOP_REQUEST.store(signal, Ordering::Relaxed);
    }
    // SAFETY: the kernel passes a valid `info` under SA_SIGINFO, and `write` is async-signal-safe.
    unsafe {
        // Not by the sender's id, which is 0 for one outside our container too.
        let byte = signal as u8 | if (*info).si_code == SI_KERNEL { 0 } else { SENT_BY_PROCESS };
        libc::write(PIPE.load(Ordering::Relaxed), (&raw const byte).cast(), 1);
    }
    Errno::set_raw(saved);
}

pub fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |known| known.to_string())
}

#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: Signal,
    /// Rather than by the terminal, which signals the command as well.
    pub sent_by_process: bool,
}

/// Catches the signals that concern a run, until dropped. There is one at a time.
pub struct Signals {
    reader: PipeReader,
    _writer: PipeWriter,
    inherited_actions: Vec<(Signal, SigAction)>,
    inherited_mask: SigSet,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        for end in [reader.as_fd(), writer.as_fd()] {
            fcntl(end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        STOP_REQUEST.store(0, Ordering::Relaxed);
        PIPE.store(writer.as_raw_fd(), Ordering::Relaxed);

        let action = SigAction::new(
            SigHandler::SigAction(forward_to_pipe),
            SaFlags::SA_RESTART,
            SigSet::empty(),
        );
        let mut inherited_actions = Vec::new();
        for signal in CAUGHT {
            // Under nohup a hang-up must go on meaning nothing.
            if signal != Signal::SIGHUP || !is_ignored(signal) {
                // SAFETY: the handler is async-signal-safe.
                inherited_actions.push((signal, unsafe { sigaction(signal, &action) }?));
            }
        }
        let inherited_mask = SigSet::from_iter(CAUGHT).thread_swap_mask(SigmaskHow::SIG_UNBLOCK)?;
        Ok(Self { reader, _writer: writer, inherited_actions, inherited_mask })
    }

    /// The last signal that asked us to stop, whether or not a command heeded it.
    pub fn stop_request(&self) -> Option<i32> {
        Some(STOP_REQUEST.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
    }

    /// As SIGUSR2 does.
    pub fn request_snapshot(&self) {
        SNAPSHOT_REQUEST.store(true, Ordering::Relaxed);
    }

    pub fn take_snapshot_request(&self) -> bool {
        SNAPSHOT_REQUEST.swap(false, Ordering::Relaxed)
    }

    /// Sleeps until a signal comes, one of `sources` is readable or `timeout` has passed.
    /// Sources that have hung up are removed, since they would never let us sleep again.
    pub fn sleep(
        &self,
        sources: &mut Vec<BorrowedFd>,
        timeout: Option<Duration>,
    ) -> io::Result<Vec<Received>> {
        let watched = sources.iter().copied().chain([self.reader.as_fd()]);
        let mut fds: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match ppoll(&mut fds, timeout.map(TimeSpec::from_duration), None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let dead = PollFlags::POLLHUP | PollFlags::POLLERR;
        let alive: Vec<_> = fds
            .iter()
            .map(|fd| fd.revents().is_none_or(|events| !events.intersects(dead)))
            .collect();
        let mut alive = alive.into_iter();
        sources.retain(|_| alive.next() == Some(true));
        Ok(self.take_received())
    }

    fn take_received(&self) -> Vec<Received> {
        let mut bytes = Vec::new();
        // This always ends in WouldBlock, with whatever was there appended.
        let _ = (&self.reader).read_to_end(&mut bytes);
        let received = |byte: u8| {
            let signal = Signal::try_from(i32::from(byte & !SENT_BY_PROCESS)).ok()?;
            Some(Received { signal, sent_by_process: byte & SENT_BY_PROCESS != 0 })
        };
        bytes.into_iter().filter_map(received).collect()
    }

    /// Unlike the pipe, this can be asked at any moment without using up another signal.
    pub(super) fn take_continued(&self) -> bool {
        CONTINUED.swap(false, Ordering::Relaxed)
    }

    /// Whether the command starts with this signal ignored, as a shell's background jobs do SIGINT.
    pub(super) fn child_ignores(&self, signal: Signal) -> bool {
        let ignored = |(caught, action): &(Signal, SigAction)| {
            *caught == signal && matches!(action.handler(), SigHandler::SigIgn)
        };
        self.inherited_actions.iter().any(ignored)
    }

    fn restore(&self) {
        for (signal, action) in &self.inherited_actions {
            // SAFETY: this puts back an action that was in force before.
            let _ = unsafe { sigaction(*signal, action) };
        }
        let _ = self.inherited_mask.thread_set_mask();
    }

    /// Undoes every change of ours. Safe between fork and exec.
    pub(super) fn restore_for_child(&self) {
        self.restore();
        if !SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.restore();
        PIPE.store(-1, Ordering::Relaxed);
    }
}
