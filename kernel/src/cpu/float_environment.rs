//! Lends the caller's floating-point mode to the workers, and brings their exception flags back.
//!
//! The mode is the rounding direction, the flushing of subnormal numbers, and which exceptions trap. Rust assumes the
//! default mode and calls any other undefined behaviour, but a C or Fortran host may call a product in any mode. A
//! worker is only ever given the mode that its caller is in. So in a program that keeps to Rust's rule no mode changes,
//! and in any other a worker is exactly where the caller already is.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

/// A thread's floating-point registers.
#[derive(Clone, Copy, PartialEq)]
struct State {
    mode: u64,
    /// The exceptions that have been raised.
    flags: u64,
}

/// The floating-point environment of the thread that started a product.
pub(super) struct FloatEnvironment {
    mode: u64,
    workers_flags: AtomicU64,
}

impl FloatEnvironment {
    pub(super) fn of_this_thread() -> Self {
        Self { mode: State::read().mode, workers_flags: AtomicU64::new(0) }
    }

    /// Runs a worker's part in this environment. The worker gets its own back, also if `work` panics.
    pub(super) fn enter(&self, work: &dyn Fn()) {
        let own = RestoreOnDrop(State::read());
        State { mode: self.mode, flags: 0 }.write();
        // The compiler may move arithmetic across a change of mode, but not out of a call that it cannot see into.
        std::hint::black_box(work)();
        self.workers_flags.fetch_or(State::read().flags, Ordering::Relaxed);
        drop(own);
    }

    /// Raises on this thread the flags that the workers raised.
    pub(super) fn raise_workers_flags(self) {
        let own = State::read();
        let merged = State { flags: own.flags | self.workers_flags.into_inner(), ..own };
        if merged != own {
            merged.write();
        }
    }
}

struct RestoreOnDrop(State);

impl Drop for RestoreOnDrop {
    fn drop(&mut self) {
        self.0.write();
    }
}

#[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse"))]
impl State {
    /// MXCSR holds the six flags in its lowest bits, and the mode in the others.
    const FLAG_BITS: u32 = 0x3f;

    fn read() -> Self {
        let mut mxcsr = 0_u32;
        // SAFETY: the instruction writes the four bytes of `mxcsr`.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut mxcsr, options(nostack, preserves_flags)) };
        Self { mode: (mxcsr & !Self::FLAG_BITS).into(), flags: (mxcsr & Self::FLAG_BITS).into() }
    }

    fn write(self) {
        let mxcsr = (self.mode | self.flags) as u32;
        // SAFETY: every bit was read from a thread of this process. The module's comment covers the change of mode.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mxcsr, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
impl State {
    fn read() -> Self {
        let (mode, flags);
        // SAFETY: the instructions only read the two registers.
        unsafe {
            std::arch::asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) mode, out(reg) flags, options(nostack, preserves_flags));
        }
        Self { mode, flags }
    }

    fn write(self) {
        // SAFETY: every bit was read from a thread of this process. The module's comment covers the change of mode.
        unsafe {
            std::arch::asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.mode, in(reg) self.flags, options(nostack))
        };
    }
}

/// On other CPUs each worker keeps its own environment.
#[cfg(not(any(
    all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse"),
    target_arch = "aarch64"
)))]
impl State {
    fn read() -> Self {
        Self { mode: 0, flags: 0 }
    }

    fn write(self) {}
}
