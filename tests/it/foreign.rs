//! Recordings that other tools made, and damaged ones.

use std::collections::BTreeMap;
use std::fs::{self, File};

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Lab, Run};

#[test]
fn the_corpus_gives_perfs_counts() {
    need!(needs::corpus());
    let table = fs::read_to_string(needs::corpus_folder().join("expected.tsv")).unwrap();
    let mut expected: BTreeMap<&str, Vec<(String, u64, u64)>> = BTreeMap::new();
    for line in table.lines().skip(1) {
        let [file, event, samples, period] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        // perf makes this suffix up from the attribute's bits.
        expected.entry(file).or_default().push((
            event.trim_end_matches(":HG").into(),
            samples.parse().unwrap(),
            period.parse().unwrap(),
        ));
    }
    assert!(expected.len() > 20);
    let lab = Lab::new();
    for (file, mut events) in expected {
        let input = format!("-i {}", needs::corpus_folder().join(file).display());
        let sampled = lab.report(&input).into_iter().filter(|event| event.samples > 0);
        let mut found: Vec<_> =
            sampled.map(|event| (event.name, event.samples, event.period)).collect();
        found.sort();
        events.sort();
        assert_eq!(found, events, "{file}");
        let tree = lab.perfmon(&format!("report -g {input}")).run().succeeds().stdout;
        assert_eq!(tree.contains("is not decoded"), file.starts_with("intel-pt"));
        assert!(!tree.contains("is incomplete"), "{file}: {tree}");
    }
}

#[test]
fn chains_that_simpleperf_unwound_are_kept() {
    need!(needs::corpus());
    let input = format!("-i {}", needs::corpus_folder().join("simpleperf-jit.data").display());
    let stacks = Lab::new().stacks(&input);
    assert!(stacks.iter().all(|(stack, _)| stack[1] != "[truncated]"));
    assert!(stacks.iter().any(|(stack, _)| stack.len() > 8 && stack[1].starts_with("libc.so+")));
}

#[test]
fn damaged_files_give_a_report_or_an_error() {
    need!(needs::corpus());
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(11));
    for file in [
        "group-4.14",
        "pipe-features-6.12",
        "pipe-zstd-6.5",
        "pipe-probe",
        "simpleperf-group-read",
        "zstd-dwarf-sched-5.18",
    ] {
        let whole = fs::read(needs::corpus_folder().join(format!("{file}.data"))).unwrap();
        for round in 0..40 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..20) {
                let reach = if random.bool() { 600 } else { bytes.len() };
                bytes[random.usize(..reach)] =
                    random.choice([0, 0xff, random.clone().u8(..)]).unwrap();
            }
            bytes.truncate(if round % 4 == 0 { random.usize(..whole.len()) } else { whole.len() });
            fs::write(lab.path("perfmon.data"), bytes).unwrap();
            let run = lab.perfmon("report -g").run();
            assert!(matches!(run.code, Some(0 | 1)), "{file}, round {round}: {}", run.stderr);
        }
    }
    let whole = fs::read(needs::corpus_folder().join("callgraph-3.8.data")).unwrap();
    fs::write(lab.path("perfmon.data"), &whole[..whole.len() * 3 / 4]).unwrap();
    lab.perfmon("report").run().succeeds().says("shorter than its header says");
    assert!((100..1768).contains(&lab.report("")[0].samples));
}

#[test]
fn fresh_recordings_by_perf_give_perfs_figures() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("family", "-pthread");
    for options in [
        "",
        "-g",
        "-z --call-graph dwarf",
        "--buildid-mmap -e {cpu-clock,page-faults}",
        "-o - >perf.data",
    ] {
        lab.sh(&format!(
            "rm -f perf.data; perf record -o perf.data -q -e cpu-clock {options} ./family"
        ));
        let theirs = lab.sh("perf script -i perf.data -G --no-inline -F event,ip,sym").stdout;
        let mut expected: BTreeMap<&str, u64> = BTreeMap::new();
        for line in theirs.lines().filter(|line| line.contains("cpu-clock")) {
            *expected.entry(line.rsplit(' ').next().unwrap()).or_default() += 1;
        }
        let events = lab.report("--no-inline --sort symbol");
        for function in ["in_thread", "in_fork", "in_exec", "do_user_addr_fault"] {
            let rows = events
                .iter()
                .filter(|event| event.name.contains("cpu-clock"))
                .flat_map(|event| &event.rows);
            let ours: u64 = rows.filter(|row| row.symbol == function).map(|row| row.samples).sum();
            assert_eq!(
                ours,
                expected.get(function).copied().unwrap_or(0),
                "{function} with '{options}'"
            );
        }
        assert!(expected["in_fork"] > 100);
    }
    let piped = lab.perfmon("report -i -").stdin(File::open(lab.path("perf.data")).unwrap()).run();
    piped.succeeds().says("in_fork");
}

#[test]
fn perfs_raw_stacks_are_unwound_with_binaries_from_its_cache() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("split", "-Wl,--build-id").sh("perf --buildid-dir $PWD/cache record -o perf.data -q -e cpu-clock --call-graph dwarf ./split 200; rm split");
    let event = lab.report("").remove(0);
    assert!(event.share("main") > 95.0 && event.share("mix") > 90.0);
}

#[test]
fn what_is_unsupported_is_refused_by_name() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.sh("perf stat record -o counts.data true; perf record -o perf.data -q -e cpu-clock --threads true");
    lab.perfmon("report -i counts.data").run().exits(1).says("perf stat record");
    for input in ["perf.data", "perf.data/data"] {
        lab.perfmon(&format!("report -i {input}")).run().exits(1).says("--threads");
    }
}

fn record(kind: u32, misc: u16, words: &[u64], tail: &[u8]) -> Vec<u8> {
    let body = [words.iter().flat_map(|word| word.to_le_bytes()).collect(), tail.to_vec()].concat();
    [&kind.to_le_bytes()[..], &misc.to_le_bytes(), &(8 + body.len() as u16).to_le_bytes(), &body]
        .concat()
}

/// In pipe mode: a mapping of all of `path` at 0x10000000, and a sample for each chain of file offsets.
fn recording_of(path: &str, chains: &[&[u64]], compressed: bool) -> Vec<u8> {
    const BASE: u64 = 0x1000_0000;
    let (pid_and_tid, user_context) = (7 << 32 | 7, -512i64 as u64);
    // Cycles with a period of 1000, sampling IP, TID and CALLCHAIN.
    let attr = record(64, 0, &[64 << 32, 0, 1000, 0b10_0011, 0, 0, 0, 0], &[]);
    let mut data = record(1, 2, &[pid_and_tid, BASE, 1 << 20, 0], format!("{path}\0").as_bytes());
    for chain in chains {
        let start = [BASE + chain[0], pid_and_tid, 1 + chain.len() as u64, user_context];
        data.extend(record(
            9,
            2,
            &start.into_iter().chain(chain.iter().map(|offset| BASE + offset)).collect::<Vec<_>>(),
            &[],
        ));
    }
    if compressed {
        // The second kind of compressed record, with one frame spread over several.
        let frame = zstd::bulk::compress(&data, 1).unwrap();
        data = frame
            .chunks(21)
            .flat_map(|piece| record(83, 0, &[piece.len() as u64], &[piece, &[0; 3]].concat()))
            .collect();
    }
    [&b"PERFILE2"[..], &16u64.to_le_bytes(), &attr, &data].concat()
}

#[test]
fn an_elbrus_binary_is_named_on_another_host() {
    need!(needs::that(
        cfg!(all(target_endian = "little", target_pointer_width = "64")),
        "a 64-bit little-endian assembler"
    ));
    let lab = Lab::new();
    lab.source("elbrus.s");
    lab.sh("cc -shared -nostdlib -o wide elbrus.s");
    let text = lab.sh("objdump -h wide | awk '$2 == \".text\" { printf \"%s\", $6 }'").stdout;
    let text = u64::from_str_radix(&text, 16).unwrap();
    let mut elf = fs::read(lab.path("wide")).unwrap();
    elf[18..20].copy_from_slice(&175u16.to_le_bytes());
    fs::write(lab.path("wide"), elf).unwrap();

    // The caller's return address is the first of line 21, so its call is on line 20.
    let chains: [&[u64]; 3] = [&[text + 8, text + 96], &[text + 40, text + 96], &[text + 104]];
    for compressed in [false, true] {
        fs::write(lab.path("perf.data"), recording_of("/wide", &chains, compressed)).unwrap();
        let rows = lab.report("--symfs . --sort symbol,srcline").remove(0).rows;
        let mut found: Vec<_> =
            rows.iter().map(|row| (&*row.symbol, row.line.unwrap(), row.own, row.total)).collect();
        found.sort_unstable();
        assert_eq!(
            found,
            [
                ("callee", 10, 1000, 1000),
                ("callee", 11, 1000, 1000),
                ("caller", 20, 0, 2000),
                ("caller", 21, 1000, 1000)
            ]
        );
    }
}

#[test]
fn a_recording_cannot_make_the_report_wait_on_a_fifo_or_a_device() {
    let lab = Lab::new();
    lab.sh("mkfifo fifo");
    for path in [lab.path("fifo").to_str().unwrap(), "/dev/null"] {
        fs::write(lab.path("perf.data"), recording_of(path, &[&[8]], false)).unwrap();
        lab.perfmon("report").run().succeeds().says("is not ELF");
    }
}
