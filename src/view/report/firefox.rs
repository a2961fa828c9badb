//! The profile in the Firefox Profiler's own format, with a track for each thread.

use std::io::{self, Write};

use foldhash::HashMap;
use fxprof_processed_profile::{
    self as fx, CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp,
};

use crate::address_space::ModuleKind;
use crate::profile::TRUNCATED;
use crate::profile::{Caller, Labels, LocationId, Profile, StackId, off_cpu};
use crate::sample::Pid;

struct Builder<'p> {
    source: &'p Profile,
    inlined: bool,
    out: fx::Profile,
    /// For native code, the kernel, scripts, and what is no code.
    categories: [CategoryHandle; 4],
    processes: HashMap<(u32, Pid), fx::ProcessHandle>,
    threads: HashMap<(u32, Pid, Pid), ThreadHandle>,
    stacks: HashMap<(ThreadHandle, StackId), Option<StackHandle>>,
}

/// `source` has a bucket for each sample.
pub fn write(
    out: &mut dyn Write,
    source: &Profile,
    title: &str,
    event: usize,
    inlined: bool,
) -> io::Result<()> {
    let (described, buckets) = (&source.events[event], source.buckets_of(event));
    // Weights are whole numbers, in units of the usual period.
    let mean = described.unfiltered_cost.period.saturating_sub(described.unsampled)
        / described.unfiltered_cost.samples.max(1);
    let unit = described.clock_period.unwrap_or(mean).max(1);
    let first = buckets.first().map_or(0, |bucket| bucket.key.time);
    let began =
        source.sources.first().and_then(|it| it.began).map_or(0, |it| it.at(first).since_1970);
    let mut profile = fx::Profile::new(
        title,
        ReferenceTimestamp::from_millis_since_unix_epoch(began as f64 / 1e6),
        SamplingInterval::from_nanos(described.clock_period.unwrap_or(1_000_000)),
    );
    profile.set_symbolicated(true);
    let categories = [
        ("Native", CategoryColor::Yellow),
        ("Kernel", CategoryColor::Orange),
        ("Script", CategoryColor::Green),
        ("Not running or not sampled", CategoryColor::Gray),
    ];
    let mut builder = Builder {
        categories: categories.map(|(name, colour)| profile.add_category(name, colour)),
        out: profile,
        source,
        inlined,
        processes: HashMap::default(),
        threads: HashMap::default(),
        stacks: HashMap::default(),
    };
    // What rounding leaves over goes to the next sample with that stack, so each sum stays right.
    let mut left_over = HashMap::default();
    for bucket in buckets {
        let (key, time) =
            (bucket.key, Timestamp::from_nanos_since_reference(bucket.key.time - first));
        let thread = builder.thread(&source.labels[key.labels as usize]);
        let stack = builder.stack(thread, key.stack);
        let amount = left_over.entry((thread, stack)).or_insert(unit / 2);
        *amount = bucket.cost.period.saturating_add(*amount);
        let weight = i32::try_from(*amount / unit).unwrap_or(i32::MAX);
        *amount %= unit;
        let ran = described.clock_period.is_some() && !off_cpu::ends_in_wait(source, key.stack);
        let cpu = if ran { CpuDelta::from_nanos(bucket.cost.period) } else { CpuDelta::ZERO };
        builder.out.add_sample(thread, time, stack, cpu, weight);
    }
    Ok(serde_json::to_writer(out, &builder.out)?)
}

impl Builder<'_> {
    fn thread(&mut self, labels: &Labels) -> ThreadHandle {
        let Self { out, processes, threads, .. } = self;
        let start = Timestamp::from_nanos_since_reference(0);
        let Labels { run, pid, tid, .. } = *labels;
        let process = *processes
            .entry((run, pid))
            .or_insert_with(|| out.add_process("", pid.cast_unsigned(), start));
        let thread = *threads
            .entry(labels.thread())
            .or_insert_with(|| out.add_thread(process, tid.cast_unsigned(), start, pid == tid));
        // The last names are those after an exec.
        out.set_process_name(process, &labels.process);
        out.set_thread_name(thread, &labels.comm);
        thread
    }

    fn stack(&mut self, thread: ThreadHandle, id: StackId) -> Option<StackHandle> {
        let (mut new, mut next) = (Vec::new(), Caller::Stack(id));
        let mut stack = loop {
            match next {
                Caller::Stack(id) if let Some(&known) = self.stacks.get(&(thread, id)) => {
                    break known;
                }
                Caller::Stack(id) => {
                    new.push(id);
                    next = self.source.stacks[id as usize].caller;
                }
                Caller::Truncated => {
                    break Some(self.call(thread, None, TRUNCATED, self.categories[3]));
                }
                Caller::Root => break None,
            }
        };
        for id in new.into_iter().rev() {
            let (source, location) = (self.source, self.source.stacks[id as usize].location);
            for frame in source.shown_frames(location, self.inlined).iter().rev() {
                stack = Some(self.call(
                    thread,
                    stack,
                    source.string(frame.function),
                    self.category(location),
                ));
            }
            self.stacks.insert((thread, id), stack);
        }
        stack
    }

    fn category(&self, location: LocationId) -> CategoryHandle {
        let [native, kernel, script, other] = self.categories;
        match self.source.module(&self.source.locations[location as usize]) {
            Some(module) if module.is_kernel() => kernel,
            Some(module) if matches!(module.kind, ModuleKind::Script(_)) => script,
            Some(module) if module.kind != ModuleKind::Other => native,
            _ => other,
        }
    }

    fn call(
        &mut self,
        thread: ThreadHandle,
        caller: Option<StackHandle>,
        name: &str,
        category: CategoryHandle,
    ) -> StackHandle {
        let frame = Frame::Label(self.out.intern_string(name));
        let frame = FrameInfo { frame, category_pair: category.into(), flags: FrameFlags::empty() };
        let frame = self.out.intern_frame(thread, frame);
        self.out.intern_stack(thread, caller, frame)
    }
}
