//! A recording names files, and those name more. None of it may make perfmon do anything but read
//! regular files.

use std::fs;
use std::path::Path;

use super::after;
use super::forge::{BASE, Forged, PID};
use crate::harness::needs::tool;
use crate::harness::{Lab, Run};

const ID: [u8; 20] = [0xab; 20];

/// Every kind of file that a recording can lead to, under the lab's folder.
fn traps() -> Vec<String> {
    let id = "ab".repeat(19);
    let named = [
        "mapped",
        "jit-7.dump",
        "source.c",
        "linked.debug",
        ".debug/linked.debug",
        "shared.dwz",
        "parted.dwo",
        "parted.dwp",
    ];
    let indexed = [format!("cache/.build-id/ab/{id}/elf"), format!("downloads/ab{id}/executable")];
    named.map(str::to_owned).into_iter().chain(indexed).collect()
}

/// The binaries are real, so that their debug data is followed.
fn lab_with_recording() -> Lab {
    let lab = Lab::new();
    lab.source("split.c");
    lab.sh(r#"
        cc -O2 -g -o linked split.c; cp linked linked.debug; cp linked shared
        objcopy --strip-debug --add-gnu-debuglink=linked.debug linked
        printf '%s\0aaaaaaaaaaaaaaaaaaaa' "$PWD/shared.dwz" >link; objcopy --add-section .gnu_debugaltlink=link shared
        cc -O2 -g -gsplit-dwarf -c -o parted.o split.c; cc -o parted parted.o"#);
    let mut recording = Forged::new();
    recording.build_id(&lab.path("mapped"), ID);
    let files = [
        "/named",
        "//anon",
        "mapped",
        "jit-7.dump",
        "linked",
        "shared",
        "parted",
        "$(touch ran)",
        "|touch ran",
        "--plugin=ran",
    ];
    for (start, file) in (0..).step_by(1 << 20).zip(files) {
        let path = if file.starts_with(char::is_alphabetic) { lab.path(file) } else { file.into() };
        recording.map_in(PID, BASE + start, 1 << 20, &path);
        (0..0x2000).step_by(16).for_each(|offset| _ = recording.sample(&[start + offset]));
    }
    recording.save_with_names(&lab, Path::new("/named"), &lab.path("source.c"), 1);
    lab
}

/// The system calls that name a file or reach the network.
fn calls_of(lab: &Lab, arguments: &str) -> String {
    let mut command = lab.command("timeout");
    command.args(["120", "strace", "-f", "-s999", "-o", "calls", "-e", "trace=%file,%network"]);
    command.env_remove("LD_LIBRARY_PATH");
    // A server is named, but nobody has asked for it to be used.
    command.env("DEBUGINFOD_URLS", format!("file://{}", lab.path("server").display()));
    command.arg(lab.perfmon_path()).args(arguments.split(' ')).run().succeeds();
    fs::read_to_string(lab.path("calls")).unwrap()
}

#[test]
fn a_recording_opens_no_fifo_or_device_runs_nothing_and_writes_only_the_output() {
    need!(tool("strace"));
    const READING: [&str; 12] = [
        "open",
        "openat",
        "stat",
        "lstat",
        "statx",
        "newfstatat",
        "statfs",
        "access",
        "faccessat",
        "readlink",
        "readlinkat",
        "getcwd",
    ];
    let is_of_output =
        |line: &str| ["\"result\"", "O_TMPFILE", "\".perfmon-"].iter().any(|it| line.contains(it));
    let lab = lab_with_recording();
    for make in ["mkfifo", "ln -s /dev/zero"] {
        for trap in traps() {
            lab.sh(&format!("mkdir -p $(dirname {trap}); rm -f {trap}; {make} {trap}"));
        }
        let mut all_calls = String::new();
        for command in [
            "report -g",
            "report --format html",
            "script",
            "annotate f",
            "diff perfmon.data perfmon.data",
        ] {
            let calls = calls_of(&lab, &format!("{command} -o result"));
            // The first is the exec of perfmon itself.
            for line in calls.lines().skip(1).filter(|line| !is_of_output(line)) {
                let Some((name, arguments)) =
                    line.split_once('(').filter(|_| !line.contains("resumed>"))
                else {
                    continue;
                };
                let name = name.rsplit(' ').next().unwrap();
                let writes = ["O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC"]
                    .iter()
                    .any(|flag| arguments.contains(flag));
                let is_trap = traps().iter().any(|trap| arguments.contains(&format!("/{trap}\"")));
                assert!(
                    READING.contains(&name) && !writes && !(is_trap && name.starts_with("open")),
                    "{command}: {line}"
                );
            }
            all_calls += &calls;
        }
        for trap in traps() {
            assert!(all_calls.contains(&format!("/{trap}\"")), "nothing led to {trap}");
        }
    }
}

#[test]
fn a_perf_map_that_is_a_fifo_is_not_waited_for() {
    let lab = Lab::new();
    Forged::new().map(Path::new("//anon")).sample(&[1]).save(&lab);
    let map = format!("root/tmp/perf-{PID}.map");
    lab.sh(&format!("mkdir -p root/tmp; echo {BASE:x} 10 compiled >{map}"));
    let report = || {
        lab.command("timeout")
            .arg("120")
            .arg(lab.perfmon_path())
            .args(["report", "--symfs", "root"])
            .run()
    };
    report().succeeds().says("compiled");
    lab.sh(&format!("rm {map}; mkfifo {map}"));
    report().succeeds().says("+0x");
}

/// Such files pass for regular ones, but some are a device's registers, and some give up their
/// contents to the first reader.
#[test]
fn the_kernels_own_files_are_not_opened() {
    need!(tool("strace"));
    let lab = Lab::new();
    for path in ["/proc/version", "/sys/kernel/uevent_seqnum"] {
        Forged::new().map(Path::new(path)).sample(&[1]).save(&lab);
        let calls = calls_of(&lab, "report");
        let mut uses = calls.lines().filter(|line| line.contains(path)).peekable();
        assert!(uses.peek().is_some() && uses.all(|line| !line.contains("open")), "{calls}");
    }
}

#[test]
fn objdump_gets_a_path_that_cannot_be_an_option_and_no_server() {
    let lab = Lab::new();
    lab.build("split", "").sh(r#"
        mv split ./--plugin=x
        printf '#!/bin/sh\necho "$DEBUGINFOD_URLS" "$@" >given\n' >objdump; chmod +x objdump"#);
    let mut recording = Forged::new();
    recording.map(Path::new("--plugin=x"));
    (0..0x2000).step_by(8).for_each(|offset| _ = recording.sample(&[offset]));
    recording.save(&lab);
    let mut annotate = lab.perfmon("annotate heavy --asm --objdump ./objdump");
    annotate.env("DEBUGINFOD_URLS", "file:///server").run().succeeds();
    let given = fs::read_to_string(lab.path("given")).unwrap();
    assert!(given.ends_with("/--plugin=x\n") && !given.contains("server"), "{given}");
}

#[test]
fn a_huge_file_is_no_source() {
    let lab = Lab::new();
    fs::File::create(lab.path("disk.img")).unwrap().set_len(4 << 30).unwrap();
    let program = Path::new("/named");
    Forged::new().map(program).sample(&[0]).save_with_names(
        &lab,
        program,
        &lab.path("disk.img"),
        1,
    );
    after(&lab, "ulimit -c 0 -d 786432 -t 20", "annotate")
        .run()
        .succeeds()
        .says("note: ")
        .says("disk.img");
}
