//! Reads line programs that addr2line would misread, and rewrites them so that it does not.

use gimli::{Endianity, LineInstruction, LineProgramHeader, LineRow, Range, Reader, Unit, leb128};

use super::sections::Slice;

/// The code that the unit has lines for.
pub fn ranges(unit: &Unit<Slice>) -> Option<Vec<Range>> {
    let sequences = sequences(unit.line_program.as_ref()?.header()).ok()?;
    let range = |Sequence { rows, end }: &Sequence| {
        Some(Range { begin: rows.iter().map(|row| row.address).min()?, end: *end })
    };
    Some(sequences.iter().filter_map(range).collect())
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    file: u64,
    line: u64,
}

struct Sequence {
    rows: Vec<Row>,
    end: u64,
}

/// A section that has the program with its rows in address order and without discarded code.
/// `None` if the old one is fine.
pub fn straightened(
    header: &LineProgramHeader<Slice>,
    section: Slice,
    code_start: u64,
) -> gimli::Result<Option<Vec<u8>>> {
    let mut sequences = sequences(header)?;
    let is_discarded =
        |sequence: &Sequence| sequence.rows.first().is_none_or(|row| row.address < code_start);
    let is_ordered = |sequence: &Sequence| {
        sequence.rows.iter().map(|row| row.address).chain([sequence.end]).is_sorted()
    };
    if sequences.iter().all(|sequence| is_ordered(sequence) && !is_discarded(sequence)) {
        return Ok(None);
    }
    sequences.retain(|sequence| !is_discarded(sequence));

    let mut program =
        section.slice()[header.offset().0..header.raw_program_buf().offset_from(section)].to_vec();
    let set_address = |program: &mut Vec<u8>, address: u64| {
        let mut operand = vec![0; header.address_size().into()];
        put(&mut operand, address, section.endian());
        program.extend(
            [0, 1 + header.address_size(), gimli::DW_LNE_set_address.0].into_iter().chain(operand),
        );
    };
    for Sequence { mut rows, end } in sequences {
        rows.sort_by_key(|row| row.address);
        let (mut line, mut past_last) = (1u64, 0);
        for row in rows {
            set_address(&mut program, row.address);
            program.push(gimli::DW_LNS_set_file.0);
            program.extend(leb128::write::Leb128::unsigned(row.file).bytes());
            program.push(gimli::DW_LNS_advance_line.0);
            program.extend(
                leb128::write::Leb128::signed(row.line.wrapping_sub(line).cast_signed()).bytes(),
            );
            program.push(gimli::DW_LNS_copy.0);
            (line, past_last) =
                (row.line, row.address.saturating_add(header.minimum_instruction_length().into()));
        }
        set_address(&mut program, end.max(past_last));
        program.extend([0, 1, gimli::DW_LNE_end_sequence.0]);
    }

    let length_end = usize::from(header.format().initial_length_size());
    let length = (program.len() - length_end) as u64;
    put(
        &mut program[length_end - usize::from(header.format().word_size())..length_end],
        length,
        section.endian(),
    );
    // Zeroed pages cost nothing until they are written to.
    let mut section = vec![0; header.offset().0 + program.len()];
    section[header.offset().0..].copy_from_slice(&program);
    Ok(Some(section))
}

/// Fills `field`, of any size up to eight bytes, with `value`.
fn put(field: &mut [u8], value: u64, endian: gimli::RunTimeEndian) {
    field.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, part)| *byte = part);
    if endian.is_big_endian() {
        field.reverse();
    }
}

fn sequences(header: &LineProgramHeader<Slice>) -> gimli::Result<Vec<Sequence>> {
    let (mut sequences, mut rows) = (Vec::new(), Vec::new());
    let (mut instructions, mut state) = (header.instructions(), LineRow::new(header));
    // gimli takes a step backwards for discarded code, so it is shown only the relative steps.
    let mut base = 0u64;
    while let Some(instruction) = instructions.next_instruction(header)? {
        if let LineInstruction::SetAddress(address) = instruction {
            base = address.wrapping_sub(state.address());
        } else if state.execute(instruction, &mut Fixed(header))? {
            let address = base.wrapping_add(state.address());
            if state.end_sequence() {
                sequences.push(Sequence { rows: std::mem::take(&mut rows), end: address });
                base = 0;
            } else {
                rows.push(Row {
                    address,
                    file: state.file_index(),
                    line: state.line().map_or(0, Into::into),
                });
            }
            state.reset(header);
        }
    }
    Ok(sequences)
}

/// A program whose list of files is that of its header.
struct Fixed<'h, 'a>(&'h LineProgramHeader<Slice<'a>>);

impl<'a> gimli::LineProgram<Slice<'a>> for Fixed<'_, 'a> {
    fn header(&self) -> &LineProgramHeader<Slice<'a>> {
        self.0
    }

    fn add_file(&mut self, _: gimli::FileEntry<Slice<'a>>) {}
}
