//! The sentences for the caveats of the device backends.

use crate::backend::{DeviceCaveat, Goal};

pub fn of(caveat: &DeviceCaveat) -> String {
    use DeviceCaveat::*;
    match caveat {
        RateAchieved { event, mean_period, hertz, asked } => {
            let asked = match asked {
                Goal::Period(period) => format!("a period of {period}"),
                Goal::Frequency(hertz) => format!("{hertz} Hz"),
            };
            format!(
                "{event} achieved a mean period of {mean_period} ({hertz} Hz), where {asked} was asked \
                 for; each sample is weighted by the events that really elapsed"
            )
        }
        PlatformClock { hertz } => {
            let rate = match hertz {
                Some(hertz) => format!("their time is at {} MHz", *hertz as f64 / 1e6),
                None => "for a time, give its rate, as in cycles/ccb-hz=333M/".into(),
            };
            format!("cycles are those of the platform (CCB) clock, not the core's; {rate}")
        }
        NeverTriggered { event, is_start, source, seen, needed } => {
            let what = if *is_start { "started" } else { "stopped" };
            format!("{event} was never {what}: {source} reached {seen} of the {needed} needed")
        }
        FrozenForSamples => {
            "the counters were frozen from each overflow until its sample was taken, \
                             so the events of those moments are missing"
                .into()
        }
        Freeze { is_frozen: true, cause: Some(event) } => {
            format!("all counts end where {event} overflowed and froze the block")
        }
        Freeze { is_frozen: false, cause: Some(event) } => {
            format!(
                "{event} overflowed, but the block did not freeze: the counts cover the whole run"
            )
        }
        Freeze { is_frozen: true, cause: None } => {
            "something other than perfmon froze the block, so the counts end early; is another \
             program or a debugger using it?"
                .into()
        }
        Freeze { is_frozen: false, cause: None } => {
            "no event reached its `freeze` count, so the counts cover the whole run".into()
        }
        Unread { seconds } => format!(
            "perfmon did not run for {seconds} s, so a count may be short by a multiple of 2^32; \
             events with /chain/ are safe from that"
        ),
        NoInterrupt => {
            "overflows were polled for, which lengthens the skid; a UIO device with the \
                        monitor's interrupt avoids that"
                .into()
        }
        SilentInterrupt => "the UIO device did not interrupt at an overflow, so the counters were \
                            polled; its device-tree node needs `interrupts = <44 2>`"
            .into(),
        ChipAssumed(chip) => {
            format!("event names are those of the {chip}; --cpu-model chooses the chip")
        }
        OtherChip { named, detected } => {
            format!("this chip is an {detected}, where the {named}'s codes may count other events")
        }
        UnconfirmedCodes { chip, events } => format!(
            "on the {chip} these codes are not confirmed, only taken over from the mpc8540: {}",
            events.join(", ")
        ),
        ThresholdOnUnknownCode { chip, code } => format!(
            "{code} is not in perfmon's table for the {chip}; unless it is an event with a \
             duration, the hardware ignores its threshold"
        ),
        Rounded { event, term, asked, steps, multiplier, hertz } => {
            let cycles = steps * multiplier;
            let time = hertz.map(|hertz| format!(", or {} ns", cycles * 1_000_000_000 / hertz));
            format!(
                "{event} used a {term} of {cycles} cycles ({steps} x {multiplier}){}, as the hardware \
                 cannot hold {asked}",
                time.unwrap_or_default()
            )
        }
    }
}
