//! Names a futex by the variable that it is part of.

use foldhash::HashMap;

use crate::address_space::{ModuleId, Spaces};
use crate::binary::Binaries;
use crate::sample::Pid;
use crate::sample::wait::LOCK;
use crate::symbols::variables::Variables;

/// A larger variable holds more than a lock, so the lock's place in it is given.
const LARGEST_LOCK_BYTES: u64 = 64;
/// It holds the GIL, and no other futex that is waited for.
const PYTHON_RUNTIME: &str = "_PyRuntime";

#[derive(Default)]
pub struct Futexes(HashMap<ModuleId, Variables>);

impl Futexes {
    pub fn cause(
        &mut self,
        address: u64,
        pid: Pid,
        spaces: &Spaces,
        binaries: &Binaries,
    ) -> String {
        let mut variable = || {
            // A binary's data follows its code, or on arm64 lies within the first mapping of both.
            let (start, place) = spaces.maps(pid).last_before(address)?;
            let binary = binaries.get(place.module, spaces.module(place.module)).ok()?;
            let own_address = address.wrapping_sub(binary.elf.load_bias(start, place.offset)?);
            self.0.entry(place.module).or_insert_with(|| Variables::read(&binary)).at(own_address)
        };
        match variable() {
            Some(variable) if variable.name == PYTHON_RUNTIME => "GIL".into(),
            Some(variable) if variable.size <= LARGEST_LOCK_BYTES || variable.offset == 0 => {
                format!("{LOCK} {}", variable.name)
            }
            Some(variable) => format!("{LOCK} {}+{:#x}", variable.name, variable.offset & !7),
            // A condition variable waits on two neighbouring words in turn.
            None => format!("{LOCK} {:#x}", address & !7),
        }
    }
}
