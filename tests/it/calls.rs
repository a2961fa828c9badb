//! `perfmon calls`, with uprobes as root and with breakpoints as an ordinary user.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::harness::needs::{perf_events, that, tool, x86_64};
use crate::harness::{Finished, Lab, Run, assert_near, wait_until};

fn labs(flags: &str) -> Vec<Lab> {
    let labs = Lab::for_each_user();
    labs.iter().for_each(|lab| _ = lab.build("called", &format!("-pthread {flags}")));
    labs
}

fn document(lab: &Lab) -> Value {
    serde_json::from_slice(&fs::read(lab.path("calls.json")).unwrap()).unwrap()
}

/// The functions, by name.
fn measure(lab: &Lab, arguments: &str) -> (Vec<Value>, Finished) {
    let finished = lab.perfmon(&format!("calls -o calls.json {arguments}")).run().succeeds();
    let mut functions = document(lab)["functions"].as_array().unwrap().clone();
    functions.sort_by_key(|function| function["symbol"].to_string());
    (functions, finished)
}

fn only(lab: &Lab, arguments: &str) -> Value {
    let (functions, _) = measure(lab, arguments);
    assert_eq!(functions.len(), 1, "{functions:?}");
    functions[0].clone()
}

fn metric<'f>(function: &'f Value, name: &str) -> &'f Value {
    function["metrics"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

fn wall_time(function: &Value, statistic: &str) -> f64 {
    metric(function, "wall-time")[statistic].as_f64().unwrap()
}

/// Whether a record is lost depends on scheduling, and a call that it belonged to may have been any.
#[track_caller]
fn assert_calls(function: &Value, calls: u64, unfinished: u64) {
    let count = |name: &str| function[name].as_u64().unwrap();
    assert!(count("calls") == calls && function["exact"] == true, "{function}");
    assert!(
        (count("unfinished")..=count("unfinished") + count("lost")).contains(&unfinished),
        "{function}"
    );
    let timed = metric(function, "wall-time")["calls"].as_u64().unwrap();
    assert_eq!(timed + count("unfinished") + count("lost") + count("left_by_jump"), calls);
}

fn stack(call: &Value) -> Vec<&str> {
    call["stack"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn times_and_faults_are_those_that_the_program_knows() {
    need!(perf_events());
    for lab in labs("") {
        let (functions, finished) = measure(&lab, "-f spin ./called spin");
        assert_calls(&functions[0], 501, 0);
        let own_median: f64 = finished.stdout.trim().parse().unwrap();
        assert_near("the median", wall_time(&functions[0], "p50"), own_median, own_median / 10.0);
        assert!(functions[0]["too_short"] == false && wall_time(&functions[0], "probe_cost") > 0.0);

        let touch = only(&lab, "-f touch -e page-faults ./called touch");
        let faults = metric(&touch, "page-faults");
        assert!(faults["min"] == 25 && faults["p99"] == 25 && faults["sum"] == 1000, "{faults}");
    }
}

#[test]
fn the_slowest_call_has_its_whole_stack_and_a_cold_one_stands_apart() {
    need!(perf_events());
    for lab in labs("") {
        let serve = only(&lab, "-f serve ./called requests");
        assert_calls(&serve, 300, 0);
        let slow = serve["slowest"].as_array().unwrap().iter().find(|it| stack(it)[1] == "descend");
        let (time, stack) = slow.map(|it| (it["time"].as_f64().unwrap(), stack(it))).unwrap();
        assert_eq!(stack.iter().filter(|&&name| name == "descend").count(), 100, "{stack:?}");
        assert!(stack.contains(&"main") && stack.last() == Some(&"_start"), "{stack:?}");
        assert!(time > 899e6 && metric(&serve, "cpu-time")["max"].as_f64().unwrap() < time / 2.0);

        let first = &metric(&only(&lab, "-f serve ./called cold"), "wall-time").clone();
        assert!(first["cold_first_call"].as_f64().unwrap() > 199e6, "{first}");
        assert!(first["after_first_call"]["p50"].as_f64().unwrap() < 1e6, "{first}");
        lab.perfmon("calls -f serve ./called cold")
            .run()
            .says("The first call was cold")
            .says("100 calls");
    }
}

#[test]
fn threads_children_and_programs_behind_a_shell_are_counted_exactly() {
    need!(perf_events());
    for lab in labs("") {
        assert_calls(&only(&lab, "-f tiny ./called family"), 1400, 0);
        lab.sh("printf '#!/bin/sh\\n./called tiny 7\\nexec ./called tiny 50000' >script; chmod +x script");
        let tiny = only(&lab, "-f tiny ./script");
        assert_calls(&tiny, 50_007, 0);
        assert_eq!(tiny["too_short"], true);

        assert_calls(&only(&lab, "-f tiny env --block-signal=URG ./called tiny 9"), 9, 0);

        lab.build("called", "-pthread -static");
        assert_calls(&only(&lab, "-f tiny ./called family"), 1400, 0);
    }
}

#[test]
fn recursion_loops_and_coroutines_pair_each_exit_with_its_entry() {
    need!(perf_events());
    for lab in labs("") {
        assert_calls(&only(&lab, "-f recurse ./called recurse"), 500, 0);
        assert_calls(&only(&lab, "-f count_down ./called loop"), 10, 0);
        assert_calls(&only(&lab, "-f count_then_jump ./called loop"), 10, 9);
        assert_calls(&only(&lab, "-f yield ./called coroutines"), 100, 1);
    }
}

#[test]
fn a_tail_call_is_part_of_the_call_or_the_call_is_not_timed() {
    need!(perf_events());
    for lab in labs("") {
        for name in ["by_name", "into_library"] {
            let function = only(&lab, &format!("-f {name} ./called tails"));
            assert_calls(&function, 10, 0);
            assert!(wall_time(&function, "min") > 1.9e6, "{function}");
        }
        let (functions, _) = measure(&lab, "-f by_name -f serve ./called tails");
        assert_calls(&functions[0], 10, 0);
        assert_calls(&functions[1], 20, 0);

        assert_eq!(only(&lab, "-f either ./called dispatch")["left_by_jump"], 5);
        let function = only(&lab, "-f by_pointer ./called tails");
        assert!(function["left_by_jump"] == 10 && metric(&function, "wall-time")["p50"].is_null());
        lab.perfmon("calls --budget by_pointer.max<1s ./called tails").run().exits(125);
    }
}

#[test]
fn a_call_that_never_returns_is_unfinished() {
    need!(perf_events(), tool("c++"));
    for lab in labs("") {
        assert_calls(&only(&lab, "-f may_jump ./called jumps"), 100, 25);
        assert_calls(&only(&lab, "-f may_exit ./called exit"), 10, 1);

        lab.source("called.cpp");
        lab.sh("c++ -O2 -g -o till called.cpp");
        let (functions, finished) = measure(&lab, "-f Till::add ./till");
        finished.says("25 caught");
        assert_eq!(functions[0]["symbol"], "shop::Till::add(char const*)");
        assert_calls(&functions[0], 25, 0);
        assert_calls(&functions[1], 100, 25);
        assert_calls(&only(&lab, "-f shop::Till::add(int) ./till"), 100, 25);
    }
}

#[test]
fn go_calls_survive_growing_stacks_and_changing_threads() {
    need!(perf_events(), tool("go"));
    for lab in Lab::for_each_user() {
        lab.source("called.go");
        lab.sh("export GOCACHE=$PWD/go-cache GOPATH=$PWD/go
            go build -o whole called.go; go build -ldflags=-s -o stripped called.go");
        for program in ["./whole", "./stripped"] {
            let (functions, finished) = measure(&lab, &format!("-f main.grow {program}"));
            assert_calls(&functions[0], 1600, 0);
            finished.says("9800");

            let handle = only(&lab, &format!("-f main.handle {program}"));
            assert_calls(&handle, 40, 8);
            assert!(
                wall_time(&handle, "min") > 1.9e6 && metric(&handle, "cpu-time")["sum"].is_null()
            );
            assert_eq!(stack(&handle["slowest"][0])[..2], ["main.handle", "main.try"]);
            lab.perfmon(&format!("calls -f main.twice {program}"))
                .run()
                .exits(2)
                .says("(main.handle)");
        }
    }
}

#[test]
fn a_library_is_probed_before_its_constructor_runs_or_the_count_is_marked() {
    need!(perf_events());
    for lab in labs("-DLOADS -ldl") {
        lab.sh("cc -O2 -g -DLIBRARY -shared -fPIC -o libcalled.so called.c");
        let function = only(&lab, "-f loaded_later ./called load");
        assert_calls(&function, 42, 0);
        assert_eq!(function["dso"], "libcalled.so");

        lab.sh("echo 'static __attribute__((used)) int rand(void) { return 4; }' |
            cc -O2 -shared -fPIC -x c -o libnamesake.so -");
        let (functions, _) = measure(&lab, "-f rand ./called namesake");
        assert_calls(functions.iter().find(|it| it["dso"] == "libc.so.6").unwrap(), 2, 0);

        assert_eq!(only(&lab, "-f loaded_later ./called load 1")["exact"], false);
        lab.perfmon("calls --budget loaded_later.calls<100 ./called load 1").run().exits(125);
        lab.perfmon("calls -f loaded_latter ./called load")
            .run()
            .exits(2)
            .says("did you mean loaded_later?");
    }
}

#[test]
fn a_name_that_has_no_calls_to_measure_is_explained_before_the_program_runs() {
    need!(perf_events(), tool("c++"));
    for lab in labs("") {
        let explained =
            |name: &str| lab.perfmon(&format!("calls -f {name} ./called inlined")).run();
        explained("dissolved").exits(2).says("inlined everywhere").says("(host)");
        explained("partly").succeeds().says("1 call\n").says("also inlined into host");

        lab.source("called.cpp");
        lab.sh("c++ -O2 -o till called.cpp; strip -o stripped till");
        let misspelt = lab.perfmon("calls -f shop::Till::ad ./till").run().exits(2);
        assert_eq!(misspelt.says("did you mean shop::Till::add?").stdout, "");
        lab.perfmon("calls -f Till::add ./stripped").run().exits(2).says("only exported symbols");
    }
}

#[test]
fn functions_of_one_name_are_told_apart_as_in_reports() {
    need!(perf_events());
    let lab = Lab::new();
    lab.sh("for it in a b; do
            echo \"static __attribute__((noipa)) void helper(void) { __asm__(\\\"nop\\\"); }
                void $it(int n) { while (n--) helper(); }\" >$it.c
        done
        echo 'void a(int), b(int); int main(void) { a(3); b(5); }' >main.c
        cc -O2 -g -o two a.c b.c main.c");
    let (functions, _) = measure(&lab, "-f helper ./two");
    assert_eq!(
        Vec::from_iter(functions.iter().map(|it| &it["symbol"])),
        ["helper [a.c]", "helper [b.c]"]
    );
    assert_calls(&functions[0], 3, 0);
    lab.perfmon("calls -f").args(["helper [b.c]", "./two"]).run().succeeds().says("5 calls");
}

#[test]
fn a_program_that_is_overwritten_in_place_gets_probes_of_its_own() {
    need!(perf_events());
    for lab in labs("") {
        lab.sh("sed 's/sink++; }/sink--; }/' called.c >other.c; cc -O2 -g -fomit-frame-pointer -pthread -o other other.c");
        let script = "cp called x; ./x tiny 3; cp other x; ./x tiny 3";
        lab.perfmon("calls -o calls.json -f tiny sh -c").arg(script).run().succeeds();
        document(&lab)["functions"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|it| assert_calls(it, 3, 0));
    }
}

#[test]
fn past_its_breakpoints_a_user_is_refused_and_root_is_not() {
    need!(perf_events(), x86_64());
    for lab in labs("") {
        let mut many = lab.perfmon("calls -f may_* -f tiny -f spin ./called spin");
        match lab.is_root() {
            true => _ = many.run().succeeds().says("501 calls"),
            false => assert_eq!(
                many.run().exits(125).says("hardware breakpoints").says("4 free").stdout,
                ""
            ),
        }
    }
}

#[test]
fn a_budget_holds_or_breaks_and_the_commands_status_comes_first() {
    need!(perf_events());
    for lab in labs("") {
        let judge =
            |budget: &str| lab.perfmon(&format!("calls --budget {budget} ./called touch")).run();
        judge("touch.p50<10s").succeeds().says("ok: touch.p50 is");
        judge("touch.page-faults.max<=25").succeeds();
        judge("touch.page-faults.min<25").exits(3).says("budget broken");
        judge("touch.calls>40").exits(3).says("touch.calls is 40");
        judge("tiny.p99<1s").exits(125).says("not measured in any call");
        judge("touch.p99<5").exits(2);
        lab.perfmon("calls --duration 2 --budget may_hang.max<500ms ./called hang")
            .run()
            .exits(125);
        lab.perfmon("calls --budget partly.calls<2 ./called inlined").run().exits(125);
        lab.perfmon("calls --budget tiny.calls<1 sh -c")
            .arg("./called tiny 1; exit 7")
            .run()
            .exits(7);
        lab.perfmon("calls -f tiny ./absent").run().exits(127);
    }
}

/// `./called obey`, which makes calls when it is told to.
struct Obedient(Child, BufReader<ChildStdout>);

impl Obedient {
    fn start(lab: &Lab) -> Self {
        let mut command = lab.command("./called");
        let mut child =
            command.arg("obey").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut obedient = Self(child, answers);
        obedient.call(0);
        obedient
    }

    /// Returns how many calls it has made in all.
    fn call(&mut self, times: u64) -> u64 {
        writeln!(self.0.stdin.as_ref().unwrap(), "{times}").unwrap();
        let mut answer = String::new();
        self.1.read_line(&mut answer).unwrap();
        answer.trim().parse().unwrap()
    }

    /// A thread is traced once it has its probes.
    fn attach(&self, lab: &Lab) -> Child {
        let arguments = format!("calls -f tiny -o calls.json -p {}", self.0.id());
        let perfmon = lab.perfmon(&arguments).spawn().unwrap();
        let status = || fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        wait_until("it is traced", || !status().contains("TracerPid:\t0"));
        perfmon
    }

    fn finish(mut self) {
        drop(self.0.stdin.take());
        assert!(self.0.wait().unwrap().success());
    }
}

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

fn may_trace_others() -> Result<(), String> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or("0".into());
    that(scope.trim() == "0", "kernel.yama.ptrace_scope at 0")
}

#[test]
fn a_running_process_is_measured_and_left_as_it_was() {
    need!(perf_events(), may_trace_others());
    for lab in labs("") {
        let mut program = Obedient::start(&lab);
        program.call(5);
        let mut perfmon = program.attach(&lab);
        program.call(30);
        send(&perfmon, Signal::SIGINT);
        assert!(perfmon.wait().unwrap().success());
        assert_calls(&document(&lab)["functions"][0], 130, 0);
        assert_eq!(program.call(1), 105 + 130 + 101);
        program.finish();
    }
}

#[test]
fn lost_records_leave_the_count_exact_and_pair_nothing_wrongly() {
    need!(perf_events(), may_trace_others());
    for lab in labs("") {
        let mut program = Obedient::start(&lab);
        let mut perfmon = program.attach(&lab);
        send(&perfmon, Signal::SIGSTOP);
        let state = || fs::read_to_string(format!("/proc/{}/stat", perfmon.id())).unwrap();
        wait_until("perfmon has stopped", || state().contains(") T "));
        // A negative number starts no thread, which would have to wait for perfmon.
        writeln!(program.0.stdin.as_ref().unwrap(), "-30000").unwrap();
        program.1.read_line(&mut String::new()).unwrap();
        send(&perfmon, Signal::SIGCONT);
        program.call(10);
        send(&perfmon, Signal::SIGINT);
        assert!(perfmon.wait().unwrap().success());
        let tiny = &document(&lab)["functions"][0];
        assert_calls(tiny, 30_110, 0);
        assert!(tiny["lost"].as_u64() > Some(10_000) && tiny["unfinished"] == 0, "{tiny}");
        program.finish();
    }
}

#[test]
fn the_program_outlives_a_killed_perfmon_and_no_probe_does() {
    need!(perf_events(), may_trace_others(), tool("unshare"));
    for lab in labs("") {
        let mut program = Obedient::start(&lab);
        let mut perfmon = program.attach(&lab);
        let has_probes = |perfmon: &Child| {
            let list =
                "unshare -m sh -c 'mkdir -p t && mount -t tracefs none t && cat t/uprobe_events'";
            lab.sh(list).stdout.contains(&format!("perfmon_{}_", perfmon.id()))
        };
        program.call(10);
        assert!(!lab.is_root() || has_probes(&perfmon));
        perfmon.kill().unwrap();
        perfmon.wait().unwrap();
        assert_eq!(program.call(10), 220);
        program.finish();
        wait_until("the probes are gone", || !lab.is_root() || !has_probes(&perfmon));
    }
}
