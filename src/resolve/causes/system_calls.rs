//! What each system call that can block is waiting for.

use crate::sample::wait::LOCK;

pub const PAGE_FAULT: &str = "page fault";
pub const STOPPED: &str = "stopped";
pub const CHILD: &str = "child";
pub const SIGNAL: &str = "signal";

/// The argument of a system call that says what it waits for.
pub enum Argument {
    None,
    Descriptor(i32),
    /// The address of a `pollfd`.
    DescriptorAt(u64),
    Futex(u64),
}

pub fn name(number: usize) -> Option<&'static str> {
    std::cfg_select! {
        all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
            Some(syscalls::Sysno::new(number)?.name())
        }
        _ => {
            let _ = number;
            None
        }
    }
}

/// The verb of its cause, which for a call that is not listed is its own name.
pub fn meaning(call: &str, [first, second, _]: [u64; 3]) -> (&str, Argument) {
    let descriptor = Argument::Descriptor(first as i32);
    match call {
        "read" | "readv" | "pread64" | "preadv" | "preadv2" | "getdents64" => ("read", descriptor),
        "write" | "writev" | "pwrite64" | "pwritev" | "pwritev2" => ("write", descriptor),
        "recvfrom" | "recvmsg" | "recvmmsg" => ("recv", descriptor),
        "sendto" | "sendmsg" | "sendmmsg" | "sendfile" | "sendfile64" => ("send", descriptor),
        "fsync" | "fdatasync" | "sync_file_range" | "syncfs" => ("fsync", descriptor),
        "accept" | "accept4" => ("accept", descriptor),
        "flock" | "fcntl" => (LOCK, descriptor),
        "connect" | "ioctl" | "ftruncate" | "fallocate" | "splice" | "copy_file_range" => {
            (call, descriptor)
        }
        "epoll_wait" | "epoll_pwait" | "epoll_pwait2" => ("epoll", descriptor),
        "poll" | "ppoll" if second == 0 => ("sleep", Argument::None),
        "poll" | "ppoll" if second == 1 => ("poll", Argument::DescriptorAt(first)),
        "select" | "pselect6" if first == 0 => ("sleep", Argument::None),
        "poll" | "ppoll" | "select" | "pselect6" => ("poll", Argument::None),
        "nanosleep" | "clock_nanosleep" => ("sleep", Argument::None),
        "wait4" | "waitid" | "vfork" | "clone" | "clone3" => (CHILD, Argument::None),
        "pause" | "rt_sigsuspend" | "rt_sigtimedwait" => (SIGNAL, Argument::None),
        "futex" | "futex_wait" => (LOCK, Argument::Futex(first)),
        "semop" | "semtimedop" => (LOCK, Argument::None),
        "open" | "openat" | "openat2" => ("open", Argument::None),
        other => (other, Argument::None),
    }
}
