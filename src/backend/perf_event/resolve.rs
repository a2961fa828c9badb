//! Gives an event, as typed, its kernel encoding.

use std::io;

use anyhow::{Result, bail};

use super::pmu::{Pmu, same_name};
use super::run_time::RunTime;
use super::sysfs::Sysfs;
use super::vendor;
use crate::backend::Rate;
use crate::counts::NANOSECONDS;
use crate::event::{
    self, Access, EventGroup, EventSpec, Modifiers, Privilege, Selector, Term, generic,
};
use crate::sample::attr::{Attr, flag, kind};
use crate::usage::{UsageError, bad_usage};

#[derive(Clone, Debug)]
pub struct Event {
    pub spec: EventSpec,
    pub attr: Attr,
    pub generic: Option<String>,
    pub unit: String,
    pub scale: f64,
    /// From a `period` or `freq` term.
    pub rate: Option<Rate>,
    /// The type of the one PMU that it belongs to, if that has CPUs of its own.
    pub pmu: Option<u32>,
    /// The CPUs that have the event's PMU, if not all do.
    pub cpus: Option<Vec<u32>>,
    pub uncore: bool,
    /// The same event on further PMUs, whose counts add to this one's.
    pub siblings: Vec<Event>,
    /// If it is one of these, there is nothing to open.
    pub run_time: Option<RunTime>,
}

/// One kind of core, or one of several like uncore units. An event must be opened once for each,
/// or it counts on only one.
pub struct CoreType {
    pmu_kind: Option<u32>,
    pub cpus: Option<Vec<u32>>,
}

impl CoreType {
    pub fn has(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|own| own.contains(&cpu))
    }
}

impl Event {
    fn new(spec: &EventSpec, kind: u32, config: u64) -> Self {
        let attr = Attr { flags: flags_of(spec.modifiers), ..Attr::new(kind, config) };
        let unit = if attr.is_clock() { NANOSECONDS } else { "" };
        Self {
            spec: spec.clone(),
            attr,
            generic: None,
            unit: unit.into(),
            scale: 1.0,
            rate: None,
            pmu: None,
            cpus: None,
            uncore: false,
            siblings: Vec::new(),
            run_time: None,
        }
    }

    fn bound_to(self, pmu: &Pmu) -> Self {
        let uncore_cpus = pmu.uncore_cpus();
        let (uncore, cpus) = (uncore_cpus.is_some(), uncore_cpus.or_else(|| pmu.cpus()));
        Self { pmu: cpus.as_ref().map(|_| pmu.kind), cpus, uncore, ..self }
    }

    pub fn on_each_pmu(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.siblings)
    }

    pub fn needs_core_pmu(&self) -> bool {
        matches!(self.attr.kind, kind::HARDWARE | kind::CACHE | kind::RAW)
    }

    pub fn needs_a_counter(&self) -> bool {
        !matches!(self.attr.kind, kind::SOFTWARE | kind::TRACEPOINT | kind::BREAKPOINT)
    }

    /// Whether it names a privilege level, by which its count cannot be divided.
    pub fn ignores_its_mode(&self) -> bool {
        let is_clock = self.attr.is_clock();
        (is_clock && self.attr.has(flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL))
            || (self.is_kernel_only() && self.attr.has(flag::EXCLUDE_KERNEL))
    }

    /// Whether it happens only inside the kernel, so that a user-mode count would always be 0.
    pub fn is_kernel_only(&self) -> bool {
        let in_scheduler = matches!(
            self.generic.as_deref(),
            Some("context-switches" | "cpu-migrations" | "cgroup-switches")
        );
        in_scheduler
            || matches!(&self.spec.selector, Selector::Tracepoint { subsystem, .. } if subsystem != "syscalls")
    }

    pub fn attr_on(&self, core: &CoreType) -> Attr {
        let own = self.on_each_pmu().find(|event| event.pmu == core.pmu_kind).unwrap_or(self);
        let mut attr = own.attr.clone();
        match (attr.kind, core.pmu_kind) {
            (kind::HARDWARE | kind::CACHE, Some(pmu)) => {
                attr.config |= u64::from(own.pmu.unwrap_or(pmu)) << 32
            }
            (kind::RAW, Some(pmu)) if own.pmu.is_none() => attr.kind = pmu,
            _ => {}
        }
        attr
    }
}

/// An event that anyone may open who may open any.
pub fn user_clock() -> Event {
    let (name, terms) = ("cpu-clock".to_owned(), Vec::new());
    let modifiers = Modifiers { privilege: Privilege::USER, ..Modifiers::default() };
    let (label, selector) = (name.clone(), Selector::Named { name, terms });
    let spec = EventSpec { label, selector, modifiers, filter: None };
    Event::new(&spec, kind::SOFTWARE, 0)
}

/// The kinds of core on which a copy of `group` must be opened.
pub fn core_types(sysfs: &Sysfs, group: &[Event]) -> Vec<CoreType> {
    // A group cannot span PMUs, so one member that names some settles it for all.
    let bound = group.iter().filter(|event| event.pmu.is_some());
    let bound = bound.min_by_key(|event| event.siblings.len());
    let needs_pmu = bound.is_some() || group.iter().any(Event::needs_core_pmu);
    let cores = if needs_pmu { sysfs.core_pmus() } else { Vec::new() };
    match bound {
        Some(event) if event.uncore || cores.len() > 1 => event
            .on_each_pmu()
            .map(|event| CoreType { pmu_kind: event.pmu, cpus: event.cpus.clone() })
            .collect(),
        None if cores.len() > 1 => cores
            .iter()
            .map(|pmu| CoreType { pmu_kind: Some(pmu.kind), cpus: pmu.cpus() })
            .collect(),
        _ => vec![CoreType { pmu_kind: None, cpus: bound.and_then(|event| event.cpus.clone()) }],
    }
}

/// The CPUs of a group that names one of several kinds of core.
pub fn confinement<'c>(cores: &'c [CoreType], group: &[Event]) -> Option<&'c [u32]> {
    match cores {
        [only] if only.pmu_kind.is_some() && !group[0].uncore => only.cpus.as_deref(),
        _ => None,
    }
}

/// Events that the kernel can open.
pub fn groups(sysfs: &Sysfs, groups: &[EventGroup]) -> Result<Vec<Vec<Event>>> {
    let groups = groups_with_run_times(sysfs, groups)?;
    if let Some(event) = groups.iter().flatten().find(|event| event.run_time.is_some()) {
        bad_usage!(
            "{} is measured over a whole run, so only stat and compare support it; use task-clock \
             for CPU time",
            event.spec.label
        );
    }
    Ok(groups)
}

pub fn groups_with_run_times(sysfs: &Sysfs, groups: &[EventGroup]) -> Result<Vec<Vec<Event>>> {
    groups
        .iter()
        .map(|group| group.members.iter().map(|spec| resolve(sysfs, spec)).collect())
        .collect()
}

fn resolve(sysfs: &Sysfs, spec: &EventSpec) -> Result<Event> {
    match &spec.selector {
        Selector::Named { name, terms } => {
            let mut events = Vec::new();
            for (mut event, pmu) in named(sysfs, spec, name, !terms.is_empty())? {
                terms.iter().try_for_each(|term| apply_term(&mut event, pmu.as_ref(), term))?;
                events.push(event);
            }
            let siblings = events.split_off(1);
            Ok(Event { siblings, ..events.remove(0) })
        }
        // libpfm4 writes an event and its unit mask as a tracepoint is written.
        Selector::Tracepoint { subsystem, name } => tracepoint(sysfs, spec, subsystem, name)
            .or_else(|error| by_vendor(sysfs, spec, &format!("{subsystem}:{name}")).ok_or(error)),
        &Selector::Breakpoint { address, length, access } => {
            Ok(breakpoint(spec, address, length, access))
        }
    }
}

/// The event on each PMU that has it, which is at least one, with the PMU whose terms it takes.
fn named(
    sysfs: &Sysfs,
    spec: &EventSpec,
    name: &str,
    has_terms: bool,
) -> Result<Vec<(Event, Option<Pmu>)>> {
    let on_core = |event| {
        Ok(vec![(event, if has_terms { sysfs.core_pmus().into_iter().next() } else { None })])
    };
    if let Some(found) = generic::find(name) {
        let event = Event::new(spec, found.kind, found.config);
        return on_core(Event { generic: Some(found.name), ..event });
    }
    if let run_time @ Some(_) = RunTime::named(name) {
        let event = Event::new(spec, kind::SOFTWARE, 0);
        return on_core(Event { run_time, unit: NANOSECONDS.into(), ..event });
    }
    if let Some(code) = raw_code(name) {
        return on_core(Event::new(spec, kind::RAW, code));
    }
    let on_pmu = |pmu: &Pmu| Event::new(spec, pmu.kind, 0).bound_to(pmu);
    let (called_so, pmus): (Vec<_>, Vec<_>) =
        sysfs.pmus().into_iter().partition(|pmu| has_terms && pmu.answers_to(name));
    if !called_so.is_empty() {
        return Ok(called_so.into_iter().map(|pmu| (on_pmu(&pmu), Some(pmu))).collect());
    }
    let (mut owners, pmus): (Vec<_>, Vec<_>) =
        pmus.into_iter().partition(|pmu| pmu.alias(name).is_some());
    // Arm's DSU, for one, counts a whole cluster under the cores' names.
    if owners.iter().any(Pmu::is_core) {
        owners.retain(Pmu::is_core);
    } else if let Some(other) = owners.iter().find(|pmu| !pmu.is_like(&owners[0])) {
        let (first, other) = (&owners[0].name, &other.name);
        bad_usage!(
            "{first} and {other} both have an event '{name}'; choose one, as in {first}/{name}/"
        );
    }
    if !owners.is_empty() {
        let aliased = |pmu: Pmu| {
            let mut event = on_pmu(&pmu);
            apply_term(&mut event, Some(&pmu), &Term { name: name.to_owned(), value: None })?;
            Ok((event, Some(pmu)))
        };
        return owners.into_iter().map(aliased).collect();
    }
    if let Some(pmu) = pmus.iter().find(|pmu| pmu.should_have(name)) {
        return Err(withheld(pmu, name));
    }
    if let Some(event) = by_vendor(sysfs, spec, name) {
        return on_core(event);
    }
    if event::names_tracepoint(name) {
        let rate = if has_terms { ", and set any rate with -c or -F" } else { "" };
        bad_usage!("a tracepoint takes no terms; write {name} alone{rate}");
    }
    if name.contains('.')
        && !sysfs.is_assumed()
        && let Some(needed) = vendor::lacks()
    {
        bad_usage!("unknown event '{name}'; vendor-specific event names need {needed}");
    }
    if has_terms && same_name(name, "cpu") && sysfs.core_pmus().is_empty() {
        bad_usage!(
            "cannot encode '{}': this machine has no hardware counters (no PMU)",
            spec.label
        );
    }
    let generic_names = generic::all()
        .flat_map(|event| event.aliases.iter().map(|&alias| alias.into()).chain([event.name]));
    let pmu_names = pmus
        .iter()
        .flat_map(|pmu| pmu.alias_names().into_iter().chain(has_terms.then(|| pmu.name.clone())));
    let run_times = RunTime::ALL.map(|time| time.name().into());
    Err(event::unknown_name("event", name, generic_names.chain(run_times).chain(pmu_names)).into())
}

fn withheld(pmu: &Pmu, name: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "this CPU has the event {name}, but the kernel does not offer it on the PMU {}; that is \
         usual in a virtual machine, and otherwise takes a newer kernel",
        pmu.name
    )
}

fn by_vendor(sysfs: &Sysfs, spec: &EventSpec, name: &str) -> Option<Event> {
    let Attr { kind, config, config1, config2, .. } =
        (!sysfs.is_assumed()).then(|| vendor::encode(name))??;
    let mut event = Event::new(spec, kind, config);
    (event.attr.config1, event.attr.config2) = (config1, config2);
    // The code means this only on the PMU that it was worked out for.
    Some(match sysfs.pmus().iter().find(|pmu| pmu.kind == kind) {
        Some(pmu) => event.bound_to(pmu),
        None => event,
    })
}

fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?;
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

fn apply_term(event: &mut Event, pmu: Option<&Pmu>, term: &Term) -> Result<()> {
    let number = || term.number().map_err(UsageError);
    let name = term.name.to_lowercase();
    if let Some(word) = attr_word(&mut event.attr, &name) {
        *word = number()?;
    } else if name == "period" || name == "freq" {
        let value @ 1..=0x7fff_ffff_ffff_ffff = number()? else {
            bad_usage!("in '{}', {name} is out of range", event.spec.label)
        };
        event.rate =
            Some(if name == "period" { Rate::Period(value) } else { Rate::Frequency(value) });
    } else if let Some(format) = pmu.and_then(|pmu| pmu.format(&name)) {
        let value = number()?;
        if value.checked_shr(format.bits.len() as u32).unwrap_or(0) != 0 {
            bad_usage!(
                "in '{}', {value:#x} does not fit the {} bits of {name}",
                event.spec.label,
                format.bits.len()
            );
        }
        let Some(word) = attr_word(&mut event.attr, &format.word) else {
            bail!("the term {name} uses {}, which perfmon cannot set", format.word);
        };
        for (from, &to) in
            format.bits.iter().enumerate().filter(|(from, to)| *from < 64 && **to < 64)
        {
            *word = *word & !(1 << to) | (value >> from & 1) << to;
        }
    } else if let Some((pmu, alias)) = pmu.and_then(|pmu| Some((pmu, pmu.alias(&name)?))) {
        // A value of "?" is one that the user is to give in a term of their own.
        for part in alias.terms.split(',').filter(|part| !part.ends_with('?')) {
            let (name, value) = part.split_once('=').unwrap_or((part, "1"));
            apply_term(event, Some(pmu), &Term { name: name.into(), value: Some(value.into()) })?;
        }
        (event.scale, event.unit) = (alias.scale, alias.unit);
        event.generic = generic::find(&name).map(|found| found.name);
    } else if let Some(found) = generic::find(&name)
        && found.kind != kind::SOFTWARE
        && pmu.is_some_and(|pmu| pmu.kind == event.attr.kind && pmu.is_core())
    {
        (event.attr.kind, event.attr.config) = (found.kind, found.config);
        event.generic = Some(found.name);
    } else if let Some(code) = raw_code(&name) {
        event.attr.config = code;
    } else if let Some(pmu) = pmu.filter(|pmu| pmu.should_have(&name)) {
        return Err(withheld(pmu, &name));
    } else {
        let built_in = ["period", "freq", "name", "config", "config1", "config2"].map(String::from);
        let (own, events) =
            pmu.map(|pmu| (pmu.format_names(), pmu.alias_names())).unwrap_or_default();
        return Err(event::unknown_term(&term.name, &[&*own, &built_in].concat(), &events).into());
    }
    Ok(())
}

fn attr_word<'a>(attr: &'a mut Attr, name: &str) -> Option<&'a mut u64> {
    match name {
        "config" => Some(&mut attr.config),
        "config1" => Some(&mut attr.config1),
        "config2" => Some(&mut attr.config2),
        _ => None,
    }
}

fn tracepoint(sysfs: &Sysfs, spec: &EventSpec, subsystem: &str, name: &str) -> Result<Event> {
    match sysfs.tracefs().map_err(io::Error::from).and_then(|it| it.id(subsystem, name)) {
        Ok(Some(id)) => Ok(Event::new(spec, kind::TRACEPOINT, id)),
        Ok(None) if subsystem.starts_with("sdt_") => bad_usage!(
            "'{}' is a program's static probe, which must be made a tracepoint first; as root, \
             run `perf probe -x BINARY {subsystem}:{name}`",
            spec.label
        ),
        Ok(None) if subsystem == "probe" || subsystem.starts_with("probe_") => bad_usage!(
            "no probe '{}' has been defined; `perf probe` defines one, and `perfmon list probe` \
             lists the existing ones",
            spec.label
        ),
        Ok(None) => Err(event::unknown_name(
            "tracepoint",
            &format!("{subsystem}:{name}"),
            sysfs.tracepoints(),
        )
        .into()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            bail!(
                "cannot look up the tracepoint '{}': {}",
                spec.label,
                match sysfs.rights().is_root {
                    true =>
                        "/sys/kernel/tracing is not readable even by root here; `perfmon doctor` has the remedy",
                    false => "only root may read /sys/kernel/tracing",
                }
            )
        }
        Err(_) => bail!(
            "cannot look up the tracepoint '{}': tracefs is not mounted; {}",
            spec.label,
            super::sysfs::way_to_tracefs(sysfs.rights())
        ),
    }
}

fn breakpoint(spec: &EventSpec, address: u64, length: Option<u64>, access: Access) -> Event {
    let mut event = Event::new(spec, kind::BREAKPOINT, 0);
    set_breakpoint(&mut event.attr, address, length, access);
    event
}

pub fn set_breakpoint(attr: &mut Attr, address: u64, length: Option<u64>, access: Access) {
    attr.breakpoint_type =
        u32::from(access.read) | u32::from(access.write) << 1 | u32::from(access.execute) << 2;
    // x86 wants the size of a `long` for an instruction breakpoint, and the others an instruction's.
    let on_x86 = cfg!(any(target_arch = "x86", target_arch = "x86_64"));
    let usual_length = if access.execute && on_x86 { size_of::<usize>() as u64 } else { 4 };
    (attr.config1, attr.config2) = (address, length.unwrap_or(usual_length));
}

fn flags_of(modifiers: Modifiers) -> u64 {
    let Modifiers { privilege, precise, most_precise, pinned, guest, host, .. } = modifiers;
    let limited = !privilege.is_unspecified();
    let choices = [
        (limited && !privilege.user, flag::EXCLUDE_USER),
        (limited && !privilege.kernel, flag::EXCLUDE_KERNEL),
        (limited && !privilege.hypervisor, flag::EXCLUDE_HV),
        (guest && !host, flag::EXCLUDE_HOST),
        (host && !guest, flag::EXCLUDE_GUEST),
        (pinned, flag::PINNED),
    ];
    let precise = u64::from(if most_precise { 3 } else { precise }) << flag::PRECISE_SHIFT;
    choices.into_iter().filter(|(wanted, _)| *wanted).fold(precise, |flags, (_, flag)| flags | flag)
}
