//! Loads and stores.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use half::{bf16, f16};
use layout_kernel::simd::{Load, Simd, Store, Vector};

use crate::samples::{floats, same, spread};

fn loaded<E: Load, S: Simd>(simd: S, from: &[E]) -> Vec<E::Lane> {
    let mut results = vec![E::Lane::default(); from.len()];
    for start in (0..from.len()).step_by(S::LANES) {
        simd.load(&from[start..]).store(&mut results[start..]);
    }
    results
}

fn stored<E: Store<Lane = f32>, S: Simd>(simd: S, from: &[f32]) -> Vec<E> {
    let mut results = vec![E::default(); from.len()];
    for start in (0..from.len()).step_by(S::LANES) {
        simd.load_partial(&from[start..]).store_partial(&mut results[start..]);
    }
    results
}

/// Each slice is an allocation of its own, so that a sanitizer sees any access past its end.
fn check_partial_loads<E: Load<Lane: Into<f64>>, S: Simd>(simd: S, element: fn(u8) -> E) {
    for length in 0..20 {
        let vector = simd.load_partial(&(1..=length).map(element).collect::<Box<[E]>>());
        for lane in 0..Vector::<E::Lane, S>::LANES {
            assert_eq!(vector.lane(lane).into(), if lane < length.into() { lane as f64 + 1.0 } else { 0.0 });
        }
    }
}

fn check_partial_stores<E: Store + PartialEq + Debug, S: Simd>(simd: S, element: fn(u8) -> E) {
    let vector = simd.load(&(0..16).map(element).collect::<Vec<E>>());
    for length in 0..20 {
        let mut to = [element(99); 20];
        vector.store_partial(&mut to[..length]);
        let written = length.min(Vector::<E::Lane, S>::LANES);
        assert_eq!(to, std::array::from_fn(|index| element(if index < written { index as u8 } else { 99 })));
    }
}

on_each! {
    fn narrow_types_are_widened_exactly<S>(simd) {
        let bytes: Vec<u8> = (0..=255).collect();
        assert!(loaded(simd, &bytes).into_iter().eq(0..=255));
        let signed: Vec<i8> = (-128..=127).collect();
        assert!(loaded(simd, &signed).into_iter().eq(-128..=127));
        let halves: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
        assert!(loaded(simd, &halves).into_iter().zip(halves).all(|(wide, narrow)| same(wide, narrow.to_f32())));
        let halves: Vec<bf16> = (0..=u16::MAX).map(bf16::from_bits).collect();
        assert!(loaded(simd, &halves).into_iter().zip(halves).all(|(wide, narrow)| same(wide, narrow.to_f32())));
    }

    fn narrowing_rounds_ties_to_even_and_keeps_nan<S>(simd) {
        let ties = spread(2000).flat_map(|bits| [bits & !0xffff | 0x8000, bits & !0x1fff | 0x1000]);
        let near_ties = ties.flat_map(|bits| [bits - 1, bits, bits + 1]);
        let nans = [0x7f80_0001, 0xff80_0001, 0x7fff_ffff, 0xffff_ffff];
        let subnormal_ties = (0..8).map(|step| (step as f32 + 0.5) / (1 << 24) as f32);
        let limits = [65_519.996, 65_520.0];
        let inputs: Vec<f32> =
            near_ties.chain(nans).map(f32::from_bits).chain(subnormal_ties).chain(limits).chain(floats()).collect();
        for (x, result) in inputs.iter().zip(stored::<f16, S>(simd, &inputs)) {
            assert!(same(result, f16::from_f32_const(*x)), "{x:e} became {result}");
        }
        for (x, result) in inputs.iter().zip(stored::<bf16, S>(simd, &inputs)) {
            assert!(same(result, bf16::from_f32_const(*x)), "{x:e} became {result}");
        }
    }

    fn partial_accesses_stay_within_their_slices<S>(simd) {
        macro_rules! check {
            ($check:ident: $($type:ty),*) => { $($check(simd, <$type>::from);)* };
        }
        check!(check_partial_loads: f32, f64, i32, f16, bf16, u8);
        check_partial_loads(simd, |x| x as i8);
        check!(check_partial_stores: f32, f64, i32, f16, bf16);
        for length in 0..20 {
            let sum = simd.load_or(&vec![f16::ONE; length], 100.0).reduce_sum() as usize;
            assert_eq!(sum, length.min(S::LANES) + 100 * S::LANES.saturating_sub(length));
        }
    }

    fn maps_cover_slices_of_any_length<S>(simd) {
        for length in 0..70 {
            let mut values: Vec<i32> = (0..length).collect();
            simd.map_in_place(&mut values, |x| x + 5);
            assert!(values.into_iter().eq(5..length + 5));
        }
    }

    fn short_slices_are_refused<S>(simd) {
        let refusal = |work: &mut dyn FnMut()| *catch_unwind(AssertUnwindSafe(work)).unwrap_err().downcast::<String>().unwrap();
        let mut short = vec![7; S::LANES - 1];
        assert!(refusal(&mut || _ = simd.load(&short)).contains("too short"));
        assert!(refusal(&mut || simd.iota().store(&mut short)).contains("too short"));
        assert!(short.iter().all(|&x| x == 7));
        assert!(refusal(&mut || _ = simd.iota().lane(S::LANES)).contains("out of bounds"));
        assert!(refusal(&mut || simd.transpose(&mut [simd.iota(); 3])).contains("not 3"));
    }
}
