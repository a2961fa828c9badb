#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| perfmon::fuzzing::symbols(input));
