//! Inputs, and a way to apply a vector function to them.

use std::fmt::Debug;

use layout_kernel::simd::{Lane, Simd, Vector};

/// Bit patterns that are spread evenly over all of them.
pub fn spread(count: u32) -> impl Iterator<Item = u32> {
    (1..=count).map(|index| index.wrapping_mul(0x9e37_79b9))
}

pub fn floats() -> Vec<f32> {
    let edges = [0.0, 0.3, 0.5, 1.0, 1.5, 2.5, 8_388_607.5, 8_388_608.0, 2_147_483_648.0, 1e-40, f32::MIN_POSITIVE];
    let edges = edges.into_iter().flat_map(|x: f32| [x.next_down(), x, x.next_up()]);
    let magnitudes = edges.chain([f32::MAX, f32::INFINITY, f32::NAN]);
    magnitudes.flat_map(|x| [x, -x]).chain(spread(20).map(f32::from_bits)).collect()
}

pub fn integers() -> Vec<i32> {
    let edges = [0, 1, -1, 5, 31, 32, 33, -32, (1 << 24) + 1, (1 << 24) + 3, i32::MAX, i32::MIN];
    edges.into_iter().chain(spread(20).map(|bits| bits as i32)).collect()
}

/// Every pair of the values, as two lists.
pub fn pairs<T: Copy>(values: &[T]) -> (Vec<T>, Vec<T>) {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip()
}

pub fn apply<T: Lane, U: Lane, S: Simd>(
    simd: S,
    a: &[T],
    b: &[T],
    function: &dyn Fn(Vector<T, S>, Vector<T, S>) -> Vector<U, S>,
) -> Vec<U> {
    let mut results = vec![U::default(); a.len()];
    for start in (0..a.len()).step_by(Vector::<T, S>::LANES) {
        function(simd.load_partial(&a[start..]), simd.load_partial(&b[start..])).store_partial(&mut results[start..]);
    }
    results
}

/// Whether two numbers are equal, with the same sign, or are both NaN.
pub fn same<T: Copy + Into<f64> + Debug>(a: T, b: T) -> bool {
    let (a, b) = (a.into(), b.into());
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}
