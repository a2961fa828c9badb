//! Unwinds and names the stacks of the slowest calls.

use std::collections::BTreeMap;

use super::totals::SlowCall;
use crate::address_space::{ModuleId, ModuleKind, Place};
use crate::arch::Arch;
use crate::bytes::ByteOrder;
use crate::probe::Planner;
use crate::sample::names::{FunctionName, Site};
use crate::sample::{Pid, StackEnd};
use crate::symbols::{self, Job, Source};
use crate::unwind::{Settings, Unwinder};

pub struct NamedCall {
    pub time: u64,
    /// On the monotonic clock.
    pub start: u64,
    pub pid: Pid,
    pub tid: Pid,
    /// Innermost first, with the function itself.
    pub frames: Vec<NamedFrame>,
    pub is_truncated: bool,
}

#[derive(PartialEq, Eq)]
pub struct NamedFrame {
    pub function: String,
    /// The file and the line of its call.
    pub source: Option<(String, u32)>,
}

/// By function.
pub fn name(slowest: Vec<Vec<SlowCall>>, arch: Arch, planner: &mut Planner) -> Vec<Vec<NamedCall>> {
    let (mut unwinder, mut offsets) = (Unwinder::default(), BTreeMap::<ModuleId, Vec<u64>>::new());
    let mut unwind = |mut call: SlowCall| {
        let (pid, settings) = (
            call.sample.stamp.pid,
            Settings { arch: Some(arch), order: ByteOrder::NATIVE, is_live: false },
        );
        planner.map(pid, &call.image.mappings);
        let Planner { spaces, binaries, .. } = &*planner;
        unwinder.unwind(&mut call.sample, settings, spaces, binaries, None);
        let places = Vec::from_iter(
            call.sample.chain.frames.iter().map(|&it| spaces.locate(spaces.maps(pid), it)),
        );
        places.iter().for_each(|place| offsets.entry(place.module).or_default().push(place.offset));
        (call, places)
    };
    let unwound = Vec::from_iter(
        slowest.into_iter().map(|calls| Vec::from_iter(calls.into_iter().map(&mut unwind))),
    );

    let Planner { spaces, binaries, .. } = &*planner;
    let job = |(&id, offsets): (&ModuleId, &Vec<u64>)| {
        Job::new(Source::of(id, spaces.module(id), binaries), offsets.clone())
    };
    let tables = symbols::resolve(&Vec::from_iter(offsets.iter().map(job)));
    let tables = BTreeMap::from_iter(offsets.into_keys().zip(tables));
    let frames_at = |Place { module: id, offset }| {
        let (table, module) = (&tables[&id], spaces.module(id));
        let unnamed = |offset| match module.kind {
            ModuleKind::Unmapped => module.name(),
            _ => format!("{}+{offset:#x}", module.name()),
        };
        let frames = table.frames(Site::at(offset)).iter().map(|frame| NamedFrame {
            function: match &table.functions[frame.function as usize] {
                FunctionName::Named(name) => name.clone(),
                FunctionName::StartingAt(start) => unnamed(*start),
            },
            source: frame
                .file
                .filter(|_| frame.line > 0)
                .map(|file| (table.files[file as usize].clone(), frame.line)),
        });
        let frames = Vec::from_iter(frames);
        if frames.is_empty() {
            vec![NamedFrame { function: unnamed(offset), source: None }]
        } else {
            frames
        }
    };
    let named = |(SlowCall { time, sample, .. }, places): (SlowCall, Vec<Place>)| {
        let mut places = places.into_iter().map(frames_at);
        // What is inlined at the probe had not begun to run.
        let own = places.next().and_then(|mut frames| frames.pop());
        let frames = own.into_iter().chain(places.flatten()).collect();
        let is_truncated = sample.chain.end.is_none_or(StackEnd::is_truncated);
        NamedCall {
            time,
            start: sample.stamp.time,
            pid: sample.stamp.pid,
            tid: sample.stamp.tid,
            frames,
            is_truncated,
        }
    };
    unwound.into_iter().map(|calls| calls.into_iter().map(named).collect()).collect()
}
