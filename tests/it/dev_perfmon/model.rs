//! A model of FreeBSD's perfmon(4) driver and of the counters beneath it.
//!
//! It shares nothing with the backend. Whatever the real driver would let pass, but no correct
//! program does, is kept as a fault.

use libc::{EBUSY, EINVAL, ENOTTY};

pub const TSC_MEGAHERTZ: u64 = 701;

pub const PMIOSETUP: u32 = 0x8008_3501;
pub const PMIOSTART: u32 = 0x8004_3502;
pub const PMIOSTOP: u32 = 0x8004_3503;
pub const PMIOREAD: u32 = 0xC00C_3504;
pub const PMIORESET: u32 = 0x8004_3505;
pub const PMIOTSTAMP: u32 = 0x400C_3506;
pub const PMIOGET: u32 = 0xC008_3507;

const PMCF_USR: u8 = 0x01;
const PMCF_OS: u8 = 0x02;
const PMCF_PC: u8 = 0x08;
const PMCF_INT: u8 = 0x10;
const PMCF_RESERVED: u8 = 0x20;
const PMCF_EN: u8 = 0x40;
const PMCF_INV: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    P5,
    P6,
    K7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Stock,
    /// With the K7 patch, and this value of `NPMC`.
    Patched(usize),
}

/// Something that the hardware can count, in user mode and in the kernel.
#[derive(Clone, Copy)]
pub struct Activity {
    pub event: u8,
    /// The bits of which the unit mask must have one; 0 if it does not matter.
    pub unit: u8,
    pub user: u64,
    pub kernel: u64,
}

#[derive(Clone, Copy, Default)]
struct Counter {
    /// Event, unit mask, flags and counter mask, once set up.
    control: Option<[u8; 4]>,
    running: bool,
    hardware: u64,
    saved: u64,
}

pub struct Driver {
    chip: Chip,
    kernel: Kernel,
    counters: Vec<Counter>,
    pub knows_tsc_frequency: bool,
    pub tsc: u64,
    /// Every request so far.
    pub requests: Vec<u32>,
    pub faults: Vec<String>,
}

impl Driver {
    pub fn new(chip: Chip, kernel: Kernel) -> Self {
        let count = if let Kernel::Patched(count) = kernel { count } else { 2 };
        Self {
            chip,
            kernel,
            counters: vec![Counter::default(); count],
            knows_tsc_frequency: true,
            tsc: 0x1234_5678_9abc_def0,
            requests: Vec::new(),
            faults: Vec::new(),
        }
    }

    pub fn is_counting(&self) -> bool {
        self.counters.iter().any(|counter| counter.running)
    }

    /// What the driver does when it hears of the writer's close.
    pub fn release(&mut self) {
        self.counters.fill(Counter::default());
    }

    /// Lets `times` each activity happen.
    pub fn happen(&mut self, activities: &[Activity], times: u64) {
        let gate_is_open = self.chip != Chip::P6 || self.counters[0].running;
        let width = if self.chip == Chip::K7 { 48 } else { 40 };
        for (number, counter) in self.counters.iter_mut().enumerate() {
            let Some([event, unit, flags, _]) = counter.control else { continue };
            let is_wired = match (self.chip, event) {
                (Chip::P6, 0x10 | 0x14 | 0xc1) => number == 0,
                (Chip::P6, 0x11..=0x13) => number == 1,
                _ => true,
            };
            let selected = activities.iter().filter(|activity| {
                activity.event == event && (activity.unit == 0 || activity.unit & unit != 0)
            });
            for activity in selected.filter(|_| counter.running && gate_is_open && is_wired) {
                let user = if flags & PMCF_USR != 0 { activity.user } else { 0 };
                let kernel = if flags & PMCF_OS != 0 { activity.kernel } else { 0 };
                counter.hardware = (counter.hardware + (user + kernel) * times) % (1 << width);
            }
        }
    }

    /// `argument` is as long as the request says, and the error is an errno.
    pub fn ioctl(&mut self, request: u32, argument: &mut [u8]) -> Result<(), i32> {
        self.requests.push(request);
        if request == PMIOTSTAMP {
            argument[..4].copy_from_slice(&(TSC_MEGAHERTZ as i32).to_le_bytes());
            argument[4..].copy_from_slice(&self.tsc.to_le_bytes());
            return if self.knows_tsc_frequency { Ok(()) } else { Err(ENOTTY) };
        }
        if ![PMIOSETUP, PMIOSTART, PMIOSTOP, PMIOREAD, PMIORESET, PMIOGET].contains(&request) {
            self.faults.push(format!("unknown request {request:#x}"));
            return Err(ENOTTY);
        }
        let number = i32::from_le_bytes(*argument.first_chunk().unwrap());
        let number =
            usize::try_from(number).ok().filter(|&n| n < self.counters.len()).ok_or(EINVAL)?;
        if request == PMIOSETUP {
            self.set_up(number, *argument.last_chunk().unwrap());
            return Ok(());
        }
        let Counter { control, running, hardware, saved } = self.counters[number];
        let mut control = control.ok_or(EBUSY)?;
        match request {
            PMIOSTART => self.start(number),
            PMIOSTOP => self.stop(number),
            PMIORESET => {
                self.object_if(running, "a running counter was reset");
                (self.counters[number].hardware, self.counters[number].saved) = (0, 0);
            }
            PMIOREAD => {
                let value = if running { hardware } else { saved };
                argument[4..].copy_from_slice(&value.to_le_bytes());
            }
            _ => {
                control[2] |= if running { PMCF_EN } else { 0 };
                argument[4..].copy_from_slice(&control);
            }
        }
        Ok(())
    }

    fn set_up(&mut self, number: usize, [event, unit, flags, mask]: [u8; 4]) {
        let has_the_msrs = match (self.chip, self.kernel) {
            (Chip::P5, _) => number < 2,
            (chip, kernel) => (chip == Chip::K7) == (kernel != Kernel::Stock),
        };
        self.object_if(!has_the_msrs, "kernel panic: wrote an MSR that this CPU lacks");
        let forbidden = PMCF_PC | PMCF_INT | PMCF_RESERVED | PMCF_EN;
        self.object_if(flags & forbidden != 0, "a flag was set that is not the caller's to set");
        let is_dropped = event > 0x3f || unit != 0 || mask != 0 || flags & PMCF_INV != 0;
        self.object_if(self.chip == Chip::P5 && is_dropped, "a P5 was given a field that it lacks");
        self.object_if(self.is_counting(), "a counter was set up while one was running");
        let control = Some([event, unit, flags & !(PMCF_INT | PMCF_EN), mask]);
        self.counters[number] = Counter { control, ..Counter::default() };
    }

    fn start(&mut self, number: usize) {
        let is_gated = self.chip == Chip::P6 && number == 1 && !self.counters[0].running;
        self.object_if(is_gated, "a P6's counter 1 was started before counter 0");
        self.object_if(self.counters[number].running, "a running counter was started, and rewound");
        let counter = &mut self.counters[number];
        counter.hardware = match self.chip {
            // The write takes 32 bits, and extends their sign.
            Chip::P6 => counter.saved as i32 as u64 & 0xff_ffff_ffff,
            _ => counter.saved,
        };
        counter.running = true;
        let is_corrupt = counter.hardware != counter.saved;
        self.object_if(is_corrupt, "a restart corrupted the count");
    }

    fn stop(&mut self, number: usize) {
        let freezes = self.chip == Chip::P6 && number == 0 && self.counters[1].running;
        self.object_if(freezes, "a P6's counter 0 was stopped before counter 1");
        let counter = &mut self.counters[number];
        (counter.saved, counter.running) = (counter.hardware, false);
    }

    fn object_if(&mut self, is_wrong: bool, fault: &str) {
        self.faults.extend(is_wrong.then(|| fault.to_owned()));
    }
}

#[test]
fn the_model_objects_to_what_would_go_wrong_on_the_hardware() {
    let faults_of = |chip, requests: &[(u32, u8)]| {
        let mut driver = Driver::new(chip, Kernel::Stock);
        for &(request, counter) in requests {
            driver.ioctl(request, &mut [counter, 0, 0, 0, 0xc0, 0, PMCF_USR, 0]).unwrap();
            driver.happen(&[Activity { event: 0xc0, unit: 0, user: 1 << 31, kernel: 0 }], 1);
        }
        driver.faults.concat()
    };
    assert!(faults_of(Chip::K7, &[(PMIOSETUP, 0)]).contains("panic"));
    assert!(faults_of(Chip::P6, &[(PMIOSETUP, 1), (PMIOSTART, 1)]).contains("before counter 0"));
    let restart = [(PMIOSETUP, 0), (PMIOSTART, 0), (PMIOSTOP, 0), (PMIOSTART, 0)];
    assert!(faults_of(Chip::P6, &restart).contains("corrupted"));
    assert_eq!(faults_of(Chip::P6, &restart[..3]), "");
}
