//! `perf_event_attr`: what an event counts and what its samples hold.

/// Values of [`Attr::kind`]. Other PMUs publish theirs in sysfs.
pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;
    /// Ours, far above any PMU's: a machine-wide counter that was sampled by stopping the command.
    pub const DEVICE: u32 = 0x7066_6d00;
}

/// The software event that counts nothing, and serves to receive mappings and forks.
pub const DUMMY_CONFIG: u64 = 9;
pub const TASK_CLOCK_CONFIG: u64 = 1;
const BPF_OUTPUT_CONFIG: u64 = 10;

/// Bits of [`Attr::flags`], numbered in the order that the C bit field declares them.
pub mod flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const PINNED: u64 = 1 << 2;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const INHERIT_STAT: u64 = 1 << 11;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const WATERMARK: u64 = 1 << 14;
    pub const PRECISE_SHIFT: u32 = 15;
    pub const PRECISE: u64 = 3 << PRECISE_SHIFT;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const EXCLUDE_CALLCHAIN_KERNEL: u64 = 1 << 21;
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const USE_CLOCKID: u64 = 1 << 25;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    pub const BUILD_ID: u64 = 1 << 34;
    pub const INHERIT_THREAD: u64 = 1 << 35;
}

/// Bits of [`Attr::sample_type`].
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

/// Bits of [`Attr::read_format`].
pub mod read {
    pub const TIME_ENABLED: u64 = 1 << 0;
    pub const TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    pub kind: u32,
    pub config: u64,
    /// Events per sample, or samples per second with [`flag::FREQ`].
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub wakeup: u32,
    pub breakpoint_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub user_stack_bytes: u32,
    pub clock: i32,
}

impl Attr {
    pub fn new(kind: u32, config: u64) -> Self {
        Self { kind, config, ..Self::default() }
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    pub fn samples(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    /// Whether its branch stack is the calls that have not returned, as with `--call-graph lbr`.
    pub fn samples_call_stack(&self) -> bool {
        const BRANCH_CALL_STACK: u64 = 1 << 11;
        self.samples(field::BRANCH_STACK) && self.branch_sample_type & BRANCH_CALL_STACK != 0
    }

    /// Whether it is `cpu-clock` or `task-clock`.
    pub fn is_clock(&self) -> bool {
        self.kind == kind::SOFTWARE && self.config <= TASK_CLOCK_CONFIG
    }

    /// The nanoseconds between the samples of a clock.
    pub fn clock_period(&self) -> u64 {
        let period = self.period.max(1);
        if self.has(flag::FREQ) { (1_000_000_000 / period).max(1) } else { period }
    }

    /// `None` if the kernel varies it to reach a frequency, as it does for all but the clocks.
    pub fn fixed_period(&self, is_clock: bool) -> Option<u64> {
        match self.period {
            0 => None,
            _ if is_clock => Some(self.clock_period()),
            period => (!self.has(flag::FREQ)).then_some(period),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventDescription {
    /// Empty where a recording has none.
    pub name: String,
    pub attr: Attr,
    /// Whether this event is in the group of the one before it.
    pub follows_leader: bool,
}

impl EventDescription {
    /// Whether it holds the waits of `perf record --off-cpu`.
    pub fn is_off_cpu(&self) -> bool {
        (self.attr.kind, self.attr.config) == (kind::SOFTWARE, BPF_OUTPUT_CONFIG)
            && self.name.starts_with("offcpu-time")
    }
}
