//! What the writer writes, the reader reads, and what only perf writes too.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;

use super::appendix::Appendix;
use super::framing::MAX_COMPRESSION_RATIO;
use super::reader::{Damage, Metadata, Reader};
use super::record_header::kind;
use super::writer::{Description, Target, Writer};
use super::{Clocks, Host, deferred};
use crate::bytes::{ByteOrder, Cursor, Encoder};
use crate::sample::attr::{self, Attr, field, flag};
use crate::sample::names::{FunctionName, Gap, NameTable, NamedBinary, Site, SourceFrame};
use crate::sample::{
    BuildId, CallChain, Cookie, CounterTime, Ending, EventDescription, Frame, Growth, Identity,
    Mapping, Marker, Record, Run, Sample, Sideband, StackEnd, Stamp,
};

const BEGAN: Clocks = Clocks { since_1970: 5000, monotonic: 1000 };
const ENDED: Clocks = Clocks { since_1970: 7000, monotonic: 3000 };

fn random_record(random: &mut fastrand::Rng, time: u64) -> Record {
    let stamp = Stamp {
        event: random.usize(0..2),
        pid: random.i32(1..),
        tid: random.i32(1..),
        time,
        cpu: random.bool().then(|| random.u32(..999)),
    };
    let name: Vec<u8> = (0..random.usize(0..40)).map(|_| random.u8(1..)).collect();
    let identities = [
        Identity::Unknown,
        Identity::BuildId(BuildId::new(&[random.u8(1..); 16]).unwrap()),
        Identity::Inode { major: 8, minor: 1, number: random.u64(1..), generation: 3 },
    ];
    let sideband = match random.u8(0..12) {
        0 => Sideband::Mapping(Mapping {
            start: random.u64(..),
            length: random.u64(..),
            file_offset: random.u64(..),
            executable: random.bool(),
            kernel: random.bool(),
            path: name,
            identity: random.choice(identities).unwrap(),
        }),
        1 => Sideband::Comm { name, exec: random.bool() },
        2 => Sideband::Fork { parent_pid: random.i32(..), parent_tid: random.i32(..) },
        3 => random
            .choice([
                Sideband::Exit,
                Sideband::Throttle,
                Sideband::SwitchIn,
                Sideband::SwitchOut { preempted: false },
                Sideband::SwitchOut { preempted: true },
                Sideband::LostSamples(5),
                Sideband::LostRecords(6),
            ])
            .unwrap(),
        _ => {
            let growth = |event| Growth { event, amount: random.u64(..1 << 40) };
            return Record::Sample(Box::new(Sample {
                counters: if stamp.event == 0 { [0, 1].map(growth).into() } else { Vec::new() },
                stamp,
                period: random.u64(..),
                // Random chains do not compress, so flushes must be split to fit their records.
                chain: CallChain {
                    frames: (0..random.usize(1..200))
                        .map(|_| {
                            random.choice([Frame::User, Frame::Kernel]).unwrap()(
                                random.u64(1..1 << 63),
                            )
                        })
                        .collect(),
                    has_callers: true,
                    end: None,
                },
                ..Sample::default()
            }));
        }
    };
    Record::Sideband(stamp, sideband)
}

/// With every variant of every stored type.
fn appendix() -> Appendix {
    let mut names = NameTable::default();
    (names.functions, names.files) =
        (vec![FunctionName::Named("f".into()), FunctionName::StartingAt(9)], vec!["a.c".into()]);
    names.push(
        Site::at(16),
        [0, 1].map(|function| SourceFrame { function, file: Some(0), line: 7 }),
    );
    names.push(Site { offset: u64::MAX, since: 5 }, []);
    let run = Run {
        command: vec!["prog".into()],
        wall_time: 3,
        cpu_times: Some((1, 2)),
        repeats: 4,
        ending: Some(Ending::Killed("SIGINT".into())),
    };
    let binary = |identity, names| NamedBinary { path: b"/\xff".into(), identity, names };
    let mut binaries = vec![
        binary(Identity::BuildId(BuildId::new(&[7, 8]).unwrap()), names),
        binary(
            Identity::Inode { major: 1, minor: 2, number: 3, generation: 4 },
            NameTable::default(),
        ),
    ];
    let gaps = [
        Gap::FileMissing,
        Gap::FileChanged,
        Gap::FileUnreadable,
        Gap::Stripped,
        Gap::NoDebugInfo,
        Gap::SplitDebugInfoMissing,
        Gap::KernelSymbolsHidden,
        Gap::OtherKernel,
        Gap::NoJitMap,
        Gap::Unmapped,
    ];
    binaries.extend(gaps.map(|gap| binary(Identity::Unknown, NameTable::missing(gap))));
    let counter_times = vec![CounterTime { enabled: 9, running: 6 }];
    Appendix { run, binaries, counter_times, ..Appendix::default() }
}

fn version_1(plain: &[u8]) -> Vec<u8> {
    [&b"PERFMON\x01"[..], &zstd::bulk::compress(plain, 1).unwrap()].concat()
}

#[test]
fn the_bytes_of_version_1_keep_their_meaning_whatever_follows_them() {
    let mut plain = [
        &b"\x01\x04prog\x03\x01\x01\x02\x04\x01\x01\x06SIGINT"[..],
        b"\x0c\x02/\xff\x01\x02\x07\x08",
        b"\0\x02\0\x01f\x01\x09\x01\x03a.c",
        b"\x02\x10\xef\xff\xff\xff\xff\xff\xff\xff\xff\x01\x02\0\x05\x02\x02\0",
        b"\x02\0\x01\0\x07\x01\x01\0\x07",
        b"\x02/\xff\x02\x01\x02\x03\x04\0\0\0\0\0\0\0",
    ]
    .concat();
    plain.extend((0..10).flat_map(|gap| [2, b'/', 0xff, 0, 1, gap, 0, 0, 0, 0, 0, 0]));
    plain.extend(b"\x01\x09\x06");
    assert_eq!(postcard::to_stdvec(&appendix()).unwrap(), plain);
    plain.extend(b"a later field");
    assert_eq!(Appendix::decode(&version_1(&plain)).unwrap(), Some(appendix()));
}

#[test]
fn names_that_compress_as_a_bomb_does_are_read_back() {
    let mut appendix = appendix();
    let name = |index| FunctionName::Named(format!("{}{index}", "std::map<int, ".repeat(400)));
    appendix.binaries[0].names.functions = (0..600).map(name).collect();
    assert!(Appendix::decode(&version_1(&postcard::to_stdvec(&appendix).unwrap())).is_err());
    assert!(Appendix::decode(&appendix.encode().unwrap()).unwrap() == Some(appendix));
}

fn write(
    order: ByteOrder,
    long_bits: u32,
    compress: bool,
    records: &[Record],
    finish: bool,
) -> File {
    let event = |name: &str, sample_type| EventDescription {
        name: name.into(),
        attr: Attr { sample_type, ..Attr::default() },
        follows_leader: false,
    };
    let events = [event("one", field::CALLCHAIN | field::READ), event("two", field::CALLCHAIN)];
    let file = tempfile::tempfile().unwrap();
    let host = Host { arch: "ppc".into(), long_bits, ..Host::default() };
    let description =
        Description { order, host, events: events.into(), compress, tracepoints: None };
    let target = Target::File(file.try_clone().unwrap());
    let mut writer = Writer::new(target, &description.into(), BEGAN).unwrap();
    for record in records {
        match record {
            Record::Sample(sample) => writer.sample(sample).unwrap(),
            Record::Sideband(stamp, sideband) => writer.sideband(stamp, sideband).unwrap(),
        }
    }
    if finish {
        writer.finish(&[], Some(&appendix()), BEGAN, ENDED).map(drop)
    } else {
        writer.flush()
    }
    .unwrap();
    file
}

fn read(file: File) -> anyhow::Result<(Vec<Record>, Metadata)> {
    let mut reader = Reader::new(file)?;
    let records = std::iter::from_fn(|| reader.next().transpose()).collect::<Result<_, _>>()?;
    Ok((records, reader.into_metadata()))
}

fn random_records(seed: u64, count: u64) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(seed);
    (1..=count).map(|time| random_record(&mut random, time)).collect()
}

#[test]
fn records_and_names_survive_in_every_byte_order_and_word_size() {
    for (seed, (order, long_bits)) in (0..).zip([
        (ByteOrder::Little, 64),
        (ByteOrder::Little, 32),
        (ByteOrder::Big, 64),
        (ByteOrder::Big, 32),
    ]) {
        for compress in [false, true] {
            let records = random_records(seed, 2000);
            let (found, metadata) =
                read(write(order, long_bits, compress, &records, true)).unwrap();
            assert!(found == records, "{order:?}, {long_bits} bits");
            assert_eq!(
                (metadata.arch.as_deref(), metadata.appendix, metadata.damage),
                (Some("ppc"), Some(appendix()), vec![])
            );
            assert_eq!(
                (metadata.clocks.map(Clocks::moment), metadata.ended),
                (Some(BEGAN.moment()), Some(ENDED.moment()))
            );
        }
    }
}

#[test]
fn attributes_survive_in_both_byte_orders() {
    let mut random = fastrand::Rng::with_seed(8);
    for order in [ByteOrder::Little, ByteOrder::Big].repeat(200) {
        let mut bytes: Vec<u8> = (0..Attr::SIZE).map(|_| random.u8(..)).collect();
        bytes[4..8].copy_from_slice(&Encoder::new(order).u32(Attr::SIZE as u32).bytes);
        let mut out = Encoder::new(order);
        Attr::decode(&mut Cursor::new(&bytes, order)).unwrap().encode(&mut out);
        assert_eq!(out.bytes, bytes);
    }
}

#[test]
fn records_that_are_all_alike_are_not_written_as_a_bomb() {
    const COUNT: usize = 200;
    let sample = || Sample {
        stamp: Stamp { event: 1, ..Stamp::default() },
        chain: CallChain { frames: vec![Frame::User(1); 4000], has_callers: true, end: None },
        ..Sample::default()
    };
    let records: Vec<_> = (0..COUNT).map(|_| Record::Sample(Box::new(sample()))).collect();
    let size = |records| {
        write(ByteOrder::Little, 64, true, records, false).metadata().unwrap().len() as usize
    };
    assert!((size(&records) - size(&[])) * MAX_COMPRESSION_RATIO as usize > COUNT * 8 * 4000);
    assert!(read(write(ByteOrder::Little, 64, true, &records, true)).unwrap().0 == records);
}

#[test]
fn an_unfinished_file_has_its_records_and_event_names() {
    let records = random_records(9, 100);
    let file = write(ByteOrder::Little, 64, true, &records, false);
    // Other tools leave the data size at 0 until they finish.
    file.write_all_at(&[0; 8], 48).unwrap();
    let (found, metadata) = read(file).unwrap();
    assert!(found == records);
    assert_eq!((&*metadata.events[1].name, metadata.damage), ("two", vec![Damage::Unfinished]));
}

#[test]
fn a_small_file_cannot_inflate_to_gigabytes_of_names() {
    let bomb = version_1(&vec![0; 64 << 20]);
    assert!(Appendix::decode(&bomb).unwrap_err().to_string().contains("inflate to over"));
}

#[test]
fn a_file_cut_anywhere_gives_an_error_or_its_first_records_and_a_warning() {
    let records = random_records(10, 6);
    let whole = write(ByteOrder::Little, 64, false, &records, true);
    let mut bytes = vec![0; whole.metadata().unwrap().len() as usize];
    whole.read_exact_at(&mut bytes, 0).unwrap();
    for length in 0..bytes.len() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes[..length]).and_then(|()| file.rewind()).unwrap();
        if let Ok((found, metadata)) = read(file) {
            assert!(records.starts_with(&found) && !metadata.damage.is_empty(), "cut at {length}");
        }
    }
}

const KERNEL_CONTEXT: u64 = -128i64 as u64;
const USER_CONTEXT: u64 = -512i64 as u64;
const DEFERRED_CONTEXT: u64 = -640i64 as u64;

/// Another tool's recording in pipe mode. Records have a thread and a time, and then `fields`.
struct Piped {
    out: Encoder,
    time: u64,
}

impl Piped {
    fn new(order: ByteOrder, name: &str, config: u64, fields: u64) -> Self {
        let attr = Attr {
            sample_type: field::IP | field::TID | field::TIME | fields,
            flags: flag::SAMPLE_ID_ALL,
            ..Attr::new(attr::kind::SOFTWARE, config)
        };
        let mut out = Encoder::new(order);
        out.u64(u64::from_le_bytes(*b"PERFILE2")).u64(16);
        out.record(kind::ATTR, 0, |out| {
            attr.encode(out);
            out.u64(1);
        });
        out.record(kind::EVENT_UPDATE, 0, |out| _ = out.u64(2).u64(1).c_string(name.as_bytes()));
        Self { out, time: 0 }
    }

    /// In process 1, and in the kernel if the address is 0xf00 or more.
    fn sample(&mut self, tid: i32, address: u64, rest: impl FnOnce(&mut Encoder) -> &mut Encoder) {
        self.time += 1;
        self.out.record(kind::SAMPLE, if address < 0xf00 { 2 } else { 1 }, |out| {
            rest(out.u64(address).i32(1).i32(tid).u64(self.time));
        });
    }

    fn other(
        &mut self,
        kind: u32,
        misc: u16,
        tid: i32,
        body: impl FnOnce(&mut Encoder) -> &mut Encoder,
    ) {
        self.time += 1;
        self.out.record(kind, misc, |out| _ = body(out).i32(1).i32(tid).u64(self.time));
    }

    fn task(&mut self, kind: u32, tid: i32) {
        self.other(kind, 0, tid, |out| out.i32(1).i32(1).i32(tid).i32(1).u64(0));
    }

    fn in_kernel(&mut self, tid: i32, cookie: u64) {
        self.sample(tid, 0xf00, |out| {
            out.words(&[4, KERNEL_CONTEXT, 0xf00, DEFERRED_CONTEXT, cookie])
        });
    }

    fn user_part(&mut self, tid: i32, cookie: u64, chain: &[u64]) {
        self.other(kind::CALLCHAIN_DEFERRED, 2, tid, |out| {
            out.u64(cookie).u64(chain.len() as u64).words(chain)
        });
    }

    fn read(self) -> (Vec<Record>, Metadata) {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&self.out.bytes).and_then(|()| file.rewind()).unwrap();
        read(file).unwrap()
    }
}

fn samples(records: &[Record]) -> impl Iterator<Item = &Sample> {
    records.iter().filter_map(|record| match record {
        Record::Sample(sample) => Some(&**sample),
        Record::Sideband(..) => None,
    })
}

#[test]
fn deferred_user_chains_join_the_samples_of_their_thread_and_cookie() {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let mut piped = Piped::new(order, "cpu-clock", 0, field::CALLCHAIN);
        piped.in_kernel(1, 7);
        piped.in_kernel(1, 7);
        piped.sample(2, 0x300, |out| out.words(&[2, DEFERRED_CONTEXT, 7]));
        piped.user_part(2, 7, &[0x300, 0x401]);
        piped.user_part(1, 7, &[0x100, 0x201, 0]);
        // The thread is sampled once more on its way back, and another event has the chain too.
        piped.in_kernel(1, 7);
        piped.user_part(1, 7, &[0x100, 0x201, 0]);
        let (records, _) = piped.read();
        let found = samples(&records).map(|it| (it.stamp.time, &it.chain.frames[..], it.chain.end));
        let first = &[Frame::Kernel(0xf00), Frame::User(0x100), Frame::User(0x200)][..];
        let second = &[Frame::User(0x300), Frame::User(0x400)][..];
        assert_eq!(
            found.collect::<Vec<_>>(),
            [(3, second, None), (1, first, None), (2, first, None), (6, first, None)]
        );
    }
}

#[test]
fn a_sample_whose_user_chain_never_comes_is_truncated() {
    let mut piped = Piped::new(ByteOrder::Little, "cpu-clock", 0, field::CALLCHAIN);
    (1..=5).for_each(|tid| piped.in_kernel(tid, 7));
    piped.other(kind::COMM, 1 << 13, 1, |out| out.i32(1).i32(1).c_string(b"next"));
    piped.user_part(1, 7, &[0x100]);
    piped.task(kind::EXIT, 2);
    piped.user_part(3, 8, &[0x100]);
    piped.user_part(4, 7, &[]);
    let (records, _) = piped.read();
    assert_eq!(records.iter().map(Record::time).collect::<Vec<_>>(), [1, 6, 2, 8, 3, 4, 5]);
    for Sample { chain, .. } in samples(&records) {
        assert_eq!(
            (&*chain.frames, chain.end),
            (&[Frame::Kernel(0xf00)][..], Some(StackEnd::NoStack))
        );
    }
}

#[test]
fn samples_wait_for_their_user_chains_in_bounded_memory() {
    let mut joiner = deferred::Joiner::default();
    let cookie = Some(Cookie::Awaits(7));
    let waiting = || Sample { cookie, raw: vec![0; 1 << 20], ..Sample::default() };
    let held = (0..1000).position(|_| {
        joiner.push(Record::Sample(Box::new(waiting())));
        joiner.pop().is_some()
    });
    assert_eq!(held, Some((deferred::MAX_HELD_BYTES >> 20) - 1));
}

#[test]
fn perfs_off_cpu_samples_become_waits_of_the_thread_that_waited() {
    const TOTALS: u64 = u64::MAX << 32;
    let waits = |records: &[Record]| -> Vec<_> {
        let wait = |it: &Sample| {
            assert_eq!(it.marker(), Some(Marker::Blocked));
            let addresses = it.chain.frames[1..].iter().map(|frame| frame.address());
            (it.stamp.pid, it.stamp.tid, it.stamp.time, it.period, addresses.collect::<Vec<_>>())
        };
        samples(records).map(wait).collect()
    };
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let mut piped = Piped::new(order, "offcpu-time", 10, field::PERIOD | field::RAW);
        // The sample's own thread, address and period are those of the switch.
        let raw = |piped: &mut Piped, words: &[u64]| {
            piped.sample(9, 0xf00, |out| {
                out.u64(1).u32(8 * words.len() as u32 + 4).words(words).u32(0)
            })
        };
        piped.task(kind::FORK, 2);
        raw(&mut piped, &[1 << 32 | 2, 600, 3, USER_CONTEXT, 0x100, 0x201, 0]);
        raw(&mut piped, &[2 << 32 | 1, 700, 1, USER_CONTEXT, 0]);
        raw(&mut piped, &[2 << 32 | 1, 700, u64::MAX]);
        piped.task(kind::EXIT, 2);
        piped.time = TOTALS;
        raw(&mut piped, &[2 << 32 | 1, 50, 2, USER_CONTEXT, 0x300, 0]);
        let (records, metadata) = piped.read();
        assert_eq!(
            waits(&records),
            [
                (1, 2, 2, 600, vec![0x100, 0x200]),
                (1, 2, 3, 700, vec![]),
                (1, 2, 0, 50, vec![0x300])
            ]
        );
        assert_eq!(metadata.damage, [Damage::SkippedRecords(1)]);

        let mut older = Piped::new(order, "offcpu-time", 10, field::PERIOD | field::CALLCHAIN);
        older.time = TOTALS;
        older.sample(2, 0x100, |out| out.words(&[50, 3, USER_CONTEXT, 0x100, 0x201]));
        assert_eq!(waits(&older.read().0), [(1, 2, 0, 50, vec![0x100, 0x200])]);
    }
}
