//! The laws, checked at every index.

use std::collections::{BTreeMap, BTreeSet};

use layout_types::DynLayout;

use crate::reference::{Flat, at, offsets, size};

/// The leaves of a layout that has no swizzle.
pub fn flat(layout: &DynLayout) -> Flat {
    assert!(layout.swizzle().is_none());
    layout.leaves().unwrap().iter().map(|leaf| (leaf.extent, leaf.stride)).collect()
}

/// `R(i) = A(B(i))`.
pub fn composition(a: &Flat, b: &Flat, result: &Flat) -> bool {
    offsets(result).into_iter().eq(offsets(b).into_iter().map(|position| at(a, position)))
}

/// Whether copies of `a` at different `places` share no offset; and if so, the offsets that they cover.
fn disjoint_copies(a: &Flat, places: impl IntoIterator<Item = i64>) -> Option<BTreeSet<i64>> {
    let (block, mut covered) = (BTreeSet::from_iter(offsets(a)), BTreeSet::new());
    places.into_iter().all(|place| block.iter().all(|offset| covered.insert(place + offset))).then_some(covered)
}

/// Whether some stride is not a multiple of what the smaller ones span.
fn is_padded(a: &Flat) -> bool {
    let mut modes: Flat = a.iter().copied().filter(|&(extent, stride)| extent > 1 && stride != 0).collect();
    modes.sort_by_key(|(_, stride)| *stride);
    modes.windows(2).any(|pair| pair[1].1 % (pair[0].0 * pair[0].1) != 0)
}

/// The result increases, and the copies are disjoint. Unless `a` is padded, they cover the cotarget.
pub fn complement(a: &Flat, cotarget: i64, result: &Flat) -> bool {
    let places = offsets(result);
    let covers = |covered: BTreeSet<i64>| is_padded(a) || (0..cotarget).all(|offset| covered.contains(&offset));
    places.is_sorted_by(|x, y| x < y) && disjoint_copies(a, places).is_some_and(covers)
}

/// `R(i,j) = A(T(i) + C(j))`, and the tiles are disjoint and miss no element.
pub fn divide(a: &Flat, tile: &Flat, rest: &Flat, result: &Flat) -> bool {
    let complete =
        disjoint_copies(tile, offsets(rest)).is_some_and(|covered| (0..size(a)).all(|index| covered.contains(&index)));
    complete && composition(a, &[&tile[..], rest].concat(), result)
}

/// `R(i,j) = A(i) + C(B(j))`, and copies at different positions of B are disjoint.
pub fn product(block: &Flat, grid: &Flat, slots: &Flat, result: &Flat) -> bool {
    let places: Vec<_> = offsets(grid).into_iter().map(|position| (position, at(slots, position))).collect();
    let expected = places.iter().flat_map(|(_, place)| offsets(block).into_iter().map(move |offset| offset + place));
    offsets(result).into_iter().eq(expected)
        && disjoint_copies(block, BTreeMap::from_iter(places).into_values()).is_some()
}

/// `A(R(i)) = i`.
pub fn right_inverse(a: &Flat, result: &Flat) -> bool {
    offsets(result).into_iter().zip(0..).all(|(index, offset)| index < size(a) && at(a, index) == offset)
}

/// `R(A(i)) = i`, or `A(R(A(i))) = A(i)` if A repeats offsets.
pub fn left_inverse(a: &Flat, result: &Flat) -> bool {
    let all = offsets(a);
    let repeats = BTreeSet::from_iter(&all).len() < all.len();
    all.iter()
        .zip(0..)
        .all(|(&offset, index)| if repeats { at(a, at(result, offset)) == offset } else { at(result, offset) == index })
}
