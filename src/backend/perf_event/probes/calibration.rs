//! Measures what a hit costs, by probing a function of ours that does nothing.
#![allow(unsafe_code)]

use super::group::Group;
use super::opener::Opener;
use super::reader;
use crate::backend::Refusal;
use crate::backend::perf_event::ring::Ring;
use crate::backend::probing::{Metric, OTHER_PROBE, ProbeRefusal, cost_class};
use crate::child::trace::{Inspector, Thread};
use crate::probe::{Image, Probe, Role};
use crate::sample::Sample;
use crate::sample::attr::Attr;

const HITS: usize = 400;
const OTHER_MEMBERS: u64 = 64;
const RING_BYTES: usize = 4 << 20;

std::cfg_select! {
    target_arch = "x86_64" => {
        /// Of an instruction that a uprobe single-steps, and of one that it emulates.
        const OFFSETS: [u64; 2] = [2, 0];

        // SAFETY: it restores the one register that it touches, and returns.
        #[unsafe(naked)]
        extern "C" fn do_nothing() {
            std::arch::naked_asm!("push rbp", "pop rbp", "ret")
        }
    }
    target_arch = "aarch64" => {
        const OFFSETS: [u64; 2] = [4, 8];

        // SAFETY: it changes no register, and returns. The hint is `bti c`.
        #[unsafe(naked)]
        extern "C" fn do_nothing() {
            std::arch::naked_asm!("hint 34", "add x9, x9, 0", "ret")
        }
    }
    // The plan refuses these before it comes here.
    _ => {
        const OFFSETS: [u64; 2] = [0, 0];

        extern "C" fn do_nothing() {}
    }
}

/// With nothing between them, the distance from one hit to the next is the cost of one.
pub fn measure(opener: &Opener, metrics: &mut [Metric]) -> Result<(), ProbeRefusal> {
    let (pid, tid) = (std::process::id().cast_signed(), nix::unistd::gettid().as_raw());
    let start = do_nothing as *const () as u64;
    let mappings = Inspector::new(Thread { pid, tid }).executable_mappings();
    let mapping =
        mappings.iter().position(|it| it.addresses().contains(&start)).ok_or(Refusal::Denied)?;
    let mut image = Image { mappings, ..Image::default() };
    let (mut group, ring) = Group::open(opener, tid, RING_BYTES)?;
    let (mut ring, _) = ring.ok_or(ProbeRefusal::LockedMemory)?;
    group.switch(opener, true);
    let (attr, count) = (opener.hit_attr(0, false), metrics.len());
    let mut costs = Vec::new();
    for (is_emulated, role) in
        [false, true].into_iter().flat_map(|it| [(it, Role::Entry), (it, Role::Return)])
    {
        let probe = Probe { mapping, is_emulated, is_go: false, roles: vec![(role, 0)] };
        let class = cost_class(&probe);
        image.probes = [(start + OFFSETS[usize::from(is_emulated)], probe)].into();
        group.arm(opener, &image)?;
        costs = median_steps(&mut ring, &attr, count)?;
        metrics.iter_mut().zip(&costs).for_each(|(metric, &cost)| metric.costs[class] = cost);
    }

    let _others = group.pad(opener, OTHER_MEMBERS)?;
    for ((metric, alone), padded) in
        metrics.iter_mut().zip(costs).zip(median_steps(&mut ring, &attr, count)?)
    {
        metric.costs[OTHER_PROBE] = padded.saturating_sub(alone) / OTHER_MEMBERS;
    }
    Ok(())
}

/// By metric.
fn median_steps(ring: &mut Ring, attr: &Attr, metrics: usize) -> Result<Vec<u64>, ProbeRefusal> {
    (0..HITS).for_each(|_| std::hint::black_box(do_nothing as extern "C" fn())());
    let (mut hits, mut hit) = (Vec::<Vec<u64>>::new(), Sample::default());
    ring.drain(|record| {
        if reader::Head::of(record).and_then(|_| reader::decode(record, attr, &mut hit)).is_some() {
            let counts = hit.readings.iter().map(|reading| reading.total);
            hits.push([hit.stamp.time].into_iter().chain(counts).collect());
        }
    });
    let median = |metric: usize| {
        let step = |pair: &[Vec<u64>]| pair[1][metric].saturating_sub(pair[0][metric]);
        let mut steps = Vec::from_iter(hits.windows(2).map(step));
        steps.sort_unstable();
        steps.get(steps.len() / 2).copied().ok_or(ProbeRefusal::Silent)
    };
    (0..metrics).map(median).collect()
}
