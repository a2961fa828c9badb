//! An attribute's fields, as a dry run prints them.

use crate::backend::Programming;
use crate::event::EventSpec;
use crate::sample::attr::{Attr, field, flag, kind, read};

const FLAGS: &[(u64, &str)] = &[
    (flag::DISABLED, "disabled"),
    (flag::INHERIT, "inherit"),
    (flag::PINNED, "pinned"),
    (flag::EXCLUDE_USER, "exclude_user"),
    (flag::EXCLUDE_KERNEL, "exclude_kernel"),
    (flag::EXCLUDE_HV, "exclude_hv"),
    (flag::FREQ, "freq"),
    (flag::INHERIT_STAT, "inherit_stat"),
    (flag::ENABLE_ON_EXEC, "enable_on_exec"),
    (flag::SAMPLE_ID_ALL, "sample_id_all"),
    (flag::EXCLUDE_HOST, "exclude_host"),
    (flag::EXCLUDE_GUEST, "exclude_guest"),
    (flag::EXCLUDE_CALLCHAIN_KERNEL, "exclude_callchain_kernel"),
    (flag::EXCLUDE_CALLCHAIN_USER, "exclude_callchain_user"),
    (flag::USE_CLOCKID, "use_clockid"),
    (flag::INHERIT_THREAD, "inherit_thread"),
];
const SAMPLE_FIELDS: &[(u64, &str)] = &[
    (field::IDENTIFIER, "IDENTIFIER"),
    (field::IP, "IP"),
    (field::TID, "TID"),
    (field::TIME, "TIME"),
    (field::ADDR, "ADDR"),
    (field::CPU, "CPU"),
    (field::PERIOD, "PERIOD"),
    (field::READ, "READ"),
    (field::CALLCHAIN, "CALLCHAIN"),
    (field::RAW, "RAW"),
    (field::REGS_USER, "REGS_USER"),
    (field::STACK_USER, "STACK_USER"),
];
const READ_FORMATS: &[(u64, &str)] = &[
    (read::TIME_ENABLED, "TOTAL_TIME_ENABLED"),
    (read::TIME_RUNNING, "TOTAL_TIME_RUNNING"),
    (read::ID, "ID"),
    (read::GROUP, "GROUP"),
    (read::LOST, "LOST"),
];

pub fn programming(spec: &EventSpec, attr: &Attr, leader: Option<&str>) -> Programming {
    let names = |bits: u64, table: &[(u64, &str)]| {
        table
            .iter()
            .filter(|(bit, _)| bits & bit != 0)
            .map(|(_, name)| *name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let long = |word: u64| if word == 0 { String::new() } else { format!("{word:#018x}") };
    let decimal = |number: u64| if number == 0 { String::new() } else { number.to_string() };
    let is_breakpoint = attr.kind == kind::BREAKPOINT;
    let fields = [
        ("type", format!("{:#010x}", attr.kind)),
        ("config", format!("{:#018x}", attr.config)),
        (
            "bp_type",
            if is_breakpoint { format!("{:#010x}", attr.breakpoint_type) } else { String::new() },
        ),
        (if is_breakpoint { "bp_addr" } else { "config1" }, long(attr.config1)),
        (if is_breakpoint { "bp_len" } else { "config2" }, long(attr.config2)),
        ("filter", spec.filter.clone().unwrap_or_default()),
        ("group leader", leader.unwrap_or_default().to_owned()),
        (if attr.has(flag::FREQ) { "sample_freq" } else { "sample_period" }, decimal(attr.period)),
        ("sample_type", names(attr.sample_type, SAMPLE_FIELDS)),
        ("sample_regs_user", long(attr.user_registers)),
        ("sample_stack_user", decimal(attr.user_stack_bytes.into())),
        ("read_format", names(attr.read_format, READ_FORMATS)),
        ("precise_ip", decimal((attr.flags & flag::PRECISE) >> flag::PRECISE_SHIFT)),
        ("flags", names(attr.flags, FLAGS)),
    ];
    let fields = fields
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), value));
    Programming::Step { title: spec.label.clone(), fields: fields.collect() }
}
