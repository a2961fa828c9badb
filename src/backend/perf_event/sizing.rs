//! Sizes the rings and the stack copies together: a larger copy means fewer samples to a ring.

use std::time::Duration;

/// The most that fits a record's 16-bit size. The kernel trims it by the sample's other fields.
pub const MAX_STACK_BYTES: u32 = 65_528;
const MIN_STACK_BYTES: u64 = 8 << 10;
/// A generous size for a sample without its stack.
const SAMPLE_BYTES: u64 = 512;

/// How long the draining thread may be kept off its CPU before a ring overflows.
const WANTED_SLACK_MS: u64 = 50;
/// With less slack than this, stack copies shrink instead.
const LEAST_SLACK_MS: u64 = 25;

/// What every user may lock for each CPU by default.
pub const MIN_RING_BYTES: u64 = 512 << 10;
pub const LEAST_SMALL_RECORD_RING_BYTES: u64 = 64 << 10;
const MAX_RING_BYTES: u64 = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;

/// The ring to ask for, a power of two. `rate` is in samples a second on one CPU.
pub fn ring_bytes(rate: u64, stack_bytes: u32, cpus: usize) -> u64 {
    let wanted = (SAMPLE_BYTES + u64::from(stack_bytes))
        .saturating_mul(rate)
        .saturating_mul(WANTED_SLACK_MS)
        / 1000;
    wanted.clamp(MIN_RING_BYTES, fair_share(cpus)).next_power_of_two()
}

pub fn time_to_fill(ring_bytes: u64, rate: u64, stack_bytes: u32) -> Duration {
    let samples = ring_bytes / (SAMPLE_BYTES + u64::from(stack_bytes));
    Duration::from_micros(1_000_000 * samples / rate.max(1))
}

fn fair_share(cpus: usize) -> u64 {
    1 << (MAX_TOTAL_BYTES / cpus.max(1) as u64).clamp(4 * MIN_RING_BYTES, MAX_RING_BYTES).ilog2()
}

/// For mappings and forks, or for switches: some ten thousand of them, or more under `--wall`.
pub fn small_record_ring_bytes(follows_waits: bool, cpus: usize) -> u64 {
    if follows_waits { fair_share(cpus).min(8 * MIN_RING_BYTES) } else { MIN_RING_BYTES }
}

/// This ring is emptied 50 times a second, so its size sets what stacks at switches may cost.
pub fn switch_stack_ring_bytes(stack_bytes: u32, cpus: usize) -> u64 {
    const STACKS: u64 = 64;
    (STACKS * u64::from(stack_bytes))
        .clamp(MIN_RING_BYTES / 8, fair_share(cpus))
        .next_power_of_two()
}

/// The stack copy that suits the ring that was granted.
pub fn stack_bytes(rate: u64, ring_bytes: u64) -> u32 {
    let samples = (rate.saturating_mul(LEAST_SLACK_MS) / 1000).max(8);
    let per_sample = (ring_bytes / samples / 1024 * 1024).max(MIN_STACK_BYTES);
    per_sample.min(MAX_STACK_BYTES.into()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rings_grow_with_the_rate_and_copies_shrink_with_the_ring() {
        assert_eq!(ring_bytes(999, MAX_STACK_BYTES, 2), 4 << 20);
        assert_eq!(ring_bytes(9999, MAX_STACK_BYTES, 2), 32 << 20);
        assert_eq!(ring_bytes(9999, MAX_STACK_BYTES, 96), 2 << 20);
        assert_eq!(ring_bytes(999, 0, 2), 512 << 10);
        assert_eq!(stack_bytes(999, 4 << 20), MAX_STACK_BYTES);
        assert_eq!(stack_bytes(999, 512 << 10), 21 << 10);
        assert_eq!(stack_bytes(9999, 512 << 10), 8 << 10);
    }
}
