//! Notices a vector operation in a function that was not inlined into `dispatch!`, and reports it.
//!
//! The compiler inlines a function that enables an instruction set only into another that enables it. So each operation
//! calls such a function, a probe, whose result tells whether it was inlined.
//!
//! The probe takes `f32::min` of 0 and -0 in both orders. Rust allows either zero as the result. Once the probe is inlined
//! its operands are constants, the compiler picks -0 both times, and the whole check is compiled away. If the probe is
//! called, the CPU picks by the operands' order, and the two results differ. A compiler that chose otherwise would only
//! lose the report, which `layout-gemm`'s test `inlining` would show.
//!
//! Only x86-64 with `std` needs this. Elsewhere, every instruction set that can be chosen is enabled for all functions.

use super::Simd;
use super::raw::Complete;
use crate::Isa;

/// Runs a long operation as one function that enables the instruction set. That function is inlined wherever its steps
/// would be. Anywhere else it is one call, which also keeps a user's helper small enough to be inlined itself.
#[inline(always)]
#[track_caller]
pub(super) fn as_one_operation<S: Simd, R>(simd: S, steps: impl FnOnce() -> R) -> R {
    check(simd.proof());
    enable(simd, steps)
}

/// [`Simd::enable`], with no function of its own where the instruction set is always enabled.
#[inline(always)]
pub(super) fn enable<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    if const { matches!(S::ISA, Isa::Avx512 | Isa::Avx2) } { simd.enable(work) } else { work() }
}

#[inline(always)]
#[track_caller]
pub(super) fn check<R: Complete>(_proof: R) {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    probes::check(_proof);
}

#[cfg(all(feature = "std", target_arch = "x86_64"))]
#[allow(unsafe_code)]
mod probes {
    use std::hint::black_box;
    use std::io::Write;
    use std::panic::Location;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::{Complete, Isa};

    type Probe = unsafe fn(f32, f32, f32, f32) -> bool;

    macro_rules! probes {
        ($($name:ident enables $features:literal;)*) => {$(
            #[inline]
            #[target_feature(enable = $features)]
            fn $name(a: f32, b: f32, c: f32, d: f32) -> bool {
                a.min(b).to_bits() == c.min(d).to_bits()
            }
        )*};
    }

    probes! {
        // Every function has this feature. Naming it leaves the inlining to the build of the caller's crate.
        baseline_probe enables "sse2";
        avx2_probe enables "avx2,fma,f16c";
        avx512_probe enables "avx512f,avx512bw,avx512vl";
    }

    macro_rules! is_inlined {
        ($probe:ident) => {
            $probe(0.0, -0.0, -0.0, 0.0)
        };
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn check<R: Complete>(_proof: R) {
        // An unoptimised build inlines no probe. All its code is slow, so there is nothing to report.
        // SAFETY: the proof says that the CPU has `R::ISA`, and each instruction set includes SSE2.
        unsafe {
            if const { matches!(R::ISA, Isa::Avx512) } && is_inlined!(baseline_probe) && !is_inlined!(avx512_probe) {
                report(Location::caller(), avx512_probe);
            }
            if const { matches!(R::ISA, Isa::Avx2) } && is_inlined!(baseline_probe) && !is_inlined!(avx2_probe) {
                report(Location::caller(), avx2_probe);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn report(location: &'static Location<'static>, probe: Probe) {
        // If the compiler knew all the probe's calls, it would work out the result without inlining the probe.
        black_box(probe);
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
