//! Whether the block could be reached, from the device tree and from permissions alone.

use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::access::PHYSICAL_MEMORY;
use super::device_tree::{self, Soc};
use super::uio;
use crate::finding::Finding;

const NAME: &str = "powerquicc";

pub fn finding() -> Finding {
    let Some(Soc { chip, block_address, .. }) = device_tree::find_soc(Path::new(device_tree::ROOT))
    else {
        return Finding::not_applicable(NAME, "this machine is not a PowerQUICC III (MPC85xx)");
    };
    let Some(address) = block_address else {
        return Finding::missing(
            NAME,
            format!("the device tree of this {chip} gives no address for the performance monitor"),
            "make the soc node's `ranges` cover the whole CCSR space",
        );
    };
    let uio = uio::find(address);
    let path = uio.as_deref().unwrap_or(Path::new(PHYSICAL_MEMORY));
    let place =
        format!("the {chip}'s performance monitor is at {address:#x} in {}", path.display());
    match access(path, AccessFlags::R_OK | AccessFlags::W_OK) {
        Ok(()) if uio.is_some() => Finding::ok(NAME, place),
        Ok(()) => Finding::limited(
            NAME,
            format!("{place}, which has no interrupt, so sampling polls for overflows"),
            "give the monitor a UIO device",
        ),
        Err(errno) => Finding::missing(
            NAME,
            format!("{place}: {}", errno.desc()),
            match errno {
                Errno::ENOENT => "give the monitor a UIO device, or the kernel CONFIG_DEVMEM",
                _ if nix::unistd::geteuid().is_root() => {
                    "have the container or security module allow the device"
                }
                _ => "run as root, or as a user who may write to the monitor's UIO device",
            },
        ),
    }
}
