//! Whether `/dev/perfmon` could be used. It is not opened, as that would lock out its other users.

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::DEFAULT_DEVICE;
use super::cpu::{Cpu, Model};
use crate::finding::Finding;

const NAME: &str = "dev-perfmon";

pub fn finding() -> Finding {
    if !cfg!(all(target_os = "freebsd", target_arch = "x86")) {
        return Finding::not_applicable(NAME, format!("only FreeBSD i386 has {DEFAULT_DEVICE}"));
    }
    let model = Cpu::choose(None).ok().map(|cpu| cpu.model);
    judge(model, access(DEFAULT_DEVICE, AccessFlags::R_OK | AccessFlags::W_OK))
}

fn judge(model: Option<Model>, access: Result<(), Errno>) -> Finding {
    match (model, access) {
        (None, _) => Finding::missing(
            NAME,
            "the driver knows only the Pentium, the P6 family and the K7, and this CPU is none of them",
            "use hwpmc(4) and pmcstat(8) instead",
        ),
        (_, Err(Errno::ENOENT)) => Finding::missing(
            NAME,
            format!("{DEFAULT_DEVICE} does not exist"),
            "build a kernel with `options PERFMON` and without `options SMP`",
        ),
        (_, Err(errno)) => {
            Finding::missing(NAME, format!("{DEFAULT_DEVICE}: {}", errno.desc()), "run as root")
        }
        (Some(Model::K7), Ok(())) => Finding::limited(
            NAME,
            "this is a K7, on which the stock driver panics the kernel",
            "use a driver with the K7 patch; if it offers only two counters, add `--cpu-model k7`",
        ),
        (Some(model), Ok(())) => Finding::ok(
            NAME,
            format!("this is a {}, and you may open {DEFAULT_DEVICE}", model.name()),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_obstacle_decides_the_remedy() {
        let remedy = |model, access| judge(model, access).remedy.unwrap_or_default();
        assert!(remedy(None, Err(Errno::ENOENT)).contains("hwpmc"));
        assert!(remedy(Some(Model::K7), Err(Errno::ENOENT)).contains("options PERFMON"));
        assert!(remedy(Some(Model::Pentium), Err(Errno::EACCES)).contains("root"));
        assert!(remedy(Some(Model::K7), Ok(())).contains("K7 patch"));
        assert_eq!(remedy(Some(Model::PentiumIII), Ok(())), "");
    }
}
