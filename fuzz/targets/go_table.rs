#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| perfmon::fuzzing::go_table(input));
