//! The part of a recording that `--time` keeps.

use std::ops::Range;

use anyhow::{Context, Result};
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeRange {
    /// These two are in nanoseconds.
    SinceFirstSample(Range<u64>),
    OnRecordingClock(Range<u64>),
    OfDay([Option<TimeOfDay>; 2]),
}

/// In the reader's time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeOfDay {
    pub date: Option<Date>,
    pub time: Time,
}

impl TimeOfDay {
    /// Without a date, it is the first after `near`, or else the last that is not after it.
    fn moment(self, near: u64, is_after: bool, zone: &TimeZone) -> Result<u64> {
        let near = Timestamp::from_nanosecond(near.into())?.to_zoned_datetime(zone.clone());
        let on = |date: Date| -> Result<ZonedDateTime> {
            Ok(date.to_datetime(self.time).to_zoned_datetime(zone.clone())?)
        };
        let mut moment = on(self.date.unwrap_or(near.date()))?;
        if self.date.is_none() && (moment > near) != is_after {
            moment = on(near.date().checked_add(if is_after { 1 } else { -1 }.days())?)?;
        }
        Ok(moment.timestamp().as_nanosecond().clamp(0, u64::MAX.into()) as u64)
    }

    /// As `recorded` is, in nanoseconds since 1970. It is the latest such range that began by the end.
    pub fn window(
        [from, to]: [Option<Self>; 2],
        recorded: &Range<u64>,
        zone: &TimeZone,
    ) -> Result<Range<u64>> {
        let window = || -> Result<_> {
            let dated_end = to.filter(|to| to.date.is_some()).map(|to| to.moment(0, true, zone));
            let latest = dated_end.transpose()?.unwrap_or(recorded.end);
            let start = from.map(|from| from.moment(latest, false, zone)).transpose()?;
            let end = to.map(|to| to.moment(start.unwrap_or(recorded.start), true, zone));
            Ok(start.unwrap_or(0)..end.transpose()?.unwrap_or(u64::MAX))
        };
        window().context("the times are out of range")
    }
}

impl TimeRange {
    /// The part of a sample's time that is kept, if any is. Only a wait has a length.
    pub(super) fn clip(&self, span: Range<u64>, first_time: u64) -> Option<Range<u64>> {
        let (Range { start, end }, origin) = match self {
            Self::SinceFirstSample(range) => (range, first_time),
            Self::OnRecordingClock(range) => (range, 0),
            // It has been put on the recording's clock, if that can be done.
            Self::OfDay(_) => return None,
        };
        // A sample that is out of order can be earlier than the first.
        let start = if *start == 0 { 0 } else { start.saturating_add(origin) };
        let end = end.saturating_add(origin);
        match span.is_empty() {
            true => (start..end).contains(&span.end).then_some(span),
            false => Some(span.start.max(start)..span.end.min(end)).filter(|part| !part.is_empty()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_without_a_date_is_the_latest_that_was_recorded() {
        const HOUR: u64 = 3_600_000_000_000;
        let at = |hour| Some(TimeOfDay { date: None, time: Time::constant(hour, 0, 0, 0) });
        let first_day = at(3).map(|it| TimeOfDay { date: Some(Date::constant(1970, 1, 1)), ..it });
        // From 22:00 on the first day to 02:00 on the third.
        for (ends, hours) in [
            ([at(1), at(3)], 49..51),
            ([at(14), at(15)], 38..39),
            ([at(23), at(1)], 47..49),
            ([None, at(23)], 0..23),
            ([first_day, at(4)], 3..4),
            ([at(1), first_day], 1..3),
        ] {
            let window = TimeOfDay::window(ends, &(22 * HOUR..50 * HOUR), &TimeZone::UTC).unwrap();
            assert_eq!(window, hours.start * HOUR..hours.end * HOUR);
        }
    }
}
