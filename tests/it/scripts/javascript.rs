use super::{assert_line, runtimes, split, weight};
use crate::harness::needs::{perf_events, tool, x86_64};
use crate::harness::{Lab, Run, assert_near};

#[test]
fn each_version_has_callers_inlined_functions_lines_and_native_callees() {
    need!(perf_events(), x86_64(), tool("node"));
    let lab = Lab::new();
    lab.source("ledger.js");
    for node in runtimes("node") {
        lab.record(&format!("{node} ledger.js shares 1.5"));
        let event = lab.report("").remove(0);
        assert_near(&node, split(&event, "Ledger.post", "Ledger.audit"), 75.0, 15.0);
        // How much of it V8 leaves with the line of the call differs from one compilation to the next.
        assert!(event.row("mix").own > event.row("spin").total / 100, "{node}");
        assert_line(&lab, &event, "mix", "[js]", "Math.imul");

        lab.record(&format!("{node} --no-sparkplug ledger.js shares 0.5"));
        assert_line(&lab, &lab.report("")[0], "Ledger.post", "[js]", "post's call");

        lab.record(&format!("{node} ledger.js native 0.7"));
        let stacks = lab.stacks("");
        let whole = weight(&stacks, &["(top level)", "compress", "zlibBufferSync", "deflate"]);
        assert!(whole > 0.5 * weight(&stacks, &["deflate"]), "{node}: {stacks:?}");
    }
    // Thousands of functions in every tier, and in every part of V8's pages of code.
    let many = "const f = [x => x]; for (let i = 0; i < 3000; i++) f.push(eval(`(function f${i}(x) { return f[${i % 9 ? i : 0}](x) + Math.sqrt(x) })`));
        for (const end = Date.now() + 1500; Date.now() < end;) f.forEach(g => g(2))";
    for node in runtimes("node") {
        lab.perfmon(&format!("record -e cpu-clock {node} -e")).arg(many).run().succeeds();
        let stacks = lab.stacks("");
        let unknown = weight(&stacks, &["[unknown JavaScript frames]"]);
        assert!(unknown < 0.15 * weight(&stacks, &["(top level)"]), "{node}: {unknown}");
    }
    assert_eq!(lab.sh("ls").stdout, "ledger.js\nperfmon.data\nperfmon.data.old\n");
}
