// Closures and instances that Rust's older mangling tells apart only by a hash.
use std::hint::black_box;

#[inline(never)]
fn repeat<T: Copy>(value: T) {
    for _ in 0..1000 {
        black_box(value);
    }
}

#[inline(never)]
fn call(work: &dyn Fn()) {
    black_box(work)();
}

fn main() {
    call(&|| repeat(1u8));
    call(&|| repeat(2.0f64));
}
