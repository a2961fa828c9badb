//! What this process is allowed, so that nobody is advised to get what they have.

use std::fs;
use std::path::Path;

use nix::unistd::geteuid;

/// Its name, and the bits of which any will do.
#[derive(Clone, Copy)]
pub struct Capability(pub &'static str, pub u64);

pub const SYS_ADMIN: Capability = Capability("SYS_ADMIN", 1 << 21);
pub const PERFMON: Capability = Capability("PERFMON", 1 << 38 | SYS_ADMIN.1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Rights {
    pub is_root: bool,
    /// The capabilities held there mean nothing to perf events.
    pub in_user_namespace: bool,
    pub capabilities: u64,
}

impl Rights {
    pub fn ours() -> Self {
        Self::under(Path::new("/"))
    }

    /// By the `proc` in that folder.
    pub fn under(root: &Path) -> Self {
        let read = |name| fs::read(root.join("proc/self").join(name)).unwrap_or_default();
        let [status, map] = ["status", "uid_map"].map(read);
        let [status, map] = [&status, &map].map(|bytes| String::from_utf8_lossy(bytes));
        let mask = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap_or("");
        Self {
            is_root: geteuid().is_root(),
            in_user_namespace: !map.is_empty()
                && !map.split_whitespace().eq(["0", "0", "4294967295"]),
            capabilities: u64::from_str_radix(mask.trim(), 16).unwrap_or(0),
        }
    }

    pub fn has(self, capability: Capability) -> bool {
        !self.in_user_namespace && self.capabilities & capability.1 != 0
    }

    /// Advice for a process that lacks `capability`.
    pub fn way_to(self, Capability(name, _): Capability) -> String {
        match self {
            Self { in_user_namespace: true, .. } => {
                "run as root outside this user namespace".into()
            }
            Self { is_root: true, .. } => {
                format!("run with CAP_{name} (docker run --cap-add {name})")
            }
            _ => "run as root".into(),
        }
    }
}
