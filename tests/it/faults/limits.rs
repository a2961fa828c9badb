//! Input at and beyond the limits in `docs/robustness.md`, under caps on memory and CPU time.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::after;
use super::forge::{BASE, Forged, PID, compress};
use crate::harness::needs::tool;
use crate::harness::{Finished, Lab, Run};

const VIEWS: [&str; 10] = [
    "report --children",
    "report -g",
    "report -g callee",
    "report --format json",
    "report --format folded",
    "report --format svg",
    "report --format html",
    "report --format pprof",
    "script",
    "diff perfmon.data perfmon.data",
];

/// Going over either cap ends perfmon with a signal.
fn capped(lab: &Lab, arguments: &str) -> Finished {
    after(lab, "ulimit -c 0 -d 786432 -t 20", arguments).run()
}

fn absent() -> &'static Path {
    Path::new("/absent/program")
}

#[test]
fn the_deepest_stack_that_a_record_can_hold_reaches_every_view() {
    let lab = Lab::new();
    let chain: Vec<u64> = (1..=8186).collect();
    Forged::new().map(absent()).sample(&chain).sample(&[9; 8186]).save(&lab);
    for view in VIEWS {
        capped(&lab, view).succeeds();
    }
    assert!(lab.stacks("").iter().all(|(stack, _)| stack.len() == 1 + chain.len()));
}

#[test]
fn lengths_inside_a_record_size_nothing() {
    let lab = Lab::new();
    let mut recording = Forged::new();
    recording.map(absent());
    for length in [8192, 1 << 32, 1 << 61, u64::MAX] {
        recording.record(9, &[BASE, PID, length], &[]).sample(&[1]);
    }
    recording.feature(12, &[0xff; 16]).feature(3, &[0xff; 8]).save(&lab);
    capped(&lab, "report").succeeds().says("6 malformed records");
    assert_eq!(lab.report("")[0].samples, 4);
}

#[test]
fn events_are_limited_in_number() {
    let lab = Lab::new();
    let save_namesakes = |count| {
        let mut recording = Forged::new();
        (0..count).for_each(|_| _ = recording.record(64, &[64 << 32, 0, 1, 1, 0, 0, 0, 0], &[]));
        recording.save(&lab);
    };
    save_namesakes(16_383);
    capped(&lab, "report --format folded").succeeds();
    save_namesakes(16_384);
    capped(&lab, "report").exits(1).says("more than 16384 events");
}

#[test]
fn compressed_records_inflate_only_so_far() {
    let lab = Lab::new();
    let frame = compress(&Forged::without_header().sample(&[1]).take().repeat(1 << 20));
    // 200 GiB.
    Forged::new().map(absent()).compressed(&frame.repeat(5000)).save(&lab);
    capped(&lab, "report").succeeds().says("inflates to more than");
}

#[test]
fn long_names_do_not_pile_up_while_records_wait_to_be_sorted() {
    let lab = Lab::new();
    let frame = compress(&Forged::without_header().record(3, &[PID], &[b'n'; 65_000]).take());
    // 1.3 GiB, and within the limit on inflation.
    Forged::new().compressed(&frame.repeat(20_000)).sample(&[1]).save(&lab);
    capped(&lab, "report").succeeds();
    assert_eq!(lab.report("")[0].samples, 1);
}

#[test]
fn a_sparse_file_cannot_claim_huge_sections() {
    const SIZE: u64 = 4 << 30;
    let lab = Lab::new();
    let file = File::create(lab.path("perfmon.data")).unwrap();
    let header = [u64::from_le_bytes(*b"PERFILE2"), 104, 80, 104, SIZE - 104];
    file.write_all_at(header.map(u64::to_le_bytes).as_flattened(), 0).unwrap();
    file.set_len(SIZE).unwrap();
    capped(&lab, "report").exits(1).says("larger than");
}

#[test]
fn inlining_is_nested_only_so_deep() {
    let lab = Lab::new();
    let nested = |depth| {
        let chain: Vec<u64> = [0].into_iter().chain([1; 9]).collect();
        Forged::new().map(absent()).sample(&chain).save_with_names(
            &lab,
            absent(),
            Path::new("a.c"),
            depth,
        );
    };
    nested(1024);
    assert_eq!(lab.stacks("")[0].0.len(), 1 + 10 * 1024);
    nested(200_000);
    capped(&lab, "report").succeeds().says("program+0x").says("unreadable");
}

#[test]
fn a_binary_nested_beyond_reason_keeps_its_outer_frames() {
    let lab = Lab::new();
    lab.source("nested.s");
    for (depth, frames) in [(1000, 1001), (500_000, 1024)] {
        let layout = "-nostdlib -shared -Wl,-Ttext=0x10000,-z,max-page-size=0x10000";
        lab.sh(&format!("cc -Wa,--defsym,DEPTH={depth} {layout} -o nested nested.s"));
        Forged::new().map(&lab.path("nested")).sample(&[0x10008]).save(&lab);
        capped(&lab, "report").succeeds().says("outer");
        after(&lab, "ulimit -c 0 -s 2048", "report").run().succeeds().says("outer");
        let (stack, _) = lab.stacks("").remove(0);
        assert_eq!((stack.len() - 1, &*stack[1]), (frames, "outer"));
    }
}

#[test]
fn deep_inlining_is_not_multiplied_by_deep_stacks() {
    let lab = Lab::new();
    let mut recording = Forged::new();
    recording.map(absent());
    for root in 2..5 {
        recording.sample(&[0].into_iter().chain([1; 8000]).chain([root]).collect::<Vec<_>>());
    }
    recording.save_with_names(&lab, absent(), Path::new("a.c"), 1024);
    capped(&lab, "report").exits(1).says("more inlined frames");
}

#[test]
fn events_are_not_multiplied_by_addresses() {
    let lab = Lab::new();
    let recording_of = |events: u64| {
        let mut recording = Forged::with_events(events);
        recording.map(absent());
        for id in 1..=events {
            let chain = [0, 1, 2, 3].map(|frame| BASE + 4 * id + frame);
            recording.record(9, &[&[id, chain[0], PID << 32 | PID, 4][..], &chain].concat(), &[]);
        }
        recording.save(&lab);
    };
    recording_of(500);
    assert_eq!(lab.report("").len(), 500);
    recording_of(16_000);
    capped(&lab, "report").exits(1).says("more events and addresses");
}

#[test]
fn distinct_stacks_are_in_proportion_to_the_file() {
    let lab = Lab::new();
    let (mut records, mut chain) = (Forged::without_header(), vec![1; 8000]);
    for root in 0..1500 {
        chain[7999] = root;
        records.sample(&chain).round();
    }
    Forged::new().map(absent()).compressed(&compress(&records.take())).save(&lab);
    capped(&lab, "report").exits(1).says("distinct");
}

#[test]
fn forks_do_not_multiply_mappings() {
    let lab = Lab::new();
    for path in [absent(), Path::new("//anon")] {
        let mut recording = Forged::new();
        // From the top down, as the kernel hands out addresses.
        (0..30_000)
            .rev()
            .for_each(|page| _ = recording.map_in(PID, BASE + 8192 * page, 4096, path));
        (100..10_100).for_each(|child| _ = recording.fork(child).map_in(child, BASE, 4096, path));
        recording.sample(&[1]).save(&lab);
        capped(&lab, "report").succeeds();
    }
}

#[test]
fn a_tracepoints_name_is_not_multiplied() {
    let lab = Lab::new();
    let file = |contents: &[u8]| [&(contents.len() as u64).to_le_bytes(), contents].concat();
    let mut data =
        [&b"\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0a\0"[..], &file(b""), b"b\0", &file(b"")]
            .concat();
    data.extend([0u32, 1].map(u32::to_le_bytes).as_flattened());
    data.extend([&[b's'; 1 << 20][..], b"\0", &10_000u32.to_le_bytes()].concat());
    data.extend(file(b"name: n\nID: 1\n").repeat(10_000));
    let head = Forged::new().record(66, &[data.len() as u64], &[]).take();
    fs::write(
        lab.path("perfmon.data"),
        [head, data, Forged::without_header().sample(&[1]).take()].concat(),
    )
    .unwrap();
    capped(&lab, "report").succeeds();
}

#[test]
fn a_jit_dump_costs_no_more_than_its_size() {
    let lab = Lab::new();
    let record = |kind: u64, words: &[u64], tail: &[u8]| {
        let size = 16 + 8 * words.len() + tail.len();
        let words = [(size as u64) << 32 | kind, 0].into_iter().chain(words.iter().copied());
        words.flat_map(u64::to_le_bytes).chain(tail.iter().copied()).collect::<Vec<u8>>()
    };
    // A long name, and a long file name that many lines repeat; then all of it is moved many times.
    let line =
        |file: &[u8]| [&BASE.to_le_bytes()[..], &[1, 0, 0, 0, 0, 0, 0, 0], file, b"\0"].concat();
    let lines = [line(&[b'f'; 100_000]), line(b"\xff").repeat(20_000)].concat();
    let mut dump = [1 << 32 | 0x4a69_5444_u64, 40, 0, 0, 0].map(u64::to_le_bytes).concat();
    dump.extend(record(2, &[BASE, 20_001], &lines));
    dump.extend(record(0, &[0, 0, BASE, u64::MAX, 1], &[b'n'; 100_000]));
    dump.extend((1..100_000).flat_map(|n| record(1, &[0, 0, 0, BASE + 2 * n, 1, 1], &[])));
    fs::write(lab.path("jit-7.dump"), dump).unwrap();

    let mut recording = Forged::new();
    recording.map_in(PID, 4096, 4096, &lab.path("jit-7.dump")).map(Path::new("//anon"));
    (0..200_000).for_each(|_| _ = recording.sample(&[200_001]));
    recording.save(&lab);
    capped(&lab, "report").succeeds().says("nnnnnnnn");
}

/// Samples all over a small binary.
fn sample_everywhere(lab: &Lab, binary: &str) {
    let mut recording = Forged::new();
    recording.map(&lab.path(binary));
    (0..0x3000).step_by(8).for_each(|offset| _ = recording.sample(&[offset]));
    recording.save(lab);
}

#[test]
fn compressed_parts_of_a_binary_inflate_only_so_far() {
    need!(tool("xz"));
    let lab = Lab::new();
    lab.build("split", "-gz=zlib")
        .sh("head -c 2M /dev/zero | xz -0 --format=raw --lzma2 >piece; xz -0 -T1 <split.c >whole");
    // One block of 2 GiB: the headers of a real file, and the chunks of another without their end mark.
    let (piece, whole) =
        (fs::read(lab.path("piece")).unwrap(), fs::read(lab.path("whole")).unwrap());
    let headers = &whole[..12 + 4 * (usize::from(whole[12]) + 1)];
    fs::write(lab.path("bomb"), [headers, &piece[..piece.len() - 1].repeat(1024)].concat())
        .unwrap();
    lab.sh("objcopy --add-section .gnu_debugdata=bomb split");

    // Every compressed section claims a terabyte.
    let mut binary = fs::read(lab.path("split")).unwrap();
    let sections = object::File::parse(&*binary).map(|file| {
        let compressed = |section: object::Section| {
            let range = object::ObjectSection::compressed_file_range(&section).ok()?;
            (range.format != object::CompressionFormat::None).then_some(range.offset as usize)
        };
        object::Object::sections(&file).filter_map(compressed).collect::<Vec<_>>()
    });
    let sections = sections.unwrap();
    assert!(!sections.is_empty());
    sections
        .into_iter()
        .for_each(|data| binary[data - 16..data - 8].copy_from_slice(&(1u64 << 40).to_ne_bytes()));
    fs::write(lab.path("split"), binary).unwrap();

    sample_everywhere(&lab, "split");
    capped(&lab, "report --format csv").succeeds().says("heavy");
}
