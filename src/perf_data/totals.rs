//! The last total that was read from each thread's copy of an inherited counter.

use foldhash::HashMap;

use crate::sample::{Pid, Stamp};

/// By the id of the kernel's event.
pub type Totals = HashMap<u64, u64>;

#[derive(Default)]
struct Process {
    threads: HashMap<Pid, Totals>,
    has_lost_its_leader: bool,
}

/// It must hear of samples and exits in time order.
#[derive(Default)]
pub struct ThreadTotals(HashMap<Pid, Process>);

impl ThreadTotals {
    pub fn of(&mut self, &Stamp { pid, tid, .. }: &Stamp) -> &mut Totals {
        let process = self.0.entry(pid).or_default();
        // A thread that execs outlives all the others and takes the leader's id, but keeps its counts.
        if tid == pid && std::mem::take(&mut process.has_lost_its_leader) {
            let survivor = process.threads.drain().next();
            process.threads.extend(survivor.map(|(_, totals)| (pid, totals)));
        }
        process.threads.entry(tid).or_default()
    }

    /// For a thread that has ended, since its id may be used again.
    pub fn forget(&mut self, &Stamp { pid, tid, .. }: &Stamp) {
        let Some(process) = self.0.get_mut(&pid) else { return };
        process.threads.remove(&tid);
        // The second end of a leader is that of its heir.
        let is_over = tid == pid && std::mem::replace(&mut process.has_lost_its_leader, true);
        if is_over || process.threads.is_empty() {
            self.0.remove(&pid);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_pass_to_the_leaders_id_only_at_an_exec() {
        let thread = |tid| Stamp { pid: 1, tid, ..Stamp::default() };
        let mut all = ThreadTotals::default();
        all.of(&thread(2)).insert(7, 20);
        all.of(&thread(3)).insert(7, 30);
        assert_eq!(all.of(&thread(1)).insert(7, 10), None);
        [1, 2].iter().for_each(|&tid| all.forget(&thread(tid)));
        assert_eq!(all.of(&thread(1))[&7], 30);
        all.forget(&thread(1));
        assert!(all.0.is_empty());
    }
}
