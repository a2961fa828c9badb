//! Spends its time in `mix`, inlined into a generic method.

use std::hint::black_box;

struct Mill<T>(T);

#[inline(always)]
fn mix(x: u64) -> u64 {
    x.wrapping_mul(6364136223846793005).wrapping_add(x >> 29)
}

impl<T: Into<u64>> Mill<T> {
    #[inline(never)]
    fn grind(self) -> u64 {
        (0..black_box(150_000_000u64)).fold(self.0.into(), |x, _| mix(x))
    }
}

fn main() {
    black_box(Mill(black_box(1u32)).grind());
}
