use super::{assert_line, runtimes, split, weight};
use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Lab, Run, assert_near};

fn for_each_user() -> Vec<Lab> {
    let labs = Lab::for_each_user();
    labs.iter().for_each(|lab| lab.source("ledger.py"));
    labs
}

fn lab() -> Lab {
    let lab = Lab::new();
    lab.source("ledger.py");
    lab
}

#[test]
fn each_version_has_true_shares_lines_and_native_callees() {
    need!(perf_events(), tool("python3"));
    let lab = lab();
    for python in runtimes("python3") {
        let said = lab.record(&format!("{python} ledger.py shares 1")).stdout;
        let truth = said.split_whitespace().nth(1).unwrap().parse().unwrap();
        let event = lab.report("").remove(0);
        assert_near(&python, split(&event, "Ledger.post", "Ledger.audit"), truth, 6.0);
        assert_line(&lab, &event, "Ledger.post", "[python]", "post's call");
        assert!(event.row("spin").own > event.row("spin").total / 2, "{python}");

        lab.record(&format!("{python} ledger.py native 0.7"));
        let stacks = lab.stacks("");
        let whole = weight(
            &stacks,
            &[
                "<module>",
                "native",
                "BaseEventLoop.run_forever",
                "serve",
                "words",
                "größe",
                "deflate",
            ],
        );
        assert!(whole > 0.5 * weight(&stacks, &["deflate"]), "{python}: {stacks:?}");
        assert_eq!(whole, weight(&stacks, &["größe", "deflate"]), "{python}");
    }
}

#[test]
fn no_function_gets_a_caller_that_did_not_call_it() {
    need!(perf_events(), tool("python3"));
    for lab in for_each_user() {
        lab.perfmon("record -e cpu-clock sh -c")
            .arg("python3 ledger.py workers 2; true")
            .run()
            .succeeds();
        let stacks = lab.stacks("");
        let [right, wrong] = [["left", "right"], ["right", "left"]].map(|[one, other]| {
            weight(&stacks, &["workers", one, "left_leaf"])
                + weight(&stacks, &["workers", other, "right_leaf"])
        });
        assert!(right > 1e8 && wrong == 0.0, "{stacks:?}");
        assert!(weight(&stacks, &["Thread.run", "shares", "Ledger.post"]) > 1e8, "{stacks:?}");
    }
}

#[test]
fn code_that_takes_the_address_of_other_code_has_its_own_name() {
    need!(perf_events(), tool("python3"));
    let lab = lab();
    lab.record("python3 ledger.py replaced 2");
    let mut rows = lab.report("").remove(0).rows;
    rows.retain(|row| row.symbol.starts_with("made_"));
    // Each runs for 100 ms.
    assert!(rows.len() > 12 && rows.iter().all(|row| row.total < 130_000_000), "{rows:?}");
}

#[test]
fn names_outlive_the_script_and_the_interpreters_frames_can_be_shown() {
    need!(perf_events(), tool("python3"));
    let lab = lab();
    lab.record("python3 ledger.py shares 0.5");
    lab.perfmon("annotate Ledger.post").run().succeeds().says("post's call");
    lab.sh("rm ledger.py");
    let evaluated = ["Ledger.post", "spin", "_PyEval_EvalFrameDefault"];
    assert_eq!(weight(&lab.stacks(""), &evaluated), 0.0);
    assert!(weight(&lab.stacks("--interpreter-frames"), &evaluated) > 1e8);
}

#[test]
fn top_and_waits_have_them_too() {
    need!(perf_events(), tool("python3"));
    for lab in for_each_user() {
        lab.perfmon("top -d 60 python3 ledger.py shares 0.5").run().succeeds().says("[python]");
        lab.perfmon("record --wall python3 ledger.py nap 1").run().succeeds();
        assert_near(
            "the nap",
            weight(&lab.stacks(""), &["<module>", "nap", "[waiting]"]),
            1e9,
            1e8,
        );
    }
}

#[test]
fn a_process_in_a_pid_namespace_has_them() {
    let lab = lab();
    let unshares =
        lab.command("unshare").args(["-pf", "true"]).output().is_ok_and(|it| it.status.success());
    need!(
        perf_events(),
        tool("python3"),
        needs::that(unshares, "the right to make a pid namespace")
    );
    lab.record("unshare -pf python3 ledger.py workers 1");
    let stacks = lab.stacks("");
    assert!(weight(&stacks, &["left_leaf"]) > 0.0 && weight(&stacks, &["Ledger.post"]) > 0.0);
}

#[test]
fn frames_that_cannot_be_read_are_said_to_be_unknown() {
    need!(perf_events(), tool("python3"));
    let lab = lab();
    lab.record("-F 10k python3 ledger.py shares 0.3");
    let report = lab.perfmon("report").run().succeeds().says("[unknown Python frames]");
    assert!(report.says("_PyEval_EvalFrameDefault").stdout.contains("10,000 samples a second"));
    lab.record("--no-symbols python3 ledger.py shares 0.3");
    lab.perfmon("report").run().succeeds().says("Python functions are not shown");
}

#[test]
fn a_program_that_only_looks_like_python_is_not_misread() {
    need!(perf_events());
    let lab = Lab::new();
    for minor in [11, 99] {
        lab.build("false_python", &format!("-rdynamic -DMINOR={minor}")).record("./false_python");
        let event = lab.report("").remove(0);
        assert!(event.share("_PyEval_EvalFrameDefault") > 80.0);
        assert!(
            event
                .rows
                .iter()
                .all(|row| row.dso != "[python]" || row.symbol.starts_with("[unknown"))
        );
    }
    lab.perfmon("report").run().succeeds().says("CPython 3.9 to");
}
