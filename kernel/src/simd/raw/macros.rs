//! The macros that turn an instruction set's table of intrinsics into its implementations.

/// Declares an instruction set's type.
#[allow(unused_macros)]
macro_rules! instruction_set {
    ($(#[$doc:meta])* $name:ident, with $floats:ident, needs $($feature:tt),*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name(());

        impl $name {
            #[allow(dead_code)]
            pub fn is_present() -> bool {
                #[cfg(all(feature = "std", target_arch = "x86_64"))]
                return $(std::is_x86_feature_detected!($feature))&&*;
                #[cfg(not(all(feature = "std", target_arch = "x86_64")))]
                return cfg!(all($(target_feature = $feature),*));
            }

            #[inline]
            $(#[target_feature(enable = $feature)])*
            fn enabled<A, B, C, R>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> R) -> R {
                work(a, b, c)
            }
        }

        // SAFETY: the field is private, so `assumed` makes every value. Each `$floats` needs no other feature.
        unsafe impl super::Simd for $name {
            type Floats = $floats;

            #[inline(always)]
            unsafe fn assumed() -> Self {
                Self(())
            }

            #[inline(always)]
            fn enable_with<A, B, C, R>(self, a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> R) -> R {
                // SAFETY: `self` proves that the CPU has the features.
                unsafe { Self::enabled(a, b, c, work) }
            }
        }
    };
}

/// Passes a vector of 128 bits through empty assembly, after which the compiler knows nothing of its lanes.
#[allow(unused_macros)]
macro_rules! keep_in_register {
    (xmm_reg, $vector:ident) => {
        core::arch::asm!("/* {0} */", inout(xmm_reg) $vector, options(pure, nomem, nostack, preserves_flags))
    };
    (vreg, $vector:ident) => {
        core::arch::asm!("/* {0:v} */", inout(vreg) $vector, options(pure, nomem, nostack, preserves_flags))
    };
}

/// Implements `Vectors` with intrinsics. Each is sound because `self` proves that the CPU has it, and those that
/// touch memory rely on their callers' promise.
#[allow(unused_macros)]
macro_rules! vectors {
    ($name:ty: [$scalar:ty; $lanes:literal] in $vector:ty {
        splat: $splat:expr, mul: $mul:expr, mul_add: $mul_add:expr,
        $(load_first: $load_first:expr, store_first: $store_first:expr,)?
        $(transpose: $transpose:expr,)?
        $(pin: $class:ident if $feature:literal,)?
        $(all_lanes: $lanes_class:ident,)?
    }) => {
        #[allow(clippy::undocumented_unsafe_blocks, clippy::redundant_closure_call)]
        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
        unsafe impl super::Vectors<$scalar> for $name {
            type Lanes = layout_types::Layout!($lanes);
            type Vector = $vector;

            #[inline(always)]
            fn splat(self, value: $scalar) -> $vector {
                unsafe { $splat(value) }
            }

            #[inline(always)]
            fn mul(self, a: $vector, b: $vector) -> $vector {
                unsafe { $mul(a, b) }
            }

            #[inline(always)]
            fn mul_add(self, a: $vector, b: $vector, c: $vector) -> $vector {
                unsafe { $mul_add(a, b, c) }
            }

            $(#[inline(always)]
            unsafe fn load_first(self, from: *const $scalar, count: usize) -> $vector {
                unsafe { core::mem::transmute($load_first(from.cast(), count * (size_of::<$scalar>() / 4))) }
            }

            // A masked load gives zeros, and zero times infinity raises a flag. So the spare lanes of the accumulators
            // start as NaN, which costs nothing in the loop. IEEE 754 leaves open whether `0 * inf + NaN` is invalid:
            // on x86 it raises no flag, but on Arm it does.
            #[inline(always)]
            unsafe fn load_padded(self, from: *const $scalar, count: usize) -> $vector {
                const { assert!(cfg!(target_arch = "x86_64")) };
                unsafe { self.load_first(from, count) }
            }

            #[inline(always)]
            unsafe fn padded_zeros(self, count: usize) -> $vector {
                static ZEROS_THEN_PADDING: [[$scalar; $lanes]; 2] =
                    [[0 as $scalar; $lanes], [<$scalar as super::Scalar>::PADDING; $lanes]];
                unsafe { self.load(ZEROS_THEN_PADDING.as_flattened().as_ptr().add($lanes - count)) }
            }

            #[inline(always)]
            unsafe fn store_first(self, to: *mut $scalar, count: usize, vector: $vector) {
                unsafe { $store_first(to.cast(), count * (size_of::<$scalar>() / 4), core::mem::transmute(vector)) }
            })?

            $(#[inline(always)]
            fn pin(self, vector: $vector) -> $vector {
                #[inline]
                #[target_feature(enable = $feature)]
                fn pin(mut vector: $vector) -> $vector {
                    unsafe { core::arch::asm!("/* {0} */", inout($class) vector, options(nostack, preserves_flags)) };
                    vector
                }
                unsafe { pin(vector) }
            })?

            $(#[inline(always)]
            fn all_lanes(self, mut vector: $vector) -> $vector {
                unsafe { keep_in_register!($lanes_class, vector) };
                vector
            })?

            $(#[inline(always)]
            fn transpose(self, square: &mut [$vector; super::MAX_LANES]) {
                let square: &mut [$vector; $lanes] = square.first_chunk_mut().unwrap();
                *square = unsafe { core::mem::transmute($transpose(core::mem::transmute(*square))) };
            })?
        }
    };
}

/// The arithmetic of `Floats`. It is sound because `self` proves that the CPU has the intrinsics.
macro_rules! arithmetic {
    ($($name:ident($($argument:ident),*) = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)]
        fn $name(self, $($argument: Self::Vector),*) -> Self::Vector {
            unsafe { $body }
        }
    )*};
}

/// Methods whose bodies are intrinsics. Each is sound because `self` proves that the CPU has them, and an `unsafe` one
/// relies on its caller's promise too.
macro_rules! operations {
    ($($(#[$unsafe:tt])? $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)]
        $($unsafe)? fn $name(self, $($argument: $type),*) $(-> $result)? {
            unsafe { $body }
        }
    )*};
}

/// Implements `Arithmetic` with intrinsics.
#[allow(unused_macros)]
macro_rules! sums {
    ($name:ty: $($scalar:ty = $plus:ident, $minus:ident;)*) => {$(
        impl super::Arithmetic<$scalar> for $name {
            arithmetic! {
                plus(a, b) = $plus(a, b);
                minus(a, b) = $minus(a, b);
            }
        }
    )*};
}

/// Implements `Instruction`. It is sound because the `simd` argument proves that the CPU has the intrinsics.
#[allow(unused_macros)]
macro_rules! instruction {
    (
        $name:ty: $word_len:literal into $scalar:ty, on $simd:ty =
        |$a:ident, $b:ident, $accumulators:ident| $body:expr
    ) => {
        #[allow(clippy::undocumented_unsafe_blocks, clippy::missing_transmute_annotations)]
        impl super::Instruction<$scalar> for $name {
            type Simd = $simd;
            const WORD_LEN: usize = $word_len;

            #[inline(always)]
            fn apply(
                _: $simd,
                $a: super::Vector<Self, $scalar>,
                $b: super::Vector<Self, $scalar>,
                $accumulators: super::Vector<Self, $scalar>,
            ) -> super::Vector<Self, $scalar> {
                unsafe { $body }
            }
        }
    };
}

/// Transposes a square of `$lanes` vectors by rounds of `$zip`, which interleaves two vectors into an array of two.
#[allow(unused_macros)]
macro_rules! transpose_by_zips {
    ($square:ident, $lanes:literal, |$x:ident, $y:ident| $zip:expr) => {{
        let mut rows = $square;
        for _ in 0..usize::ilog2($lanes) {
            let before = rows;
            for row in 0..$lanes / 2 {
                let ($x, $y) = (before[row], before[row + $lanes / 2]);
                [rows[2 * row], rows[2 * row + 1]] = $zip;
            }
        }
        rows
    }};
}
