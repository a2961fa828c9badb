//! The order of accesses, which a model behind a shared mapping cannot see, and random histories.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};

use super::assignment::{Assignment, Placed};
use super::bank::Block;
use super::claim::Claim;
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

fn request(event: &str) -> Request {
    Request::new(&crate::event::parse(event).unwrap()[0].members[0], "mpc8540").unwrap()
}

fn with_chain(memory: &Memory, period: Option<u64>, test: impl FnOnce(&mut dyn Bank)) {
    let assignment = Assignment::new(vec![request("ecm.dispatch/chain/")], "mpc8540").unwrap();
    let program = Program { assignment: &assignment, periods: vec![period] };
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

#[test]
fn totals_are_exact_whatever_wraps_and_reloads_lie_between_readings() {
    let mut random = fastrand::Rng::with_seed(2);
    for event in ["ecm.dispatch", "ecm.dispatch/chain/", "cycles"] {
        let (memory, assignment) =
            (&Memory::default(), Assignment::new(vec![request(event)], "mpc8540").unwrap());
        let program = Program { assignment: &assignment, periods: vec![Some(1000)] };
        let mut block = Block::new(Claim::new(memory).unwrap(), None, program, Vec::new());
        block.start().unwrap();
        let (low, high) = (assignment.events[0].low_word(), assignment.events[0].high_word());
        let mut total = 0;
        for _ in 0..1000 {
            let value = high.map_or(0, |high| u64::from(memory.read(high)) << 32)
                | u64::from(memory.read(low));
            let to_wrap = u64::from((value as u32).wrapping_neg());
            let growth = [0, 1, to_wrap, u32::MAX.into(), random.u64(..1 << 32)][random.usize(..5)];
            memory.write(low, (value + growth) as u32);
            high.inspect(|&high| memory.write(high, ((value + growth) >> 32) as u32));
            total += growth;
            match random.u8(..4) {
                0 => block.rearm(0, random.u64(1..=1 << 31)).unwrap(),
                _ => assert_eq!(block.totals().unwrap(), [total], "{event}"),
            }
        }
    }
}

#[test]
fn events_are_placed_or_refused_whatever_their_order() {
    let (mut random, mut placed, mut refused) = (fastrand::Rng::with_seed(4), 0, 0);
    for _ in 0..1000 {
        let mut requests: Vec<Request> = (0..random.usize(1..9))
            .map(|_| {
                let chain = if random.u8(..5) == 0 { "/chain/" } else { "" };
                request(&match random.bool() {
                    true => format!("ref15{chain}"),
                    false => format!("c{}.63{chain}", random.usize(1..=8)),
                })
            })
            .collect();
        let assignment = Assignment::new(requests.clone(), "mpc8540");
        random.shuffle(&mut requests);
        assert_eq!(Assignment::new(requests, "mpc8540").is_ok(), assignment.is_ok());
        let Ok(Assignment { events, .. }) = assignment else {
            refused += 1;
            continue;
        };
        placed += 1;
        let mut taken = BTreeSet::new();
        for Placed { request, counter, upper_link, .. } in events {
            assert!(request.counters.contains(&counter) && request.chained == upper_link.is_some());
            assert!([counter].into_iter().chain(upper_link).all(|counter| taken.insert(counter)));
        }
    }
    assert!(placed > 200 && refused > 200, "{placed} and {refused}");
}
