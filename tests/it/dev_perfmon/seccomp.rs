//! Has the kernel hand a process's system calls to us, so that an ordinary file can act as a device.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command};

use nix::poll::{PollFd, PollFlags, poll};

use crate::harness::needs::{self, Need};

/// Offsets in `seccomp_data`, of the low halves on a little-endian host.
const CALL_NUMBER: u32 = 0;
const SECOND_ARGUMENT: u32 = 24;
const THIRD_ARGUMENT: u32 = 32;

pub struct Listener(OwnedFd);

pub struct Call {
    id: u64,
    pub thread: u32,
    pub is_ioctl: bool,
    pub arguments: [u64; 6],
}

pub enum Reply {
    Succeed,
    Fail(i32),
    LetThrough,
}

pub fn available() -> Need {
    let works = std::thread::spawn(|| filter_this_thread().is_ok()).join().unwrap();
    needs::that(works && cfg!(target_endian = "little"), "seccomp user notification (Linux 5.19)")
}

/// Starts a command whose ioctls of group '5', and whose opens for reading and writing, come to us.
pub fn spawn(command: &mut Command) -> (Child, Listener) {
    // A filter cannot be removed, so it goes on a thread that exists only to pass it on.
    let launch = || {
        let listener = filter_this_thread().unwrap();
        (command.spawn().unwrap(), listener)
    };
    std::thread::scope(|scope| scope.spawn(launch).join().unwrap())
}

pub fn filter_this_thread() -> io::Result<Listener> {
    let step = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let keep = |bits| step(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, bits, 0, 0);
    let skip =
        |value, if_equal, if_not| step(libc::BPF_JMP | libc::BPF_JEQ, value, if_equal, if_not);
    let end = |action| step(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let mut steps = [
        load(CALL_NUMBER),
        skip(libc::SYS_ioctl as u32, 0, 3),
        load(SECOND_ARGUMENT),
        keep(0xff00),
        skip(0x3500, 4, 5),
        skip(libc::SYS_openat as u32, 0, 4),
        load(THIRD_ARGUMENT),
        keep(libc::O_ACCMODE as u32),
        skip(libc::O_RDWR as u32, 0, 1),
        end(libc::SECCOMP_RET_USER_NOTIF),
        end(libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // Without the second flag a signal would make the caller repeat a request that we have served.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, and the descriptor that it returns is new.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
            -1 => Err(io::Error::last_os_error()),
            listener => Ok(Listener(OwnedFd::from_raw_fd(listener as i32))),
        }
    }
}

impl Listener {
    /// `None` if no call comes within a short while.
    pub fn next(&self) -> Option<Call> {
        let mut fds = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        poll(&mut fds, 20u8).ok()?;
        if !fds[0].revents()?.contains(PollFlags::POLLIN) {
            // Once the last caller is gone, `poll` no longer waits.
            std::thread::sleep(std::time::Duration::from_millis(1));
            return None;
        }
        // SAFETY: the kernel wants the structure zeroed, and fills it in.
        let (result, notice) = unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            (
                libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice),
                notice,
            )
        };
        (result == 0).then_some(Call {
            id: notice.id,
            thread: notice.pid,
            is_ioctl: notice.data.nr == libc::SYS_ioctl as i32,
            arguments: notice.data.args,
        })
    }

    pub fn answer(&self, call: &Call, reply: Reply) {
        let (error, flags) = match reply {
            Reply::Succeed => (0, 0),
            Reply::Fail(errno) => (-errno, 0),
            Reply::LetThrough => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: the request only reads the response. It fails if the caller has been killed.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}

impl Call {
    /// Leaves alone whatever part of `bytes` cannot be read.
    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        let _ = self.memory().and_then(|memory| memory.read_at(bytes, address));
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        let _ = self.memory().and_then(|memory| memory.write_all_at(bytes, address));
    }

    fn memory(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(format!("/proc/{}/mem", self.thread))
    }
}
