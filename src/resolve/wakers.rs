//! Reads the samples of the tracepoint at which a thread is woken.

use super::processes::Processes;
use crate::host::tasks;
use crate::sample::wait::Waker;
use crate::sample::{Frame, Pid, Sample, Stamp};

/// Of `common_flags`, the third byte of every tracepoint's fields.
const IN_HARD_INTERRUPT: u8 = 8;
const IN_SOFT_INTERRUPT: u8 = 16;
const MAX_FRAMES: usize = 12;

pub fn woken_thread(sample: &Sample, offset: usize) -> Option<Pid> {
    Some(Pid::from_ne_bytes(*sample.raw.get(offset..)?.first_chunk()?))
}

/// `cause` is that of the wait that the sample ended.
pub fn of(sample: &mut Sample, cause: &str, processes: &mut Processes) -> Waker {
    let (Stamp { pid, tid, .. }, flags) = (sample.stamp, sample.raw.get(2).copied().unwrap_or(0));
    // A packet to this machine is delivered at once, in a soft interrupt of the thread that sent it.
    let is_local = [" 127.", " [::1]"].iter().any(|address| cause.contains(address));
    if flags & IN_HARD_INTERRUPT != 0 || (flags & IN_SOFT_INTERRUPT != 0 && !is_local) || tid == 0 {
        return Waker { thread: "[interrupt]".into(), pid: 0, addresses: Vec::new() };
    }
    let name = processes.spaces.thread_name(pid, tid).map(|name| name.to_string());
    if name.is_some() {
        processes.unwind_copy(sample);
    }
    let name = name.or_else(|| Some(String::from_utf8_lossy(&tasks::name(tid)?).into()));
    let frames =
        sample.chain.user_part().iter().filter(|_| sample.chain.end.is_some()).take(MAX_FRAMES);
    let thread = format!("{} ({tid})", name.as_deref().unwrap_or("[unknown]"));
    Waker { thread, pid, addresses: frames.copied().map(Frame::address).collect() }
}
