// known_rust [MILLISECONDS]: as known.c. It has a C main, since the frames that Rust's own start
// puts under main change from one release to the next.
#![no_main]

use std::ffi::{c_char, c_int, c_long};
use std::ptr::{read_volatile, write_volatile};

const CLOCK_MONOTONIC: c_int = 1;
const CLOCK_THREAD_CPUTIME_ID: c_int = 3;

extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
    fn atol(text: *const c_char) -> c_long;
}

#[inline(always)]
fn microseconds(clock: c_int) -> i64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(clock, &mut time) };
    time[0] as i64 * 1_000_000 + time[1] as i64 / 1000
}

#[inline(always)]
fn churn(value: &mut u32, rounds: u32) {
    for _ in 0..rounds {
        unsafe { write_volatile(value, read_volatile(value).wrapping_mul(5).wrapping_add(1)) };
    }
}

#[inline(never)]
fn indirect_leaf(value: &mut u32) {
    churn(value, 31);
}

#[inline(never)]
fn indirect(value: &mut u32) {
    let step: fn(&mut u32) = indirect_leaf;
    (unsafe { read_volatile(&step) })(value);
    churn(value, 9);
}

#[inline(never)]
fn recursion_leaf(value: &mut u32) {
    churn(value, 60);
}

#[inline(never)]
fn recursion(value: &mut u32, depth: u32) {
    if depth > 1 {
        recursion(value, depth - 1);
    } else {
        recursion_leaf(value);
    }
    churn(value, 2);
}

#[inline(never)]
fn run(milliseconds: i64) {
    let mut value = 0;
    let end = microseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000;
    let start = microseconds(CLOCK_MONOTONIC);
    while microseconds(CLOCK_THREAD_CPUTIME_ID) < end {
        for _ in 0..2000 {
            indirect(&mut value);
            recursion(&mut value, 6);
        }
    }
    let stop = microseconds(CLOCK_MONOTONIC);
    println!("thread main {} {} {}", std::process::id(), start, stop);
}

#[no_mangle]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    run(2 * if argc > 1 { unsafe { atol(*argv.add(1)) as i64 } } else { 100 });
    0
}
