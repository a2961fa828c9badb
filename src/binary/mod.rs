//! The ELF files behind mappings: finding them, proving that they are the right ones, reading them.

mod bytes;
mod debug_file;
pub mod diagnostics;
mod elf;
mod gopclntab;
mod guard;
mod image;
mod opened;
mod search;
mod store;

pub use bytes::Bytes;
pub use elf::{Elf, ElfAddress};
pub use gopclntab::{GoFrame, GoFunction};
pub use opened::Binary;
pub use search::Search;
pub use store::Binaries;
