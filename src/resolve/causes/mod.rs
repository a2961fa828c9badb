//! Finds out what a wait is for.
//!
//! A thread that is still blocked is looked up in `/proc`. Of a wait that was too short for that, the
//! sample of its switch tells nearly as much: the kernel's frames name the system call, and the
//! registers hold its arguments.

mod children;
mod descriptors;
mod futexes;
mod kernel_frames;
mod sockets;
mod system_calls;

use std::fs;

pub use children::Children;
pub use descriptors::Descriptors;

use crate::address_space::Spaces;
use crate::arch::Arch;
use crate::binary::Binaries;
use crate::host::{memory, tasks};
use crate::sample::wait::{Blockage, Object};
use crate::sample::{Pid, RegisterAbi, Sample, Stamp};
use crate::unwind::Registers;
use futexes::Futexes;
use kernel_frames::KernelFrames;
use system_calls::{Argument, PAGE_FAULT, STOPPED};

pub struct Blocked {
    pub blockage: Blockage,
    pub abi: RegisterAbi,
    pub stack_pointer: u64,
    pub pc: u64,
}

/// `None` if the thread is running, or closed to us.
pub fn look_up(thread @ Stamp { tid, .. }: Stamp, descriptors: &Descriptors) -> Option<Blocked> {
    let line = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    let (number, rest) = line.split_once(' ')?;
    let words =
        rest.split_whitespace().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let words = words.collect::<Option<Vec<_>>>()?;
    let &[ref arguments @ .., stack_pointer, pc] = &*words else { return None };
    let is_32_bit = u32::try_from(pc | stack_pointer).is_ok();
    let abi = if is_32_bit { RegisterAbi::Bits32 } else { RegisterAbi::Bits64 };
    let (call, state) = (number.parse().ok().and_then(system_calls::name), tasks::state(tid)?);
    let blockage = match (call, arguments.first_chunk()) {
        _ if b"Tt".contains(&state) => Blockage { verb: STOPPED.into(), object: None },
        (_, None) if state == b'D' => Blockage { verb: PAGE_FAULT.into(), object: None },
        (_, None) => Blockage::default(),
        // A 32-bit process numbers its calls differently.
        (Some(call), Some(&arguments)) if !is_32_bit => {
            let read = |address, bytes| memory::read(tid, address, bytes);
            describe(call, arguments, &read, &|descriptor| descriptors.observe(thread, descriptor))
        }
        _ => Blockage { verb: format!("system call {number}"), object: None },
    };
    Some(Blocked { blockage, abi, stack_pointer, pc })
}

fn describe(
    call: &str,
    arguments: [u64; 3],
    read: &dyn Fn(u64, usize) -> Vec<u8>,
    object_of: &dyn Fn(i32) -> Option<String>,
) -> Blockage {
    let (verb, argument) = system_calls::meaning(call, arguments);
    let object = match argument {
        Argument::None => None,
        Argument::Futex(address) => Some(Object::Futex(address)),
        Argument::Descriptor(descriptor) => object_of(descriptor).map(Object::Named),
        Argument::DescriptorAt(address) => {
            let descriptor = read(address, 4).try_into().ok().map(i32::from_ne_bytes);
            descriptor.and_then(object_of).map(Object::Named)
        }
    };
    let is_socket = matches!(&object, Some(Object::Named(name)) if descriptors::is_socket(name));
    let verb = match verb {
        "read" if is_socket => "recv",
        "write" if is_socket => "send",
        other => other,
    };
    Blockage { verb: verb.into(), object }
}

fn arguments_of(sample: &Sample) -> Option<([u64; 3], u64)> {
    let arch = Arch::host().filter(|_| sample.abi == RegisterAbi::Bits64)?;
    let registers = Registers::of_sample(arch, sample.register_mask?, &sample.registers)?;
    Some((
        arch.system_call_slots()?.map(|slot| registers.get(slot).unwrap_or(0)),
        registers.position,
    ))
}

fn in_copy(sample: &Sample, stack_pointer: u64, address: u64, bytes: usize) -> Vec<u8> {
    let from = |offset| sample.stack.get(offset..)?.get(..bytes);
    usize::try_from(address.wrapping_sub(stack_pointer))
        .ok()
        .and_then(from)
        .unwrap_or_default()
        .into()
}

/// Notes what the first argument stands for, if it can be a descriptor, before that changes.
pub fn notice_switch(sample: &Sample, descriptors: &Descriptors) {
    let Some(([first, second, _], stack_pointer)) = arguments_of(sample) else { return };
    let polled =
        || in_copy(sample, stack_pointer, first, 4).try_into().ok().filter(|_| second == 1);
    let descriptor = i32::try_from(first).ok().filter(|&it| it < 1 << 20);
    if let Some(descriptor) = descriptor.or_else(|| polled().map(i32::from_ne_bytes)) {
        descriptors.keep_track(sample.stamp, descriptor);
    }
}

#[derive(Default)]
pub struct Causes {
    kernel_frames: Option<KernelFrames>,
    futexes: Futexes,
}

impl Causes {
    /// For the sample of a switch, before it is unwound.
    pub fn of_switch(&mut self, sample: &Sample, descriptors: &Descriptors) -> Option<Blockage> {
        let call =
            self.kernel_frames.get_or_insert_with(KernelFrames::read).system_call(&sample.chain)?;
        let Some((arguments, stack_pointer)) = arguments_of(sample) else {
            // These make `poll` and `select` wait for something, rather than sleep.
            return Some(Blockage {
                verb: system_calls::meaning(call, [2; 3]).0.into(),
                object: None,
            });
        };
        let read = |address, bytes| in_copy(sample, stack_pointer, address, bytes);
        Some(describe(call, arguments, &read, &|descriptor| {
            descriptors.as_of(sample.stamp, descriptor)
        }))
    }

    pub fn in_words(
        &mut self,
        blockage: &Blockage,
        pid: Pid,
        spaces: &Spaces,
        binaries: &Binaries,
    ) -> String {
        match &blockage.object {
            Some(Object::Named(name)) if !name.is_empty() => format!("{} {name}", blockage.verb),
            &Some(Object::Futex(address)) => self.futexes.cause(address, pid, spaces, binaries),
            _ => blockage.verb.clone(),
        }
    }
}
