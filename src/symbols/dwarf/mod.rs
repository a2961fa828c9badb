//! Inlined frames, files and lines from DWARF, wherever it has been put.
//!
//! Only the units that hold a wanted address are read, each by one thread, and nothing of a unit is
//! kept but the answers. So memory does not grow with the binary.

mod addresses;
mod debug_info;
mod entries;
mod functions;
mod inlined;
mod line_program;
mod lines;
mod origin;
mod sections;
mod units;

use foldhash::HashMap;

use addresses::Addresses;
use debug_info::{DebugInfo, UnitInfo};
pub use inlined::{InlinedCall, inlined_calls};
use lines::{CallSites, Line};
use origin::{Function, Origins};

use crate::binary::{Binary, ElfAddress};
use crate::thread_pool;

pub struct DwarfFrame {
    pub function: Function,
    pub line: Line,
}

#[derive(Default)]
pub struct Frames {
    /// Innermost first; none where the DWARF says nothing or is damaged.
    pub by_address: HashMap<u64, Vec<DwarfFrame>>,
    pub lacks_split_units: bool,
}

/// `None` if the binary has no DWARF.
pub fn frames_of_each(binary: &Binary, addresses: &[ElfAddress]) -> Option<Frames> {
    let set = addresses.iter().map(|address| address.0).collect();
    let addresses = Addresses { set, code_start: binary.elf.code_start().0 };
    let by_unit = DebugInfo::read(binary, |info| {
        let divided = units::divide(info.dwarf, info.starts(), addresses, info.threads);
        thread_pool::map(divided, info.threads, |(start, addresses)| {
            info.in_unit(start, |unit| Frames {
                by_address: frames_in(&unit, &addresses),
                lacks_split_units: unit.lacks_split_half,
            })
        })
    })?;
    let mut all = Frames::default();
    for frames in by_unit.into_iter().flatten() {
        all.by_address.extend(frames.by_address);
        all.lacks_split_units |= frames.lacks_split_units;
    }
    Some(all)
}

fn frames_in(
    &UnitInfo { unit, skeleton, files, .. }: &UnitInfo,
    addresses: &Addresses,
) -> HashMap<u64, Vec<DwarfFrame>> {
    let mut lines = lines::of_addresses(skeleton, addresses).unwrap_or_default();
    let (mut origins, mut call_sites) = (Origins::new(unit, files), CallSites::new(skeleton));
    let mut found = HashMap::default();
    for (address, calls) in functions::calls(unit, addresses.clone()) {
        let mut line = lines.remove(&address).unwrap_or_default();
        let frames = calls.into_iter().rev().map(|call| DwarfFrame {
            function: origins.function(call),
            line: std::mem::replace(&mut line, call_sites.of(unit, call)),
        });
        found.insert(address, frames.collect());
    }
    // Assembly has lines and no functions.
    let without_function = |line| vec![DwarfFrame { function: Function::default(), line }];
    found.extend(lines.into_iter().map(|(address, line)| (address, without_function(line))));
    found
}
