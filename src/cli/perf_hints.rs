//! What to type in place of perf's commands and flags that perfmon lacks.

/// The commands in which it applies (none for a subcommand), the words refused, and the advice.
pub type Hint = (&'static str, &'static str, &'static str);

/// Stands for any word that is no option, where the command takes none.
pub const OPERAND: &str = "<OPERAND>";

const MEASURING: &str = "stat record top";
const SAMPLING: &str = "record top";
const READING: &str = "report annotate script diff";

const ONLY_PERF: &str = "only perf has this; leave it out, or use perf";
const TUNING: &str = "this tunes how perf itself works; leave it out";

#[rustfmt::skip]
pub const HINTS: &[Hint] = &[
    ("", "probe", "`perfmon calls -f FUNCTION COMMAND` counts and times a function; define any other probe with `perf probe`, and `perfmon record -e probe:NAME` samples it"),
    ("", "trace", "`perfmon stat -e 'syscalls:sys_enter_*' COMMAND` counts system calls; record those, and `perfmon script -F +trace` lists them"),
    ("", "ftrace", "function tracing is left to trace-cmd and `perf ftrace`; `perfmon record` samples kernel stacks"),
    ("", "sched timechart", "`perfmon record --wall COMMAND` shows where threads wait, and `perfmon report -o out.html` shows when"),
    ("", "lock", "`perfmon record --wall COMMAND` shows where threads wait, for locks too"),
    ("", "mem c2c", "`perfmon record -d -e cache-misses:pp COMMAND` samples data addresses, for `perfmon report --sort addr`; latencies and data sources are left to perf"),
    ("", "kmem", "`perfmon record -e kmem:kmalloc COMMAND` shows who allocates in the kernel"),
    ("", "kvm", "the modifiers G and H tell guests from the host, as in `perfmon stat -e cycles:G -p PID`"),
    ("", "kwork iostat daemon test", "only perf has this; `perfmon doctor` says what can be measured here"),
    ("", "evlist", "`perfmon report --header` names a recording's events"),
    ("", "buildid-list", "`perfmon report --sort dso` lists a recording's binaries; `perf buildid-list -i perfmon.data` works too"),
    ("", "archive buildid-cache", "a recording contains its symbols, so copy it as it is; for other binaries, see `perfmon report --symfs DIR`"),
    ("", "inject", "nothing needs injecting: `perfmon record` stores build ids and JIT symbols, and `perfmon record --wall` shows where threads sleep"),
    ("", "data", "`perfmon report --format json` exports a profile, as do csv, folded and pprof"),
    ("", "bench", "there are no built-in benchmarks; `perfmon compare ./old ./new` times your own"),
    ("", "kallsyms", "kernel symbols are in /proc/kallsyms; `perfmon doctor` says whether they can be read"),
    ("", "config", "there is no configuration file; every setting is an option, as in `perfmon record --help`"),
    ("", "version", "use `perfmon --version`"),

    (MEASURING, "<COMMAND>...", "name a command to run, a running process with -p PID, or the whole machine with -a"),
    ("stat", "-v --verbose", "--dry-run prints how the events would be configured"),
    (MEASURING, "-i", "--no-inherit leaves out the command's children, though unlike perf's it keeps the threads"),
    (MEASURING, "--group", "braces make a group, as in -e '{cycles,instructions}'"),
    (MEASURING, "--exclude-perf", "filter by name, as in --filter 'comm != \"perfmon\"'"),
    (MEASURING, "-u --uid", "name the user's processes, as in -p \"$(pgrep -u USER)\""),
    (SAMPLING, "--timeout", "use --duration, as in --duration 500ms"),

    ("stat", "--format --csv", "--json gives JSON, and -x, gives CSV"),
    ("stat", "-g", "braces make a group, as in -e '{cycles,instructions}'"),
    ("stat", "--per-die --per-node --per-cache --per-cluster --percore-show-thread --no-merge", "counts can be split by -A, --per-core and --per-socket; count another set of CPUs with -C"),
    ("stat", "--metric-no-group --metric-no-merge --metric-no-threshold", "leave it out: each formula's events are a group, and groups are joined where they fit"),
    ("stat", "-T --transaction", ONLY_PERF),
    ("stat", "--table", "-r gives the mean, standard deviation and range of the runs"),
    ("stat", "--interval-count --interval-clear", "end the intervals with --duration, as in -I 1000 --duration 5"),
    ("stat", "--append", "-o /dev/fd/3 writes to a descriptor, which the shell's 3>>FILE appends to a file"),
    ("stat", "--pre --post -S --sync", "nothing runs between repeats; --warmup N runs the command first without counting"),
    ("stat", "--no-big-num --no-scale", "-x, and --json give plain numbers, and --no-multiplex avoids scaling"),
    ("stat", "--for-each-cgroup", "count one cgroup at a time with -G"),
    ("stat", "--cputype --pmu-filter", "name the PMU in each event, as in -e cpu_core/cycles/"),
    ("stat", "--summary --no-csv-summary", "the table of -I ends with the totals anyway; with -x or --json, add up the intervals"),
    ("stat", "--quiet", "-o /dev/null drops the counts"),
    ("stat", "--affinity", TUNING),
    ("stat", "--iostat --smi-cost --record-tpebs --tpebs-mode", ONLY_PERF),

    (SAMPLING, "-b --branch-any -j --branch-filter", "only perf records branch stacks, though `perfmon report -b` reads them; -e branch-misses shows where branches are mispredicted"),
    (SAMPLING, "-r --realtime", "in perf this is a real-time priority, for which there is chrt; `perfmon record --repeat N` runs a command N times"),
    (SAMPLING, "--off-cpu --off-cpu-thresh --switch-events", "--wall samples off-CPU time as well"),
    (SAMPLING, "--json --format", "run `perfmon record`, and then `perfmon report --format json`"),
    ("record", "-s --stat --per-thread", "every sample has its thread; see them with `perfmon report --sort tid`"),
    ("record", "--phys-data -W --weight -R --raw-samples -I --intr-regs --user-regs --code-page-size --data-page-size --sample-mem-info --transaction", "a sample holds its stack, time and period, a tracepoint's fields, and with -d its data address; for more, use perf"),
    ("record", "-f --force", "leave it out: an existing recording is kept as FILE.old"),
    ("record", "-A --append", "record to another file with -o; `perfmon report -i A -i B` merges recordings"),
    ("record", "--compression-level= -0 -1 -2 -3 -4 -5 -6 -7 -8 -9", "-z takes no level: the compression level is fixed, and --no-compress turns compression off"),
    ("record", "-B --no-buildid --buildid-all --no-buildid-mmap", "build ids are always stored; --no-symbols skips storing symbols at the end"),
    ("record", "--switch-output-event", "send SIGUSR2, or snapshot through --control, to start a new file"),
    ("record", "-S --snapshot --aux-sample", "hardware traces are not read; use perf for them"),
    ("record", "--user-callchains --kernel-callchains", "stacks include both user and kernel frames; -e cycles:u or -e cycles:k samples one mode only"),
    ("record", "--no-call-graph", "use --call-graph none"),
    ("record", "--strict-freq", "leave it out: a note says if the kernel lowered the rate"),
    ("record", "--timestamp-filename", "put the time in the name, as in -o \"$(date +%s).data\""),
    ("record", "--vmlinux --kcore", "kernel symbols come from the running kernel, and are stored in the recording; leave it out"),
    ("record", "--debuginfod=", "name the servers in DEBUGINFOD_URLS, and give --debuginfod alone"),
    ("record", "--affinity --aio --threads --mmap-flush --no-buffering --num-thread-synthesize --proc-map-timeout --synth --tail-synthesize", TUNING),
    ("record", "-n --no-samples --all-cgroups --namespaces --data-mmap --running-time --timestamp-boundary --setup-filter --clang-opt --clang-path", ONLY_PERF),

    ("top", "--delay", "-d sets the time between refreshes, and -D the time before measuring starts"),
    ("top", "-s --sort -n --show-nr-samples", "rows are functions; for other keys, run `perfmon record` and then `perfmon report -n --sort comm,dso`"),
    ("top", "-z --zero --tui -E --entries", "leave it out: each refresh starts afresh, and fills the screen"),
    ("top", "-K --hide_kernel_symbols -U --hide_user_symbols", "sample one mode, with -e cycles:u or -e cycles:k"),
    ("top", "--children --no-children", "leave it out: both the self and the total cost are shown"),

    (READING, "-k --vmlinux --ignore-vmlinux --kallsyms -m --modules", "kernel symbols come from the recording or the running kernel; leave it out"),
    (READING, "-D --dump-raw-trace --dump-unsorted-raw-trace --stats --mmaps --tasks", "`perfmon script` prints every sample; for the raw records, use `perf report -D -i perfmon.data`"),
    (READING, "-S --symbols --symbol-filter", "--focus REGEX keeps the stacks that have a matching function"),
    (READING, "-q --quiet", "leave it out: notes appear only if something is missing, and at most three"),
    (READING, "-I --show-info", "`perfmon report --header` says what was recorded"),
    (READING, "--no-demangle", "names are always demangled; leave it out"),
    (READING, "--group --group-sort-idx", "each event is shown by itself, and -e picks one; leave it out"),
    (READING, "--max-stack --stop-bt", "stack depth cannot be limited; --hide REGEX removes functions from stacks"),
    (READING, "--itrace --insn-trace --call-trace --call-ret-trace --graph-function --xed --max-blocks --stitch-lbr --total-cycles --branch-history --mem-mode", "only perf has this; `perfmon report -b` counts branches, and `perfmon report --sort addr` data addresses"),
    ("annotate script diff", "-b --branch-stack", "`perfmon report -b` counts branches, and `perfmon script -F +brstack` lists them"),
    (READING, "--demangle-kernel --addr2line --addr2line-style --unwind-style --disable-order --merge-callchains", "ordering, unwinding and symbolization are not configurable; leave it out"),
    (READING, "--switch-on --switch-off --show-on-off-events", "only perf cuts a recording at events; --time 1s..2s keeps a part of it"),
    (READING, "--skip-empty", "-e picks one event; leave it out"),
    (READING, "--percentage --percent-type", "leave it out: percentages are by period and relative to the filtered samples, and a note says how much the filters keep"),

    ("report", OPERAND, "a recording is named with -i, and a function with --focus"),
    ("report", "-F --fields -H --hierarchy", "choose the columns with --sort, -n and --show-total-period"),
    ("report", "-t --field-separator", "use --format csv"),
    ("report", "-T --threads", "use --sort tid"),
    ("report", "-p --parent -x --exclude-other", "--focus REGEX keeps the stacks that have a matching function"),
    ("report", "-w --column-widths --full-source-path", "--full-names turns off the shortening of names"),
    ("report", "-U --hide-unresolved", "--hide '[+]0x|unknown' removes unresolved frames from the stacks"),
    ("report", "--gtk", "-o flame.html writes a page to explore, and --tui browses in the terminal"),
    ("report", "-M --disassembler-style --asm-raw --source --objdump --prefix --prefix-strip", "code is shown by `perfmon annotate`, which has `perfmon annotate --asm --objdump PROGRAM --source-map FROM=TO`"),
    ("report", "--ignore-callees", "--hide REGEX takes the callees that match out of the stacks; only perf cuts below a function"),
    ("report", "--parallelism", "--latency weighs samples by parallelism, and the timeline of `perfmon report -o out.html` shows it"),
    ("report", "--time-quantum --ns --samples", "-o flame.html has a timeline, --time 1s..2s keeps a part, and `perfmon script --ns` prints each sample"),
    ("report", "--socket-filter", "name the socket's CPUs with -C"),
    ("report", "--show-cpu-utilization", "--sort dso separates kernel time from the rest"),
    ("report", "--pretty --raw-trace --show-ref-call-graph", ONLY_PERF),

    ("script", "report record flamegraph", "`perfmon report -o flame.html` draws a flame graph; there are no other scripts"),
    ("script", "-j --json --format", "samples are printed as text only; `perfmon report --json` gives their sums"),
    ("script", OPERAND, "a recording is named with -i, and fields with -F"),
    ("script", "--reltime --deltatime", "times are on the recording's clock; --time 1s..2s picks a part by the time since the first sample"),
    ("script", "--show-task-events --show-mmap-events --show-switch-events --show-lost-events --show-bpf-events --show-cgroup-events --show-namespace-events --show-round-events --show-text-poke-events", "only samples are printed; for the other records, use `perf script -i perfmon.data`"),
    ("script", "-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters", "no scripts are run; pipe this text, or `perfmon report --json`, into your own"),
    ("script", "--debug-mode", "leave it out: a note says if samples were lost"),
    ("script", "-a --all-cpus", "script only reads; record first, with `perfmon record -a`"),
    ("script", "--per-event-dump", "write one event at a time, with -e EVENT -o FILE"),
    ("script", "-L --Latency --addr-range --full-source-path --show-kernel-path --guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux", ONLY_PERF),

    ("annotate", "-l --print-line -P --full-paths", "leave it out: source lines are shown with their numbers, and --asm adds the instructions"),
    ("annotate", "--no-source --asm-raw -M --disassembler-style", "--asm shows the instructions, as --objdump PROGRAM prints them"),
    ("annotate", "-j --json --format", "listings are text only; `perfmon report --json --sort symbol,srcline` gives the cost of each line"),
    ("annotate", "--tui", "`perfmon report --tui` browses functions and their source"),
    ("annotate", "--prefix --prefix-strip", "use --source-map FROM=TO"),
    ("annotate", "-n --show-nr-samples --show-total-period", "lines show only percentages; `perfmon report -n --show-total-period --sort symbol,srcline` gives their counts"),
    ("annotate", "--percent-limit --skip-missing", "leave it out: one function is shown, and `perfmon report` lists the others"),
    ("annotate", "--data-type --code-with-type --type-stat --insn-stat", ONLY_PERF),

    ("diff", "-c --compute -p --period -F --formula", "leave it out: both costs and their change are shown; to keep some threads, use --comms"),
    ("diff", "-C", "use --comms for threads' names, or --cpu for CPUs"),
    ("diff", "-s --sort", "rows are functions; narrow them with --dsos or --comms"),
    ("diff", "-t --field-separator", "use --json"),

    ("list doctor", "--format", "the only other format is --json"),
    ("list", "-d --desc --no-desc -v --long-desc --details", "descriptions are always shown; `perfmon stat --dry-run -e EVENT` prints an encoding"),
];

/// Each word that has a hint in `command`, which is empty where a subcommand should stand.
pub fn of(command: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let hints =
        HINTS.iter().filter(move |(commands, ..)| commands.split(' ').any(|it| it == command));
    hints.flat_map(|&(_, words, advice)| words.split(' ').map(move |word| (word, advice)))
}

pub fn find(command: &str, word: &str) -> Option<&'static str> {
    of(command).find(|&(hinted, _)| hinted == word).map(|(_, advice)| advice)
}
