//! The places in one stretch of code at which a call can begin or end.

use std::ops::Range;

use super::instructions::{self, Flow, Instruction};
use crate::arch::Arch;
use crate::binary::ElfAddress;
use crate::unwind::FrameTables;

/// Go's check for room on the stack has no more instructions.
const STACK_CHECK_INSTRUCTIONS: usize = 8;

pub struct Body {
    pub extent: Range<u64>,
    /// The first instruction, or a later one that every call reaches with the same stack pointer.
    pub entry: Option<Instruction>,
    /// The returns, the jumps that may lead out, and those back to the first instruction.
    pub exits: Vec<Instruction>,
    /// What follows each conditional jump back, if the function calls what might never return to it.
    pub loop_ends: Vec<Instruction>,
}

impl Body {
    /// `None` if the code cannot be decoded with certainty.
    pub fn read(arch: Arch, tables: &FrameTables, extent: Range<u64>, is_go: bool) -> Option<Self> {
        let code = tables.elf().loaded_from(ElfAddress(extent.start));
        let all = instructions::decode(arch, code, extent.clone())?;
        let stack_check = is_go.then(|| stack_check(&all)).flatten();
        let may_leave = |it: &&Instruction| match it.flow {
            Flow::Return | Flow::ThroughSlot(_) => true,
            Flow::Jump { target, .. } if target == extent.start => {
                stack_check.is_none_or(|(_, restart)| restart != it.address)
            }
            // A jump to the very end is one that the compiler knows is never taken.
            Flow::Jump { target, is_conditional } => {
                !(extent.contains(&target)
                    || (is_conditional
                        && target == extent.end
                        && tables.function_start(ElfAddress(target)).is_none()))
            }
            Flow::Indirect => tables.is_frameless(arch, ElfAddress(it.address)) != Some(false),
            Flow::Next | Flow::Call | Flow::Switch => false,
        };
        let exits = all.iter().filter(may_leave).copied().collect();
        let entry =
            stack_check.map_or_else(|| cheapest_entry(&all), |(after, _)| all.get(after).copied());
        let back = Flow::Jump { target: extent.start, is_conditional: true };
        let calls = all.iter().any(|it| match it.flow {
            Flow::Jump { target, .. } => !extent.contains(&target),
            flow => matches!(flow, Flow::Call | Flow::ThroughSlot(_)),
        });
        let loop_ends = all
            .windows(2)
            .filter(|pair| calls && pair[0].flow == back)
            .map(|pair| pair[1])
            .collect();
        Some(Self { extent, entry, exits, loop_ends })
    }
}

fn cheapest_entry(all: &[Instruction]) -> Option<Instruction> {
    let targets = all.iter().filter_map(|it| match it.flow {
        Flow::Jump { target, .. } => Some(target).filter(|&target| target > all[0].address),
        _ => None,
    });
    let first_target = targets.min().unwrap_or(u64::MAX);
    let trivial = all.iter().take_while(|it| it.is_trivial).count();
    let candidates = all.iter().take(trivial + 1).filter(|it| it.address < first_target);
    candidates.filter(|it| it.can_be_probed).min_by_key(|it| !it.is_emulated).copied()
}

/// A Go function first checks for room, and without it grows the stack and starts again. Returns the
/// index of the instruction after that check, and the address of the jump back.
fn stack_check(all: &[Instruction]) -> Option<(usize, u64)> {
    let back = Flow::Jump { target: all[0].address, is_conditional: false };
    let restart = all.iter().rposition(|it| it.flow == back)?;
    let call = all[..restart].iter().rposition(|it| it.flow != Flow::Next)?;
    let before = all[..call].iter().rposition(|it| it.flow != Flow::Next)?;
    let growing = all[before + 1].address..=all[call].address;
    let is_check = |it: &Instruction| matches!(it.flow, Flow::Jump { target, is_conditional: true } if growing.contains(&target));
    let first = all.iter().take(STACK_CHECK_INSTRUCTIONS);
    let straight = first.take_while(|it| it.flow == Flow::Next || is_check(it)).count();
    let last =
        all[..straight].iter().rposition(is_check).filter(|_| all[call].flow == Flow::Call)?;
    Some((last + 1, all[restart].address))
}
