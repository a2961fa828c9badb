//! gimli refuses two letters that AArch64 compilers add to a CIE's augmentation: `B` for return
//! addresses that are signed with the B key, and `G` for tagged stacks. Neither bears on unwinding.

use object::{Architecture, Object};

use crate::binary::Elf;

/// After the entry's length, its id and its version.
const AUGMENTATION_OFFSET: usize = 9;

/// A copy of `.eh_frame` without those letters, and with every entry where it was. `None` if it has none.
pub fn without_flags(elf: &Elf, section: &[u8]) -> Option<Vec<u8>> {
    elf.object().filter(|file| file.architecture() == Architecture::Aarch64)?;
    let is_flag = |letter: &u8| b"BG".contains(letter);
    let (mut copy, mut start) = (None, 0);
    while let Some(length @ 1..) = section[start..].first_chunk().map(|&it| u32::from_le_bytes(it))
        && let Some(entry) = section[start..].get(..(length as usize).saturating_add(4))
    {
        if let [_, _, _, _, 0, 0, 0, 0, _, rest @ ..] = entry
            && let letters = crate::bytes::until_nul(rest)
            && letters.iter().any(is_flag)
        {
            let kept = letters.iter().filter(|letter| !is_flag(letter));
            // The gap closes up, and zeros at the end are instructions that do nothing.
            let plain = kept.chain(&rest[letters.len()..]).chain(std::iter::repeat(&0));
            let place = &mut copy.get_or_insert_with(|| section.to_vec())[start..]
                [AUGMENTATION_OFFSET..entry.len()];
            place.iter_mut().zip(plain).for_each(|(byte, plain)| *byte = *plain);
        }
        start += entry.len();
    }
    copy
}
