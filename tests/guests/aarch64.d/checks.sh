# shellcheck shell=sh
# Runs inside the guest, where one instruction takes one cycle. Each check prints "ok" or "FAILED".

LOOP=100000005

# near WHAT VALUE EXPECTED TOLERANCE
near() {
    if awk "BEGIN { exit !(\"$2\" ~ /^[0-9.]+\$/ && \"$2\" + $4 >= $3 && \"$2\" - $4 <= $3) }"; then
        echo "ok: $1 is $2"
    else
        echo "FAILED: $1 is '$2', not $3 within $4"
    fi
}

# says TEXT COMMAND...
says() {
    text=$1
    shift
    said=$("$@" 2>&1)
    case $said in
    *"$text"*) echo "ok: '$text' is said" ;;
    *) echo "FAILED: $* does not say '$text': $(echo "$said" | head -n 20)" ;;
    esac
}

as_nobody() { su nobody -c "$*"; }

# The values that `stat` prints, one to a line.
counts() { perfmon stat -x, "$@" 2>&1 | cut -d, -f1; }

# column EVENT FUNCTION COLUMN: from the report's CSV. An empty FUNCTION adds all of them up.
column() {
    perfmon report --format csv --sort symbol 2>/dev/null |
        awk -F, -v event="$1" -v name="$2" -v title="$3" '
            NR == 1 { for (i = 1; i <= NF; i++) if ($i == title) wanted = i }
            $1 == event && (name == "" || $2 == name) { sum += $wanted }
            END { printf "%.0f\n", sum }'
}

# The percentage of the stacks through FUNCTION that match PATTERN.
stacks_matching() {
    perfmon report --format folded --no-inline 2>/dev/null |
        awk -v name=";$1" -v pattern="$2" '
            index($0, name) { all += $NF; if ($0 ~ pattern) good += $NF }
            END { if (all) print 100 * good / all }'
}

# The first of EVENTS' share of the time on a counter, when they are sampled.
coverage() {
    perfmon record -q -e "$1" -c 1000000 loop
    perfmon report --json | awk -F '[ ,]+' '/"coverage"/ { print $3; exit }'
}

counting() {
    ours=$(counts -e instructions:u loop)
    near "the loop's instructions" "$ours" $LOOP 2
    near "that, against perf's count," "$ours" "$(perf stat -x, -e instructions:u loop 2>&1 | cut -d, -f1)" 0
    says "1.00 insn per cycle" perfmon stat loop

    twelve=$(yes instructions:u | head -n 12 | tr '\n' ,)
    says "are estimates" perfmon stat -e "$twelve" loop
    for estimate in $(counts -e "$twelve" loop); do
        near "a multiplexed estimate" "$estimate" $LOOP $((LOOP / 100))
    done
    near "the number of exact counts with --no-multiplex" \
        "$(counts --no-multiplex -e "$twelve" loop | grep -cx "$ours")" 12 0
}

metrics() {
    near "the instructions a cycle" "$(perfmon stat -x, -M ipc --metric-only loop 2>&1 | cut -d, -f6)" 1 0.001
    says "ok: ipc is 1" perfmon stat --budget 'ipc>0.99' loop
    says "no formulas" perfmon stat --topdown loop
    says "ok       instructions:u" perfmon doctor --self-test
    for subject in -a ""; do
        for option in -A --per-core --per-socket; do
            # shellcheck disable=SC2086
            near "the instructions with $option $subject" \
                "$(perfmon stat -x, $option $subject -e instructions:u loop 2>&1 | awk -F, '{ print $(NF - 6) }')" $LOOP $((LOOP / 50))
        done
    done
    # This kernel may not report threads as they exit, and their counts are then in the first row.
    of_threads=$(perfmon stat -x, --per-thread -e instructions:u sh -c 'loop; loop; true' 2>&1)
    near "the instructions of a command's threads" "$(echo "$of_threads" | awk -F, '{ sum += $2 } END { printf "%d", sum }')" $((2 * LOOP)) 200000
    echo "$of_threads" | grep -q '^loop-' ||
        says "does not report the counts" perfmon stat --per-thread -e instructions:u sh -c 'loop; true'
    says "syscalls:sys_exit_write: ret=3" sh -c 'perfmon record -q -e syscalls:sys_exit_write --filter "ret == 3" /bin/echo ab; perfmon script -G -F event,trace'
}

sampling() {
    for period in 1000000 100000; do
        perfmon record -q -e cycles:u -c $period loop
        near "the samples at period $period" "$(column cycles:u "" samples)" $((LOOP / period)) 1
    done
    says "main thread" perfmon record -e '{cycles,instructions}:uS' -c 1000000 loop
    near "the instructions read at each overflow" "$(column instructions:u _start self)" $LOOP 1000000
    near "what perf finds in that recording" "$(perf script -i perfmon.data -G -F event | grep -c cycles)" 100 1

    near "the time for which one event had a counter" "$(coverage cycles:u)" 1 0.001
    # Six counters can count instructions.
    near "that of one among twelve" "$(coverage "$twelve")" 0.5 0.1
    says "for only part of the time" perfmon report --verbose
    says "for only part of the time" perfmon diff --max-regression 5% perfmon.data perfmon.data
}

stacks() {
    perfmon record -q /usr/bin/split 100
    near "heavy's share of cycles" "$(column cycles heavy total_percent)" 60 4
    near "the whole stacks through heavy" "$(stacks_matching heavy ';_start;.*;main;heavy')" 100 0
    while read -r shape pattern; do
        perfmon record -q shapes "$shape"
        near "the whole stacks of shape $shape" "$(stacks_matching leaf ";_start;.*;main;$pattern;leaf")" 100 2
    done <<'SHAPES'
signal with_signal;interrupted;.*handler
callback with_callback;.*compare
realigned realigned;with_alloca
SHAPES
    for program in shapes-without-tables shapes-with-b-key; do
        perfmon record -q $program callback
        near "the whole stacks of $program" "$(stacks_matching leaf ";_start;.*;main;with_callback;.*compare;leaf")" 100 2
    done
}

kernel_module() {
    insmod /brd.ko rd_nr=1 rd_size=65536
    perfmon record -q -F 10k dd if=/dev/zero of=/dev/ram0 bs=1M count=64 conv=fsync 2>/dev/null
    says "[brd],brd_submit_bio," perfmon report --format csv
}

whole_machine() {
    near "the whole machine's instructions around the loop" "$(counts -a -e instructions:u loop)" $LOOP $((LOOP / 50))
    near "one CPU's instructions around the loop" "$(counts -C 0 -e instructions:u loop)" $LOOP $((LOOP / 50))

    # Cgroups get the perf_event controller only once some controller has been enabled for them.
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/box
    boxed='loop; echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec loop'
    near "a cgroup's instructions" "$(counts -a -e instructions:u -G box sh -c "$boxed")" $LOOP $((LOOP / 50))

    /usr/bin/split 1000000 &
    sleep 0.1
    perfmon record -q -a -e cycles --duration 0.3s
    kill $!
    near "the whole stacks of a process that was already running" "$(stacks_matching heavy '^split;_start;.*;main;heavy')" 100 0
    says heavy perf report -i perfmon.data --stdio --no-inline

    mkdir pieces
    perfmon record -q -a -e cycles:u -c 1000000 --switch-output 100ms -o pieces/all sh -c 'loop; loop; loop'
    says " pieces, " perfmon report -i pieces
    near "the loops' samples in system-wide pieces" \
        "$(perfmon report -i pieces --format csv --sort dso 2>/dev/null | awk -F, '$2 == "loop" { print $3 }')" 300 15
}

# The first figure under a heading of the library's example.
region_figure() { region instructions:u | awk -v heading="$1" 'found { print $1 } { found = index($0, heading) == 1 }'; }

library() {
    by_system_call=$(region_figure Sorting)
    near "an empty region's instructions" "$(region_figure Nothing)" 0 30
    echo 1 >/proc/sys/kernel/perf_user_access
    near "the same, read directly," "$(region_figure Nothing)" 0 30
    near "a sort's instructions, read directly," "$(region_figure Sorting)" "$by_system_call" 50
}

short_tasks() {
    rm -f perfmon.data perfmon.data.old
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    truth=$(as_nobody "perfmon record -q sh -c 'spawner; true'")
    near "the share of a thread that starts others" "$(column cpu-clock:u dispatch total_percent)" "$truth" 5
    truth=$(perfmon record -q short_threads)
    near "the share of cycles in short threads" "$(column cycles brief total_percent)" "100 - $truth" 8
}

# With uprobes and with breakpoints.
calls() {
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    cp /usr/lib/libcalled.so .
    says "uprobes added" perfmon calls -f may_jump called jumps
    for shell in "sh -c" as_nobody; do
        # shellcheck disable=SC2086
        shows() { says "$1" $shell "perfmon calls $2"; }
        shows "1,400 calls" "-f tiny /usr/bin/called family"
        shows "100 calls, 25 unfinished" "-f may_jump called jumps"
        shows "42 calls" "-f loaded_later called load"
        shows "40 calls, 8 unfinished" "-f main.handle goroutines"
        shows "ok: into_library.min" "--budget 'into_library.min>1900us' called tails"
        shows "ok: touch.page-faults.p50 is 25," "--budget 'touch.page-faults.p50<=25' called touch"
        # Its loop has four instructions, and three come before it.
        instructions=$($shell "perfmon calls -j -o - -f touch -e instructions:u called touch" | awk -F '[ ,]+' '/"p50"/ { last = $3 } END { print last }')
        near "the instructions of a call" "$instructions" 103 3
    done
}

waits() {
    ip link set lo up
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    for shell in as_nobody "sh -c"; do
        rm -f perfmon.data perfmon.data.old orders.fifo
        $shell "perfmon record -q --wall causes 3 50000" >/dev/null
        for cause in "read orders.fifo" "recv tcp 127.0.0.1:" "lock ledger_lock" "child sleep"; do
            says "$cause" perfmon report --sort wait --focus main
        done
    done
    says "audit in causes" perfmon report --sort waker --wait ledger_lock
}

privileges() {
    rm -f perfmon.data perfmon.data.old
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    says "instructions:u" as_nobody perfmon stat loop
    says "perf_event_paranoid=1" as_nobody perfmon stat -e cycles:k loop
    says "perf_event_paranoid" as_nobody perfmon stat -a true
    says "cpu-clock, and only in user mode" as_nobody perfmon record loop
    says "only user mode" as_nobody perfmon record -e cycles loop
    echo 3 >/proc/sys/kernel/perf_event_paranoid
    says "process accounting" as_nobody perfmon stat loop
    says "perf_event_paranoid=2" as_nobody perfmon record loop
    says "perf_event_paranoid=2" as_nobody perfmon doctor
}

case $1 in
pmu)
    counting
    metrics
    sampling
    stacks
    kernel_module
    whole_machine
    library
    short_tasks
    calls
    waits
    privileges
    ;;
neoverse)
    says "unstalled-cycles" perfmon stat --topdown loop
    says "taken for neoverse-n1" perfmon doctor --self-test
    ;;
no-pmu)
    says "no PMU" perfmon stat --topdown loop
    says "no PMU" perfmon stat loop
    says "no PMU" perfmon record -e cycles loop
    says "sampled cpu-clock" perfmon record loop
    near "the timer's samples in the loop" "$(column cpu-clock _start samples)" 100 5
    ;;
esac
