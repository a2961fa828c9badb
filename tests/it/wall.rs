//! `record --wall` finds the time that is spent off the CPU.

use std::fs;
use std::time::Instant;

use serde_json::Value;

use crate::harness::chromium::Chromium;
use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Event, Lab, Run, assert_near};

/// The milliseconds in the stacks that hold all of `frames`, in that order.
fn milliseconds(lab: &Lab, frames: &[&str]) -> f64 {
    let matching = lab.stacks("").into_iter().filter(|(stack, _)| {
        let mut rest = stack.iter();
        frames.iter().all(|wanted| rest.any(|frame| frame == wanted))
    });
    matching.map(|(_, weight)| weight as f64 / 1e6).sum()
}

#[test]
fn a_nap_is_charged_to_the_stack_that_took_it() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run =
            lab.build("waiter", "-pthread").perfmon("record --wall ./waiter").run().succeeds();
        let nap = run.stdout.trim().parse::<f64>().unwrap() / 1e6;
        assert_near("the nap", milliseconds(&lab, &["main", "nap", "[waiting]"]), nap, 30.0);
        let running = milliseconds(&lab, &["work"]) - milliseconds(&lab, &["work", "[preempted]"]);
        assert_near("the work", running, 200.0, 80.0);
        assert!(milliseconds(&lab, &["idle", "[waiting]"]) > 450.0);
    }
}

#[test]
fn short_waits_add_up_and_a_missing_stack_is_owned_up_to() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run = lab.build("naps", "").perfmon("record --wall ./naps").run().succeeds();
        assert!(milliseconds(&lab, &["[waiting]"]) > 80.0);
        if lab.is_privileged() {
            assert!(milliseconds(&lab, &["main", "[waiting]"]) > 80.0);
        } else {
            run.says("has no stack");
            let report =
                lab.perfmon("report -v --format folded").run().succeeds().says("has no stack");
            assert!(!report.stderr.contains("taken by the kernel"), "{}", report.stderr);
        }
    }
}

#[test]
fn a_process_that_is_already_asleep_waits_only_while_it_is_measured() {
    need!(perf_events());
    let (lab, began) = (Lab::new(), Instant::now());
    lab.sh(&format!(
        "sleep 300 & trap \"kill $!\" EXIT; sleep 0.2; {} record --wall -p $! -D 1000 --duration 0.5",
        lab.perfmon_path().display()
    ));
    let after_delay = began.elapsed().as_millis() as f64 - 1200.0;
    let waited = milliseconds(&lab, &["[waiting]"]);
    assert!((490.0..after_delay).contains(&waited), "{waited} ms of at most {after_delay}");
}

#[test]
fn perf_finds_the_same_time() {
    need!(perf_events(), tool("perf"));
    for lab in Lab::for_each_user() {
        lab.build("waiter", "-pthread");
        for mode in ["dwarf", "fp", "none"] {
            lab.perfmon(&format!("record --wall --call-graph {mode} ./waiter")).run().succeeds();
            let periods = lab.sh("perf script -i perfmon.data -F period -G").stdout;
            let theirs: u64 = periods.lines().map(|line| line.trim().parse::<u64>().unwrap()).sum();
            assert_eq!(theirs, lab.report("")[0].period, "{mode}");
            assert!(milliseconds(&lab, &["[waiting]"]) > 950.0, "{mode}");
        }
    }
}

#[test]
fn what_cannot_measure_waits_is_refused() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("record --wall -e page-faults true").run().exits(2).says("leave out -e");
    lab.perfmon("record --wall --dry-run -a").run().exits(2).says("cannot measure CPUs");
}

/// With the nanoseconds that were spent off the CPU.
fn recorded() -> (Lab, Event, u64) {
    let lab = Lab::new();
    lab.build("waiter", "-pthread").perfmon("record --wall ./waiter").run().succeeds();
    let event = lab.report("").remove(0);
    let waits = event.rows.iter().filter(|row| is_wait(&row.symbol)).map(|row| row.own).sum();
    assert!(waits > 950_000_000 && waits < event.period);
    (lab, event, waits)
}

fn is_wait(name: &str) -> bool {
    ["[waiting]", "[preempted]"].contains(&name)
}

/// The words of the first line that has `word` among them.
fn line_with<'t>(text: &'t str, word: &str) -> Vec<&'t str> {
    let mut lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    lines.find(|words| words.contains(&word)).unwrap_or_else(|| panic!("no {word} in {text}"))
}

fn percent(part: u64, event: &Event) -> String {
    format!("{:.1}%", 100.0 * part as f64 / event.period as f64)
}

#[test]
fn machine_formats_agree_on_the_time_off_the_cpu() {
    need!(perf_events());
    let (lab, event, waits) = recorded();
    let printed = |arguments: &str| lab.perfmon(arguments).run().succeeds().stdout;
    let split = |costs: Vec<(bool, u64)>| -> [u64; 2] {
        let waited = costs.iter().filter(|cost| cost.0).map(|cost| cost.1).sum();
        [costs.iter().map(|cost| cost.1).sum(), waited]
    };
    assert_eq!(event.off_cpu, Some(waits));
    assert_eq!(event.row("nap").off_cpu, lab.report("--focus ^nap$")[0].off_cpu);
    assert_eq!(lab.report("--sort comm")[0].rows[0].off_cpu, Some(waits));
    assert_eq!(lab.report("--ignore [waiting]|\\[preempted]")[0].period, event.period - waits);
    assert_eq!(lab.report("--hide .")[0].off_cpu, Some(waits));

    let csv = printed("report --format csv --sort comm");
    let column: Vec<_> = csv.lines().map(|line| line.split(',').nth(9).unwrap()).collect();
    assert_eq!(column, ["off_cpu", &waits.to_string()]);

    let folded = lab.stacks("").into_iter();
    let folded = folded.map(|(stack, weight)| (is_wait(stack.last().unwrap()), weight));
    assert_eq!(split(folded.collect()), [event.period, waits]);

    let script = printed("script");
    let samples = script.split_terminator("\n\n").map(|sample| {
        let words: Vec<_> = sample.split_whitespace().collect();
        let name = words.iter().position(|word| word.starts_with("wall-clock")).unwrap();
        (is_wait(words[name + 2]), words[name - 1].parse().unwrap())
    });
    assert_eq!(split(samples.collect()), [event.period, waits]);

    let diff: Value =
        serde_json::from_str(&printed("diff perfmon.data perfmon.data --format json")).unwrap();
    let whole = &diff["events"][0];
    assert_eq!([&whole["after"], &whole["off_cpu"]["after"]], [event.period, waits]);
}

#[test]
fn text_views_tell_waiting_from_running() {
    need!(perf_events());
    let (lab, event, waits) = recorded();
    let printed = |arguments: &str| lab.perfmon(arguments).run().succeeds().stdout;
    let (waiting, nap) = (percent(event.row("[waiting]").own, &event), event.row("nap"));
    let table = printed("report --idle");
    assert!(table.contains(" on the CPU, ") && table.contains("  in nap "), "{table}");
    assert_eq!(line_with(&table, "[waiting]")[0], waiting);
    assert_eq!(line_with(&printed("report --idle -g callee"), "[waiting]")[0], waiting);
    assert!(printed("report -g --focus ^nap$").contains("[waiting]"));
    assert_eq!(line_with(&printed("report --sort comm"), "100.0%")[1], percent(waits, &event));
    let napping = percent(nap.off_cpu.unwrap(), &event);
    assert_eq!(
        line_with(&printed("report --idle --children").replace("in nap", ""), "nap")[2],
        napping
    );
    assert_eq!(
        line_with(&printed("annotate main"), "nap();").iter().rev().nth(2).unwrap(),
        &napping
    );
    assert!(!printed("annotate").starts_with('['));
    lab.perfmon("annotate [waiting]").run().exits(2).says("not code");
    assert!(printed("diff perfmon.data perfmon.data").contains("\noff the CPU: "));
    let top = printed("top --wall -m 4M -d 10 ./waiter");
    assert!(top.contains(" off it)") && top.contains("  in nap "), "{top}");
}

#[test]
fn flame_graphs_give_waits_their_own_colour() {
    need!(perf_events(), tool("chromium"));
    let (lab, event, waits) = recorded();
    lab.perfmon("report -o flame.svg").run().succeeds();
    let picture = fs::read_to_string(lab.path("flame.svg")).unwrap();
    let frame = picture.split_once("<title>[waiting]\n").unwrap().1;
    assert_eq!(frame.split('"').nth(1), Some("wait"));

    lab.perfmon("report -o flame.html").run().succeeds();
    let mut browser = Chromium::start(&lab);
    browser.open("flame.html");
    let summary = browser.text("#summary");
    let seconds = summary.split_once(" s of it off the CPU").unwrap().0.rsplit(' ').next().unwrap();
    assert_near("the page's waits", seconds.parse().unwrap(), waits as f64 / 1e9, 0.0051);
    let waiting = percent(event.row("[waiting]").own, &event);
    assert!(browser.text("#functions").contains(&format!("{waiting}\t{waiting}\t[waiting]")));
}

#[test]
fn pprof_can_pick_the_waits_by_their_label() {
    need!(perf_events(), tool("go"));
    let (lab, event, waits) = recorded();
    lab.perfmon("report -o profile.pb.gz").run().succeeds();
    let pprof = "go tool pprof -top -unit ns -nodefraction 0 -tagfocus state=off-cpu profile.pb.gz";
    lab.sh(&format!("HOME=$PWD {pprof}"))
        .says("File: waiter")
        .says(&format!("accounting for {waits}ns"))
        .says(&format!("of {}ns total", event.period));
}

#[cfg(feature = "tui")]
#[test]
fn the_screen_has_a_column_for_waits() {
    need!(perf_events(), tool("tmux"));
    let (lab, event, _) = recorded();
    let napping = percent(event.row("nap").off_cpu.unwrap(), &event);
    let tmux = crate::harness::tmux::Tmux::start(&lab, "report --tui");
    tmux.shows(&["off it)", "Off CPU", "[waiting]"]);
    let screen = tmux.press("/ nap Enter").shows(&["/nap  Esc clear"]);
    assert!(
        line_with(&screen, "nap").ends_with(&[&napping, "nap", "waiter", "waiter.c:22"]),
        "{screen}"
    );
}

#[test]
fn a_wait_is_stored_once_and_a_time_range_takes_its_part_of_it() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("record --wall sleep 1").run().succeeds();
    let periods = lab.perfmon("script -F period").run().succeeds().stdout;
    let longest = periods.split_whitespace().map(|it| it.parse::<u64>().unwrap()).max().unwrap();
    // The timer starts a moment before the thread leaves its CPU.
    assert!(longest > 900_000_000, "{periods}");
    let whole = lab.report("").remove(0).period;
    let parts = ["..400ms", "400ms..700ms", "700ms.."]
        .map(|range| lab.report(&format!("--time {range}"))[0].period);
    assert_eq!(parts.iter().sum::<u64>(), whole);
    assert_near("the middle", parts[1] as f64, 3e8, 3e7);
}

#[test]
fn thousands_of_threads_have_all_their_time() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run =
            lab.build("sleepers", "-pthread").perfmon("record --wall ./sleepers 3000 1000").run();
        let lived: f64 = run.succeeds().stdout.trim().parse().unwrap();
        let event = lab.report("").remove(0);
        // They cannot measure their own wait for a first turn on the CPU.
        let queued =
            event.rows.iter().find(|row| row.symbol == "[preempted]").map_or(0, |row| row.own);
        let (least, most) = ((event.period - queued) as f64, event.period as f64);
        assert!(least < 1.05 * lived && most > 0.99 * lived, "{least} to {most} of {lived}");
    }
}

#[test]
fn a_wait_beneath_an_untouched_buffer_has_its_whole_stack() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("sleepers", "-pthread -fno-stack-clash-protection");
        lab.perfmon("record --wall ./sleepers 4 1000").run().succeeds();
        assert!(milliseconds(&lab, &["sleeper", "nap", "[waiting]"]) > 3900.0);
    }
}

#[test]
fn idle_threads_take_no_more_memory_as_time_passes() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("sleepers", "-pthread");
    // The command prints the recorder's memory, apart from its rings, at two moments.
    let resident = "sed -n 's/RssAnon://p' /proc/$PPID/status";
    let script = format!(
        "./sleepers 200 4000 >/dev/null & sleep 1; {resident}; sleep 2.5; {resident}; wait"
    );
    for recorder in ["record", "top -d 0.2"] {
        let run = lab.perfmon(&format!("{recorder} --wall sh -c")).arg(&script).run().succeeds();
        let sizes =
            run.stdout.lines().filter_map(|line| line.trim().strip_suffix(" kB")?.parse().ok());
        let sizes: Vec<i64> = sizes.collect();
        assert!(sizes[1] - sizes[0] < 100_000, "{recorder}: {sizes:?} KiB");
    }
}

#[test]
fn the_waits_of_a_program_that_switches_often_are_weighed_rightly() {
    let lab = Lab::new();
    need!(perf_events(), needs::that(lab.is_privileged(), "the right to sample the kernel"));
    let run = lab.build("handoffs", "-pthread").perfmon("record --wall ./handoffs 8000").run();
    let truth = run.succeeds().stdout;
    let truth: Vec<f64> =
        truth.split_whitespace().map(|it| it.parse::<f64>().unwrap() / 1e6).collect();
    let (all, main) = (truth[0] + truth[1], lab.report("--sort tid").remove(0));
    let main = main.rows.iter().min_by_key(|row| row.tid as u64).unwrap().own as f64 / 1e6;
    assert_near("the main thread", main, all, all / 10.0);
    // What has no stack may be either's.
    let stackless = main - milliseconds(&lab, &["main"]);
    for (function, truth) in ["ask_quick", "ask_slow"].into_iter().zip(truth) {
        let shown = milliseconds(&lab, &[function]);
        assert_near(function, shown + stackless / 2.0, truth, stackless / 2.0 + all / 8.0);
    }
}

#[test]
fn a_run_without_waits_still_has_the_fields_for_them() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("record --wall -F 1 true").run().succeeds();
    lab.perfmon("report --format csv").run().succeeds().says(",off_cpu");
    lab.perfmon("report --json").run().succeeds().says("\"off_cpu\": 0");
}

#[test]
fn bursts_of_switches_neither_move_waits_to_another_caller_nor_add_to_the_total() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run = lab.build("bursts", "-pthread").perfmon("record --wall ./bursts 20").run();
        let truth = run.succeeds().stdout;
        let truth: Vec<f64> =
            truth.split_whitespace().map(|it| it.parse::<f64>().unwrap() / 1e6).collect();
        for (function, truth) in ["start", "rest"].into_iter().zip(&truth) {
            let shown = milliseconds(&lab, &["main", function]);
            assert!(shown < truth + 60.0, "{function}: {shown} of {truth}");
        }
        assert_near("the total", milliseconds(&lab, &[]), truth[2], truth[2] / 20.0);
    }
}

#[test]
fn a_wait_that_spans_a_pause_is_on_both_sides_of_it() {
    need!(perf_events());
    let lab = Lab::new();
    let script = "sleep 5 & sleep 0.2; echo disable >ctl; read it <ack; sleep 0.6; \
                  echo enable >ctl; read it <ack; kill $!";
    lab.sh("mkfifo ctl ack");
    lab.perfmon("record --wall --control fifo:ctl,ack sh -c").arg(script).run().succeeds();
    // Both sleeps and the shell were waiting then.
    assert!(lab.report("--time ..190ms")[0].period > 450_000_000);
}
