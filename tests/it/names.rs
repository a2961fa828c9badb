//! Right names, whatever built the program and wherever its debug data is.

use std::fs;

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Lab, Run};

fn lab_with(sources: &[&str]) -> Lab {
    let lab = Lab::new();
    sources.iter().for_each(|name| lab.source(name));
    lab
}

/// Builds `./split` by `script`, and expects its functions, inlining and lines.
#[track_caller]
fn check_split(script: &str, options: &str) {
    let lab = lab_with(&["split.c", "discarded.c"]);
    lab.sh(script);
    lab.record(&format!("{options} ./split 120"));
    let stacks = lab.stacks("");
    assert!(
        stacks.iter().any(|(stack, _)| stack.ends_with(&["main", "heavy", "mix"].map(Into::into))),
        "{script}: {stacks:?}"
    );
    let event = lab.report("").remove(0);
    assert!(event.share("mix") > 80.0, "{script}");
    for (function, line) in [("mix", 10), ("heavy", 14), ("main", 20)] {
        let row = event.row(function);
        assert!(
            row.line == Some(line) && row.file.as_ref().unwrap().ends_with("split.c"),
            "{script}: {row:?}"
        );
    }
}

#[test]
fn a_few_sampled_units_among_hundreds_and_among_many_megabytes() {
    need!(perf_events());
    let idle = "echo 'static __attribute__((used)) int idle(int x) { return x * x; }' > idle.c";
    let link = |copies| {
        format!(
            "cc -O2 -g -c idle.c; idle=$(yes idle.o | head -n {copies}); cc -O2 -g -o split $idle split.c $idle"
        )
    };
    check_split(&format!("{idle}; {}", link(200)), "");
    // Enough to be shared among threads.
    let bulk = "seq 20000 | sed 's/.*/struct s& { int m; };/' >> idle.c";
    check_split(
        &format!(
            "{idle}; {bulk}; {}",
            link(20).replace("-c ", "-fno-eliminate-unused-debug-types -c ")
        ),
        "",
    );
}

#[test]
fn every_dwarf_version_format_and_compression() {
    need!(perf_events());
    for flags in [
        "-gdwarf-2",
        "-gdwarf-3",
        "-gdwarf-4",
        "-gdwarf-5",
        "-gdwarf-4 -gdwarf64",
        "-gdwarf-5 -gdwarf64",
        "-g -no-pie",
        "-g -flto",
    ] {
        check_split(&format!("cc -O2 {flags} -o split split.c"), "");
    }
    for change in [
        "--compress-debug-sections=zlib",
        "--compress-debug-sections=zlib-gnu",
        "--compress-debug-sections=zstd",
        "-R .debug_aranges",
    ] {
        check_split(&format!("cc -O2 -g -o split split.c; objcopy {change} split"), "");
    }
}

#[test]
fn every_compiler_and_linker() {
    need!(perf_events(), tool("clang"), tool("ld.lld"), tool("ld.mold"));
    for build in [
        "cc -fuse-ld=lld",
        "cc -fuse-ld=mold",
        "cc -fuse-ld=mold -no-pie",
        "clang",
        "clang -fuse-ld=lld -no-pie",
        "clang -fuse-ld=lld -flto=thin",
    ] {
        check_split(&format!("{build} -O2 -g -o split split.c"), "");
    }
}

#[test]
fn discarded_code_shadows_nothing() {
    need!(perf_events(), tool("clang"), tool("ld.lld"));
    for build in ["cc -g", "cc -gdwarf-4", "cc -g -fuse-ld=lld", "clang -g -fuse-ld=lld"] {
        let flags = "-O2 -ffunction-sections -Wl,--gc-sections -o split";
        check_split(&format!("{build} {flags} discarded.c split.c"), "");
        check_split(&format!("{build} {flags} -include split.c discarded.c"), "");
    }
}

#[test]
fn one_damaged_unit_does_not_lose_the_others() {
    need!(perf_events());
    // The first unit gets version 99.
    let script = r"cc -O2 -g -o split discarded.c split.c
        objcopy --dump-section .debug_info=info split
        printf '\143\143' | dd of=info bs=1 seek=4 conv=notrunc
        objcopy --update-section .debug_info=info split";
    check_split(script, "");
}

const SEPARATE: &str = "objcopy --only-keep-debug split split.debug; strip split";
const UNDER_BUILD_ID: &str = r"id=$(readelf -n split | awk '/Build ID/ { print $3 }')
    mkdir -p debug/.build-id/$(echo $id | cut -c1-2)
    mv split.debug debug/.build-id/$(echo $id | cut -c1-2)/$(echo $id | cut -c3-).debug";

#[test]
fn separate_debug_files_by_link_and_by_build_id() {
    need!(perf_events());
    let link = "objcopy --add-gnu-debuglink=split.debug split";
    check_split(&format!("cc -O2 -g -o split split.c; {SEPARATE}; {link}"), "");
    check_split(
        &format!(
            "cc -O2 -g -Wl,--build-id=none -o split split.c; {SEPARATE}; {link}; mkdir .debug; mv split.debug .debug"
        ),
        "",
    );
    check_split(
        &format!("cc -O2 -g -Wl,--build-id=md5 -o split split.c; {SEPARATE}; {UNDER_BUILD_ID}"),
        "--debug-dir debug",
    );

    let lab = lab_with(&["split.c"]);
    lab.sh(&format!(
        "cc -O2 -g -Wl,--build-id=none -o split split.c; {SEPARATE}; {link}; echo >> split.debug"
    ));
    lab.record("./split 120");
    lab.perfmon("report").run().succeeds().says("split+0x");
}

#[test]
fn stripped_code_is_an_offset_with_a_note_until_its_debug_file_turns_up() {
    need!(perf_events());
    let lab = lab_with(&["split.c"]);
    // `main` stays exported, and must not be blamed for its neighbours.
    lab.sh(&format!("cc -O2 -g -Wl,--build-id,--export-dynamic-symbol=main -o split split.c; {SEPARATE}; {UNDER_BUILD_ID}"));
    lab.record("./split 300");
    let event = lab.report("").remove(0);
    assert!(event.rows[..3].iter().all(|row| row.symbol.starts_with("split+0x")));
    assert!(
        event.rows[..3].iter().map(|row| row.own).sum::<u64>() > event.period / 10 * 9,
        "one row for each function"
    );
    assert_eq!(lab.perfmon("report").run().succeeds().stdout.matches("were stripped").count(), 1);
    assert_eq!(lab.report("--debug-dir debug")[0].row("mix").line, Some(10));
}

#[test]
fn debuginfod_is_asked_only_on_request() {
    need!(perf_events(), tool("debuginfod-find"));
    let lab = lab_with(&["split.c"]);
    lab.sh(&format!(
        "cc -O2 -g -Wl,--build-id -o split split.c; {SEPARATE}
        folder=server/buildid/$(readelf -n split | awk '/Build ID/ {{ print $3 }}')
        mkdir -p $folder; mv split.debug $folder/debuginfo"
    ));
    let with_server = |arguments| {
        lab.perfmon(arguments)
            .env("DEBUGINFOD_URLS", format!("file://{}", lab.path("server").display()))
            .run()
            .succeeds()
    };
    with_server("record -e cpu-clock ./split 120");
    with_server("report").says("split+0x");
    assert!(!lab.path("downloads").exists());
    with_server("report --debuginfod").says("split.c:10");
}

#[test]
fn split_dwarf_packages_and_dwz() {
    need!(perf_events(), tool("dwp"), tool("dwz"), tool("clang"));
    check_split("cc -O2 -g -gsplit-dwarf -o split split.c", "");
    check_split("clang -O2 -g -gsplit-dwarf -c split.c; clang -o split split.o", "");
    check_split("cc -O2 -gdwarf-4 -gsplit-dwarf -o split split.c; dwp -e split; rm *.dwo", "");
    for form in ["", "--dwarf-5"] {
        check_split(
            &format!(
                "cc -O2 -g -o split split.c; cp split twin; dwz {form} -m shared.debug split twin; test -s shared.debug"
            ),
            "",
        );
    }
    let lab = lab_with(&["split.c"]);
    lab.sh("cc -O2 -g -gsplit-dwarf -o split split.c; rm *.dwo");
    lab.record("./split 120");
    lab.perfmon("report").run().succeeds().says("heavy").says(".dwo");
}

#[test]
fn mini_debug_info() {
    need!(perf_events(), tool("xz"));
    let lab = lab_with(&["split.c"]);
    lab.sh(&format!("cc -O2 -o split split.c; {SEPARATE}; xz split.debug; objcopy --add-section .gnu_debugdata=split.debug.xz split"));
    lab.record("./split 120");
    assert_eq!(lab.report("")[0].rows[0].symbol, "heavy");
    lab.perfmon("report").run().succeeds().says("build with -g");
}

#[test]
fn the_systems_debug_package_names_libc() {
    let lab = Lab::new();
    let installed = lab.command("sh").args(["-c", "dpkg -s libc6-dbg"]).run().code == Some(0);
    need!(perf_events(), needs::that(installed, "Debian's libc6-dbg"));
    lab.build("split", "").record("./split 120");
    assert!(lab.report("")[0].row("__libc_start_call_main").line.is_some());
}

#[test]
fn cpp_names() {
    need!(perf_events(), tool("c++"), tool("clang++"));
    let lab = lab_with(&["throws.cpp", "spin.h"]);
    for compiler in ["c++", "c++ -flto", "clang++"] {
        lab.sh(&format!("{compiler} -O2 -g -o throws throws.cpp"));
        lab.record("./throws");
        let event = lab.report("").remove(0);
        assert!(event.share("shop::weigh(int)") > 5.0 && event.share("shop::weigh(double)") > 5.0);
        let is_lambda =
            |symbol: &str| symbol.starts_with("shop::checkout") && symbol.contains("::operator()");
        assert!(
            event.rows.iter().any(|row| is_lambda(&row.symbol)),
            "{compiler}: {:?}",
            lab.stacks("")
        );
    }
}

#[test]
fn functions_and_binaries_of_one_name_are_told_apart() {
    need!(perf_events());
    let lab = lab_with_plugins("");
    lab.source("namesakes.c");
    lab.sh("cp namesakes.c twin.c; cc -O2 -g -c -DSECOND twin.c; cc -O2 -g namesakes.c twin.o");
    lab.record("./a.out");
    let event = lab.report("").remove(0);
    assert!(event.share("helper [namesakes.c]") > 60.0 && event.share("helper [twin.c]") > 15.0);

    lab.sh("mkdir a b; mv first.so a/it.so; mv other.so b/it.so");
    lab.record("./plugins a/it.so b/it.so");
    let event = lab.report("").remove(0);
    assert_eq!([&event.row("first").dso, &event.row("other").dso], ["a/it.so", "b/it.so"]);
}

#[test]
fn a_copied_recording_still_refuses_a_rewritten_binary_without_a_build_id() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("faults", "")
        .build("split", "-Wl,--build-id=none")
        .record("--no-symbols ./split 100");
    lab.sh("sleep 0.1; cat faults > split; cp perfmon.data copy.data");
    lab.perfmon("report -i copy.data").run().succeeds().says("has changed since it ran");
}

#[test]
fn rust_names_in_both_manglings() {
    need!(perf_events(), tool("rustc"));
    let lab = lab_with(&["hot.rs"]);
    for (flags, method) in
        [("", "hot::Mill<T>::grind"), ("-C symbol-mangling-version=v0", "<hot::Mill<u32>>::grind")]
    {
        lab.sh(&format!("rustc -O -g {flags} hot.rs"));
        lab.record("./hot");
        let event = lab.report("").remove(0);
        // Newer compilers default to the second mangling.
        let method = if event.rows.iter().any(|row| row.symbol == method) {
            method
        } else {
            "<hot::Mill<u32>>::grind"
        };
        assert!(
            event.share(method) > 90.0
                && event.share("hot::main") > 90.0
                && event.share("hot::mix") > 20.0
        );
        assert_eq!(event.row("hot::mix").line, Some(9));
    }
}

#[test]
fn go_names_and_stacks() {
    need!(perf_events(), tool("go"));
    let lab = lab_with(&["hot.go"]);
    lab.sh("GOCACHE=$PWD/go-cache GOPATH=$PWD/go go build hot.go");
    lab.record("./hot");
    let event = lab.report("").remove(0);
    assert!(event.share("main.cold") > 85.0 && event.share("runtime.main") > 85.0);
    assert_eq!(event.row("main.mix").line, Some(6));
    assert!(event.stacks.unwrap()["whole"] > event.samples * 8 / 10, "{:?}", lab.stacks(""));
}

#[test]
fn go_stacks_lead_from_the_threads_stack_back_to_the_goroutines() {
    need!(perf_events(), tool("go"));
    let lab = lab_with(&["garbage.go"]);
    lab.sh("GOCACHE=$PWD/go-cache GOPATH=$PWD/go go build garbage.go");
    let is_switch = |name: &String| name.starts_with("runtime.systemstack");
    let share_of_switches_under = |root: &str| {
        let mut stacks = lab.stacks("");
        stacks.retain(|(stack, _)| stack.iter().any(is_switch));
        let all: u64 = stacks.iter().map(|(_, period)| period).sum();
        stacks.retain(|(stack, _)| stack[1].starts_with(root));
        100 * stacks.iter().map(|(_, period)| period).sum::<u64>() / all
    };
    lab.record("-F 5000 ./garbage");
    assert!(share_of_switches_under("runtime.goexit") > 60, "{:?}", lab.stacks(""));
    for (stack, _) in lab.stacks("") {
        let is_root =
            |name: &String| name.starts_with("runtime.mstart.") || name == "runtime.mcall";
        assert!(!stack[2..].iter().any(is_root), "{stack:?}");
    }

    lab.record("-F 5000 env ./garbage");
    assert!(share_of_switches_under("runtime.goexit") > 60, "{:?}", lab.stacks(""));
}

#[test]
fn jit_code_by_perf_map_and_by_jitdump() {
    need!(perf_events(), tool("node"));
    let lab = lab_with(&["hot.js"]);
    let grind = || {
        let event = lab.report("--interpreter-frames").remove(0);
        let row = event
            .rows
            .into_iter()
            .find(|row| row.dso == "[jit]" && row.symbol.contains("grind"))
            .unwrap();
        assert!(row.own > event.period / 3);
        row
    };
    let mut with_map = lab.perfmon("record -e cpu-clock sh -c");
    let pid = with_map.arg("echo $$; exec node --perf-basic-prof hot.js").run().succeeds().stdout;
    fs::remove_file(format!("/tmp/perf-{}.map", pid.trim())).unwrap();
    grind();

    lab.record("--no-symbols node --perf-prof hot.js");
    assert!(grind().file.is_none_or(|file| file.ends_with("hot.js")));
    lab.record("node --perf-prof hot.js");
    lab.sh("rm jit-*.dump");
    assert!(grind().file.is_none_or(|file| file.ends_with("hot.js")));
    assert!(lab.report("")[0].share("_start") > 80.0);

    lab.perfmon("annotate --asm --interpreter-frames")
        .arg(grind().symbol)
        .run()
        .exits(1)
        .says("[jit] is in no file");
}

#[test]
fn a_perf_map_that_is_written_after_the_recording_is_used() {
    need!(perf_events(), tool("node"));
    let lab = lab_with(&["hot.js"]);
    let mut record = lab.perfmon("record -e cpu-clock sh -c");
    let pid = record.arg("echo $$; exec node hot.js").run().succeeds().stdout;
    lab.perfmon("report --interpreter-frames").run().succeeds().says("--perf-prof");

    let map = format!("/tmp/perf-{}.map", pid.trim());
    fs::write(&map, "0 ffffffffffffff compiled\n").unwrap();
    let late = lab.report("--interpreter-frames").remove(0);
    lab.sh(&format!("touch -d '1 minute ago' {map}"));
    let stale = lab.report("--interpreter-frames").remove(0);
    fs::remove_file(map).unwrap();
    assert!(late.share("compiled") > 30.0);
    assert!(stale.rows.iter().all(|row| row.symbol != "compiled"));
}

#[test]
fn a_perf_map_that_is_old_or_another_users_names_nothing() {
    need!(perf_events(), needs::x86_64());
    let lab = Lab::new();
    lab.build("generated", "");
    let changes = [("true", true), ("touch -d '1 hour ago'", false), ("chown 65534", false)];
    for (change, is_own) in changes.into_iter().take(if needs::is_root() { 3 } else { 2 }) {
        let script = format!(
            "map=/tmp/perf-$$.map; echo $map >path; echo 20000000 6 from_map >$map; {change} $map; exec ./generated"
        );
        for recorder in ["record", "top -d 60"] {
            let run = lab.perfmon(&format!("{recorder} -e cpu-clock sh -c")).arg(&script).run();
            let table = match recorder {
                "record" => lab.perfmon("report").run(),
                _ => run,
            };
            lab.sh("rm $(cat path)");
            assert_eq!(
                table.succeeds().stdout.contains("%  from_map"),
                is_own,
                "{recorder}, {change}"
            );
        }
    }
}

pub fn lab_with_plugins(flags: &str) -> Lab {
    let lab = lab_with(&["plugin.c"]);
    lab.build("plugins", "-ldl");
    lab.sh(&format!("for name in first other; do cc -O2 -g -shared -fPIC {flags} -DNAME=$name -o $name.so plugin.c; done"));
    lab
}

#[track_caller]
fn assert_both_plugins(lab: &Lab) {
    let event = lab.report("").remove(0);
    assert!(event.share("first") > 35.0 && event.share("other") > 35.0);
}

#[test]
fn a_library_loaded_where_another_was() {
    need!(perf_events());
    let lab = lab_with_plugins("");
    let addresses = lab.record("./plugins ./first.so ./other.so").stdout;
    assert_eq!(addresses.lines().next(), addresses.lines().last());
    assert_both_plugins(&lab);
}

#[test]
fn binaries_replaced_and_deleted_during_the_run() {
    need!(perf_events());
    for (flags, replace) in [
        ("-Wl,--build-id", "mv"),
        ("-Wl,--build-id", "cp"),
        ("-Wl,--build-id=none", "mv"),
        ("-Wl,--build-id=none", "cp"),
    ] {
        let lab = lab_with_plugins(flags);
        let step = |name| format!("{replace} {name}.so it.so; ./plugins ./it.so; sleep 1");
        lab.perfmon("record -e cpu-clock sh -c")
            .arg(format!("{}; {}; rm it.so", step("first"), step("other")))
            .run()
            .succeeds();
        assert_both_plugins(&lab);
    }
}

#[test]
fn a_large_binary_truncated_during_the_run_loses_only_its_names() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "-static")
        .perfmon("record -e cpu-clock sh -c")
        .arg("./split 200; sleep 1; : > split")
        .run()
        .succeeds();
    lab.perfmon("report").run().succeeds().says("split+0x").says("has changed since it ran");
}

#[test]
fn binaries_and_perf_maps_in_other_namespaces() {
    let lab = lab_with_plugins("");
    let can_unshare = lab.command("sh").args(["-c", "unshare -mpf true"]).run().code == Some(0);
    need!(perf_events(), needs::that(can_unshare, "the right to make namespaces"), tool("node"));
    // Outside, the same path holds a different library.
    lab.source("hot.js");
    lab.sh("mkdir inner; cp other.so inner/it.so");
    let inside = "mount -t tmpfs none inner; cp first.so inner/it.so; ./plugins inner/it.so inner/it.so inner/it.so inner/it.so";
    lab.perfmon("record -e cpu-clock unshare -m sh -c").arg(inside).run().succeeds();
    let event = lab.report("").remove(0);
    assert!(event.share("first") > 50.0 && event.rows.iter().all(|row| row.symbol != "other"));

    let inside = "script=$(cat hot.js); mount -t tmpfs none /tmp; cd /tmp; node --perf-basic-prof -e \"$script\"";
    lab.perfmon("record -e cpu-clock unshare -mpf sh -c").arg(inside).run().succeeds();
    lab.perfmon("report").run().succeeds().says("grind");
}
