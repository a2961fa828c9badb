//! The layouts of the kernel's records other than samples.

use super::record_header::{Mode, RecordHeader, kind};
use super::sample::decode_cpu;
use crate::bytes::{Cursor, Encoder, TooShort, until_nul};
use crate::sample::attr::{Attr, field, flag};
use crate::sample::{BuildId, Identity, Mapping, Sideband, Stamp};

const MISC_MMAP_DATA: u16 = 1 << 13;
const MISC_COMM_EXEC: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
const MISC_SWITCH_OUT: u16 = 1 << 13;
const MISC_SWITCH_PREEMPTED: u16 = 1 << 14;
const PROT_READ: u32 = 1;
const PROT_EXEC: u32 = 4;
const MAP_PRIVATE: u32 = 2;
const MAX_PATH: usize = 4096;

const TRAILER_FIELDS: u64 =
    field::TID | field::TIME | field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER;

pub fn is_known(kind: u32) -> bool {
    use kind::*;
    matches!(kind, MMAP | MMAP2 | COMM | FORK | EXIT | LOST | LOST_SAMPLES | THROTTLE | SWITCH)
}

/// How many bytes from the end of a record its event id starts, if it has one.
pub fn id_position_from_end(attr: &Attr) -> Option<usize> {
    if !attr.has(flag::SAMPLE_ID_ALL) {
        return None;
    }
    if attr.samples(field::IDENTIFIER) {
        return Some(8);
    }
    let after = (attr.sample_type & (field::STREAM_ID | field::CPU)).count_ones() as usize;
    attr.samples(field::ID).then_some(8 * (after + 1))
}

/// Decodes a record for which [`is_known`] holds. `stamp` has defaults for what the record omits.
pub fn decode(
    header: RecordHeader,
    mut body: Cursor,
    attr: &Attr,
    stamp: &mut Stamp,
) -> Result<Sideband, TooShort> {
    let whole = body;
    let mut owner = None;
    let sideband = match header.kind {
        kind::MMAP | kind::MMAP2 => {
            owner = Some((body.i32()?, body.i32()?));
            Sideband::Mapping(decode_mapping(header, &mut body)?)
        }
        kind::COMM => {
            owner = Some((body.i32()?, body.i32()?));
            let exec = header.misc & MISC_COMM_EXEC != 0;
            Sideband::Comm { name: until_nul(bounded(body.rest())).to_vec(), exec }
        }
        kind::FORK | kind::EXIT => {
            let (pid, parent_pid, tid, parent_tid) =
                (body.i32()?, body.i32()?, body.i32()?, body.i32()?);
            owner = Some((pid, tid));
            match header.kind {
                kind::FORK => Sideband::Fork { parent_pid, parent_tid },
                _ => Sideband::Exit,
            }
        }
        kind::LOST => {
            let (_id, count) = (body.u64()?, body.u64()?);
            Sideband::LostRecords(count)
        }
        kind::LOST_SAMPLES => Sideband::LostSamples(body.u64()?),
        kind::SWITCH if header.misc & MISC_SWITCH_OUT == 0 => Sideband::SwitchIn,
        kind::SWITCH => Sideband::SwitchOut { preempted: header.misc & MISC_SWITCH_PREEMPTED != 0 },
        _ => Sideband::Throttle,
    };
    decode_trailer(whole, attr, stamp)?;
    // The trailer names the task that was running, which for a fork is the parent.
    (stamp.pid, stamp.tid) = owner.unwrap_or((stamp.pid, stamp.tid));
    Ok(sideband)
}

pub fn decode_trailer(mut body: Cursor, attr: &Attr, stamp: &mut Stamp) -> Result<(), TooShort> {
    if !attr.has(flag::SAMPLE_ID_ALL) {
        return Ok(());
    }
    let length = 8 * (attr.sample_type & TRAILER_FIELDS).count_ones() as usize;
    body.take(body.rest().len().checked_sub(length).ok_or(TooShort)? as u64)?;
    if attr.samples(field::TID) {
        (stamp.pid, stamp.tid) = (body.i32()?, body.i32()?);
    }
    if attr.samples(field::TIME) {
        // perf gives the records that it makes up a time of 0 or of all ones.
        stamp.time = Some(body.u64()?).filter(|&time| time != u64::MAX).unwrap_or(0);
    }
    body.take(8 * u64::from((attr.sample_type & (field::ID | field::STREAM_ID)).count_ones()))?;
    stamp.cpu = decode_cpu(&mut body, attr)?;
    Ok(())
}

fn decode_mapping(header: RecordHeader, body: &mut Cursor) -> Result<Mapping, TooShort> {
    let mut mapping = Mapping {
        start: body.u64()?,
        length: body.u64()?,
        file_offset: body.u64()?,
        executable: header.misc & MISC_MMAP_DATA == 0,
        kernel: Mode::from_misc(header.misc) == Mode::Kernel,
        ..Mapping::default()
    };
    if header.kind == kind::MMAP2 {
        mapping.identity = if header.misc & MISC_MMAP_BUILD_ID != 0 {
            let length = usize::from(body.take(4)?[0]).min(BuildId::MAX_LENGTH);
            let bytes = body.take(BuildId::MAX_LENGTH as u64)?;
            BuildId::new(&bytes[..length]).map_or(Identity::Unknown, Identity::BuildId)
        } else {
            match (body.u32()?, body.u32()?, body.u64()?, body.u64()?) {
                (_, _, 0, _) => Identity::Unknown,
                (major, minor, number, generation) => {
                    Identity::Inode { major, minor, number, generation }
                }
            }
        };
        let (_protection, _flags) = (body.u32()?, body.u32()?);
    }
    mapping.path = until_nul(bounded(body.rest())).to_vec();
    Ok(mapping)
}

/// Writes a record with the trailer that [`super::writer`] gives every event.
pub fn encode(out: &mut Encoder, attr: &Attr, id: u64, stamp: &Stamp, sideband: &Sideband) {
    let (kind, misc) = match sideband {
        Sideband::Mapping(mapping) => (kind::MMAP2, mapping_misc(mapping)),
        Sideband::Comm { exec, .. } => (kind::COMM, if *exec { MISC_COMM_EXEC } else { 0 }),
        Sideband::Fork { .. } => (kind::FORK, 0),
        Sideband::Exit => (kind::EXIT, 0),
        Sideband::LostSamples(_) => (kind::LOST_SAMPLES, 0),
        Sideband::LostRecords(_) => (kind::LOST, 0),
        Sideband::Throttle => (kind::THROTTLE, 0),
        Sideband::SwitchOut { preempted } => {
            (kind::SWITCH, MISC_SWITCH_OUT | if *preempted { MISC_SWITCH_PREEMPTED } else { 0 })
        }
        Sideband::SwitchIn => (kind::SWITCH, 0),
        Sideband::Progress(_) => return,
    };
    let Stamp { pid, tid, time, cpu, .. } = *stamp;
    out.record(kind, misc, |out| {
        match *sideband {
            Sideband::Mapping(ref mapping) => encode_mapping(out.i32(pid).i32(tid), mapping),
            Sideband::Comm { ref name, .. } => out.i32(pid).i32(tid).c_string(bounded(name)),
            Sideband::Fork { parent_pid, parent_tid } => {
                out.i32(pid).i32(parent_pid).i32(tid).i32(parent_tid).u64(time)
            }
            Sideband::Exit => out.i32(pid).i32(pid).i32(tid).i32(tid).u64(time),
            Sideband::LostSamples(count) => out.u64(count),
            Sideband::LostRecords(count) => out.u64(id).u64(count),
            Sideband::Throttle => out.u64(time).u64(id).u64(id),
            Sideband::SwitchOut { .. } | Sideband::SwitchIn | Sideband::Progress(_) => &mut *out,
        };
        out.i32(pid).i32(tid).u64(time).u32(cpu.unwrap_or(u32::MAX)).u32(0);
        if attr.samples(field::IDENTIFIER) {
            out.u64(id);
        }
    });
}

pub fn bounded(name: &[u8]) -> &[u8] {
    &name[..name.len().min(MAX_PATH)]
}

fn mapping_misc(mapping: &Mapping) -> u16 {
    let mode = if mapping.kernel { Mode::Kernel } else { Mode::User };
    let data = if mapping.executable { 0 } else { MISC_MMAP_DATA };
    let build_id =
        if matches!(mapping.identity, Identity::BuildId(_)) { MISC_MMAP_BUILD_ID } else { 0 };
    mode.misc() | data | build_id
}

fn encode_mapping<'a>(out: &'a mut Encoder, mapping: &Mapping) -> &'a mut Encoder {
    out.u64(mapping.start).u64(mapping.length).u64(mapping.file_offset);
    match mapping.identity {
        Identity::Unknown => out.padded(&[], 24),
        Identity::BuildId(ref id) => {
            out.padded(&[id.as_bytes().len() as u8], 4).padded(id.as_bytes(), BuildId::MAX_LENGTH)
        }
        Identity::Inode { major, minor, number, generation } => {
            out.u32(major).u32(minor).u64(number).u64(generation)
        }
    };
    let protection = if mapping.executable { PROT_READ | PROT_EXEC } else { PROT_READ };
    out.u32(protection).u32(MAP_PRIVATE).c_string(bounded(&mapping.path))
}
