//! Whole stacks, through everything that makes unwinding hard.

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Lab, Run};

/// The percentage of the weight in `function` whose stacks satisfy `holds`. The stacks end at it.
#[track_caller]
fn share_of(lab: &Lab, function: &str, holds: impl Fn(&[String]) -> bool) -> f64 {
    let (mut all, mut good) = (0, 0);
    for (stack, weight) in lab.stacks("--no-inline") {
        if let Some(position) = stack.iter().rposition(|frame| frame == function) {
            all += weight;
            good += if holds(&stack[1..=position]) { weight } else { 0 };
        }
    }
    assert!(all > 0, "no samples in {function}: {:?}", lab.stacks(""));
    100.0 * good as f64 / all as f64
}

/// `pattern` is the frames from the root inwards, with `*` for any number of them.
fn matches(stack: &[String], pattern: &[&str]) -> bool {
    match pattern {
        [] => stack.is_empty(),
        ["*", rest @ ..] => (0..=stack.len()).any(|skipped| matches(&stack[skipped..], rest)),
        [frame, rest @ ..] => {
            stack.first().is_some_and(|first| first == frame) && matches(&stack[1..], rest)
        }
    }
}

/// Nearly every sample in the pattern's last function has that stack.
#[track_caller]
pub fn assert_stack(lab: &Lab, pattern: &str) {
    let pattern: Vec<_> = pattern.split(' ').collect();
    let share = share_of(lab, pattern[pattern.len() - 1], |stack| matches(stack, &pattern));
    assert!(share >= 98.0, "{share}% match {pattern:?} in {:?}", lab.stacks("--no-inline"));
}

fn check_shapes(lab: &Lab) {
    for (shape, pattern) in [
        ("signal", "_start * main with_signal interrupted * handler leaf"),
        ("siginfo", "_start * main with_signal interrupted * handler leaf"),
        ("null", "_start * main null_call * crashed leaf"),
        ("callback", "_start * main with_callback * compare leaf"),
        ("realigned", "_start * main realigned with_alloca leaf"),
        ("noreturn", "_start * main last_call never_returns leaf"),
    ] {
        lab.record(&format!("./shapes {shape}"));
        assert_stack(lab, pattern);
    }
}

#[test]
fn signal_handlers_callbacks_realigned_frames_and_calls_that_never_return() {
    need!(perf_events());
    check_shapes(Lab::new().build("shapes", "-falign-functions=1"));
}

#[test]
fn static_binaries() {
    need!(perf_events());
    check_shapes(Lab::new().build("shapes", "-static"));
}

#[test]
fn binaries_with_debug_frame_only() {
    need!(perf_events());
    let lab = Lab::new();
    check_shapes(lab.build("shapes", "-fno-asynchronous-unwind-tables -fno-unwind-tables -gz"));
    assert_eq!(lab.report("")[0].stacks.as_ref().unwrap()["whole_by_frame_pointers"], 0);
}

#[test]
fn x86_programs_of_32_bits() {
    let lab = Lab::new();
    let builds =
        lab.command("sh").args(["-c", "echo 'int main(){}' | cc -m32 -xc - && ./a.out"]).run().code
            == Some(0);
    need!(perf_events(), needs::that(builds, "a compiler and a kernel for 32-bit x86"));
    // Without gcc-multilib, which excludes the cross compilers, the kernel's headers are only here.
    check_shapes(lab.build("shapes", "-m32 -idirafter /usr/include/x86_64-linux-gnu"));
    lab.record("./shapes vdso");
    assert!(lab.report("")[0].share("main") > 97.0);
}

#[test]
fn code_without_tables_is_stepped_by_its_instructions() {
    need!(perf_events());
    let lab = Lab::new();
    for frames in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let flags = format!("-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables {frames}");
        lab.build("split", &flags).record("./split 200");
        assert_stack(&lab, "_start * main heavy");
        lab.build("shapes", &flags).record("./shapes callback");
        assert_stack(&lab, "_start * main with_callback * compare leaf");
    }
}

#[test]
fn assembly_gets_its_true_caller_and_not_a_stale_one() {
    need!(perf_events(), needs::x86_64());
    let lab = Lab::new();
    lab.source("kernels.s");
    lab.sh("cc -shared -o libkernels.so kernels.s");
    for routine in ["mul_kernel", "reduce_kernel", "square_many", "sloppy"] {
        lab.build("kernel_caller", &format!("-DNAME={routine} $PWD/libkernels.so"))
            .record("./kernel_caller");
        assert_stack(&lab, &format!("_start * main caller {routine}"));
    }
}

#[test]
fn a_caller_that_only_the_red_zone_tells_is_found_or_said_to_be_missing() {
    need!(perf_events(), needs::x86_64());
    for lab in Lab::for_each_user() {
        lab.source("kernels.s");
        lab.build("kernel_caller", "-DNAME=mix_rounds kernels.s").record("./kernel_caller");
        let ends = lab.report("").remove(0).stacks.unwrap();
        assert!(
            ends["whole"] > 50 && ends["not_copied"] > 0 && ends["beyond_copy"] == 0,
            "{ends:?}"
        );
        let is_right = |stack: &[String]| {
            matches(stack, &["*", "main", "caller", "mix_rounds"]) || stack.len() == 2
        };
        assert_eq!(share_of(&lab, "mix_rounds", is_right), 100.0);
    }
}

#[test]
fn musls_threads_have_roots() {
    need!(perf_events(), tool("musl-gcc"));
    let lab = Lab::new();
    ["two_threads.c", "spin.h"].into_iter().for_each(|name| lab.source(name));
    for linking in ["", "-static"] {
        lab.sh(&format!("musl-gcc -O2 -g {linking} -o two_threads two_threads.c"));
        lab.record("./two_threads");
        assert!(share_of(&lab, "crunch", |stack| stack[0] != "[truncated]") >= 98.0, "{linking}");
    }
}

#[test]
fn a_chain_as_long_as_the_kernels_limit_is_cut_only_if_it_goes_on() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("deep", "-fno-omit-frame-pointer");
    let deepest = |depth: usize| {
        lab.record(&format!("--call-graph fp -e cpu-clock:u ./deep {depth} 1"));
        let stacks =
            lab.stacks("--no-inline --event cpu-clock:u").into_iter().map(|(stack, _)| stack);
        stacks.filter(|stack| stack.last().unwrap() == "bottom").max_by_key(Vec::len).unwrap()
    };
    // Beneath the command's name.
    let others = deepest(10).len() - 1 - 10;
    assert_eq!(
        [127, 130].map(|frames| deepest(frames - others)[1] == "[truncated]"),
        [false, true]
    );
}

#[test]
fn code_that_has_moved_to_anonymous_pages_is_still_the_binarys() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("remap", "-fno-toplevel-reorder").record("./remap");
    assert_stack(&lab, "_start * main serve hash_row");
}

#[test]
fn with_neither_tables_nor_frame_pointers_a_stack_is_marked_truncated() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("shapes", "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables")
        .record("./shapes noreturn")
        .says("of stacks are truncated");
    assert_stack(&lab, "[truncated] * leaf");
}

#[test]
fn plt_stubs_are_named_and_stepped_with_every_linker() {
    need!(perf_events(), tool("ld.lld"), tool("ld.mold"), needs::x86_64());
    let lab = Lab::new();
    for flags in ["", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=mold"] {
        // On some CPUs a timer never lands on a stub's one jump, so a breakpoint takes the samples.
        let stub = lab
            .build("shapes", &format!("-no-pie {flags}"))
            .sh("objdump -d shapes | awk '/call.*<rand_r/ { printf \"%s\", $(NF - 1) }'")
            .stdout;
        lab.perfmon(&format!("record -e mem:0x{stub}:x:u -c 1000 ./shapes stubs")).run().succeeds();
        assert_stack(&lab, "_start * main with_stubs rand_r@plt");
    }
}

#[test]
fn the_vdso_is_stepped() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("shapes", "").record("./shapes vdso");
    let event = lab.report("").remove(0);
    assert!(event.rows.iter().any(|row| row.dso == "[vdso]" && row.total > event.period / 4));
    assert!(event.share("with_vdso") > 97.0 && event.share("_start") > 97.0);
}

#[test]
fn a_coroutine_ends_cleanly_and_another_signal_stack_is_truncated() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("shapes", "").record("./shapes coroutine");
    let is_clean =
        |stack: &[String]| stack.len() == 3 && stack[0] != "[truncated]" && stack[1] == "coroutine";
    assert!(share_of(&lab, "leaf", is_clean) >= 98.0, "{:?}", lab.stacks(""));
    lab.record("./shapes other-stack");
    assert_stack(&lab, "[truncated] * interrupted * handler leaf");
}

#[test]
fn cpp_exceptions() {
    need!(perf_events(), tool("c++"));
    let lab = Lab::new();
    ["throws.cpp", "spin.h"].into_iter().for_each(|name| lab.source(name));
    lab.sh("c++ -O2 -g -o throws throws.cpp");
    lab.record("-F 4k ./throws");
    assert_stack(&lab, "_start * main shop::checkout() shop::refuse<int>(int) __cxa_throw");
    assert!(lab.report("")[0].share("main") > 97.0);
}

#[test]
fn openmp_regions() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("regions", "-fopenmp").record("./regions");
    assert_stack(&lab, "* main._omp_fn.0 leaf");
    assert_eq!(share_of(&lab, "leaf", |stack| stack[0] == "[truncated]"), 0.0);
    assert!((30.0..70.0).contains(&share_of(&lab, "leaf", |stack| stack[0] == "_start")));
}

#[test]
fn a_stack_deeper_than_the_copy_is_marked_where_it_cannot_be_read() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("deep", "").record("-F 10k ./deep 100 2").says("KiB that was copied");
        assert_stack(&lab, "[truncated] * descend bottom");
    }
}

#[test]
fn a_stack_deeper_than_the_copy_is_read_before_its_thread_goes_on() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let truth = lab.build("two_callers", "-pthread").record("./two_callers").stdout;
        let event = lab.report("").remove(0);
        let ends = event.stacks.as_ref().unwrap();
        assert!(ends["whole"] > event.samples / 2, "{ends:?}");
        let cut = 100.0 - 100.0 * (ends["whole"] * 1_001_001) as f64 / event.period as f64;
        for (caller, share) in ["load", "save"].into_iter().zip(truth.split_whitespace()) {
            let missing = share.parse::<f64>().unwrap() - event.share(caller);
            assert!(
                (-4.0..cut + 4.0).contains(&missing),
                "{caller} lacks {missing}, with {cut} cut"
            );
        }
    }
}

#[test]
fn a_cut_stack_never_gets_the_callers_of_another() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let truth = lab.build("two_callers", "-pthread").record("./two_callers threads").stdout;
        let load: f64 = truth.split(' ').next().unwrap().parse().unwrap();
        let event = lab.report("").remove(0);
        assert!(event.share("walk") > 80.0 && event.share("load") < load + 4.0);
        assert_eq!(event.stacks.unwrap()["completed"], 0);
    }
}

#[test]
fn an_untouched_buffer_is_crossed_and_is_not_called_deep() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("buffer", "-pthread -fno-stack-clash-protection").record("./buffer");
        let ends = lab.report("").remove(0).stacks.unwrap();
        // The first samples are taken before the recorder has heard of any.
        assert!(ends["absent_page"] > 0 && ends["whole"] > 150, "{ends:?}");
        assert_eq!(ends["beyond_copy"], 0);
    }
}

#[test]
fn cpython_and_rustc_are_unwound_as_far_as_their_copies_go() {
    need!(perf_events(), tool("python3"), tool("rustc"));
    let lab = Lab::new();
    let ending_in = |wanted: &[&str]| {
        let event = lab.report("").remove(0);
        let ends = event.stacks.unwrap();
        100.0 * wanted.iter().map(|&end| ends[end]).sum::<u64>() as f64 / event.samples as f64
    };
    let reached = || ending_in(&["whole", "whole_by_frame_pointers"]);
    lab.source("mixed.py");
    let python = lab.sh("python3 -c 'import sys; print(sys.executable)'").stdout;
    lab.record(&format!("{python} mixed.py 20"));
    assert!(reached() >= 99.5, "CPython: {}", reached());

    let item = |n| {
        format!(
            "#[derive(Clone, Debug, PartialEq, PartialOrd)] pub struct S{n}(Vec<String>, Option<u8>); pub fn f{n}(s: &S{n}) -> String {{ format!(\"{{:?}}\", s.clone()) }}\n"
        )
    };
    std::fs::write(lab.path("many.rs"), (0..300).map(item).collect::<String>()).unwrap();
    lab.record("rustc -O --crate-type lib many.rs");
    // One frame of its main thread is larger than any copy, so those stacks depend on inspection.
    let (reached, too_deep) = (reached(), ending_in(&["beyond_copy"]));
    assert!(reached >= 30.0 && reached + too_deep >= 95.0, "rustc: {reached} and {too_deep}");
}

#[test]
fn a_stack_passes_through_generated_code_that_only_wraps_a_call() {
    need!(perf_events(), needs::x86_64());
    for lab in Lab::for_each_user() {
        lab.build("wrapped", "").record("./wrapped");
        let event = lab.report("").remove(0);
        for caller in ["outer", "main"] {
            assert!(event.row(caller).total >= event.row("inner").total, "{caller}");
        }
        assert!(event.share("inner") > 80.0);
    }
}
