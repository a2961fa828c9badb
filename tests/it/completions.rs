//! Tab, pressed in real shells on a real terminal.

use std::path::PathBuf;

use crate::harness::Lab;
use crate::harness::needs::{that, tool};
use crate::harness::tmux::Tmux;

const BASH_COMPLETION: &str = "/usr/share/bash-completion/bash_completion";

/// What follows `perfmon` before Tab, and after it. Each has one candidate, so a stray one shows.
const COMPLETED: &[(&str, &str)] = &[
    ("rec", "record"),
    ("--color never ann", "--color never annotate"),
    ("help doc", "help doctor"),
    ("report --perc", "report --percent-limit"),
    ("report -g --perc", "report -g --percent-limit"),
    ("report --format fo", "report --format folded"),
    ("report --format=pp", "report --format=pprof"),
    ("compare --format m", "compare --format markdown"),
    ("report -ns comm,sy", "report -ns comm,symbol"),
    ("script -F comm,tid,ev", "script -F comm,tid,event"),
    ("script -F +pi", "script -F +pid"),
    ("script --fields=+pid,-pe", "script --fields=+pid,-period"),
    ("record --call-graph d", "record --call-graph dwarf"),
    ("stat -e task", "stat -e task-clock"),
    ("stat -emaj", "stat -emajor-faults"),
    ("stat --event=cycles:u,page", "stat --event=cycles:u,page-faults"),
    ("stat -e '{cycles,instr", "stat -e '{cycles,instructions"),
    ("stat -e ir", "stat -e irq:softirq_entry"),
    ("stat -e irq:", "stat -e irq:softirq_entry"),
    ("record -e sched:sched_s", "record -e sched:sched_switch"),
    (
        "stat --event=cs,irq:softirq_entry,sched:sched_w",
        "stat --event=cs,irq:softirq_entry,sched:sched_wakeup",
    ),
    ("stat -e 'sched:sched_w", "stat -e 'sched:sched_wakeup"),
    ("stat -e sched:sched_switch greet", "stat -e sched:sched_switch greeter"),
    ("stat --cpu-model mpc855", "stat --cpu-model mpc8555"),
    ("stat --cpu-model piii -e l2_rq", "stat --cpu-model piii -e l2_rqsts"),
    ("report -i run", "report -i run-1"),
    ("report --input=sysroot/o", "report --input=sysroot/old"),
    ("diff run-1 sysroot/o", "diff run-1 sysroot/old"),
    ("report -i odd", r"report -i odd\ \$\(touch\ ran\)"),
    ("report -o not", "report -o notes.txt"),
    ("report --symfs sys", "report --symfs sysroot/"),
    ("compare ./prog", "compare ./program"),
    ("record -F 99 ./prog", "record -F 99 ./program"),
    ("stat -e cycles:u -- greet", "stat -e cycles:u -- greeter"),
    ("record --freq=99 greeter --lo", "record --freq=99 greeter --loudly"),
    ("stat ./program not", "stat ./program notes.txt"),
    ("stat -o \"$(touch ran)\" --js", "stat -o \"$(touch ran)\" --json"),
];

/// What follows `perfmon`, and some of what a second Tab lists.
const LISTED: &[(&str, &[&str])] = &[
    ("", &["compare", "annotate", "doctor"]),
    ("report --format ", &["csv", "folded", "html", "pprof"]),
    ("report --sort dso,", &["srcline", "comm"]),
    ("stat -e sched:sched_", &["sched_switch", "sched_wakeup"]),
    ("script -F comm,s", &["symoff", "srcline"]),
    ("stat -e cache-", &["cache-misses", "cache-references"]),
];

/// The environment in which tracefs seems to list `tracepoints`, each given as `subsystem/name`.
pub fn fake_tracefs(lab: &Lab, tracepoints: &[&str]) -> [(&'static str, PathBuf); 2] {
    lab.source("overlay.c");
    lab.sh(
        "cc -shared -fPIC -o overlay.so overlay.c -ldl; mkdir -p overlay/sys/kernel/tracing/events",
    );
    for tracepoint in tracepoints {
        // Beside each subsystem's tracepoints lie files that are none.
        let folder = format!("overlay/sys/kernel/tracing/events/{tracepoint}");
        lab.sh(&format!("mkdir -p {folder}; touch {folder}/id {folder}/../enable"));
    }
    [("LD_PRELOAD", lab.path("overlay.so")), ("OVERLAY", lab.path("overlay"))]
}

/// `start` runs a shell that reads `settings` from the file of that name.
fn completes(shell: &str, start: &str, settings: &str) {
    let lab = Lab::new();
    std::fs::write(lab.path("settings"), settings).unwrap();
    std::os::unix::fs::symlink("settings", lab.path(".zshrc")).unwrap();
    lab.sh(&format!(
        "mkdir -p bin functions sysroot .local/share/fish/generated_completions
         ln -s '{}' bin/perfmon
         bin/perfmon completions {shell} > functions/_perfmon
         touch bin/greeter program notes.txt system.txt
         chmod +x bin/greeter program
         echo 'some text, and no recording' > run-notes
         for name in run-1 sysroot/old 'odd $(touch ran)'; do echo PERFILE2 > \"$name\"; done",
        lab.perfmon_path().display()
    ));
    let tracefs =
        fake_tracefs(&lab, &["irq/softirq_entry", "sched/sched_switch", "sched/sched_wakeup"]);
    let tracefs = tracefs.map(|(name, path)| format!("{name}='{}'", path.display())).join(" ");
    let environment = format!("{tracefs} HOME=$PWD ZDOTDIR=$PWD PATH=$PWD/bin:$PATH");
    let tmux = Tmux::running(&lab, &format!("{environment} exec {start}"));
    tmux.shows(&["ready>"]);
    // Keys are taken in order, so once the mark that follows them shows, Tab has done its work.
    let mut marks = (0..).map(|number| format!("%{number}%"));
    let mut screen_after = |line: &str, tabs: &str| {
        let mark = marks.next().unwrap();
        let keys = shlex::try_quote(&format!("perfmon {line}")).unwrap().into_owned();
        tmux.press(&format!("C-u C-l {keys} {tabs} {mark}"));
        tmux.shows(&[&mark])
    };
    for (before, after) in COMPLETED {
        let screen = screen_after(before, "Tab");
        assert!(screen.contains(&format!("ready> perfmon {after}")), "{before}:\n{screen}");
    }
    for (before, candidates) in LISTED {
        let screen = screen_after(before, if shell == "bash" { "Tab Tab" } else { "M-L" });
        assert!(candidates.iter().all(|it| screen.contains(it)), "{before}:\n{screen}");
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn bash_completes() {
    need!(
        tool("tmux"),
        tool("bash"),
        that(std::fs::exists(BASH_COMPLETION).unwrap(), "bash-completion")
    );
    let settings = format!(
        "PS1='ready> '; source {BASH_COMPLETION}; source functions/_perfmon
         complete -W --loudly greeter"
    );
    completes("bash", "bash --rcfile settings", &settings);
}

#[test]
fn zsh_completes() {
    need!(tool("tmux"), tool("zsh"));
    let settings = "PS1='ready> '; fpath=($PWD/functions $fpath); autoload compinit; compinit -uD
         _greeter() { compadd -- --loudly }; compdef _greeter greeter
         bindkey -e; bindkey '\\eL' list-choices";
    completes("zsh", "zsh -d", settings);
}

#[test]
fn fish_completes() {
    need!(tool("tmux"), tool("fish"));
    let settings = "function fish_prompt; echo 'ready> '; end; source functions/_perfmon
         set fish_autosuggestion_enabled 0; complete -c greeter -l loudly
         bind \\eL 'complete --do-complete (commandline) | cut -f1 | string join \" \"; echo; echo'";
    completes("fish", "fish -C 'source settings'", settings);
}
