//! Notices a vector operation in a function that was not inlined into `dispatch!`, and reports it.
//!
//! The compiler inlines a function that enables an instruction set only into another that enables it. So each operation
//! reads the stack pointer, and passes it to such a function, which reads it again. If that probe is inlined, the two
//! reads are one value and the whole check is compiled away. If it is called, they differ.
//!
//! Only x86-64 with `std` needs this. Elsewhere, every instruction set that can be chosen is enabled for all functions.

use super::raw::Complete;

#[inline(always)]
#[track_caller]
pub(super) fn check<R: Complete>(_proof: R) {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    probes::check(_proof);
}

#[cfg(all(feature = "std", target_arch = "x86_64"))]
#[allow(unsafe_code)]
mod probes {
    use std::io::Write;
    use std::panic::Location;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::Complete;
    use crate::Isa;

    #[inline(always)]
    #[track_caller]
    pub(super) fn check<R: Complete>(_proof: R) {
        // SAFETY: the proof says that the CPU has `R::ISA`.
        unsafe {
            if const { matches!(R::ISA, Isa::Avx512) } {
                probe_avx512(stack_pointer(), Location::caller());
            } else if const { matches!(R::ISA, Isa::Avx2) } {
                probe_avx2(stack_pointer(), Location::caller());
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn probe_avx512(outside: usize, location: &'static Location<'static>) {
        compare(outside, location);
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn probe_avx2(outside: usize, location: &'static Location<'static>) {
        compare(outside, location);
    }

    #[inline(always)]
    fn compare(outside: usize, location: &'static Location<'static>) {
        let inside = stack_pointer();
        if inside != outside && is_optimised(inside) {
            report(location);
        }
    }

    /// An unoptimised build inlines not even this function. All its code is slow, so there is nothing to report.
    #[inline]
    fn is_optimised(outside: usize) -> bool {
        stack_pointer() == outside
    }

    /// It is declared pure so that two reads in one function merge. Nothing but the report depends on its value.
    #[inline(always)]
    fn stack_pointer() -> usize {
        let address;
        // SAFETY: it only copies a register.
        unsafe { core::arch::asm!("mov {}, rsp", out(reg) address, options(pure, nomem, nostack, preserves_flags)) };
        address
    }

    #[cold]
    #[inline(never)]
    fn report(location: &'static Location<'static>) {
        static IS_REPORTED: AtomicBool = AtomicBool::new(false);
        if IS_REPORTED.load(Ordering::Relaxed) || IS_REPORTED.swap(true, Ordering::Relaxed) {
            return;
        }
        // A closed standard error must not stop the kernel.
        let _ = writeln!(
            std::io::stderr(),
            "warning: the vector operation at {location} is not inlined into `dispatch!`, so it is many times slower\n\
             help: mark its function or closure `#[inline(always)]`, and each one between it and `dispatch!`, \
             or wrap the body in `simd.enable(|| ..)`"
        );
    }
}
