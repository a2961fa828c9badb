//! Turns an event as the user named it into a control word and the counters that can take it.

use anyhow::Result;

use super::catalog::{self, Row, TSC};
use super::control::Control;
use super::cpu::{Family, Model};
use crate::backend::device::DeviceEvent;
use crate::event::generic::{self, normalise};
use crate::event::{EventSpec, Modifiers, Privilege, Selector, Term, unknown_name};
use crate::quantity;
use crate::usage::{UsageError, bad_usage};

const TERMS: [&str; 7] = ["umask", "cmask", "inv", "edge", "duration", "period", "freq"];
const P5_HIGHEST_CODE: u8 = 0x3f;
/// The Pentium M's masks for prefetched lines only qualify a choice of line states.
const PREFETCH_MASK_PREFIX: &str = "pf_";

pub struct Event {
    pub described: DeviceEvent,
    pub source: Source,
}

pub enum Source {
    Counter { control: Control, allowed: Vec<usize> },
    TimestampCounter,
}

/// What a name selects, before terms and modifiers.
struct Base {
    control: Control,
    /// `None` for a raw code that the table lacks.
    row: Option<&'static Row>,
}

pub fn event(model: Model, spec: &EventSpec) -> Result<Event> {
    let (label, privilege) = (&spec.label, spec.modifiers.privilege);
    let (name, terms) = match &spec.selector {
        Selector::Named { name, terms } => (native_name(model, name, privilege)?, terms),
        Selector::Tracepoint { subsystem, name } if catalog::find(model, subsystem).is_some() => {
            bad_usage!("'{name}' is not a modifier; a unit mask is written {subsystem}/{name}/")
        }
        _ => bad_usage!("/dev/perfmon has only hardware counters, and cannot count {label}"),
    };
    check_modifiers(label, spec.modifiers)?;
    let is_rate = |term: &&Term| matches!(&*normalise(&term.name), "period" | "freq");
    let terms: Vec<&Term> = terms.iter().filter(|term| !is_rate(term)).collect();
    let described = |generic: Option<&str>, code| DeviceEvent {
        label: label.clone(),
        generic: generic.map(str::to_owned),
        privilege,
        code,
    };
    if normalise(&name) == TSC {
        if !terms.is_empty() || privilege.user != privilege.kernel {
            bad_usage!(
                "{label} comes from the time-stamp counter, which takes no terms and runs in every \
                 mode; leave out the terms, :u and :k"
            );
        }
        let generic = (model.family() == Family::P5).then_some("cycles");
        return Ok(Event { described: described(generic, 0), source: Source::TimestampCounter });
    }

    let Base { mut control, row } = base(model, &name, &terms)?;
    apply_terms(model.family(), &mut control, row, &terms)
        .map_err(|problem| UsageError(format!("in {label}, {problem}")))?;
    if !privilege.is_unspecified() || !(control.user || control.kernel) {
        let both = privilege.is_unspecified();
        (control.user, control.kernel) = (privilege.user || both, privilege.kernel || both);
    }
    check_control(model, label, control, row)?;
    // A code is taken at its word, as the way to a mask that the table lacks.
    if let Some(row) = catalog::find(model, &name)
        && row.unit_masks.is_empty()
        && control.unit_mask != row.default_unit_mask
    {
        bad_usage!(
            "{} has no unit masks; leave out the umask of {label}, or to set it anyway write \
             cpu/event={:#04x},umask={:#04x}/",
            row.name,
            row.code,
            control.unit_mask
        );
    }
    let all = || (0..model.family().counters()).collect();
    let allowed = row.map_or_else(all, |row| row.counters.clone());
    let described = described(generic_name(model, control), control.word().into());
    Ok(Event { described, source: Source::Counter { control, allowed } })
}

/// Replaces a generic name by the CPU's own.
fn native_name(model: Model, typed: &str, privilege: Privilege) -> Result<String> {
    let Some(generic) = generic::find(typed) else { return Ok(typed.to_owned()) };
    match catalog::generics(model).find(|(name, _)| *name == generic.name) {
        // Unlike the TSC, this counter can tell the modes apart.
        Some((_, TSC)) if model == Model::PentiumMmx && privilege.user != privilege.kernel => {
            Ok("cycles_not_halted".into())
        }
        Some((_, native)) => Ok(native.into()),
        None => bad_usage!(
            "a {0} has no counter for {typed}; `perfmon list --cpu-model {0}` shows what it counts",
            model.name()
        ),
    }
}

fn generic_name(model: Model, control: Control) -> Option<&'static str> {
    let in_any_mode = Control { user: false, kernel: false, ..control };
    let is_same = |native| base(model, native, &[]).is_ok_and(|base| base.control == in_any_mode);
    let halting = (model == Model::PentiumMmx).then_some(("cycles", "cycles_not_halted"));
    catalog::generics(model).chain(halting).find(|(_, native)| is_same(native)).map(|found| found.0)
}

fn check_modifiers(label: &str, modifiers: Modifiers) -> Result<()> {
    let Privilege { user, kernel, hypervisor } = modifiers.privilege;
    if modifiers.precise > 0 {
        bad_usage!("{label} asks for precise samples, which these CPUs cannot take; leave out :p");
    }
    if (modifiers.guest && !modifiers.host) || (hypervisor && !user && !kernel) {
        bad_usage!("{label} would count nothing: the only modes here are :u and :k");
    }
    Ok(())
}

/// `name`, `name.mask`, `r01c2`, or `cpu` with an `event` term.
fn base(model: Model, name: &str, terms: &[&Term]) -> Result<Base> {
    let (stem, masks) =
        name.split_once('.').map_or((name, None), |(stem, masks)| (stem, Some(masks)));
    if let Some(row) = catalog::find(model, stem) {
        let mut control = plain_control(model, row.code, Some(row));
        if let Some(masks) = masks {
            control.unit_mask = named_unit_mask(Some(row), masks.split(['.', '+', '|']))
                .map_err(|problem| UsageError(format!("in {name}, {problem}")))?;
        }
        return Ok(Base { control, row: Some(row) });
    }
    if let Some(digits) = raw_digits(name) {
        let Some(raw) = u32::from_str_radix(digits, 16).ok().and_then(Control::from_word) else {
            bad_usage!(
                "{name} sets bits that are reserved or are the driver's own; a raw event has 32 bits, \
                 of which 19 to 22 must be clear"
            )
        };
        let row = row_of_code(model, raw.event)?;
        // A word that has its flags byte filled in means what it says.
        let is_bare = digits.trim_start_matches('0').len() <= 4;
        let edge = raw.edge || (is_bare && plain_control(model, raw.event, row).edge);
        return Ok(Base { control: Control { edge, ..raw }, row });
    }
    if normalise(name) == "cpu" {
        let Some(code) = terms.iter().find(|term| normalise(&term.name) == "event") else {
            bad_usage!("cpu/.../ needs an event code, as in cpu/event=0xc0/")
        };
        let code = byte(code).map_err(UsageError)?;
        let row = row_of_code(model, code)?;
        return Ok(Base { control: plain_control(model, code, row), row });
    }
    Err(unknown_event(model, stem).into())
}

fn plain_control(model: Model, event: u8, row: Option<&Row>) -> Control {
    let unit_mask = row.map_or(0, |row| row.default_unit_mask);
    let edge = model.family() == Family::P5 && !row.is_some_and(|row| row.is_duration);
    Control { event, unit_mask, edge, ..Control::default() }
}

fn raw_digits(name: &str) -> Option<&str> {
    let digits = name.strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
    (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(digits)
}

fn row_of_code(model: Model, code: u8) -> Result<Option<&'static Row>> {
    match catalog::rows(model).filter(|row| row.code == code).collect::<Vec<_>>()[..] {
        [first, second, ..] => bad_usage!(
            "code {code:#04x} is {} on counter 0 and {} on counter 1; name the one that you mean",
            first.name,
            second.name
        ),
        ref rows => Ok(rows.first().copied()),
    }
}

fn unknown_event(model: Model, name: &str) -> UsageError {
    let others = Model::ALL.into_iter().filter(|&other| catalog::find(other, name).is_some());
    let others: Vec<_> = others.map(Model::name).collect();
    if !others.is_empty() {
        return UsageError(format!(
            "{name} is an event of {1}, not of {0}; `perfmon list --cpu-model {0}` shows its events",
            model.name(),
            others.join(", ")
        ));
    }
    let bare = catalog::bare_name(model, name);
    let prefix = if bare == normalise(name) { "" } else { model.family().header_prefix() };
    let names = catalog::listed(model).map(|event| format!("{prefix}{}", event.name));
    unknown_name("event", name, names)
}

fn apply_terms(
    family: Family,
    control: &mut Control,
    row: Option<&Row>,
    terms: &[&Term],
) -> Result<(), String> {
    let (mut mask_names, mut edge, mut duration) = (Vec::new(), None, None);
    for term in terms {
        match (&*normalise(&term.name), term.value.as_deref()) {
            ("event", _) if byte(term)? == control.event => {}
            ("event", _) => return Err("a name and a different event code are both given".into()),
            ("umask" | "cmask", None) => return Err(format!("{} needs a value", term.name)),
            ("umask", Some(value)) if value.starts_with(|first: char| first.is_ascii_digit()) => {
                control.unit_mask = byte(term)?;
            }
            ("umask", Some(names)) => mask_names.extend(names.split(['+', '|'])),
            ("cmask", _) => control.counter_mask = byte(term)?,
            ("inv", _) => control.invert = flag(term)?,
            ("edge", _) => edge = Some(flag(term)?),
            ("duration", _) => duration = Some(flag(term)?),
            (_, None) if term.name.split(['+', '|']).all(|name| mask_of(row, name).is_some()) => {
                mask_names.extend(term.name.split(['+', '|']));
            }
            _ => {
                let masks = row.into_iter().flat_map(|row| &row.unit_masks).map(|mask| mask.0);
                let known: Vec<_> = TERMS.into_iter().chain(masks).collect();
                return Err(format!(
                    "'{}' is not one of the terms {}",
                    term.name,
                    known.join(", ")
                ));
            }
        }
    }
    if !mask_names.is_empty() {
        control.unit_mask = named_unit_mask(row, mask_names)?;
    }
    control.edge = match (family, edge, duration) {
        (_, Some(true), Some(true)) => return Err("edge and duration exclude each other".into()),
        (Family::P5, Some(true), _) => {
            return Err("a P5 cannot detect edges; it counts occurrences, or a duration".into());
        }
        (Family::P5, _, duration) => duration.map_or(control.edge, |duration| !duration),
        (_, Some(edge), _) => edge,
        (_, None, duration) => control.edge && duration != Some(true),
    };
    Ok(())
}

fn mask_of(row: Option<&Row>, name: &str) -> Option<u8> {
    row?.unit_masks.iter().find(|mask| normalise(mask.0) == normalise(name)).map(|mask| mask.1)
}

fn named_unit_mask<'n>(
    row: Option<&Row>,
    names: impl IntoIterator<Item = &'n str>,
) -> Result<u8, String> {
    let Some(row) = row.filter(|row| !row.unit_masks.is_empty()) else {
        return Err("the event has no named unit masks".into());
    };
    let known = row.unit_masks.iter().map(|mask| mask.0).collect::<Vec<_>>().join(", ");
    let value = |name| {
        mask_of(Some(row), name)
            .ok_or_else(|| format!("'{name}' is not one of the unit masks {known}"))
    };
    let values = names.into_iter().map(value).collect::<Result<Vec<_>, _>>()?;
    if values.len() > 1 && !row.masks_combine {
        return Err(format!("only one of the unit masks {known} can be chosen"));
    }
    let mask = values.into_iter().fold(0, |all, value| all | value);
    Ok(if mask & selecting_bits(row) == 0 { mask | selecting_bits(row) } else { mask })
}

/// The bits of which a unit mask needs one to count anything; 0 if it needs none.
fn selecting_bits(row: &Row) -> u8 {
    let selecting = row.unit_masks.iter().filter(|mask| !mask.0.starts_with(PREFETCH_MASK_PREFIX));
    if row.masks_combine { selecting.fold(0, |all, mask| all | mask.1) } else { 0 }
}

fn byte(term: &Term) -> Result<u8, String> {
    let number = quantity::count(term.value.as_deref().unwrap_or_default())?;
    u8::try_from(number).map_err(|_| format!("{} is at most 255 (0xff)", term.name))
}

fn flag(term: &Term) -> Result<bool, String> {
    match term.number()? {
        number @ (0 | 1) => Ok(number == 1),
        _ => Err(format!("{} is either 0 or 1", term.name)),
    }
}

/// The driver checks nothing: a bad choice would just count the wrong thing.
fn check_control(model: Model, label: &str, control: Control, row: Option<&Row>) -> Result<()> {
    if model.family() == Family::P5 {
        if control.unit_mask != 0 || control.counter_mask != 0 || control.invert {
            bad_usage!("a P5 has no umask, cmask or inv, and would ignore those of {label}");
        }
        if control.event > P5_HIGHEST_CODE {
            bad_usage!("{label} is beyond a P5's event codes, which end at {P5_HIGHEST_CODE:#04x}");
        }
    }
    if control.invert && control.counter_mask == 0 {
        bad_usage!("in {label}, inv has nothing to invert; give a cmask too");
    }
    if let Some(row) = row.filter(|row| row.masks_combine)
        && control.unit_mask & selecting_bits(row) == 0
    {
        bad_usage!(
            "the unit mask of {label} selects nothing, so it would count nothing; {:#04x} selects all",
            row.default_unit_mask
        );
    }
    Ok(())
}
