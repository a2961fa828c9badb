use super::{assert_line, runtimes, split, weight};
use crate::harness::needs::{perf_events, tool, x86_64};
use crate::harness::{Lab, assert_near};

#[test]
fn each_version_has_callers_inlined_functions_lines_and_native_callees() {
    need!(perf_events(), x86_64(), tool("node"));
    let lab = Lab::new();
    lab.source("ledger.js");
    for node in runtimes("node") {
        lab.record(&format!("{node} ledger.js shares 1.5"));
        let event = lab.report("").remove(0);
        assert_near(&node, split(&event, "Ledger.post", "Ledger.audit"), 75.0, 15.0);
        assert!(event.row("mix").own > event.row("spin").total / 2, "{node}");
        assert_line(&lab, &event, "mix", "[js]", "Math.imul");

        lab.record(&format!("{node} --no-sparkplug ledger.js shares 0.5"));
        assert_line(&lab, &lab.report("")[0], "Ledger.post", "[js]", "post's call");

        lab.record(&format!("{node} ledger.js native 0.7"));
        let stacks = lab.stacks("");
        let whole = weight(&stacks, &["(top level)", "compress", "zlibBufferSync", "deflate"]);
        assert!(whole > 0.5 * weight(&stacks, &["deflate"]), "{node}: {stacks:?}");
    }
    assert_eq!(lab.sh("ls").stdout, "ledger.js\nperfmon.data\nperfmon.data.old\n");
}
