//! A sample's branch stack.

use crate::bytes::{ByteOrder, Cursor, TooShort};
use crate::sample::attr::Attr;
use crate::sample::{Branch, Frame, Sample};

const HW_INDEX: u64 = 1 << 17;
const COUNTERS: u64 = 1 << 19;

pub fn decode(body: &mut Cursor, attr: &Attr, sample: &mut Sample) -> Result<(), TooShort> {
    let (count, has) = (body.u64()?, |bit| u64::from(attr.branch_sample_type & bit != 0));
    body.take(8 * has(HW_INDEX))?;
    for _ in 0..count {
        let (from, to, flags) = (body.u64()?, body.u64()?, body.u64()?);
        // A C bit field starts at the high end of a big-endian word.
        let bits = |first: u32, length: u32| {
            let shift = if body.order() == ByteOrder::Big { 64 - first - length } else { first };
            flags >> shift & ((1 << length) - 1)
        };
        let [mispredicted, predicted, in_transaction, aborted_transaction] =
            [0, 1, 2, 3].map(|bit| bits(bit, 1) == 1);
        let was_mispredicted = (mispredicted || predicted).then_some(mispredicted);
        let cycles = bits(4, 16) as u16;
        // Old kernels give the records that were never filled too.
        if (from, to) != (0, 0) {
            sample.branches.push(Branch {
                from,
                to,
                was_mispredicted,
                in_transaction,
                aborted_transaction,
                cycles,
            });
        }
    }
    body.take(8 * has(COUNTERS) * count)?;
    if attr.samples_call_stack() {
        into_chain(sample);
    }
    Ok(())
}

/// Each record is a call in user mode that has not returned.
fn into_chain(Sample { chain, branches, has_chain_of_branches, .. }: &mut Sample) {
    let Some(innermost) = branches.first() else { return };
    let in_kernel = chain.frames.len() - chain.user_part().len();
    chain.frames.truncate(in_kernel + 1);
    // Under the kernel's frames, only the start of the function that entered it may be known.
    if chain.user_part().is_empty() {
        chain.frames.push(Frame::User(innermost.to));
    }
    chain.frames.extend(branches.drain(..).map(|call| Frame::User(call.from)));
    (chain.has_callers, *has_chain_of_branches) = (true, true);
}
