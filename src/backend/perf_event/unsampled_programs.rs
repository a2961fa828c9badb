//! At a low rate most short programs end without a sample, and opening their binaries would be most
//! of the recorder's work.

use foldhash::{HashMap, HashSet};

use crate::sample::{Pid, Record, Sideband};

/// Drops the mappings of the programs that began and ended among `records` with no sample, and that
/// started no thread or process to inherit them.
pub fn drop_mappings(records: &mut Vec<Record>) {
    // By process, the places of its mappings, and whether it has ended.
    let mut programs = HashMap::<Pid, (Vec<usize>, bool)>::default();
    for (place, record) in records.iter().enumerate() {
        match record {
            Record::Sideband(stamp, Sideband::Comm { exec: true, .. }) => {
                programs.insert(stamp.pid, Default::default());
            }
            Record::Sideband(stamp, Sideband::Mapping(_)) => {
                programs.entry(stamp.pid).and_modify(|(mappings, _)| mappings.push(place));
            }
            Record::Sideband(stamp, Sideband::Exit) => {
                programs.entry(stamp.pid).and_modify(|(_, has_ended)| *has_ended = true);
            }
            Record::Sideband(stamp, Sideband::Fork { parent_pid, .. }) => {
                programs.remove(parent_pid);
                programs.remove(&stamp.pid);
            }
            // The fork may be among what was lost.
            Record::Sideband(_, Sideband::LostRecords(_)) => programs.clear(),
            Record::Sideband(..) => {}
            Record::Sample(sample) => _ = programs.remove(&sample.stamp.pid),
        }
    }
    let ended = programs.into_values().filter(|(_, has_ended)| *has_ended);
    let (dropped, mut places) = (HashSet::from_iter(ended.flat_map(|(mappings, _)| mappings)), 0..);
    records.retain(|_| places.next().is_some_and(|place| !dropped.contains(&place)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Mapping, Sample, Stamp};

    #[test]
    fn only_a_program_that_ends_unsampled_and_childless_loses_its_mappings() {
        let stamp = |pid| Stamp { pid, tid: pid, ..Stamp::default() };
        let of = |pid, sideband| Record::Sideband(stamp(pid), sideband);
        let sample =
            |pid| Record::Sample(Box::new(Sample { stamp: stamp(pid), ..Sample::default() }));
        let [unsampled, sampled, sampled_in_exit, parent, running, older] = [1, 2, 3, 4, 5, 6];
        let exec = |pid| of(pid, Sideband::Comm { name: Vec::new(), exec: true });
        let mut records = Vec::from_iter((unsampled..older).map(exec));
        records
            .extend((unsampled..=older).map(|pid| of(pid, Sideband::Mapping(Mapping::default()))));
        records.extend([
            sample(sampled),
            of(9, Sideband::Fork { parent_pid: parent, parent_tid: parent }),
        ]);
        records.extend(
            [unsampled, sampled, sampled_in_exit, parent, older].map(|pid| of(pid, Sideband::Exit)),
        );
        records.push(sample(sampled_in_exit));

        drop_mappings(&mut records);
        let mapped = records.iter().filter_map(|record| match record {
            Record::Sideband(stamp, Sideband::Mapping(_)) => Some(stamp.pid),
            _ => None,
        });
        assert_eq!(mapped.collect::<Vec<_>>(), [sampled, sampled_in_exit, parent, running, older]);
    }
}
