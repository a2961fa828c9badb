//! The control word that `PMIOSETUP` takes. Its layout is that of the P6's and the K7's hardware.

const USER: u32 = 1 << 16;
const KERNEL: u32 = 1 << 17;
const EDGE: u32 = 1 << 18;
const INVERT: u32 = 1 << 23;
/// Set by the driver while the counter is started.
pub const ENABLED: u32 = 1 << 22;

/// The pin, interrupt and reserved bits have no field, as they must never be set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Control {
    pub event: u8,
    pub unit_mask: u8,
    pub user: bool,
    pub kernel: bool,
    /// `PMCF_E`. A P6 or K7 then counts only the starts of the condition, whereas a P5 needs it
    /// for ordinary counts, and without it counts the cycles that the condition lasts.
    pub edge: bool,
    pub invert: bool,
    pub counter_mask: u8,
}

impl Control {
    /// A P6 event that never happens: L2 requests for lines in no state.
    pub fn p6_filler() -> Self {
        Self { event: 0x2e, ..Self::default() }
    }

    /// `None` if the word sets a bit that has no field.
    pub fn from_word(word: u32) -> Option<Self> {
        let [event, unit_mask, _, counter_mask] = word.to_le_bytes();
        let [user, kernel, edge, invert] = [USER, KERNEL, EDGE, INVERT].map(|bit| word & bit != 0);
        let control = Self { event, unit_mask, user, kernel, edge, invert, counter_mask };
        (control.word() == word).then_some(control)
    }

    pub fn word(self) -> u32 {
        let flags =
            [(self.user, USER), (self.kernel, KERNEL), (self.edge, EDGE), (self.invert, INVERT)];
        let flags: u32 = flags.into_iter().filter_map(|(set, bit)| set.then_some(bit)).sum();
        u32::from_le_bytes([self.event, self.unit_mask, 0, self.counter_mask]) | flags
    }

    /// What the driver makes of the word for a P5, as one half of its control register.
    pub fn p5_half(self) -> u16 {
        let [kernel, user, duration] = [self.kernel, self.user, !self.edge].map(u16::from);
        u16::from(self.event) | kernel << 6 | user << 7 | duration << 8
    }
}
