//! The settings with which the model refuses to run.

use super::model::{Controls, Signal, WORDS, bits};

/// `words` are the registers of a running block, and `found` what they held before.
pub fn check(words: &[u32], found: &[u32]) {
    for index in 0..WORDS {
        let changed = words[index] ^ found[index];
        assert_eq!(changed & !defined_bits(4 * index), 0, "reserved bits at {:#x}", 4 * index);
    }
    let all: [Controls; 9] = std::array::from_fn(|counter| Controls {
        counter,
        a: words[4 * counter + 4],
        b: words[4 * counter + 5],
    });
    for controls in all {
        let broken = broken_rule(controls, &all);
        assert!(broken.is_none(), "PMC{} has {}", controls.counter, broken.unwrap_or_default());
    }
    let may_interrupt = bits(words[0], 1, 1) == 1;
    assert!(!may_interrupt || all.iter().any(|it| it.has_condition()), "PMIE without CE");
}

fn defined_bits(offset: usize) -> u32 {
    let fields: &[(u32, u32)] = match (offset / 16, offset % 16) {
        (0, 0) => &[(0, 2)],
        (1, 0) => &[(0, 0), (5, 5)],
        (1, 4) => &[(2, 5), (8, 15)],
        (2..=9, 0) => &[(0, 0), (5, 5), (9, 31)],
        (2..=9, 4) => &[(2, 5), (8, 15), (21, 23), (26, 31)],
        (1, 12) | (1..=9, 8) => &[(0, 31)],
        _ => &[],
    };
    fields.iter().flat_map(|&(first, last)| first..=last).map(|bit| 1 << (31 - bit)).sum()
}

fn broken_rule(controls: Controls, all: &[Controls; 9]) -> Option<&'static str> {
    if controls.is_frozen() {
        return None;
    }
    for (source, code) in controls.triggers().into_iter().filter(|&(_, code)| code != 0) {
        match all.get(source) {
            _ if code == 3 => return Some("the reserved trigger code"),
            _ if source == controls.counter => return Some("a trigger on itself"),
            None => return Some("a trigger on no counter"),
            Some(source) if source.is_frozen() => return Some("a trigger on a frozen counter"),
            Some(source) if source.has_condition() => return Some("a trigger source with CE"),
            Some(_) => {}
        }
    }
    if let Signal::Ref(carry @ 1..=9) = controls.signal() {
        match carry as usize - 1 {
            lower if lower == controls.counter => return Some("its own carry"),
            lower if all[lower].has_condition() => return Some("a lower link with CE"),
            _ => {}
        }
    }
    let has_duration = matches!(controls.signal(), Signal::Ref(41..=46 | 55..=60));
    match (has_duration, controls.threshold(), controls.burst()) {
        (true, ..2, _) => Some("a duration event with a threshold below 2"),
        (false, 1.., _) => Some("a threshold on a plain event"),
        (_, _, Some([size, _, distance])) if distance <= size => Some("BDIST not above BSIZE"),
        _ => None,
    }
}
