//! The registers of each architecture whose stacks we unwind.

/// Registers are kept in slots that follow DWARF's numbering, closed up where it has gaps.
pub const SLOTS: usize = 34;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    I386,
    Aarch64,
    PowerPc,
}

const POWERPC_LINK_SLOT: usize = 32;
/// AArch64's VG, the length of an SVE vector, on which the size of a frame can depend. perf and
/// DWARF give it one number.
pub const VECTOR_GRANULE: u16 = 46;
const VECTOR_GRANULE_SLOT: usize = 33;

impl Arch {
    pub fn host() -> Option<Self> {
        Self::from_name(std::env::consts::ARCH)
    }

    /// From what `uname -m` prints.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" | "amd64" => Some(Self::X86_64),
            "x86" | "i386" | "i486" | "i586" | "i686" => Some(Self::I386),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            "ppc" | "powerpc" => Some(Self::PowerPc),
            _ => None,
        }
    }

    /// The architecture of a 32-bit process on this one.
    pub fn as_32_bit(self) -> Option<Self> {
        match self {
            Self::X86_64 | Self::I386 => Some(Self::I386),
            Self::PowerPc => Some(self),
            Self::Aarch64 => None,
        }
    }

    pub fn word_bytes(self) -> u64 {
        match self {
            Self::X86_64 | Self::Aarch64 => 8,
            Self::I386 | Self::PowerPc => 4,
        }
    }

    /// The registers that unwinding can need, as a mask in perf's numbering. The kernel refuses the
    /// x86-64 segment registers.
    pub fn sampled_registers(self) -> u64 {
        match self {
            Self::X86_64 => 0xff_01ff,
            Self::I386 => 0x1ff,
            Self::Aarch64 => (1 << 33) - 1,
            Self::PowerPc => ((1 << 33) - 1) | 1 << 36,
        }
    }

    /// Those that unwinding can need where a function begins, which the callers' frames rely on.
    #[cfg(target_os = "linux")]
    pub fn registers_at_entry(self) -> u64 {
        let is_needed = |&number: &u32| {
            let slot = self.slot_of_perf_register(number);
            slot == self.link_register_slot() || !self.volatile_slots().any(|it| Some(it) == slot)
        };
        self.sampled_registers() & (0..64).filter(is_needed).map(|number| 1 << number).sum::<u64>()
    }

    /// The stack pointer and the program counter alone, which come in that order.
    pub fn least_registers(self) -> u64 {
        let is_needed = |&number: &u32| {
            number == self.perf_program_counter()
                || self.slot_of_perf_register(number) == Some(self.stack_pointer_slot())
        };
        (0..64).filter(is_needed).map(|number| 1 << number).sum()
    }

    /// The program counter's number in perf's numbering.
    pub fn perf_program_counter(self) -> u32 {
        match self {
            Self::X86_64 | Self::I386 => 8,
            Self::Aarch64 | Self::PowerPc => 32,
        }
    }

    pub fn slot_of_perf_register(self, number: u32) -> Option<usize> {
        let number = number as usize;
        // On x86 perf's order is ax, bx, cx, dx, si, di, bp, sp, ip.
        match (self, number) {
            (Self::X86_64, 0..=8) => Some([0, 3, 2, 1, 4, 5, 6, 7, 16][number]),
            (Self::X86_64, 16..=23) => Some(number - 8),
            (Self::I386, 0..=8) => Some([0, 3, 1, 2, 6, 7, 5, 4, 8][number]),
            (Self::Aarch64, 0..=32) | (Self::PowerPc, 0..=31) => Some(number),
            (Self::Aarch64, _) if number == usize::from(VECTOR_GRANULE) => {
                Some(VECTOR_GRANULE_SLOT)
            }
            (Self::PowerPc, 36) => Some(POWERPC_LINK_SLOT),
            _ => None,
        }
    }

    pub fn slot_of_dwarf_register(self, number: u16) -> Option<usize> {
        match (self, number) {
            (Self::X86_64, 0..=16)
            | (Self::I386, 0..=8)
            | (Self::Aarch64, 0..=32)
            | (Self::PowerPc, 0..=31) => Some(number.into()),
            (Self::Aarch64, VECTOR_GRANULE) => Some(VECTOR_GRANULE_SLOT),
            // `.eh_frame` and `.debug_frame` number the link register differently.
            (Self::PowerPc, 65 | 108) => Some(POWERPC_LINK_SLOT),
            _ => None,
        }
    }

    /// Where DWARF expressions can name the program counter.
    pub fn program_counter_slot(self) -> Option<usize> {
        self.slot_of_perf_register(self.perf_program_counter())
    }

    pub fn stack_pointer_slot(self) -> usize {
        match self {
            Self::X86_64 => 7,
            Self::I386 => 4,
            Self::Aarch64 => 31,
            Self::PowerPc => 1,
        }
    }

    /// The register that heads the chain of frames. On PowerPC the stack pointer itself does.
    pub fn frame_pointer_slot(self) -> usize {
        match self {
            Self::X86_64 => 6,
            Self::I386 => 5,
            Self::Aarch64 => 29,
            Self::PowerPc => 1,
        }
    }

    /// The registers that a call need not preserve.
    pub fn volatile_slots(self) -> impl Iterator<Item = usize> {
        let mask: u64 = match self {
            Self::X86_64 => 0xf37,
            Self::I386 => 0x7,
            Self::Aarch64 => 0x4007_ffff,
            Self::PowerPc => 0x1_0000_1ff9,
        };
        (0..SLOTS).filter(move |slot| mask >> slot & 1 != 0)
    }

    /// The first arguments of a system call, which stay as they are while it lasts.
    pub fn system_call_slots(self) -> Option<[usize; 3]> {
        match self {
            Self::X86_64 => Some([5, 4, 1]),
            Self::Aarch64 => Some([0, 1, 2]),
            Self::I386 | Self::PowerPc => None,
        }
    }

    /// Where Go code keeps the address of its goroutine.
    pub fn goroutine_slot(self) -> Option<usize> {
        match self {
            Self::X86_64 => Some(14),
            Self::Aarch64 => Some(28),
            Self::I386 | Self::PowerPc => None,
        }
    }

    /// Where a call leaves its return address, if not on the stack.
    pub fn link_register_slot(self) -> Option<usize> {
        match self {
            Self::X86_64 | Self::I386 => None,
            Self::Aarch64 => Some(30),
            Self::PowerPc => Some(POWERPC_LINK_SLOT),
        }
    }
}
