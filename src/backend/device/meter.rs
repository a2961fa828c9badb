//! Counts on a device over spans of our own code.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Bank, DeviceEvent, Setup};
use crate::backend::{Caveat, Meter, MeteredEvent};

/// Nothing polls during a span, and the narrowest counters can wrap in six seconds.
const LONGEST_SPAN: Duration = Duration::from_secs(5);

type OpenBank<'s> = Box<dyn Bank + 's>;

self_cell::self_cell!(
    struct Claimed<'b> {
        owner: Box<dyn Setup + 'b>,
        #[not_covariant]
        dependent: OpenBank,
    }
);

struct DeviceMeter<'b> {
    claimed: Claimed<'b>,
    events: Vec<MeteredEvent>,
    /// As the last span left them.
    totals: Vec<u64>,
    began: Option<Instant>,
}

pub fn open<'b>(setup: impl Setup + 'b) -> Result<Box<dyn Meter + 'b>> {
    let metered = |DeviceEvent { label, .. }| MeteredEvent {
        name: label.clone(),
        label,
        unit: String::new(),
        scale: 1.0,
    };
    let events: Vec<_> = setup.events().into_iter().map(metered).collect();
    let claimed = Claimed::try_new(Box::new(setup), |setup| setup.open(&vec![None; events.len()]))?;
    Ok(Box::new(DeviceMeter { claimed, totals: vec![0; events.len()], events, began: None }))
}

impl DeviceMeter<'_> {
    /// Stops the counters and brings the totals up to date. Returns the previous ones.
    fn halt(&mut self) -> Result<Vec<u64>> {
        let totals =
            self.claimed.with_dependent_mut(|_, bank| bank.stop().and_then(|()| bank.totals()))?;
        Ok(std::mem::replace(&mut self.totals, totals))
    }
}

impl Meter for DeviceMeter<'_> {
    fn events(&self) -> &[MeteredEvent] {
        &self.events
    }

    fn begin(&mut self) -> Result<()> {
        if self.began.is_some() {
            self.halt()?;
        }
        self.began = Some(Instant::now());
        self.claimed.with_dependent_mut(|_, bank| bank.start())
    }

    fn end(&mut self) -> Result<Vec<Option<u64>>> {
        let before = self.halt()?;
        ensure!(
            self.began.take().is_some_and(|began| began.elapsed() <= LONGEST_SPAN),
            "the span lasted more than {} s, in which a counter may have wrapped unseen; measure \
             shorter spans and add them up",
            LONGEST_SPAN.as_secs()
        );
        Ok(self.totals.iter().zip(before).map(|(now, before)| now.checked_sub(before)).collect())
    }

    fn caveats(&self) -> Vec<Caveat> {
        let particular = self.claimed.with_dependent(|_, bank| bank.caveats());
        [Caveat::MachineWide].into_iter().chain(particular).collect()
    }
}
