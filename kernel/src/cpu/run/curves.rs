//! The activations as types. A loop that is generic over one holds only its code, so its frame is small even unoptimised.

use crate::cpu::plan::Curve;
use crate::simd::{Simd, Vector, groups};

/// A function of each element.
pub(super) trait Activate: Copy {
    fn activate<S: Simd, const COUNT: usize>(self, x: [Vector<f32, S>; COUNT]) -> [Vector<f32, S>; COUNT];
}

/// Each row is a type, and what it makes of the vectors.
macro_rules! activations {
    ($($Type:ident $(($field:ty))?: |$this:pat_param, $x:pat_param| $result:expr;)*) => {$(
        #[derive(Clone, Copy)]
        pub(super) struct $Type $((pub(super) $field))?;

        impl Activate for $Type {
            #[inline(always)]
            fn activate<S: Simd, const COUNT: usize>(self, $x: [Vector<f32, S>; COUNT]) -> [Vector<f32, S>; COUNT] {
                let $this = self;
                $result
            }
        }
    )*};
}

activations! {
    Identity: |_, x| x;
    AtLeast(f32): |AtLeast(least), mut x| {
        for vector in &mut x {
            *vector = vector.max(least);
        }
        x
    };
    Gelu: |_, x| groups::gelu(x);
    GeluTanh: |_, x| groups::gelu_tanh(x);
    Silu: |_, x| groups::silu(x);
}

/// Replaces each vector of a chain's accumulator.
#[inline(always)]
pub(super) fn activate_all<S: Simd>(simd: S, curve: Curve, x: &mut [Vector<f32, S>]) {
    match curve {
        Curve::Gelu => by_fours(simd, Gelu, x),
        Curve::GeluTanh => by_fours(simd, GeluTanh, x),
        Curve::Silu => by_fours(simd, Silu, x),
    }
}

#[inline(never)]
fn by_fours<S: Simd>(simd: S, function: impl Activate, x: &mut [Vector<f32, S>]) {
    simd.enable(
        #[inline(always)]
        || {
            let (fours, rest) = x.as_chunks_mut::<4>();
            for four in fours {
                *four = function.activate(*four);
            }
            for one in rest {
                [*one] = function.activate([*one]);
            }
        },
    );
}
