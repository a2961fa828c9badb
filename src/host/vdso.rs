//! The vdso that the running kernel gives to processes of our word size.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use object::Object;

use crate::sample::BuildId;

pub fn image() -> Option<Vec<u8>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, rest) = maps.lines().find(|line| line.ends_with(" [vdso]"))?.split_once('-')?;
    let address = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = (address(start)?, address(rest.split_once(' ')?.0)?);
    let mut image = vec![0; end.checked_sub(start)? as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}

/// With the length of its mapping.
pub fn build_id() -> Option<(BuildId, u64)> {
    let image = image()?;
    let id = BuildId::new(object::File::parse(&*image).ok()?.build_id().ok()??)?;
    Some((id, image.len() as u64))
}
