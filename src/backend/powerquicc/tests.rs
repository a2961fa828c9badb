//! The order of accesses, which a model behind a shared mapping cannot see.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::bank::Block;
use super::claim::Claim;
use super::layout::Layout;
use super::program::Program;
use super::registers::{Register, Registers};
use super::request::Request;
use crate::backend::device::Bank;

/// Registers that keep what is written, and note each write as its offset and value.
#[derive(Default)]
struct Memory {
    writes: RefCell<Vec<(usize, u32)>>,
    /// What the next reads give, whichever registers they are of.
    scripted_reads: RefCell<VecDeque<u32>>,
}

impl Registers for &Memory {
    fn read(&self, register: Register) -> u32 {
        let writes = self.writes.borrow();
        let kept = writes.iter().rfind(|(offset, _)| *offset == register.offset());
        self.scripted_reads.borrow_mut().pop_front().unwrap_or(kept.map_or(0, |write| write.1))
    }

    fn write(&self, register: Register, value: u32) {
        self.writes.borrow_mut().push((register.offset(), value));
    }
}

fn with_chain(memory: &Memory, period: Option<u64>, test: impl FnOnce(&mut dyn Bank)) {
    let spec = &crate::event::parse("ecm.dispatch/chain/").unwrap()[0].members[0];
    let layout = Layout::new(vec![Request::new(spec, "mpc8540").unwrap()], "mpc8540").unwrap();
    let program = Program { layout: &layout, periods: vec![period] };
    let mut block = Block::new(Claim::new(memory).unwrap(), None, program, Vec::new());
    block.start().unwrap();
    test(&mut block);
}

#[test]
fn the_block_is_frozen_while_it_is_programmed_and_while_it_is_restored() {
    let memory = Memory::default();
    with_chain(&memory, Some(1000), |_| {});
    let writes = memory.writes.take();
    for phase in [&writes[..writes.len() / 2], &writes[writes.len() / 2..]] {
        let [first, middle @ .., last] = phase else { panic!("{phase:x?}") };
        assert_eq!((*first, *last), ((0, 0x8000_0000), (0, 0)));
        assert_eq!(middle.len(), 9 + 9 + 10);
        let is_count = |(offset, _): &(usize, u32)| offset & 8 != 0;
        assert!(middle.is_sorted_by_key(is_count), "a count precedes a control: {middle:x?}");
    }
}

#[test]
fn a_chain_is_reloaded_from_below_with_its_lower_link_frozen() {
    let memory = Memory::default();
    with_chain(&memory, Some(1000), |bank| {
        memory.writes.take();
        bank.rearm(0, 16).unwrap();
        assert_eq!(
            memory.writes.take(),
            [(0x20, 0x800f_0000), (0x28, 0xffff_fff0), (0x38, 0x7fff_ffff), (0x20, 0x000f_0000)]
        );
    });
}

#[test]
fn a_carry_during_a_read_or_just_after_it_does_not_tear_the_count() {
    let memory = Memory::default();
    with_chain(&memory, None, |bank| {
        let mut total = |reads: &[u32]| {
            memory.scripted_reads.borrow_mut().extend(reads);
            bank.totals().unwrap()[0]
        };
        assert_eq!(total(&[0, 0xffff_fffe, 1, 3]), 0x1_0000_0003);
        assert_eq!(total(&[1, 0xffff_ff00, 1]), 0x1_ffff_ff00);
        assert_eq!(total(&[1, 5, 1]), 0x2_0000_0005);
        assert_eq!(total(&[2, 9, 2]), 0x2_0000_0009);
    });
}

#[test]
fn a_block_that_reads_as_all_zeros_or_all_ones_is_refused() {
    for value in [0, u32::MAX] {
        let memory = Memory::default();
        memory.scripted_reads.borrow_mut().extend([value; 2]);
        assert!(Claim::new(&memory).is_err());
        assert!(memory.writes.take().iter().all(|(offset, _)| *offset == 0));
    }
}
