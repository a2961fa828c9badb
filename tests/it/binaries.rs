//! Binaries that were stripped, folded, replaced or written by hand.

use std::fs;

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Lab, Run};
use crate::stacks::assert_stack;

#[test]
fn stripped_go_has_names_lines_inlined_frames_and_stacks() {
    need!(perf_events(), tool("go"));
    let lab = Lab::new();
    lab.source("hot.go");
    for mode in ["exe", "pie"] {
        lab.sh(&format!("GOCACHE=$PWD/go-cache GOPATH=$PWD/go go build -buildmode={mode} -ldflags='-s -w' hot.go"));
        lab.record("env ./hot");
        assert_stack(&lab, "* runtime.main main.main main.cold");
        let event = lab.report("").remove(0);
        assert_eq!(event.row("main.mix").line, Some(6), "{mode}");
        assert!(event.stacks.unwrap()["whole"] > event.samples * 8 / 10, "{mode}");
    }
}

#[test]
fn a_damaged_go_table_costs_names_and_no_samples() {
    need!(perf_events(), tool("go"));
    let lab = Lab::new();
    lab.source("garbage.go");
    lab.sh("GOCACHE=$PWD/go-cache GOPATH=$PWD/go go build -ldflags='-s -w' garbage.go");
    lab.record("--no-symbols ./garbage");
    let samples = lab.report("")[0].samples;
    let place = lab.sh("objdump -h garbage | awk '$2 == \".gopclntab\" { print $3, $6 }'").stdout;
    let place: Vec<_> =
        place.split_whitespace().map(|it| usize::from_str_radix(it, 16).unwrap()).collect();
    let (sound, mut random) = (fs::read(lab.path("garbage")).unwrap(), fastrand::Rng::with_seed(3));
    for round in 0..20 {
        let mut damaged = sound.clone();
        let reach = if round % 4 == 0 { 72 } else { place[0] };
        (0..reach / 40).for_each(|_| damaged[place[1] + random.usize(..reach)] = random.u8(..));
        fs::write(lab.path("garbage"), damaged).unwrap();
        assert_eq!(lab.report("--symfs /")[0].samples, samples);
    }
}

#[test]
fn programs_with_one_build_id_keep_their_own_names() {
    need!(perf_events());
    let lab = Lab::new();
    let id = "-Wl,--build-id=0x00112233445566778899aabbccddeeff00112233";
    lab.build("split", id).build("deep", id);
    lab.perfmon("record -e cpu-clock sh -c").arg("./split 100; ./deep 3 2").run().succeeds();
    let event = lab.report("").remove(0);
    assert_eq!([&event.row("heavy").dso, &event.row("bottom").dso], ["split", "deep"]);
}

#[test]
fn a_folded_function_is_shown_with_its_own_helper() {
    need!(perf_events(), tool("ld.gold"));
    let lab = Lab::new();
    lab.build("twins", "-ffunction-sections -fno-ipa-icf -fuse-ld=gold -Wl,--icf=all")
        .record("./twins");
    let stacks = lab.stacks("");
    let pairs = stacks.iter().flat_map(|(stack, _)| stack.windows(2));
    let fruits =
        Vec::from_iter(pairs.filter_map(|pair| {
            Some((pair[0].strip_prefix("sum_")?, pair[1].strip_prefix("weigh_")?))
        }));
    assert!(fruits.len() >= 2 && fruits.iter().all(|(one, other)| one == other), "{fruits:?}");
}

#[test]
fn nasms_local_labels_are_no_functions() {
    need!(perf_events(), tool("nasm"), needs::x86_64());
    let lab = Lab::new();
    lab.source("filters.asm");
    lab.sh("nasm -f elf64 filters.asm");
    for routine in ["blur", "sharpen"] {
        lab.build("kernel_caller", &format!("-DNAME={routine} filters.o"))
            .record("./kernel_caller");
        assert!(lab.report("")[0].share(routine) > 80.0, "{routine}");
        assert_stack(&lab, &format!("_start * main caller {routine}"));
    }
}

#[test]
fn a_library_that_has_been_replaced_is_read_from_its_process() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("split", "-shared -fPIC -Dmain=serve -Dstatic=");
        fs::write(
            lab.path("server.c"),
            "int serve(int, char **); int main(int c, char **v) { return serve(c, v); }",
        )
        .unwrap();
        // The recorder is the process's parent, as Yama may require.
        let script = format!(
            "cc -O0 -o server server.c $PWD/split; ./server 100000 >/dev/null & echo $! >pid
             until grep -q '/split$' /proc/$!/maps; do sleep 0.01; done; rm split; cp server split
             exec {} record -e cpu-clock -p $! --duration 0.5",
            lab.perfmon_path().display()
        );
        let run = lab.command("sh").args(["-ec", &format!("exec >log 2>&1; {script}")]).run();
        lab.sh("kill $(cat pid)");
        run.succeeds();
        assert_stack(&lab, "_start * main serve heavy");
    }
}
