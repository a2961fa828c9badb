//! The commands of perf's tutorials, typed to perfmon. Each works, or says what to type instead.

use std::process::Stdio;

use crate::completions::fake_tracefs;
use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run};

/// In order, as later ones read what earlier ones recorded, with something that each prints.
const WORKING: &[(&str, &str)] = &[
    ("list", "page-faults"),
    ("list cache", "L1-dcache-load-misses"),
    ("list hw sw", "task-clock"),
    ("stat -B $WORK", "task-clock"),
    ("stat -d -r 2 $WORK", "2 runs"),
    ("stat -e cycles:u,instructions:u,faults -x, $WORK", ",faults"),
    ("stat -e L1-dcache-loads,LLC-load-misses,cs -- $WORK", "LLC-load-misses"),
    ("stat -e cycles:uk,cycles:h,cycles:H,cycles:G $WORK", "cycles:G"),
    ("stat -B -e cycles,cycles,faults,faults $WORK", "faults"),
    ("stat -e dTLB-loads,dTLB-load-misses,dTLB-prefetch-misses $WORK", "dTLB-prefetch-misses"),
    ("stat -e LLC-loads,LLC-load-misses,LLC-stores,LLC-prefetches $WORK", "LLC-prefetches"),
    ("stat -e duration_time,user_time $WORK", "user_time"),
    ("stat --json-output $WORK", "\"schema\""),
    ("stat --null -r 2 $WORK", "2 runs"),
    ("stat --timeout 50 sleep 1000", "task-clock"),
    ("stat --log-fd 1 --pfm-events faults -x, $WORK", ",faults"),
    ("stat --all-user -x, $WORK", ",page-faults:u,"),
    ("stat --dry-run --all-kernel -e faults", "exclude_user"),
    ("stat --dry-run -G a -e cs -e faults", "cgroup a"),
    ("stat --dry-run -e cs -e faults -G a", "cgroup a"),
    ("record --dry-run --all-user -e cpu-clock -k mono --sample-cpu -zz", "exclude_kernel"),
    ("stat -p $PID sleep 0.1", "task-clock"),
    ("stat -I 50 -t $PID sleep 0.1", "task-clock"),
    ("record -F 99 -p $PID -g -- sleep 0.1", "perfmon.data"),
    ("record -F99 -e cpu-clock -e cs -g -T $WORK", "perfmon.data"),
    ("record -e minor-faults -c 1 -z -N $WORK", "perfmon.data"),
    ("record -F 997 --call-graph dwarf,16384 -g $WORK", "perfmon.data"),
    ("record --call-graph=dwarf $WORK thrice over", "perfmon.data"),
    ("report --stdio", "burn"),
    ("report -n --stdio -f", "Samples"),
    ("report --header", "# command : ./work"),
    ("report --header-only", "# command : ./work"),
    ("script --header-only", "# command : ./work"),
    ("report -G --no-children --stdio-color never", "Total"),
    ("report --sort=tgid", "PID"),
    ("report --sort=dso", "work"),
    ("report --sort=cpu", "CPU"),
    ("report --no-children -s comm,dso,sym", "burn"),
    ("report -g graph,0.5,caller", "main"),
    ("report --stdio -g none --percent-limit 1 --dsos=work", "burn"),
    ("script --header", "# event : "),
    ("script --header -F comm,pid,tid,cpu,time,event,ip,sym,dso", " burn ("),
    ("script -F +pid", " burn ("),
    ("script --force --no-inline", "burn"),
    ("annotate --stdio --source", "burn"),
    ("annotate --stdio2 -d work -s burn", "burn"),
    ("annotate -d ./work", "burn"),
    ("diff", "burn"),
    ("top -F 49 -d 0.05 --stdio $WORK thrice over", "Self"),
    ("help record", "--call-graph"),
    ("stat --dry-run -a sleep 5", "task-clock"),
    ("stat --dry-run -e r003c -I 1000 -a", "0x000000000000003c"),
    ("stat --dry-run -B -e cycles:u -a -C 0 sleep 5", "cycles:u"),
    ("record --dry-run -F 99 -ag -- sleep 10", "99"),
    ("record --dry-run -F 99 -e cpu-clock --cgroup=docker/1d56 -a -- sleep 10", "cpu-clock"),
    ("record --dry-run -e L1-dcache-load-misses -c 10000 -ag -- sleep 5", "10000"),
    ("record --dry-run -e context-switches -c 1 -ag -T", "context-switches"),
    ("record --dry-run -e migrations -a -- sleep 10", "migrations"),
    ("record --dry-run -e cycles:up -a -- sleep 5", "precise_ip"),
];

const REDIRECTED: &[(&str, &str)] = &[
    ("probe --add tcp_sendmsg", "perfmon record -e probe:NAME"),
    ("trace ls", "script -F +trace"),
    ("sched record -- sleep 1", "perfmon record --wall"),
    ("lock contention", "perfmon record --wall"),
    ("mem record ls", "-e cache-misses"),
    ("c2c report", "-e cache-misses"),
    ("evlist -v", "perfmon report --header"),
    ("buildid-list -i perf.data", "--sort dso"),
    ("buildid-cache --add node", "contains its symbols"),
    ("archive", "copy it as it is"),
    ("inject --jit -i perf.data", "JIT"),
    ("inject -v -s -i perf.data.raw -o perf.data", "perfmon record --wall"),
    ("bench sched pipe", "perfmon compare"),
    ("version", "perfmon --version"),
    ("top -F 49", "the whole machine with -a"),
    ("top -F 49 -ns comm,dso", "perfmon report -n --sort comm,dso"),
    ("top --delay 5 true", "-d sets the time between refreshes"),
    ("stat record true", "only perf has `stat record`"),
    ("stat rep", "only perf has `stat record`"),
    ("stat --dry-run -e cs -G a -e faults", "put -G last"),
    ("stat -r 0 true", "until Ctrl-C"),
    ("stat --all-user -e cs,faults:k true", "faults:k names another mode"),
    ("stat --rep 2 true", "in full: --repeat"),
    ("record --all-user true", "-e cycles:u"),
    ("record -z3 true", "takes no level"),
    ("record --compression-level=3 true", "takes no level"),
    ("record -z --no-compress true", "cannot be used with"),
    ("record --debuginfod=urls true", "DEBUGINFOD_URLS"),
    ("record --call-graph fp,32 true", "only perf takes a depth"),
    ("record -m 8,8 true", "give one size"),
    ("record -D 10-20,30-40 true", "give one delay"),
    ("stat -i true", "--no-inherit"),
    ("record --timeout=500 true", "--duration"),
    ("stat -vv true", "--dry-run"),
    ("record -b true", "-e branch-misses"),
    ("record -r 50 true", "--repeat"),
    ("record -s true", "--sort tid"),
    ("record -k realtime true", "leave it out"),
    ("record --off-cpu true", "--wall"),
    ("record --call-graph lbr true", "use fp"),
    ("record -f true", "FILE.old"),
    ("record -A true", "merges recordings"),
    ("record -g dwarf true", "write --call-graph dwarf"),
    ("record -F99 -e cpu-clock/max-stack=2/ -e cs/max-stack=5/ -g true", "depth cannot be limited"),
    ("record -e cs/call-graph=no/ true", "with --call-graph"),
    ("record -e cs/depth=5/ true", "period, freq"),
    ("record -e cs/peroid=5/ true", "did you mean period?"),
    ("record -e sched:sched_switch/max-stack=5/ true", "write sched:sched_switch alone"),
    ("report --stdio -n -g folded", "--format folded"),
    ("report -g fractal", "-g graph"),
    ("report -g graph,0.5,caller,function,count", "-n adds sample counts"),
    ("report -g graph,0.5,10,callee", "leave out the second number"),
    ("report perf.data", "named with -i"),
    ("report --comms file://names", "paste -sd, names"),
    ("report --dsos file://names", "paste -sd, names"),
    ("report --time 10%/2", "one range of times"),
    ("report -s overhead,sym", "ranked by cost anyway"),
    ("report -s +cpu", "without a +"),
    ("script -F +dsoff", "does not have the field dsoff"),
    ("report -k vmlinux", "leave it out"),
    ("report -t ,", "--format csv"),
    ("script -F sw:comm,time", "pick an event with -e"),
    ("script -F comm,+pid", "give every field a + or -"),
    ("script -F comm,sym", "add ip"),
    ("script -F ip,symoff", "add sym"),
    ("script -F comm -F -comm", "nothing to print"),
    ("script -F symbol", "the fields are comm, pid"),
    ("script -f comm,pid,tid,cpu,time,event,ip,sym,dso", "fields with -F"),
    ("script --show-mmap-events", "only samples"),
    ("script -D", "perf report -D"),
    ("script report flamegraph", "perfmon report -o flame.html"),
    ("annotate -l", "--asm"),
    ("diff -c ratio", "both costs"),
    ("list --details", "--dry-run"),
];

#[test]
fn what_perfmon_has_works_as_typed() {
    need!(perf_events(), tool("cc"));
    let lab = Lab::new();
    let source = "__attribute__((noinline)) void burn(void) { for (volatile int i = 0; i < 100000000; i++); }
                  int main(int argc, char **argv) { while (argc--) burn(); return 0; }";
    std::fs::write(lab.path("work.c"), source).unwrap();
    lab.sh("cc -O1 -g -o work work.c");
    // It ends when its input closes, which a panic does too.
    let mut running = lab.command("cat").stdin(Stdio::piped()).spawn().unwrap();
    for (line, printed) in WORKING {
        let line = line.replace("$WORK", "./work").replace("$PID", &running.id().to_string());
        println!("perfmon {line}");
        lab.perfmon(&line).run().succeeds().says(printed);
    }
    running.wait().unwrap();
    lab.perfmon("report -i perf.data").run().exits(1).says("writes perfmon.data");
}

#[test]
fn what_it_lacks_says_what_to_type() {
    let lab = Lab::new();
    for (line, advice) in REDIRECTED {
        lab.perfmon(line).run().exits(2).says(advice);
    }
}

#[test]
fn a_recording_is_read_as_in_perf_or_with_a_note() {
    need!(perf_events(), tool("cc"));
    let lab = Lab::new();
    lab.build("short_threads", "-pthread").record("-F 10k ./short_threads");
    let run = |line: &str| lab.perfmon(line).run().succeeds();

    run("report --sort pid").says("use --sort tid");
    assert!(!run("report --sort pid,tid").stdout.contains("use --sort tid"));
    lab.perfmon("report --symfs .,flat").run().exits(2).says("takes no layout");

    let times = |options: &str| run(&format!("script -F time --ns {options}")).stdout;
    let all = times("");
    let time = all.lines().nth(2).unwrap().trim().trim_end_matches(':');
    assert!(times(&format!("--time 0,{time}")).contains(time));
    assert!(times(&format!("--time {time},0")).ends_with(&all[all.find(time).unwrap()..]));

    let perfmon = lab.perfmon_path().display();
    let piped = lab.sh(&format!("yes | '{perfmon}' report"));
    assert!(piped.stderr.contains("give -i -") && !run("report").stderr.contains("give -i -"));
}

#[test]
fn tracepoints_that_are_not_there_say_why() {
    need!(tool("cc"));
    let lab = Lab::new();
    let run =
        |tracepoints: &[&str], line| lab.perfmon(line).envs(fake_tracefs(&lab, tracepoints)).run();
    run(&[], "list sched:*").exits(1).says("`perfmon doctor` says why");
    run(&[], "list cycles:u").exits(1).says("`perfmon list cycles`");
    let some = &["sched/sched_switch"];
    run(some, "list sched:*").succeeds().says("sched:sched_switch");
    run(some, "list ext4:*").exits(1).says("`perfmon list` shows them all");
    run(some, "record -e probe:not_defined true").exits(2).says("`perf probe` defines one");
    run(some, "record -e sdt_absent:request true").exits(2).says("-x BINARY sdt_absent:request");
}
