//! The operations that must give just what scalar ones do.

use layout_kernel::simd::{Mask, Present, Simd, Vector, dispatch};

use crate::samples::{apply, floats, integers, pairs, same, spread};

/// Checks each vector expression against the scalar one beside it, for every pair of the values.
macro_rules! agree {
    ($simd:ident, $values:expr, |$a:ident, $b:ident| $($vector:expr => $scalar:expr;)*) => {
        let (left, right) = pairs(&$values);
        $(#[allow(unused_variables)]
        for (index, result) in apply($simd, &left, &right, &|$a, $b| $vector).into_iter().enumerate() {
            let ($a, $b) = (left[index], right[index]);
            assert!(same(result, $scalar), "{} gives {result:?} for {:?}", stringify!($vector), ($a, $b));
        })*
    };
}

fn ones<S: Simd>(mask: Mask<S>) -> Vector<i32, S> {
    mask.select(1, 0)
}

fn unless_nan(a: f32, b: f32, result: f32) -> f32 {
    if a.is_nan() || b.is_nan() { f32::NAN } else { result }
}

on_each! {
    fn floats_follow_scalars<S>(simd) {
        agree! { simd, floats(), |a, b|
            a + b => a + b;
            a - b => a - b;
            a * b => a * b;
            a / b => a / b;
            2.0 - a / 3.0 => 2.0 - a / 3.0;
            -a => -a;
            a.abs() => a.abs();
            a.copysign(b) => a.copysign(b);
            a.mul_add(b, a) => if S::FUSED { a.mul_add(b, a) } else { a * b + a };
            // Adding zero makes either zero positive.
            a.min(b) + 0.0 => unless_nan(a, b, a.min(b) + 0.0);
            a.max(b) + 0.0 => unless_nan(a, b, a.max(b) + 0.0);
            a.sqrt() => a.sqrt();
            a.recip() => a.recip();
            a.rsqrt() => a.sqrt().recip();
            a.floor() => a.floor();
            a.round_ties_even() => a.round_ties_even();
            a.to_i32() => a as i32;
            a.to_bits() => a.to_bits() as i32;
            a.lt(b).select(a, b) => if a < b { a } else { b };
            ones(a.le(b)) => i32::from(a <= b);
            ones(a.gt(b)) => i32::from(a > b);
            ones(a.ge(b)) => i32::from(a >= b);
            ones(a.eq(b)) => i32::from(a == b);
            ones(a.ne(b)) => i32::from(a != b);
            ones(a.is_nan()) => i32::from(a.is_nan());
        }
    }

    fn doubles_follow_scalars<S>(simd) {
        let doubles: Vec<f64> = floats().into_iter().map(|x| f64::from(x) / 3.0).collect();
        agree! { simd, doubles, |a, b|
            a + b => a + b;
            1.0 - a - b => 1.0 - a - b;
            a * b => a * b;
            a.mul_add(b, a) => if S::FUSED { a.mul_add(b, a) } else { a * b + a };
        }
    }

    fn integers_follow_scalars<S>(simd) {
        agree! { simd, integers(), |a, b|
            a + b => a.wrapping_add(b);
            a - b => a.wrapping_sub(b);
            a * b => a.wrapping_mul(b);
            a.mul_add(b, 7) => a.wrapping_mul(b).wrapping_add(7);
            -a => a.wrapping_neg();
            a.abs() => a.wrapping_abs();
            a.min(b) => a.min(b);
            a.max(b) => a.max(b);
            a & b => a & b;
            a | b => a | b;
            a ^ b => a ^ b;
            !a => !a;
            a << b => a.wrapping_shl(b as u32);
            1 << b => 1_i32.wrapping_shl(b as u32);
            a >> b => a.wrapping_shr(b as u32);
            a.shr_logical(b) => (a as u32).wrapping_shr(b as u32) as i32;
            a.to_f32() => a as f32;
            Vector::from_bits(a) => f32::from_bits(a as u32);
            a.lt(b).select(a, b) => a.min(b);
            ones(a.le(b)) => i32::from(a <= b);
            ones(a.gt(b)) => i32::from(a > b);
            ones(a.ge(b)) => i32::from(a >= b);
            ones(a.eq(b)) => i32::from(a == b);
            ones(a.ne(b)) => i32::from(a != b);
        }
    }

    fn masks_follow_their_bits<S>(simd) {
        let every = (1 << S::LANES) - 1;
        let mask = |bits: u32| ((bits as i32 >> simd.iota()) & 1).eq(1);
        let patterns: Vec<u32> = spread(12).chain([0, every, every >> 1]).map(|bits| bits & every).collect();
        let (left, right) = pairs(&patterns);
        for (a, b) in left.into_iter().zip(right) {
            let results = [mask(a) & mask(b), mask(a) | mask(b), mask(a) ^ mask(b), !mask(a)];
            assert_eq!(results.map(Mask::to_bits), [a & b, a | b, a ^ b, !a & every]);
            assert_eq!((mask(a).any(), mask(a).all()), (a != 0, a == every));
        }
        for count in [0, 1, 3, S::LANES, S::LANES + 1, 1 << 31, usize::MAX] {
            assert_eq!(simd.first_lanes(count).to_bits(), (1 << count.min(S::LANES)) - 1);
        }
    }

    fn reductions_see_every_lane<S>(simd) {
        assert_eq!((1 << simd.iota()).reduce_sum(), (1 << S::LANES) - 1);
        assert_eq!((1 << simd.iota()).to_f32().reduce_sum(), ((1 << S::LANES) - 1) as f32);
        assert_eq!(simd.splat(i32::MAX).reduce_sum(), i32::MAX.wrapping_mul(S::LANES as i32));
        for lane in 0..S::LANES as i32 {
            let here = simd.iota().eq(lane);
            assert_eq!([here.select(-9, simd.iota()).reduce_min(), here.select(99, simd.iota()).reduce_max()], [-9, 99]);
            assert_eq!([here.select(-9.0_f32, 1.0).reduce_min(), here.select(9.0_f32, 1.0).reduce_max()], [-9.0, 9.0]);
            let with_nan = here.select(f32::NAN, simd.iota().to_f32());
            assert!([with_nan.reduce_sum(), with_nan.reduce_min(), with_nan.reduce_max()].iter().all(|x| x.is_nan()));
        }
    }

    fn squares_are_transposed<S>(simd) {
        macro_rules! check {
            ($($type:ty),*) => {$(
                let lanes = Vector::<$type, S>::LANES;
                let mut square: Vec<_> = (0..lanes).map(|row| simd.gather(|lane| (100 * row + lane) as $type)).collect();
                simd.transpose(&mut square);
                for (row, vector) in square.into_iter().enumerate() {
                    assert!((0..lanes).all(|lane| vector.lane(lane) == (100 * lane + row) as $type), "{vector:?}");
                }
            )*};
        }
        check!(f32, i32, f64);
    }
}

#[test]
fn dispatch_runs_the_instruction_set_that_it_is_given() {
    fn isa<S: Simd>(_: S) -> String {
        S::ISA.to_string()
    }
    for present in Present::all() {
        assert!(present.isa().to_string().starts_with(&dispatch!(present, |simd| isa(simd))));
    }
    assert!(Present::chosen().isa().to_string().starts_with(&dispatch!(|simd| isa(simd))));
}
