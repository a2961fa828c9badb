//! The layout of `PERF_RECORD_SAMPLE`. Fields follow the documented order, which is not bit order.

use super::record_header::{Mode, kind};
use super::{branches, chain};
use crate::bytes::{Cursor, Encoder, TooShort};
use crate::sample::attr::{Attr, field, read};
use crate::sample::{Cookie, Marker, Reading, RegisterAbi, Sample, Stamp};

/// How many words precede a sample's event id, if it has one.
pub fn id_position(attr: &Attr) -> Option<u64> {
    if attr.samples(field::IDENTIFIER) {
        return Some(0);
    }
    let before = attr.sample_type & (field::IP | field::TID | field::TIME | field::ADDR);
    attr.samples(field::ID).then_some(before.count_ones().into())
}

/// Fills `sample`, except for its event and counters. Fields after the user stack
/// are of no use to us and are not read.
pub fn decode(
    mut body: Cursor,
    misc: u16,
    attr: &Attr,
    keeps_inferred_frames: bool,
    sample: &mut Sample,
) -> Result<(), TooShort> {
    let word = |body: &mut Cursor, field| attr.samples(field).then(|| body.u64()).transpose();

    let mode = Mode::from_misc(misc);
    word(&mut body, field::IDENTIFIER)?;
    let ip = word(&mut body, field::IP)?.unwrap_or(0);
    let (pid, tid) = if attr.samples(field::TID) { (body.i32()?, body.i32()?) } else { (-1, -1) };
    let time = word(&mut body, field::TIME)?.unwrap_or(0);
    sample.address = word(&mut body, field::ADDR)?.unwrap_or(0);
    word(&mut body, field::ID)?;
    word(&mut body, field::STREAM_ID)?;
    sample.stamp = Stamp { event: 0, pid, tid, time, cpu: decode_cpu(&mut body, attr)? };
    let period = word(&mut body, field::PERIOD)?;
    sample.period = period.or_else(|| attr.fixed_period(attr.is_clock())).unwrap_or(1);

    sample.readings.clear();
    if attr.samples(field::READ) {
        decode_readings(&mut body, attr.read_format, &mut sample.readings)?;
    }
    let length = word(&mut body, field::CALLCHAIN)?.unwrap_or(0);
    let cookie =
        chain::decode(body.words(length)?, (mode, ip), keeps_inferred_frames, &mut sample.chain);
    sample.cookie = cookie.map(Cookie::Awaits);
    sample.raw.clear();
    if attr.samples(field::RAW) {
        let size = body.u32()?;
        sample.raw.extend_from_slice(body.take(size.into())?);
    }
    let is_wait = attr.is_clock() && sample.marker().is_some_and(Marker::is_wait);
    sample.wait = is_wait.then(|| postcard::from_bytes(&sample.raw).ok()).flatten();
    sample.branches.clear();
    sample.has_chain_of_branches = false;
    if attr.samples(field::BRANCH_STACK) {
        branches::decode(&mut body, attr, sample)?;
    }
    sample.abi = match word(&mut body, field::REGS_USER)? {
        None | Some(0) => RegisterAbi::None,
        Some(1) => RegisterAbi::Bits32,
        Some(_) => RegisterAbi::Bits64,
    };
    sample.registers.clear();
    if sample.abi != RegisterAbi::None {
        sample.registers.extend(body.words(attr.user_registers.count_ones().into())?);
    }
    let has_stack = attr.samples(field::STACK_USER) && attr.samples(field::REGS_USER);
    sample.register_mask = (has_stack && mode != Mode::Foreign).then_some(attr.user_registers);
    sample.stack.clear();
    sample.stack_room = 0;
    if let Some(size @ 1..) = word(&mut body, field::STACK_USER)? {
        let room = body.take(size)?;
        let filled = body.u64()?.min(size) as usize;
        sample.stack.extend_from_slice(&room[..filled]);
        sample.stack_room = room.len();
    }
    Ok(())
}

pub fn decode_cpu(body: &mut Cursor, attr: &Attr) -> Result<Option<u32>, TooShort> {
    if !attr.samples(field::CPU) {
        return Ok(None);
    }
    let (cpu, _reserved) = (body.u32()?, body.u32()?);
    Ok((cpu != u32::MAX).then_some(cpu))
}

fn decode_readings(body: &mut Cursor, format: u64, out: &mut Vec<Reading>) -> Result<(), TooShort> {
    let time_bytes =
        8 * u64::from((format & (read::TIME_ENABLED | read::TIME_RUNNING)).count_ones());
    let (count, times_per_value) = if format & read::GROUP != 0 {
        let count = body.u64()?;
        body.take(time_bytes)?;
        (count, 0)
    } else {
        (1, time_bytes)
    };
    for _ in 0..count {
        let total = body.u64()?;
        body.take(times_per_value)?;
        let id = (format & read::ID != 0).then(|| body.u64()).transpose()?;
        if format & read::LOST != 0 {
            body.u64()?;
        }
        out.push(Reading { id, total });
    }
    Ok(())
}

/// Writes a sample in the layout that [`super::writer`] gives every event.
pub fn encode(
    out: &mut Encoder,
    attr: &Attr,
    id: u64,
    sample: &Sample,
    time: u64,
    readings: &[Reading],
) {
    let Stamp { pid, tid, cpu, .. } = sample.stamp;
    let (mode, ip) = chain::encode_frame(sample.chain.leaf());
    out.record(kind::SAMPLE, mode.misc(), |out| {
        if attr.samples(field::IDENTIFIER) {
            out.u64(id);
        }
        out.u64(ip).i32(pid).i32(tid).u64(time);
        if attr.samples(field::ADDR) {
            out.u64(sample.address);
        }
        out.u32(cpu.unwrap_or(u32::MAX)).u32(0).u64(sample.period);
        if attr.samples(field::READ) {
            out.u64(readings.len() as u64);
            for reading in readings {
                out.u64(reading.total).u64(reading.id.unwrap_or(id));
            }
        }
        if attr.samples(field::CALLCHAIN) {
            let entries = chain::encode(&sample.chain);
            out.u64(entries.len() as u64).words(&entries);
        }
        if attr.samples(field::RAW) {
            let wait = sample.wait.as_ref().and_then(|wait| postcard::to_stdvec(wait).ok());
            let raw = wait.as_ref().unwrap_or(&sample.raw);
            // With its length, it fills whole words.
            let length = (4 + raw.len()).next_multiple_of(8) - 4;
            out.u32(length as u32).padded(raw, length);
        }
    });
}
