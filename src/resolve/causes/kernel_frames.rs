//! Names the system call that a sample's kernel frames are in.

use std::ops::ControlFlow;

use super::system_calls::{PAGE_FAULT, STOPPED};
use crate::host::kernel::SymbolList;
use crate::sample::{CallChain, Frame};

/// A call's wrapper often ends by jumping to the function that does the work, and is on no stack.
const PREFIXES: [&str; 7] =
    ["__x64_sys_", "__arm64_sys_", "__ia32_sys_", "__se_sys_", "__do_sys_", "__sys_", "ksys_"];
const OTHERS: [(&str, &str); 11] = [
    ("do_readv", "readv"),
    ("do_writev", "writev"),
    ("do_fsync", "fsync"),
    ("do_futex", "futex"),
    ("do_epoll_wait", "epoll_wait"),
    ("do_semtimedop", "semtimedop"),
    ("do_sys_openat2", "openat"),
    ("kernel_wait4", "wait4"),
    ("handle_mm_fault", PAGE_FAULT),
    ("do_signal_stop", STOPPED),
    ("ptrace_stop", STOPPED),
];

/// The address of each function that names a call, and of each that follows one of those, ascending.
pub struct KernelFrames(Vec<(u64, Option<Box<str>>)>);

impl KernelFrames {
    pub fn read() -> Self {
        let mut functions = Vec::<(u64, Option<Box<str>>)>::new();
        SymbolList::default().visit(|symbol| {
            let name = str::from_utf8(symbol.name)
                .unwrap_or_default()
                .split('.')
                .next()
                .unwrap_or_default();
            let other = || Some(OTHERS.iter().find(|(function, _)| *function == name)?.1);
            let call = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).or_else(other);
            let follows_call = functions
                .last()
                .is_some_and(|(start, call)| call.is_some() && *start != symbol.address);
            if symbol.is_code && symbol.module.is_none() && (call.is_some() || follows_call) {
                functions.push((symbol.address, call.map(Box::from)));
            }
            ControlFlow::Continue(())
        });
        Self(functions)
    }

    /// The outermost frame decides, so that a fault within `read` is part of that.
    pub fn system_call(&self, chain: &CallChain) -> Option<&str> {
        chain.frames.iter().rev().find_map(|&frame| {
            let Frame::Kernel(address) = frame else { return None };
            self.0[..self.0.partition_point(|(start, _)| *start <= address)].last()?.1.as_deref()
        })
    }
}
