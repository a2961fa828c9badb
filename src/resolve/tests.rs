use std::io;

use super::{Processes, Resolver, Sink};
use crate::arch::Arch;
use crate::binary::Search;
use crate::host::memory;
use crate::sample::{CallChain, Frame, Mapping, Record, RegisterAbi, Sample, Sideband, Stamp};
use crate::scope::Subject;

#[derive(Default)]
struct Chains(Vec<CallChain>);

impl Sink for Chains {
    fn sample(&mut self, sample: &Sample, _: &mut Processes) -> io::Result<()> {
        self.0.push(sample.chain.clone());
        Ok(())
    }

    fn sideband(&mut self, _: &Stamp, _: &Sideband) -> io::Result<()> {
        Ok(())
    }
}

/// Samples all over this program's code, whose stacks are more such addresses. Half-way it is unmapped.
fn records(arch: Arch) -> Vec<Record> {
    let here = records as *const () as u64;
    let maps = memory::maps(std::process::id().cast_signed());
    let own = maps.iter().find(|map| (map.address.0..map.address.1).contains(&here)).unwrap();
    let ((start, end), mut random) = (own.address, fastrand::Rng::with_seed(5));
    let path = std::env::current_exe().unwrap().into_os_string().into_encoded_bytes();
    let mapping = Mapping {
        start,
        length: end - start,
        file_offset: own.offset,
        executable: true,
        path,
        ..Mapping::default()
    };
    let stamp = |pid| Stamp { pid, tid: pid, ..Stamp::default() };
    let mut all = Vec::from_iter(
        [1, 2].map(|pid| Record::Sideband(stamp(pid), Sideband::Mapping(mapping.clone()))),
    );
    for index in 0..3000 {
        let pc = random.u64(start..end);
        all.push(Record::Sample(Box::new(Sample {
            stamp: stamp(1 + index % 2),
            chain: CallChain::of_leaf(Frame::User(pc)),
            abi: RegisterAbi::Bits64,
            register_mask: Some(arch.least_registers()),
            registers: vec![0x7000_0000, pc],
            stack: (0..256).flat_map(|_| random.u64(start..end).to_ne_bytes()).collect(),
            ..Sample::default()
        })));
        let exec = Sideband::Comm { name: Vec::new(), exec: true };
        all.extend((index == 1500).then(|| Record::Sideband(stamp(2), exec)));
    }
    all
}

#[test]
fn a_batch_that_is_unwound_on_every_core_gives_the_chains_of_one_record_at_a_time() {
    let chains = |batch: usize| {
        let mut resolver =
            Resolver::live(&[Default::default()], None, Search::default(), &Subject::Command);
        let (mut chains, mut all) = (Chains::default(), records(Arch::host().unwrap()));
        let (mappings, rest) = all.split_at_mut(2);
        resolver.resolve(mappings, &mut chains).unwrap();
        rest.chunks_mut(batch).for_each(|batch| resolver.resolve(batch, &mut chains).unwrap());
        chains.0
    };
    let serial = chains(1);
    assert!(serial.iter().filter(|chain| chain.frames.len() > 1).count() > 500);
    assert!(serial == chains(usize::MAX));
}
