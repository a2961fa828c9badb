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
/// So many calls without a probe show what the loop of calls costs by itself.
const UNPROBED_CALLS: usize = 500;
const OTHER_MEMBERS: u64 = 64;
const RING_BYTES: usize = 4 << 20;

// The constant after its code keeps a linker from folding the two copies of `do_nothing`.
std::cfg_select! {
    target_arch = "x86_64" => {
        /// Of an instruction that a uprobe single-steps, and of one that it emulates.
        const OFFSETS: [u64; 2] = [2, 0];

        // SAFETY: it restores the one register that it touches, and returns.
        #[unsafe(naked)]
        extern "C" fn do_nothing<const IS_PROBED: bool>() {
            std::arch::naked_asm!("push rbp", "pop rbp", "ret", ".byte {}", const IS_PROBED as u8)
        }
    }
    target_arch = "aarch64" => {
        const OFFSETS: [u64; 2] = [4, 8];

        // SAFETY: it changes no register, and returns. The hint is `bti c`.
        #[unsafe(naked)]
        extern "C" fn do_nothing<const IS_PROBED: bool>() {
            std::arch::naked_asm!("hint 34", "add x9, x9, 0", "ret", ".word {}", const IS_PROBED as u8)
        }
    }
    // The plan refuses these before it comes here.
    _ => {
        const OFFSETS: [u64; 2] = [0, 0];

        extern "C" fn do_nothing<const IS_PROBED: bool>() {}
    }
}

/// The distance from one hit to the next is the cost of one, and of a round of the loop.
pub fn measure(opener: &Opener, metrics: &mut [Metric]) -> Result<(), ProbeRefusal> {
    let (pid, tid) = (std::process::id().cast_signed(), nix::unistd::gettid().as_raw());
    let start = do_nothing::<true> as *const () as u64;
    let mappings = Inspector::new(Thread { pid, tid }).executable_mappings();
    let mapping =
        mappings.iter().position(|it| it.addresses().contains(&start)).ok_or(Refusal::Denied)?;
    let mut image = Image { mappings, ..Image::default() };
    let (mut group, ring) = Group::open(opener, tid, RING_BYTES)?;
    let (mut ring, _) = ring.ok_or(ProbeRefusal::LockedMemory)?;
    group.switch(opener, true);
    let (attr, count) = (opener.hit_attr(0, false), metrics.len());
    let (mut steps, mut rounds) = (Vec::new(), Vec::new());
    for (is_emulated, role) in
        [false, true].into_iter().flat_map(|it| [(it, Role::Entry), (it, Role::Return)])
    {
        let probe = Probe { mapping, is_emulated, is_go: false, roles: vec![(role, 0)] };
        let class = cost_class(&probe);
        image.probes = [(start + OFFSETS[usize::from(is_emulated)], probe)].into();
        group.arm(opener, &image)?;
        steps = median_steps(&mut ring, &attr, count, 0)?;
        if rounds.is_empty() {
            let long = median_steps(&mut ring, &attr, count, UNPROBED_CALLS)?;
            let round = |(long, &short): (u64, _)| {
                (long.saturating_sub(short) as f64 / UNPROBED_CALLS as f64).round() as u64
            };
            rounds.extend(long.into_iter().zip(&steps).map(round));
        }
        for ((metric, step), &round) in metrics.iter_mut().zip(&steps).zip(&rounds) {
            metric.costs[class] = step.saturating_sub(round);
        }
    }

    let _others = group.pad(opener, OTHER_MEMBERS)?;
    for ((metric, alone), padded) in
        metrics.iter_mut().zip(steps).zip(median_steps(&mut ring, &attr, count, 0)?)
    {
        metric.costs[OTHER_PROBE] = padded.saturating_sub(alone) / OTHER_MEMBERS;
    }
    Ok(())
}

/// Not inlined, so that every round has the same instructions.
#[inline(never)]
fn call_all(calls: &[extern "C" fn()]) {
    calls.iter().for_each(|call| call());
}

/// By metric, with so many `unprobed` calls between two hits.
fn median_steps(
    ring: &mut Ring,
    attr: &Attr,
    metrics: usize,
    unprobed: usize,
) -> Result<Vec<u64>, ProbeRefusal> {
    let mut calls = vec![do_nothing::<false> as extern "C" fn(); HITS * (unprobed + 1)];
    calls.iter_mut().step_by(unprobed + 1).for_each(|call| *call = do_nothing::<true>);
    call_all(&calls);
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
