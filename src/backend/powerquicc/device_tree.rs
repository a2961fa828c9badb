//! What the device tree says of the chip: which it is, where the block lies and how fast it runs.

use std::fs;
use std::path::{Path, PathBuf};

use super::registers::BLOCK_OFFSET;

pub const ROOT: &str = "/proc/device-tree";
/// Only these units are named after the very chip they are in. Others, such as PCI and DMA, also
/// claim to be compatible with the first chip that had them.
const TELLING_UNITS: [&str; 4] = ["immr", "ecm", "memory-controller", "l2-cache-controller"];

/// The system-on-chip node of an MPC85xx.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Soc {
    pub node: PathBuf,
    /// Such as "mpc8555".
    pub chip: String,
    /// The block's physical address, if the node's `ranges` cover it.
    pub block_address: Option<u64>,
    /// The platform (CCB) clock, if the boot loader has filled it in.
    pub clock_hz: Option<u64>,
}

pub fn find_soc(root: &Path) -> Option<Soc> {
    let is_soc = |node: &PathBuf| strings(node, "device_type") == ["soc"];
    let node = children(root).into_iter().find(is_soc)?;
    let chip = [node.clone()].into_iter().chain(children(&node)).find_map(|unit| chip_of(&unit))?;
    let clock_hz = number(&node, "bus-frequency").filter(|&hz| hz > 0);
    Some(Soc { block_address: translate(root, &node, BLOCK_OFFSET), node, chip, clock_hz })
}

/// From "fsl,mpc8555-ecm", or from "fsl,8555-memory-controller" in older trees.
fn chip_of(node: &Path) -> Option<String> {
    let most_specific = strings(node, "compatible").into_iter().next()?;
    let name = most_specific.strip_prefix("fsl,")?;
    let (part, unit) = name.trim_start_matches("mpc").split_once('-')?;
    let is_85xx = part.len() == 4 && part.starts_with("85") && part.parse::<u16>().is_ok();
    (is_85xx && TELLING_UNITS.contains(&unit)).then(|| format!("mpc{part}"))
}

/// Each entry of `ranges` is an address in the node, the same in its parent, and a length.
fn translate(parent: &Path, node: &Path, address: u64) -> Option<u64> {
    let bytes = |node, name, default| match number(node, name).unwrap_or(default) {
        cells @ 1..=2 => Some(4 * cells as usize),
        _ => None,
    };
    let inner = bytes(node, "#address-cells", 2)?;
    let outer = bytes(parent, "#address-cells", 2)?;
    let length = bytes(node, "#size-cells", 1)?;
    fs::read(node.join("ranges")).ok()?.chunks_exact(inner + outer + length).find_map(|range| {
        let offset = address.checked_sub(big_endian(&range[..inner])?)?;
        let is_within = offset < big_endian(&range[inner + outer..])?;
        big_endian(&range[inner..inner + outer])?.checked_add(offset).filter(|_| is_within)
    })
}

fn children(node: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(node).into_iter().flatten().flatten();
    let mut nodes: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    nodes.sort();
    nodes
}

fn strings(node: &Path, property: &str) -> Vec<String> {
    let text = fs::read_to_string(node.join(property)).unwrap_or_default();
    text.split_terminator('\0').map(str::to_owned).collect()
}

fn number(node: &Path, property: &str) -> Option<u64> {
    big_endian(&fs::read(node.join(property)).ok()?)
}

fn big_endian(cells: &[u8]) -> Option<u64> {
    let value = || cells.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
    matches!(cells.len(), 4 | 8).then(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found in a tree whose soc node has one child for each of `units`.
    fn found(root_cells: u32, ranges: &[u32], hz: u32, units: &[&str]) -> Option<Soc> {
        let root = tempfile::tempdir().unwrap();
        let set = |path: &str, value: &[u8]| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, value).unwrap();
        };
        set("#address-cells", &root_cells.to_be_bytes());
        set("soc@0/device_type", b"soc\0");
        set("soc@0/compatible", b"simple-bus\0");
        set("soc@0/#address-cells", &1u32.to_be_bytes());
        set("soc@0/#size-cells", &1u32.to_be_bytes());
        set("soc@0/bus-frequency", &hz.to_be_bytes());
        set("soc@0/ranges", &ranges.iter().flat_map(|cell| cell.to_be_bytes()).collect::<Vec<_>>());
        for (position, unit) in units.iter().enumerate() {
            set(&format!("soc@0/unit@{position}/compatible"), format!("{unit}\0").as_bytes());
        }
        find_soc(root.path())
    }

    #[test]
    fn the_block_is_found_through_ranges_of_32_and_36_bits() {
        let units = ["fsl,mpc8540-pci", "fsl,mpc8555-ecm\0fsl,ecm"];
        let soc = found(1, &[0, 0xe000_0000, 0x10_0000], 333_000_000, &units).unwrap();
        assert_eq!(soc.chip, "mpc8555");
        assert_eq!((soc.block_address, soc.clock_hz), (Some(0xe00e_1000), Some(333_000_000)));

        let units = ["fsl,8572-memory-controller"];
        let soc = found(2, &[0, 0xf, 0xffe0_0000, 0x10_0000], 0, &units).unwrap();
        assert_eq!(soc.chip, "mpc8572");
        assert_eq!((soc.block_address, soc.clock_hz), (Some(0xf_ffee_1000), None));
    }

    #[test]
    fn neither_a_chip_nor_an_address_is_guessed() {
        let qoriq = ["fsl,mpc8540-pci", "fsl,p2041-l2-cache-controller\0fsl,mpc8540-ecm"];
        assert_eq!(found(1, &[0, 0xfe00_0000, 0x100_0000], 1, &qoriq), None);
        for ranges in [&[][..], &[0, 0xe000_0000], &[0, 0xe000_0000, 0x1000]] {
            assert_eq!(found(1, ranges, 1, &["fsl,mpc8540-ecm"]).unwrap().block_address, None);
        }
    }
}
