//! Writes that fail, and starts that fail.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use super::after;
use crate::harness::needs::{self, perf_events};
use crate::harness::{Finished, Lab, Run};

const PREVIOUS: &[u8] = b"PERFILE2, the previous one";

fn files(lab: &Lab) -> BTreeSet<std::ffi::OsString> {
    fs::read_dir(lab.path("")).unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

/// `$0` is perfmon.
fn in_small_disk(lab: &Lab, script: &str) -> Finished {
    let script =
        format!("mkdir -p disk; mount -t tmpfs -o size=64k none disk || exit 99; {script}");
    lab.command("unshare").args(["-m", "sh", "-c", &script]).arg(lab.perfmon_path()).run()
}

fn can_mount() -> needs::Need {
    needs::tool("unshare")?;
    let can_mount = in_small_disk(&Lab::new(), "true").code == Some(0);
    needs::that(can_mount, "the right to mount in a namespace")
}

#[test]
fn a_failed_write_ends_the_run_and_keeps_every_record_that_fitted() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "");
    // The command would run for minutes.
    after(&lab, "ulimit -f 16", "record -e cpu-clock --no-compress ./split 1000000")
        .run()
        .exits(125)
        .says("perfmon.data")
        .says("File too large");
    lab.perfmon("report").run().succeeds().says("heavy").says("did not finish");
    let samples = lab.report("")[0].samples;
    assert!(samples > 25, "16 KiB hold only {samples} samples");
}

#[test]
fn a_write_can_fail_at_any_byte() {
    need!(perf_events(), needs::tool("prlimit"));
    let lab = Lab::new();
    lab.build("split", "");
    let (mut failed_starts, mut failed_later) = (0, 0);
    for limit in (0..40).map(|step| 40 * step * step) {
        fs::write(lab.path("perfmon.data"), PREVIOUS).unwrap();
        let setup = format!("prlimit --pid $$ --fsize={limit}");
        let run = after(&lab, &setup, "record -e cpu-clock ./split 20").run();
        if run.code == Some(0) {
            assert!(!lab.perfmon("report").run().succeeds().stdout.contains("did not finish"));
            break;
        }
        run.exits(125).says("File too large");
        if fs::read(lab.path("perfmon.data")).unwrap() == PREVIOUS {
            failed_starts += 1;
        } else {
            failed_later += 1;
            assert_eq!(fs::read(lab.path("perfmon.data.old")).unwrap(), PREVIOUS);
            let report = lab.perfmon("report").run().succeeds().says("did not finish");
            assert!(!report.stdout.contains("stopped early"), "{}", report.stdout);
        }
    }
    assert!(failed_starts > 0 && failed_later > 0, "{failed_starts} and {failed_later}");
}

#[test]
fn a_full_disk_leaves_a_readable_recording_and_then_keeps_it() {
    need!(perf_events(), can_mount());
    let lab = Lab::new();
    lab.build("split", "");
    let run = in_small_disk(
        &lab,
        r#""$0" record -e cpu-clock --no-compress -o disk/data ./split 1000000; echo first $?
        cp disk/data perfmon.data; cat /dev/zero >disk/rest 2>/dev/null
        "$0" record -o disk/data touch ran; echo second $?
        rm disk/rest; cmp disk/data perfmon.data && ls -A disk"#,
    );
    let run = run.succeeds().says("No space left").says("disk/data");
    assert_eq!(run.stdout, "first 125\nsecond 125\ndata\n");
    assert!(!lab.path("ran").exists());
    assert!(lab.report("")[0].share("heavy") > 40.0);
}

#[test]
fn a_device_is_written_to_and_never_replaced() {
    need!(perf_events());
    // Unprivileged, so that a fault here could not replace the devices.
    let lab = Lab::unprivileged();
    lab.record("-o /dev/null true");
    lab.perfmon("record -o /dev/full touch ran").run().exits(125).says("No space left");
    assert!(!lab.path("ran").exists());
    lab.perfmon("stat -o /dev/full true").run().exits(125).says("No space left");
    for device in ["/dev/null", "/dev/full"] {
        assert!(fs::metadata(device).unwrap().file_type().is_char_device());
    }
}

#[test]
fn the_previous_recording_is_kept_until_a_new_one_starts() {
    need!(perf_events());
    let lab = Lab::new();
    lab.record("true");
    let read = |name| fs::read(lab.path(name)).unwrap();
    let (first, before) = (read("perfmon.data"), files(&lab));
    assert_eq!(fs::metadata(lab.path("perfmon.data")).unwrap().permissions().mode() & 0o777, 0o600);
    for (arguments, status) in [
        ("./absent", 127),
        ("/dev/null", 126),
        ("./perfmon.data", 2),
        ("-e no-such-event true", 2),
        ("--control fifo:absent true", 2),
        ("--debug-dir absent true", 125),
        ("--cpu-model mpc8540 --device absent true", 125),
        ("-p 2000000000", 125),
    ] {
        lab.perfmon(&format!("record {arguments}")).run().exits(status);
        assert!(read("perfmon.data") == first && files(&lab) == before, "{arguments}");
    }
    lab.record("true");
    assert_eq!(read("perfmon.data.old"), first);
}

#[test]
fn a_recording_that_could_not_get_its_name_is_refused_before_the_command_runs() {
    need!(perf_events());
    let lab = Lab::new();
    let longest = "n".repeat(255);
    lab.sh(&format!("mkfifo fifo; mkdir taken.old; echo PERFILE2 | tee taken {longest}"));
    let before = files(&lab);
    for (name, cause) in [("fifo", "regular file"), ("taken", "taken.old"), (&longest, "too long")]
    {
        lab.perfmon(&format!("record -o {name} touch ran")).run().exits(125).says(cause);
        assert_eq!(files(&lab), before);
    }
    assert_eq!(fs::read(lab.path("taken")).unwrap(), b"PERFILE2\n");
}

#[test]
fn a_draft_that_a_killed_perfmon_left_is_removed() {
    need!(perf_events());
    let lab = Lab::new();
    for (command, name) in [("record", "run.data"), ("stat", "counts")] {
        let draft = lab.path(&format!(".perfmon-{:08x}.new", crc32fast::hash(name.as_bytes())));
        fs::write(&draft, "half").unwrap();
        lab.perfmon(&format!("{command} -o {name} true")).run().succeeds();
        assert!(lab.path(name).exists() && !draft.exists());
    }
}

#[test]
fn an_output_that_is_cut_short_leaves_the_previous_one_and_nothing_else() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "").record("./split 50");
    for command in ["report -o out.html", "script -o out.txt", "list -o out.json"] {
        let name = command.rsplit(' ').next().unwrap();
        lab.perfmon(command).run().succeeds();
        let (previous, before) = (fs::read(lab.path(name)).unwrap(), files(&lab));
        after(&lab, "ulimit -f 1; trap '' XFSZ", command).run().exits(1).says("File too large");
        // This time the signal kills perfmon in the middle of a write.
        assert_eq!(after(&lab, "ulimit -f 1 -c 0", command).run().code, None);
        assert!(fs::read(lab.path(name)).unwrap() == previous && files(&lab) == before);
    }
}

#[test]
fn a_full_disk_leaves_the_previous_output_even_if_that_is_a_mount_point() {
    need!(perf_events(), can_mount());
    let lab = Lab::new();
    lab.build("split", "").record("./split 50");
    let run = in_small_disk(
        &lab,
        r#"echo previous | tee disk/a.html >disk/b.html; touch bound.html
        mount --bind disk/b.html bound.html; cat /dev/zero >disk/rest 2>/dev/null
        for name in disk/a.html bound.html; do "$0" report -o $name; echo $? $(cat $name); done
        rm disk/rest; ls -A disk
        "$0" report -o bound.html && "$0" report --format html | cmp - disk/b.html || exit
        "$0" report --format folded -o bound.html
        "$0" report --format folded | cmp - disk/b.html || exit
        touch disk/c bound; mount --bind disk/c bound; "$0" record -o bound touch ran; echo $?"#,
    );
    let run = run.succeeds().says("No space left").says("mount point");
    assert_eq!(run.stdout, "1 previous\n1 previous\na.html\nb.html\n125\n");
    assert!(!lab.path("ran").exists());
}
