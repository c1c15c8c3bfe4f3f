// Spends its time in nested::main > nested::outer > nested::inner.
#[inline(never)]
fn inner(mut x: u64) -> u64 {
    for _ in 0..1_000_000 {
        x = (x ^ (x >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1;
    }
    x
}

#[inline(never)]
fn outer(x: u64) -> u64 {
    inner(x) ^ 2
}

fn main() {
    let mut x = std::env::args().count() as u64;
    for _ in 0..40 {
        x = outer(x);
    }
    println!("{}", x);
}
