use super::{assert_line, runtimes, split, weight};
use crate::harness::needs::{self, perf_events, tool, x86_64};
use crate::harness::{Lab, Run, assert_near};

fn compile(lab: &Lab) {
    lab.source("Ledger.java");
    lab.sh("javac --release 11 Ledger.java");
}

#[test]
fn each_version_has_callers_inlined_methods_lines_and_native_callees() {
    need!(perf_events(), x86_64(), tool("javac"));
    let lab = Lab::new();
    compile(&lab);
    for java in runtimes("java") {
        let run = lab.record(&format!("-q {java} Ledger shares 1.5"));
        assert!(run.stdout.is_empty() && run.stderr.lines().all(|line| line.starts_with("note:")));
        let event = lab.report("").remove(0);
        assert_near(&java, split(&event, "Ledger.left", "Ledger.right"), 75.0, 15.0);
        // One has three times the instructions of the other.
        assert_near(&java, split(&event, "Ledger.post", "Ledger.audit"), 75.0, 12.0);
        assert!(event.row("Ledger.both").own < event.row("Ledger.both").total / 4, "{java}");
        assert_line(&lab, &event, "Ledger.left", "[java]", "left's call");

        lab.record(&format!("{java} Ledger native 0.7"));
        let stacks = lab.stacks("");
        let native = "java.util.zip.Deflater.deflateBytesBytes";
        let whole =
            weight(&stacks, &["JavaMain", "Ledger.main", "Ledger.compress", native, "deflate"]);
        assert!(whole > 0.8 * weight(&stacks, &["deflate"]), "{java}: {stacks:?}");
    }
}

#[test]
fn interpreted_methods_have_their_callers_for_every_user() {
    need!(perf_events(), x86_64(), tool("javac"));
    for lab in Lab::for_each_user() {
        compile(&lab);
        lab.record("java -Xint Ledger shares 1");
        let stacks = lab.stacks("");
        let whole = weight(&stacks, &["Ledger.main", "Ledger.spin", "Ledger.both", "Ledger.post"]);
        assert!(whole > 5e7 && whole == weight(&stacks, &["Ledger.post"]), "{stacks:?}");
    }
}

#[test]
fn a_running_vm_is_read_and_what_it_does_not_describe_is_said() {
    need!(perf_events(), x86_64(), tool("javac"));
    let lab = Lab::new();
    compile(&lab);
    let perfmon = lab.perfmon_path().display();
    lab.sh(&format!("java Ledger shares 300 & trap \"kill $!\" EXIT; sleep 2; {perfmon} record -p $! --duration 1"));
    assert!(weight(&lab.stacks(""), &["Ledger.main", "Ledger.left", "Ledger.both"]) > 0.0);
    lab.perfmon("report").run().succeeds().says("-XX:+DebugNonSafepoints");
}

#[test]
fn a_virtual_threads_callers_are_there_or_marked() {
    need!(perf_events(), x86_64(), tool("javac"));
    let lab = Lab::new();
    compile(&lab);
    let has_them =
        |java: &String| lab.command(java).args(["Ledger", "virtual"]).run().code == Some(0);
    let java = runtimes("java").into_iter().find(has_them);
    need!(needs::that(java.is_some(), "Java 21 or later"));
    lab.record(&format!("{} Ledger virtual", java.unwrap()));
    let mut stacks = lab.stacks("");
    assert!(weight(&stacks, &["Ledger.resume", "Ledger.spin"]) > 1e8);
    let outer = ["Ledger.serve", "[unknown Java frames]", "[truncated]"];
    stacks.retain(|(stack, _)| !stack.iter().any(|frame| outer.contains(&&**frame)));
    assert_eq!(weight(&stacks, &["Ledger.resume"]), 0.0, "{stacks:?}");
}
