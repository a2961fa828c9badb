//! Measures regions of its own code: `cargo run --release --example region [EVENTS]`.

use std::hint::black_box;
use std::process::ExitCode;

use perfmon::{Counters, Error};

const EVENTS: &str = "task-clock,page-faults,cycles:u,instructions:u";

fn main() -> ExitCode {
    let events = std::env::args().nth(1);
    match measure(events.as_deref().unwrap_or(EVENTS)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn measure(events: &str) -> Result<(), Error> {
    let mut counters = Counters::open(events)?;
    println!("The cost of measuring, which is taken off all that follows\n{}", counters.overhead());

    let ((), nothing) = counters.measure(|| ())?;
    println!("\nNothing\n{nothing}");

    let mut numbers: Vec<u32> = (0..100_000u32).map(|n| n.wrapping_mul(2_654_435_761)).collect();
    let span = counters.start()?;
    black_box(&mut numbers).sort_unstable();
    println!("\nSorting 100,000 numbers\n{}", span.stop()?);

    let passes = counters.repeat(100_000, || black_box(1.0f64).exp())?;
    println!("\nexp(1), the first time (A)\n{}", passes.cold);
    println!("\nexp(1), each later time (B)\n{}", passes.steady);

    for note in counters.notes() {
        println!("\nnote: {note}");
    }
    Ok(())
}
