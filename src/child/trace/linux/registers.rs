//! The layouts in which Linux gives a halted thread's registers.

use super::ptrace;
use crate::arch::Arch;
use crate::child::trace::Registers;
use crate::sample::Pid;

/// The word that holds each register, in perf's order: ax, bx, cx, dx, si, di, bp, sp and ip, then
/// flags, six segment registers, and r8 to r15.
const X86_64_WORDS: [usize; 24] =
    [10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20, 23, 24, 25, 26, 9, 8, 7, 6, 3, 2, 1, 0];
const I386_WORDS: [usize; 9] = [6, 0, 1, 2, 3, 4, 5, 15, 12];

/// The kernel's own result for "fail with EINTR if a handler runs, and otherwise start again".
const ERESTARTNOHAND: i64 = 514;
const POWERPC_SYSTEM_CALL_TRAP: i64 = 0xc00;
/// The bit of the condition register by which a PowerPC system call reports failure.
const POWERPC_FAILED: i64 = 1 << 28;

struct RegisterSet {
    arch: Arch,
    bytes: Vec<u8>,
}

impl RegisterSet {
    /// The size tells a 32-bit thread from a 64-bit one.
    fn of(tid: Pid) -> Option<Self> {
        let bytes = ptrace::registers(tid)?;
        let arch = match (Arch::host()?, bytes.len()) {
            (Arch::X86_64, 216) => Arch::X86_64,
            (Arch::X86_64 | Arch::I386, 68) => Arch::I386,
            (Arch::Aarch64, 272) => Arch::Aarch64,
            (Arch::PowerPc, 176..=192) => Arch::PowerPc,
            _ => return None,
        };
        Some(Self { arch, bytes })
    }

    fn signed(&self, word: usize) -> i64 {
        match self.arch.word_bytes() {
            4 => i32::from_ne_bytes(self.bytes.as_chunks().0[word]).into(),
            _ => i64::from_ne_bytes(self.bytes.as_chunks().0[word]),
        }
    }

    fn unsigned(&self, word: usize) -> u64 {
        self.signed(word) as u64 & u64::MAX >> (64 - 8 * self.arch.word_bytes())
    }

    fn set(&mut self, word: usize, value: i64) {
        match self.arch.word_bytes() {
            4 => self.bytes.as_chunks_mut().0[word] = (value as i32).to_ne_bytes(),
            _ => self.bytes.as_chunks_mut().0[word] = value.to_ne_bytes(),
        }
    }
}

pub fn read(tid: Pid) -> Option<Registers> {
    let set = RegisterSet::of(tid)?;
    let value = |word| set.unsigned(word);
    let values = match set.arch {
        Arch::X86_64 => X86_64_WORDS.map(value).into(),
        Arch::I386 => I386_WORDS.map(value).into(),
        // Here perf's numbering is the kernel's layout.
        Arch::Aarch64 => (0..=32).map(value).collect(),
        Arch::PowerPc => (0..=36).map(value).collect(),
    };
    Some(Registers { arch: set.arch, values })
}

/// Most calls start again by themselves after a ptrace stop, but `epoll_wait`, `semop` and a few
/// others fail with EINTR. This leaves them that result only if a signal handler is about to run.
pub fn restart_interrupted_call(tid: Pid) {
    let Some(mut set) = RegisterSet::of(tid) else { return };
    let in_failed_powerpc_call =
        || set.signed(40) == POWERPC_SYSTEM_CALL_TRAP && set.signed(38) & POWERPC_FAILED != 0;
    let (call, result_word, error_sign) = match set.arch {
        Arch::X86_64 => (set.signed(15), 10, -1),
        Arch::I386 => (set.signed(11), 6, -1),
        Arch::PowerPc if in_failed_powerpc_call() => (set.signed(0), 3, 1),
        // AArch64 has made up its mind before the stop.
        Arch::PowerPc | Arch::Aarch64 => return,
    };
    // An interrupted `close` has closed its descriptor all the same.
    let close = if set.arch == Arch::X86_64 { 3 } else { 6 };
    if call >= 0 && call != close && set.signed(result_word) == error_sign * i64::from(libc::EINTR)
    {
        set.set(result_word, error_sign * ERESTARTNOHAND);
        ptrace::set_registers(tid, &mut set.bytes);
    }
}

/// Started again at each of a stream of ignored signals, its time would never run out.
pub fn is_in_timed_epoll(tid: Pid) -> bool {
    const EPOLL_WAITS: [i64; 2] = [232, 281];
    let set = RegisterSet::of(tid).filter(|set| set.arch == Arch::X86_64);
    set.is_some_and(|set| EPOLL_WAITS.contains(&set.signed(15)) && set.signed(7) as i32 > 0)
}

/// The thread's pc and stack pointer, if it has hit a breakpoint and not yet run that instruction.
pub fn at_reported_breakpoint(tid: Pid) -> Option<(u64, u64)> {
    const X86_RESUME_FLAG: u64 = 1 << 16;
    let set = RegisterSet::of(tid)?;
    let (pc, stack_pointer, is_at_breakpoint) = match set.arch {
        Arch::X86_64 => (16, 19, set.unsigned(18) & X86_RESUME_FLAG != 0),
        Arch::Aarch64 => (32, 31, ptrace::has_software_step(&set.bytes)),
        Arch::I386 | Arch::PowerPc => return None,
    };
    is_at_breakpoint.then(|| (set.unsigned(pc), set.unsigned(stack_pointer)))
}
