//! Places the probes of a function in one process.
//!
//! No return address is rewritten, as that breaks exceptions and Go. A call ends at a `ret` with the
//! stack pointer that it began with. That `ret` may be in whatever the function jumps to, so tail
//! calls are followed, into other binaries too.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::body::Body;
use super::image::Role;
use super::instructions::{Flow, Instruction};
use super::module::{self, Match, Module};
use crate::address_space::ModuleId;
use crate::binary::ElfAddress;
use crate::host::memory;
use crate::sample::Pid;
use crate::symbols::{Callee, functions};

/// Tail calls are followed through no more functions and cold parts than this.
const MAX_BODIES: usize = 16;

/// An address in a module's own terms.
pub type CodeAddress = (ModuleId, u64);

/// Why a function cannot be probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Architecture,
    Undecodable,
    /// It is an IFUNC, and what that chose is not known.
    Indirect,
    /// The functions before it have taken all the probes.
    TooMany,
}

pub struct Placer<'p> {
    /// One of its threads.
    pub tid: Pid,
    pub modules: &'p mut HashMap<ModuleId, Module>,
    /// What is added to each module's addresses.
    pub biases: &'p [(ModuleId, u64)],
}

pub struct Placed {
    pub starts: Vec<CodeAddress>,
    pub probes: Vec<(ModuleId, Instruction, Role)>,
}

impl Placer<'_> {
    pub fn place(&mut self, id: ModuleId, function: &Match) -> Result<Placed, Obstacle> {
        self.modules[&id].arch.ok_or(Obstacle::Architecture)?;
        let starts =
            function.entries.iter().map(|&(at, is_ifunc)| self.implementation((id, at), is_ifunc));
        let starts = starts.collect::<Option<Vec<_>>>().ok_or(Obstacle::Indirect)?;
        let (mut probes, mut bodies) = (Vec::new(), Vec::new());
        for &(_, start) in &starts {
            let body = self.module(id).body(start).filter(|body| body.extent.start == start);
            let body = body.ok_or(Obstacle::Undecodable)?;
            probes.push((id, body.entry.ok_or(Obstacle::Undecodable)?, Role::Entry));
            probes.extend(body.loop_ends.iter().map(|&it| (id, it, Role::LoopEnd)));
            bodies.push((id, body));
        }
        bodies.extend(function.cold.iter().filter_map(|&at| Some((id, self.module(id).body(at)?))));
        let (own, mut next) = (bodies.len(), 0);
        let mut seen: BTreeSet<_> =
            bodies.iter().map(|(id, body)| (*id, body.extent.start)).collect();
        while let Some((id, body)) = bodies.get(next).cloned() {
            for &exit in &body.exits {
                let targets = self.targets(id, exit.flow);
                let restarts = targets.iter().any(|target| starts.contains(target));
                let found = targets.iter().map(|&(id, at)| Some((id, self.module(id).body(at)?)));
                let found = found.collect::<Option<Vec<_>>>().filter(|found| !found.is_empty());
                let is_new = |(id, body): &(_, Rc<Body>)| !seen.contains(&(*id, body.extent.start));
                let role = match found {
                    _ if exit.flow == Flow::Return && next < own => Role::Return,
                    _ if exit.flow == Flow::Return => Role::TailReturn,
                    _ if restarts && next < own => Role::Repeat,
                    // Another function's jump to this one is a call of its own.
                    _ if restarts => Role::Jump,
                    Some(found) if bodies.len() < own + MAX_BODIES || !found.iter().any(is_new) => {
                        bodies.extend(
                            found
                                .into_iter()
                                .filter(|(id, body)| seen.insert((*id, body.extent.start))),
                        );
                        continue;
                    }
                    _ => Role::Jump,
                };
                probes.push((id, exit, role));
            }
            next += 1;
        }
        Ok(Placed { starts, probes })
    }

    fn module(&mut self, id: ModuleId) -> &mut Module {
        self.modules.get_mut(&id).expect("each mapped module has been read")
    }

    /// All that a jump can lead to. None if that is not known.
    fn targets(&self, id: ModuleId, flow: Flow) -> Vec<CodeAddress> {
        let module = &self.modules[&id];
        let slot = match flow {
            Flow::Jump { target, .. } => match module.slot_of_stub(target) {
                Some(slot) => slot,
                None => return vec![(id, target)],
            },
            Flow::ThroughSlot(slot) => Some(slot),
            _ => None,
        };
        match slot.and_then(|slot| module::callees(&module.binary).remove(&slot)) {
            Some(Callee::Own(address)) => vec![(id, address.0)],
            Some(Callee::ChosenBy(address)) => {
                Vec::from_iter(self.implementation((id, address.0), true))
            }
            // The loader may not have bound it yet, so each that it could choose is followed.
            Some(Callee::Imported(name)) => {
                let definitions = self.biases.iter().flat_map(|&(id, _)| {
                    let exported =
                        functions::exported(&self.modules[&id].binary.elf, name).into_iter();
                    exported
                        .map(move |it| self.implementation((id, it.extent.start.0), it.is_ifunc))
                });
                definitions.collect::<Option<_>>().unwrap_or_default()
            }
            None => Vec::new(),
        }
    }

    /// A library that calls its own IFUNC has a slot in which the loader has put the choice.
    fn implementation(&self, (id, address): CodeAddress, is_ifunc: bool) -> Option<CodeAddress> {
        if !is_ifunc {
            return Some((id, address));
        }
        let (module, &(_, bias)) = (&self.modules[&id], self.biases.iter().find(|it| it.0 == id)?);
        let is_its_slot =
            |(_, callee): &(_, Callee)| matches!(callee, Callee::ChosenBy(it) if it.0 == address);
        let (slot, _) = module::callees(&module.binary).into_iter().find(is_its_slot)?;
        let word = memory::read(self.tid, slot.wrapping_add(bias), 8).try_into().ok()?;
        let chosen = u64::from_ne_bytes(word).wrapping_sub(bias);
        let is_code = !module.binary.elf.loaded_from(ElfAddress(chosen)).is_empty()
            && module.slot_of_stub(chosen).is_none();
        is_code.then_some((id, chosen))
    }
}
