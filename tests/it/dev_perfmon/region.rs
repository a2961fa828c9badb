//! The library against the model.

use perfmon::Hardware;

use super::machine::{Clock, Machine};
use super::model::Activity;
use super::seccomp;

#[test]
fn the_cold_pass_and_the_steady_cost_are_exact() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Bursts(0));
    let execute = |user| {
        let instructions = Activity { event: 0xc0, unit: 0, user, kernel: 0 };
        machine.driver(|driver| driver.happen(&[instructions], 1));
    };
    machine.host(|device| {
        let hardware = Hardware::default().cpu_model("piii").device(device);
        let mut counters = hardware.open("instructions").unwrap();
        let _abandoned = counters.start().unwrap();
        execute(5);
        let mut cost = 28_000;
        let passes = counters.repeat(1000, || execute(std::mem::replace(&mut cost, 250))).unwrap();
        assert_eq!(passes.cold.get("instructions"), Some(28_000.0));
        assert_eq!(passes.steady.get("instructions"), Some(250.0));
    });
    machine.driver(|driver| assert!(driver.faults.is_empty() && !driver.is_counting()));
}
