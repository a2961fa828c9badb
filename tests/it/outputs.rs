//! What `-o` may replace, where it may write, and who may read what it wrote.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, chown, lchown};
use std::process::{Child, Command, Stdio};

use crate::harness::needs::{self, perf_events};
use crate::harness::{Finished, Lab, Run, wait_until};

const STRANGER: u32 = 54321;
const WRITERS: [&str; 3] = ["stat -o @ true", "doctor -o @", "record -o @ true"];

/// A shell command line in which `$0` is perfmon.
fn shell(lab: &Lab, script: &str) -> Command {
    let mut command = lab.command("sh");
    command.args(["-ec", &format!("umask 022; {script}")]).arg(lab.perfmon_path());
    command
}

fn text(lab: &Lab, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(lab.path(name)).unwrap()).into()
}

fn mode(lab: &Lab, name: &str) -> u32 {
    lab.path(name).metadata().unwrap().mode() & 0o777
}

/// Its command prints a line, and then waits for the end of its input.
fn waiting(mut perfmon: Command) -> Child {
    perfmon.args(["sh", "-c", "echo; read line; true"]);
    perfmon.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn has_started(perfmon: &mut Child) -> bool {
    BufReader::new(perfmon.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap() > 0
}

fn finish(perfmon: Child) -> Finished {
    perfmon.wait_with_output().unwrap().into()
}

#[test]
fn no_output_replaces_what_the_command_is_given() {
    let lab = Lab::new();
    lab.sh("mkdir bin; echo 'touch ran' | tee in.txt 'a b' >bin/job; chmod +x bin/job");
    lab.sh("ln in.txt hard; ln -s in.txt soft");
    for (arguments, role) in [
        ("stat -o in.txt sh in.txt", "arguments"),
        ("stat -o bin/../in.txt sh ./soft", "arguments"),
        ("stat -o soft sh hard", "arguments"),
        ("stat -o in.txt true --input=in.txt", "arguments"),
        ("stat -o in.txt true -iin.txt", "arguments"),
        ("stat -o hard true -fhard", "arguments"),
        ("stat -o in.txt true @in.txt", "arguments"),
        ("stat -o in.txt sh -c 'sh<in.txt;true'", "arguments"),
        ("stat -o in.txt python3 -c 'open(\"in.txt\")'", "arguments"),
        ("stat -o 'a b' sh -c 'sh \"a b\"'", "arguments"),
        ("stat -o ran touch ./ran", "arguments"),
        ("record -o hard sh in.txt", "arguments"),
        ("compare -o in.txt true 'sh in.txt'", "arguments"),
        ("compare --shell -o in.txt true 'cat in.txt|sh'", "arguments"),
        ("stat -o bin/job job", "is the command"),
        ("compare -o bin/job true bin/job", "is the command"),
        ("stat -o in.txt sh <hard", "standard input"),
        ("stat -o hard --baseline in.txt --max-regression 5% true", "the baseline"),
        ("report -i in.txt -o hard", "the input"),
        ("diff absent soft -o in.txt", "the input"),
    ] {
        shell(&lab, &format!("PATH=bin:$PATH; $0 {arguments}")).run().exits(2).says(role);
    }
    assert_eq!(lab.sh("cat in.txt hard 'a b' bin/job").stdout, "touch ran\n".repeat(4));
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_name_that_only_looks_like_an_input_is_written_and_replaced() {
    need!(perf_events());
    let lab = Lab::new();
    for arguments in
        ["-o true true", "-o /dev/null cat /dev/null"].repeat(2).into_iter().chain(["-o a ls -la"])
    {
        lab.perfmon(&format!("stat {arguments}")).run().succeeds();
    }
    assert!(text(&lab, "true").contains("task-clock") && text(&lab, "a").contains("task-clock"));
}

#[test]
fn no_output_replaces_a_source_file_or_a_binary_one() {
    let lab = Lab::new();
    lab.sh(r"echo mine | tee main.c Makefile; ln -s main.c link; printf 'SQLite\0' >db");
    for (name, kind) in
        [("main.c", "source"), ("Makefile", "source"), ("link", "source"), ("db", "binary")]
    {
        for command in WRITERS.into_iter().chain(["report -o @"]) {
            lab.perfmon(&command.replace('@', name)).run().exits(2).says(kind);
        }
    }
    assert_eq!(lab.sh("cat main.c Makefile db").stdout, "mine\nmine\nSQLite\0");
}

#[test]
fn record_moves_and_replaces_nothing_but_recordings() {
    need!(perf_events());
    let lab = Lab::new();
    lab.sh("echo mine | tee notes run.old empty.old; touch empty");
    lab.perfmon("record -o notes touch ran").run().exits(2).says("not known to be a recording");
    lab.record("-o run true");
    lab.record("-o empty true");
    lab.perfmon("record -o run touch ran").run().exits(2).says("run.old");
    assert_eq!(lab.sh("cat notes run.old empty.old").stdout, "mine\n".repeat(3));
    assert_eq!(lab.sh("ls -A").stdout, "empty\nempty.old\nnotes\nrun\nrun.old\n");

    lab.sh("ln -sf notes run.old");
    lab.record("-o run true");
    assert!(text(&lab, "notes") == "mine\n" && text(&lab, "run.old").starts_with("PERFILE2"));
    lab.perfmon("record -o run cat run.old").run().exits(2).says("run.old");
}

#[test]
fn of_recorders_that_start_together_one_runs_and_keeps_its_name() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.record("echo previous");
        let mut all: Vec<_> = (0..4).map(|_| waiting(lab.perfmon("record -m 8"))).collect();
        let started: Vec<_> = all.iter_mut().map(has_started).collect();
        assert_eq!(started.iter().filter(|&&it| it).count(), 1);
        lab.perfmon("record -m 8 touch ran").run().exits(125).says("another name");
        lab.perfmon("doctor -o perfmon.data").run().exits(2).says("recording");
        for (perfmon, started) in all.into_iter().zip(started) {
            finish(perfmon).exits(if started { 0 } else { 125 });
        }
        lab.perfmon("report").run().succeeds().says("read line");
        lab.perfmon("report -i perfmon.data.old").run().succeeds().says("echo previous");
        assert!(!lab.path("ran").exists() && !lab.sh("ls -A").stdout.contains(".new"));
    }
}

#[test]
fn roots_recording_is_rotated_by_a_user_once_it_is_finished() {
    need!(perf_events(), needs::that(Lab::for_each_user().len() == 2, "root, and a user's events"));
    let lab = Lab::unprivileged();
    let mut as_root = Lab::new().perfmon("record");
    as_root.current_dir(lab.path(""));
    let mut root = waiting(as_root);
    assert!(has_started(&mut root));
    lab.perfmon("record true").run().exits(125).says("still writing");
    finish(root).succeeds();
    lab.record("true");
    assert_eq!(lab.path("perfmon.data.old").metadata().unwrap().uid(), 0);
}

#[test]
fn a_recording_that_took_the_name_meanwhile_is_not_replaced() {
    need!(perf_events());
    let lab = Lab::new();
    let mut stat = waiting(lab.perfmon("stat -o result"));
    assert!(has_started(&mut stat));
    lab.record("-o result true");
    finish(stat).exits(125).says("has become a recording");
    lab.perfmon("report -i result").run().succeeds();
}

#[test]
fn intervals_can_be_read_as_they_come() {
    need!(perf_events());
    let lab = Lab::new();
    lab.sh("echo previous >log.csv");
    lab.perfmon("stat -I 10 -o log.csv ./absent").run().exits(127);
    assert_eq!(text(&lab, "log.csv"), "previous\n");
    let stat = waiting(lab.perfmon("stat -I 10 -e faults -o log.csv"));
    wait_until("three intervals are there", || text(&lab, "log.csv").lines().count() >= 3);
    let so_far = text(&lab, "log.csv");
    finish(stat).succeeds();
    assert!(text(&lab, "log.csv").starts_with(&so_far) && !so_far.contains("previous"));
}

#[test]
fn another_users_link_is_followed_nowhere_in_the_path() {
    need!(perf_events(), needs::that(needs::is_root(), "root"));
    for lab in Lab::for_each_user() {
        lab.sh("mkdir mine; touch mine/file; ln -s mine folder; ln -s mine/file file");
        lab.sh("ln -s mine/new new; ln -s /dev/null device; ln -s file own");
        for link in ["folder", "file", "new", "device"] {
            lchown(lab.path(link), Some(STRANGER), None).unwrap();
        }
        for name in ["folder/file", "folder/new", "file", "new", "device", "own"] {
            for command in WRITERS {
                let run = lab.perfmon(&command.replace('@', name)).run().says("another user");
                assert_ne!(run.code, Some(0));
            }
        }
        assert_eq!(lab.sh("ls -A mine; cat mine/file").stdout, "file\n");
    }
}

#[test]
fn ones_own_links_lead_to_the_file_and_stay() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        for command in WRITERS {
            lab.sh("rm -rf real folder link; mkdir real; ln -s $PWD/real folder");
            lab.sh("ln -s folder/out link");
            lab.perfmon(&command.replace('@', "link")).run().succeeds();
            lab.perfmon(&command.replace('@', "link")).run().succeeds();
            lab.sh("test -L link; test -s real/out");
        }
        lab.sh("test -s real/out.old; ln -s loop loop");
        lab.perfmon("doctor -o loop").run().exits(1).says("symbolic links");
    }
}

#[test]
fn streams_and_descriptors_are_written_and_keep_what_they_hold() {
    need!(perf_events());
    let lab = Lab::new();
    for script in [
        "{ $0 stat -o /dev/stdout echo before; echo after; } >out",
        "{ $0 stat -o /dev/stdout echo before; echo after; } | cat >out",
        "{ $0 stat -o out echo before; echo after; } >out",
        "{ $0 stat -o /dev/stdout sh -c 'echo before' /dev/stdout; echo after; } >out",
        "echo before >out; $0 stat -o /dev/fd/3 true 3>>out; echo after >>out",
        "mkfifo fifo; { echo before; cat fifo; echo after; } >out & $0 stat -o fifo true; wait",
    ] {
        shell(&lab, script).run().succeeds();
        let out = text(&lab, "out");
        let is_whole = out.starts_with("before\n") && out.ends_with("after\n");
        assert!(is_whole && out.contains("task-clock"), "{script}: {out}");
    }
    shell(&lab, "$0 record -o /dev/fd/3 true 3>run.data; $0 report -i run.data").run().succeeds();
}

#[test]
fn an_output_that_cannot_be_written_is_found_before_the_command_runs() {
    need!(perf_events());
    let lab = Lab::unprivileged();
    lab.sh("mkdir closed; echo kept >protected; chmod a-w closed protected");
    for name in ["closed/new", "protected", "absent/new", "closed", "new/"] {
        lab.perfmon(&format!("stat -o {name} touch ran")).run().exits(125).says("cannot write");
    }
    assert!(!lab.path("ran").exists() && text(&lab, "protected") == "kept\n");
}

#[test]
fn a_file_in_a_closed_folder_is_written_in_place() {
    need!(perf_events());
    let lab = Lab::unprivileged();
    lab.sh("mkdir closed; seq 9999 >closed/out; touch closed/run; chmod a-w closed");
    let stat = lab.perfmon("stat --json -o closed/out true").run();
    let record = lab.perfmon("record -o closed/run true").run();
    lab.sh("chmod u+w closed");
    stat.succeeds();
    record.exits(125);
    serde_json::from_str::<serde_json::Value>(&text(&lab, "closed/out")).unwrap();
    assert_eq!(mode(&lab, "closed/out"), 0o600);
}

#[test]
fn a_replaced_file_passes_on_its_mode_and_its_hard_links_keep_the_old_contents() {
    need!(perf_events());
    let lab = Lab::new();
    for (command, before, after) in [
        ("doctor -o out", 0o600, 0o600),
        ("doctor -o out", 0o664, 0o664),
        ("stat -o out true", 0o664, 0o600),
    ] {
        lab.sh(&format!("echo old >out; chmod {before:o} out; ln -f out copy"));
        shell(&lab, &format!("$0 {command}")).run().succeeds();
        assert_eq!((mode(&lab, "out"), &*text(&lab, "copy")), (after, "old\n"), "{command}");
    }
    if needs::is_root() {
        for (command, owner) in [("doctor -o out", STRANGER), ("stat -o out true", 0)] {
            chown(lab.path("out"), Some(STRANGER), None).unwrap();
            lab.perfmon(command).run().succeeds();
            assert_eq!(lab.path("out").metadata().unwrap().uid(), owner, "{command}");
        }
    }
}

#[test]
fn a_file_is_private_exactly_if_it_holds_the_arguments() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "").record("./split 50 --password=hunter2");
    let written = |arguments: &str| {
        shell(&lab, &format!("rm -f out; $0 {}", arguments.replace('@', "-o out")))
            .run()
            .succeeds();
        let (bytes, mut inflated) = (fs::read(lab.path("out")).unwrap(), Vec::new());
        let is_gzip = flate2::read::GzDecoder::new(&*bytes).read_to_end(&mut inflated).is_ok();
        let text = String::from_utf8_lossy(if is_gzip { &inflated } else { &bytes }).into_owned();
        (text, mode(&lab, "out"))
    };
    for arguments in [
        "report @",
        "report @ -g --header",
        "report @ --json",
        "report @ --format html --show-arguments",
        "report @ --format svg --show-arguments",
        "report @ --format pprof --show-arguments",
        "script @ --header",
        "stat @ true hunter2",
        "stat @ --json -I 1h true hunter2",
        "compare @ -r 2 --markdown true 'true hunter2'",
    ] {
        let (text, mode) = written(arguments);
        assert!(text.contains("hunter2") && mode == 0o600, "{arguments}: {mode:o}");
    }
    for (arguments, holds) in [
        ("report @ --format html", "<h1>./split</h1>"),
        ("report @ --format svg", "./split<"),
        ("report @ --format pprof", "Profile of ./split"),
        ("diff @ --format svg perfmon.data", "./split<"),
        ("diff @ perfmon.data", "before"),
        ("diff @ --json perfmon.data", "schema"),
        ("report @ --format csv", "heavy"),
        ("report @ --format folded", "heavy"),
        ("script @", "heavy"),
        ("annotate @ heavy", "heavy"),
        ("stat @ -x, true hunter2", "task-clock"),
    ] {
        let (text, mode) = written(arguments);
        assert!(text.contains(holds) && !text.contains("hunter2") && mode == 0o644, "{arguments}");
    }
}
