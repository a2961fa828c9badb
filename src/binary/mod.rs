//! The ELF files behind mappings: finding them, proving that they are the right ones, reading them.

mod bytes;
pub mod checkup;
mod debug_file;
mod elf;
mod guard;
mod search;
mod store;

pub use bytes::Bytes;
pub use elf::{Elf, ElfAddress};
pub use search::Search;
pub use store::{Binaries, Binary};
