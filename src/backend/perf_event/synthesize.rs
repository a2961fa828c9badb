//! The records that tasks which were already running would have left, had we seen them start.

use crate::child::trace::{Inspector, Thread};
use crate::host::tasks;
use crate::sample::{Pid, Record, Sideband, Stamp};
use crate::scope::{Scope, Subject};

/// The idle task, which `/proc` does not show, as perf names it.
const IDLE: (Pid, &[u8]) = (0, b"swapper");

/// To be taken once changes are being tracked, so that none falls between the two.
pub fn existing_tasks(scope: &Scope) -> Vec<Record> {
    let mut records = Vec::new();
    let processes = match scope.subject {
        Subject::Machine { .. } => {
            let name = Sideband::Comm { name: IDLE.1.to_vec(), exec: false };
            records.push(record(IDLE.0, IDLE.0, name));
            tasks::processes()
        }
        _ => scope.processes(),
    };
    for pid in processes {
        let threads = tasks::threads_of(pid);
        records.extend(threads.iter().filter_map(|&tid| {
            Some(record(pid, tid, Sideband::Comm { name: tasks::name(tid)?, exec: false }))
        }));
        // A first thread that has ended shows no mappings, though the others go on.
        let mappings = threads
            .iter()
            .map(|&tid| Inspector::new(Thread { pid, tid }).executable_mappings())
            .find(|mappings| !mappings.is_empty());
        let mappings = mappings.into_iter().flatten();
        records.extend(mappings.map(|mapping| record(pid, pid, Sideband::Mapping(mapping))));
    }
    records
}

fn record(pid: Pid, tid: Pid, sideband: Sideband) -> Record {
    Record::Sideband(Stamp { pid, tid, ..Stamp::default() }, sideband)
}
