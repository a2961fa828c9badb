//! What each backend could do on this machine. No device is opened, and nothing is counted.

use super::{dev_perfmon, powerquicc};
use crate::finding::Finding;

pub fn findings() -> Vec<Finding> {
    #[cfg(target_os = "linux")]
    let mut findings = super::perf_event::diagnostics::findings();
    #[cfg(not(target_os = "linux"))]
    let mut findings = vec![Finding::not_applicable("perf-events", "only Linux has them")];
    findings.extend([dev_perfmon::diagnostics::finding(), powerquicc::diagnostics::finding()]);
    findings
}
