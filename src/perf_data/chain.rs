//! The encoding of call chains: addresses from the innermost frame outwards, with context markers
//! between them.
//!
//! The first address after a context marker is an interrupted instruction. Every other is a return
//! address, and the byte before it lies in the call.
//!
//! `perf.data` has no place for the rest of a [`CallChain`]. A [`Marker`] is its number as an address
//! in the hypervisor's context, where no code is, and [`Frame::Other`] is 0 there. A [`StackEnd`] is one
//! hypervisor marker and then so many user markers. Linux never writes that sequence, and other
//! readers take it for empty contexts. A script's frame is a user address that no process can have.

use super::record_header::Mode;
use crate::sample::{CallChain, Frame, Language, Marker, ScriptSite, StackEnd};

const HYPERVISOR: u64 = -32i64 as u64;
const KERNEL: u64 = -128i64 as u64;
const USER: u64 = -512i64 as u64;
const USER_DEFERRED: u64 = -640i64 as u64;
const LOWEST_CONTEXT: u64 = -4095i64 as u64;
/// With the language's number added, the upper half of a script frame's address.
const SCRIPTS: u64 = 1 << 31;

fn decode_frame(mode: Mode, address: u64) -> Frame {
    match (mode, address) {
        (Mode::User, _)
            if let Some(&language) = Language::ALL.get((address >> 32 ^ SCRIPTS) as usize) =>
        {
            Frame::Script(ScriptSite { language, number: address as u32 })
        }
        (Mode::User, _) => Frame::User(address),
        (Mode::Kernel, _) => Frame::Kernel(address),
        (Mode::Foreign, 0) => Frame::Other,
        (Mode::Foreign, _) => {
            let marker = Marker::ALL.into_iter().find(|&marker| marker as u64 == address);
            marker.map_or(Frame::Foreign(address), Frame::Marker)
        }
    }
}

pub fn encode_frame(frame: Frame) -> (Mode, u64) {
    match frame {
        Frame::User(address) => (Mode::User, address),
        Frame::Script(site) => {
            (Mode::User, (SCRIPTS + site.language as u64) << 32 | frame.address())
        }
        Frame::Kernel(address) => (Mode::Kernel, address),
        Frame::Foreign(_) | Frame::Other => (Mode::Foreign, frame.address()),
        Frame::Marker(marker) => (Mode::Foreign, marker as u64),
    }
}

/// `sampled` is the sample's own mode and address. Format version 1 has inferred callers, in a
/// second user context. Returns the cookie of a user part that the kernel has deferred.
pub fn decode(
    mut entries: impl Iterator<Item = u64>,
    sampled: (Mode, u64),
    keeps_inferred: bool,
    chain: &mut CallChain,
) -> Option<u64> {
    let CallChain { frames, has_callers, end } = chain;
    frames.clear();
    let (mut mode, mut is_interrupted, mut inferred_from) = (sampled.0, true, None);
    // The user markers since a hypervisor marker, if nothing else has come since.
    let mut run = None;
    let mut cookie = None;
    *has_callers = false;
    while let Some(entry) = entries.next() {
        *has_callers = true;
        if entry < LOWEST_CONTEXT {
            if entry != 0 || is_interrupted {
                frames.push(decode_frame(mode, entry - u64::from(!is_interrupted)));
            }
            (is_interrupted, run) = (false, None);
            continue;
        }
        if entry == USER_DEFERRED {
            cookie = Some(entries.next().unwrap_or(0));
            break;
        }
        if (entry, mode, is_interrupted) == (USER, Mode::User, false) {
            inferred_from = Some(frames.len());
        }
        (mode, run) = match entry {
            USER => (Mode::User, run.map(|run| run + 1)),
            KERNEL => (Mode::Kernel, None),
            _ => (Mode::Foreign, (entry == HYPERVISOR).then_some(0)),
        };
        is_interrupted = true;
    }
    *end = StackEnd::ALL.into_iter().find(|&end| Some(end as usize) == run);
    if let (Some(StackEnd::Completed), Some(seen), false) = (*end, inferred_from, keeps_inferred) {
        frames.truncate(seen);
        *end = Some(StackEnd::BeyondCopy);
    }
    // With precise sampling the sample's own address is the exact one, and the chain's has skid.
    match frames.first_mut().filter(|first| encode_frame(**first).0 == sampled.0) {
        Some(_) if sampled.1 == 0 => {}
        Some(first) => *first = decode_frame(sampled.0, sampled.1),
        None => frames.insert(0, decode_frame(sampled.0, sampled.1)),
    }
    cookie
}

pub fn encode(chain: &CallChain) -> Vec<u64> {
    const ROOM_FOR_CONTEXTS: usize = 16;
    let mut entries = Vec::with_capacity(chain.frames.len() + ROOM_FOR_CONTEXTS);
    let mut context = None;
    for &frame in chain.frames.iter().filter(|_| chain.has_callers) {
        let (mode, address) = encode_frame(frame);
        match (context.replace(mode) == Some(mode), mode) {
            (true, _) => entries.push(address.wrapping_add(1)),
            (false, Mode::User) => entries.extend([USER, address]),
            (false, Mode::Kernel) => entries.extend([KERNEL, address]),
            (false, Mode::Foreign) => entries.extend([HYPERVISOR, address]),
        }
    }
    if let Some(end) = chain.end {
        entries.push(HYPERVISOR);
        entries.extend(std::iter::repeat_n(USER, end as usize));
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(entries: &[u64], sampled: (Mode, u64), keeps_inferred: bool) -> CallChain {
        let mut chain = CallChain::default();
        decode(entries.iter().copied(), sampled, keeps_inferred, &mut chain);
        chain
    }

    #[test]
    fn callers_are_looked_up_inside_their_call() {
        let entries = [KERNEL, 0xf100, 0xf200, USER, 0x100, 0x200];
        let chain = decoded(&entries, (Mode::Kernel, 0xf0f0), true);
        let kernel = [0xf0f0, 0xf1ff].map(Frame::Kernel);
        assert_eq!(chain.frames, [kernel, [0x100, 0x1ff].map(Frame::User)].concat());
        assert_eq!(chain.end, None);
        assert_eq!(decoded(&[KERNEL, 0xf100, USER], (Mode::Kernel, 0), true).end, None);
    }

    #[test]
    fn every_marker_and_every_ending_survives() {
        let script = Frame::Script(ScriptSite::unknown(Language::Java));
        for (end, marker) in StackEnd::ALL.into_iter().zip(Marker::ALL.into_iter().cycle()) {
            let frames =
                vec![Frame::Marker(marker), Frame::User(0x100), script, Frame::User(0x1ff)];
            let chain = CallChain { frames, has_callers: true, end: Some(end) };
            assert_eq!(decoded(&encode(&chain), encode_frame(chain.leaf()), false), chain);
        }
    }

    #[test]
    fn inferred_callers_can_be_left_out() {
        let entries = [USER, 0x100, 0x200, USER, 0x300, HYPERVISOR, USER, USER, USER];
        let [with, without] = [true, false].map(|keeps| decoded(&entries, (Mode::User, 0), keeps));
        assert_eq!((with.frames.len(), with.end), (3, Some(StackEnd::Completed)));
        assert_eq!((without.frames.len(), without.end), (2, Some(StackEnd::BeyondCopy)));
    }
}
