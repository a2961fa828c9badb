//! Processes and threads that are already running.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{first_value, json, prepared};
use crate::harness::needs::{self, perf_events};
use crate::harness::{Finished, Lab, Run, assert_near, wait_until};
use crate::names::lab_with_plugins;

/// A running `crowd`, which ends when this is dropped.
struct Crowd {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    busy_thread: String,
}

impl Crowd {
    fn start(lab: &Lab, threads: u32) -> Self {
        Self::spawn(lab.build("crowd", "-pthread").command("./crowd").arg(threads.to_string()))
    }

    /// Any program that talks as `crowd` does.
    fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { busy_thread: lines.next().unwrap().unwrap(), process, lines }
    }

    fn work(&mut self) {
        self.process.stdin.as_ref().unwrap().write_all(b"x").unwrap();
        self.lines.next().unwrap().unwrap();
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

/// A perfmon that has attached, under a soft limit of 1024 descriptors.
struct Attached {
    process: Child,
    requests: File,
    acknowledgements: File,
}

impl Attached {
    fn start(lab: &Lab, arguments: &str) -> Self {
        let script = format!("ulimit -Sn 1024; exec \"$0\" {arguments} --control fifo:ctl,ack");
        let mut command = lab.command("sh");
        command.args(["-c", &script]).arg(lab.perfmon_path()).stderr(Stdio::piped());
        let fifo = |name| {
            let mut options = File::options();
            std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
            options.read(true).write(true).open(lab.path(name)).unwrap()
        };
        let (requests, acknowledgements) = (fifo("ctl"), fifo("ack"));
        let mut attached = Self { process: command.spawn().unwrap(), requests, acknowledgements };
        attached.request("ping");
        attached
    }

    fn request(&mut self, request: &str) {
        self.requests.write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut answer = [0; 5];
        wait_until("perfmon answers", || {
            let has_ended = self.process.try_wait().unwrap().is_some();
            self.acknowledgements.read(&mut answer).is_ok() || has_ended
        });
        assert_eq!(&answer, b"ack\n\0");
    }

    fn interrupt(self) -> Finished {
        kill(Pid::from_raw(self.process.id() as i32), Signal::SIGINT).unwrap();
        self.ended()
    }

    fn ended(self) -> Finished {
        Finished::from(self.process.wait_with_output().unwrap()).succeeds()
    }
}

#[test]
fn a_thousand_threads_are_counted_one_by_one_and_left_running() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let mut crowd = Crowd::start(&lab, 1000);
    let pid = crowd.process.id();
    let stat =
        Attached::start(&lab, &format!("stat -j -e faults,task-clock --per-thread -p {pid}"));
    crowd.work();
    let counts = json(&stat.interrupt().stderr);
    assert_near("page faults", first_value(&counts), 21_000.0, 100.0);
    let threads = counts["threads"].as_array().unwrap();
    assert_eq!(threads.len(), 1001);
    assert_eq!(threads.iter().map(first_value).sum::<f64>(), first_value(&counts));
    let busy = threads.iter().find(|thread| thread["comm"] == "busy").unwrap();
    assert_eq!(busy["tid"].to_string(), crowd.busy_thread);
    assert_near("the busy thread's faults", first_value(busy), 1000.0, 10.0);
    crowd.work();
}

#[test]
fn children_that_were_already_running_are_measured_unless_they_are_left_out() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let lab = prepared(lab);
        lab.build("crowd", "-pthread");
        let mut shell = lab.command("sh");
        let mut crowd = Crowd::spawn(shell.args(["-c", "sh -c './crowd 1; true'; true"]));
        let pid = crowd.process.id();
        let mut faults = |options: &str| {
            let attached = Attached::start(&lab, &format!("{options} -e page-faults -p {pid}"));
            crowd.work();
            attached.interrupt()
        };
        let counted = |run: Finished| first_value(&json(&run.stderr));
        assert!(counted(faults("stat --json")) >= 1000.0);
        assert_eq!(counted(faults("stat --json --no-inherit")), 0.0);
        faults("record -c 1 --call-graph none");
        assert!(
            lab.report("--sort comm")[0]
                .rows
                .iter()
                .any(|row| row.comm == "busy" && row.own >= 1000)
        );
    }
}

#[test]
fn no_inherit_takes_a_commands_threads_and_not_its_children() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("short_threads", "-pthread").record("--no-inherit -F 10k ./short_threads");
    assert!(lab.report("")[0].share("brief") > 25.0);
    let script = "./short_threads; true";
    lab.perfmon("record -e cpu-clock --no-inherit sh -c").arg(script).run().succeeds();
    assert!(lab.report("")[0].period < 100_000_000);
    let counts = lab.perfmon("stat --json --no-inherit -e task-clock sh -c").arg(script).run();
    let counts = json(&counts.succeeds().stderr);
    assert!(first_value(&counts) < 1e8 && counts["user_time"].is_null());
}

#[test]
fn a_thousand_threads_are_sampled_with_their_names_and_whole_stacks() {
    let (_, hard_limit) =
        nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE).unwrap();
    let cpus = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_ONLN).unwrap().unwrap();
    need!(perf_events(), needs::that(hard_limit > 3100 * cpus as u64, "a higher `ulimit -Hn`"));
    let lab = prepared(Lab::new());
    let mut crowd = Crowd::start(&lab, 1000);
    let pid = crowd.process.id();
    let record = Attached::start(
        &lab,
        &format!("record -e faults -c 1 --call-graph dwarf,512 -m 16M -p {pid}"),
    );
    crowd.work();
    record.interrupt();
    crowd.work();
    let event = lab.report("--no-inline").remove(0);
    let missing = 20_980 - event.row("in_busy").own - event.row("in_others").own;
    assert!(missing <= event.lost, "{missing} samples are neither there nor counted as lost");
    assert!(event.share("serve") > 99.0);
}

#[test]
fn one_thread_is_measured_only_while_enabled_and_until_it_ends() {
    need!(perf_events());
    for lab in Lab::for_each_user().into_iter().map(prepared) {
        for subcommand in ["stat -j", "record -c 1 --call-graph none"] {
            let mut crowd = Crowd::start(&lab, 50);
            let tid = &crowd.busy_thread;
            let mut perfmon =
                Attached::start(&lab, &format!("{subcommand} -e faults -D -1 -t {tid}"));
            for request in ["ping", "enable", "disable", " ENABLE\r", "disable"] {
                perfmon.request(request);
                crowd.work();
            }
            drop(crowd);
            let said = perfmon.ended().stderr;
            let faults = match subcommand {
                "stat -j" => first_value(&json(&said)),
                _ => lab.report("--sort comm,symbol --no-inline")[0].row("in_busy").total as f64,
            };
            assert_near(subcommand, faults, 2000.0, 10.0);
        }
    }
}

#[test]
fn one_thread_runs_what_another_has_loaded_and_has_only_its_own_waits() {
    need!(perf_events());
    let lab = prepared(lab_with_plugins(""));
    lab.build("handover", "-pthread -ldl");
    for options in ["-e cpu-clock", "--wall"] {
        let mut process = Crowd::spawn(&mut lab.command("./handover"));
        let record = Attached::start(&lab, &format!("record {options} -t {}", process.busy_thread));
        process.work();
        record.ended();
        let rows = lab.report("--no-inline --sort tid,symbol").remove(0).rows;
        let has = |function| rows.iter().any(|row| row.symbol == function);
        assert!(has("other") && !has("first"), "{rows:?}");
        assert!(rows.iter().all(|row| row.tid.to_string() == process.busy_thread), "{rows:?}");
    }
}

#[test]
fn a_sleeping_process_counts_zero_for_as_long_as_a_command_or_a_duration_lasts() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let crowd = Crowd::start(&lab, 2);
    for limit in ["./toucher 5000", "--duration 50ms"] {
        let arguments = format!("stat -j -e faults -t {} {limit}", crowd.busy_thread);
        let counts = json(&lab.perfmon(&arguments).run().succeeds().stderr);
        assert_eq!(
            (first_value(&counts), &counts["events"][0]["status"]),
            (0.0, &"counted".into())
        );
        assert!(counts["user_time"].is_null());
    }
}

#[test]
fn a_process_that_is_gone_or_is_another_users_is_explained() {
    need!(perf_events(), needs::that(needs::is_root() && needs::paranoid() <= 2, "a second user"));
    let lab = prepared(Lab::new());
    let crowd = Crowd::start(&lab, 1);
    for subcommand in ["stat", "record"] {
        let attach =
            |pid| Lab::unprivileged().perfmon(&format!("{subcommand} -p {pid} true")).run();
        attach(crowd.process.id()).exits(125).says("another user");
        attach(i32::MAX as u32).exits(125).says("there is no process");
    }
}
