//! Runs the driver's counters, and adds what they lack: more bits, a preload and an overflow.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::control::{Control, ENABLED};
use super::driver::{Driver, TimestampReading};
use crate::backend::device::Bank;
use crate::counts::Timestamp;

const NO_TSC: &str = "the kernel knows no frequency for the time-stamp counter, and so will not \
                      read it; choose a PMU event, such as instructions";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    Counter(usize),
    TimestampCounter,
}

struct Accumulator {
    feed: Feed,
    last_reading: u64,
    total: u64,
    /// Stands in for the preload and the interrupt that the driver lacks. It starts at MAX - period,
    /// and has overflowed when it reaches MAX.
    software_counter: Option<u64>,
}

pub struct DriverBank {
    driver: Driver,
    /// The bits that a counter has.
    mask: u64,
    /// In ascending order, which is the order that a P6 must start them in.
    counters: Vec<usize>,
    accumulators: Vec<Accumulator>,
    is_running: bool,
    first_start: Option<TimestampReading>,
    last_stop: Option<TimestampReading>,
}

impl DriverBank {
    /// `feeds` and `periods` have one entry for each event.
    pub fn program(
        driver: Driver,
        bits: u32,
        controls: &BTreeMap<usize, Control>,
        feeds: &[Feed],
        periods: &[Option<u64>],
    ) -> Result<Self> {
        if feeds.contains(&Feed::TimestampCounter) {
            driver.timestamp()?.context(NO_TSC)?;
        }
        for (&counter, control) in controls {
            driver.set_up(counter, control.word())?;
            let stored = driver.control(counter)? & !ENABLED;
            ensure!(
                stored == control.word(),
                "counter {counter} was given {:#010x} and holds {stored:#010x}; \
                 the device does not behave as perfmon(4) does",
                control.word()
            );
        }
        let accumulator = |(&feed, period): (&Feed, &Option<u64>)| Accumulator {
            feed,
            last_reading: 0,
            total: 0,
            software_counter: period.map(|period| u64::MAX - period),
        };
        Ok(Self {
            driver,
            mask: (1 << bits) - 1,
            counters: controls.keys().copied().collect(),
            accumulators: feeds.iter().zip(periods).map(accumulator).collect(),
            is_running: false,
            first_start: None,
            last_stop: None,
        })
    }

    fn poll(&mut self, is_wanted: impl Fn(&Accumulator) -> bool) -> Result<()> {
        if !self.is_running {
            return Ok(());
        }
        for accumulator in self.accumulators.iter_mut().filter(|accumulator| is_wanted(accumulator))
        {
            let (reading, mask) = match accumulator.feed {
                Feed::Counter(counter) => (self.driver.read(counter)?, self.mask),
                Feed::TimestampCounter => {
                    let now =
                        self.last_stop.map_or_else(|| self.driver.timestamp(), |at| Ok(Some(at)));
                    (now?.context(NO_TSC)?.cycles, u64::MAX)
                }
            };
            let events = reading.wrapping_sub(accumulator.last_reading) & mask;
            (accumulator.last_reading, accumulator.total) =
                (reading, accumulator.total.saturating_add(events));
            accumulator.software_counter =
                accumulator.software_counter.map(|value| value.saturating_add(events));
        }
        Ok(())
    }
}

impl Bank for DriverBank {
    fn start(&mut self) -> Result<()> {
        // Starting a counter that runs would rewind it.
        if self.is_running {
            return Ok(());
        }
        let now = self.driver.timestamp()?;
        (self.first_start, self.last_stop) = (self.first_start.or(now), None);
        for accumulator in &mut self.accumulators {
            let is_tsc = accumulator.feed == Feed::TimestampCounter;
            accumulator.last_reading = now.filter(|_| is_tsc).map_or(0, |now| now.cycles);
        }
        self.is_running = true;
        self.counters.iter().try_for_each(|&counter| self.driver.start(counter))
    }

    fn stop(&mut self) -> Result<()> {
        if !self.is_running {
            return Ok(());
        }
        self.counters.iter().rev().try_for_each(|&counter| self.driver.stop(counter))?;
        self.last_stop = self.driver.timestamp()?;
        self.poll(|_| true)?;
        self.is_running = false;
        // A start writes the saved count back, and a P6 keeps only 31 bits of that intact.
        self.counters.iter().try_for_each(|&counter| self.driver.reset(counter))
    }

    fn totals(&mut self) -> Result<Vec<u64>> {
        self.poll(|_| true)?;
        Ok(self.accumulators.iter().map(|accumulator| accumulator.total).collect())
    }

    fn overflows(&mut self) -> Result<Vec<bool>> {
        self.poll(|accumulator| accumulator.software_counter.is_some())?;
        Ok(self
            .accumulators
            .iter()
            .map(|accumulator| accumulator.software_counter == Some(u64::MAX))
            .collect())
    }

    fn rearm(&mut self, event: usize, period: u64) -> Result<()> {
        self.accumulators[event].software_counter = Some(u64::MAX - period);
        Ok(())
    }

    fn timestamp(&self) -> Option<Timestamp> {
        let (start, stop) = self.first_start.zip(self.last_stop)?;
        let hz = u64::from(stop.megahertz) * 1_000_000;
        Some(Timestamp { cycles: stop.cycles.wrapping_sub(start.cycles), hz })
    }
}

/// Closing the device is not enough: the driver hears of it only if no reader has it open.
impl Drop for DriverBank {
    fn drop(&mut self) {
        if self.is_running {
            for &counter in self.counters.iter().rev() {
                let _ = self.driver.stop(counter);
            }
        }
    }
}
