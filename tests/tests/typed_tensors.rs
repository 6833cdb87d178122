//! The corpus of tensors, atoms and matrix formats through the typed API. `build.rs` writes the calls.

// Linting the generated calls would take half as long as building them.
#![cfg_attr(clippy, allow(unused))]

use std::fmt::Debug;
use std::hint::black_box;

use layout_tests::opaque;
use layout_types::atoms::SimtEpilogue;
use layout_types::matrix::*;
use layout_types::prelude::*;
use layout_types::typenum::*;

fn printed(value: impl Operand) -> String {
    format!("{:#}", value.notation())
}

fn joined(items: impl Iterator<Item = String>) -> String {
    format!("({})", items.collect::<Vec<_>>().join(","))
}

fn elements(tensor: CoordTensor<impl Tree, impl Layout>) -> String {
    joined((0..tensor.layout().size()).map(|index| tensor.apply(index).notation().to_string()))
}

fn plain(value: impl Debug) -> String {
    format!("{value:?}").replace(' ', "")
}

/// The offset at which a lane stores each of its values, after moving down by `tiles`.
fn stored(
    epilogue: SimtEpilogue<impl Layout, impl Int, impl Int>,
    rows_apart: usize,
    lane: usize,
    tiles: isize,
) -> String {
    let (mut shared, mut values, mut loaded) = (vec![0; 1000], epilogue.fragment(0), epilogue.fragment(0));
    values.view_mut().iter_mut().zip(1..).for_each(|(value, number)| *value = number);
    let mut iterator = epilogue.iterator(rows_apart, lane).unwrap();
    iterator.add_tile_offset((tiles, 0)).store(values.view(), &mut shared).unwrap();
    iterator.load(loaded.view_mut(), &shared).unwrap();
    assert_eq!(loaded.as_slice(), values.as_slice());
    assert_eq!(shared.iter().filter(|&&element| element != 0).count(), values.as_slice().len());
    joined(values.view().iter().map(|value| shared.iter().position(|element| element == value).unwrap().to_string()))
}

#[track_caller]
fn conforms(expression: &str, expected: &str, found: String) {
    // CUTLASS's block-linear `packed` is too large by one extent of the block.
    let excess = match expression.split(['<', ',', '>']).collect::<Vec<_>>()[..] {
        ["packed(ColumnMajorBlockLinear", excess, ..] | ["packed(RowMajorBlockLinear", _, excess, ..] => excess,
        _ => return assert_eq!(found, expected, "{expression}"),
    };
    let number = |text: &str| text.parse::<usize>().unwrap();
    assert_eq!(number(&found) * number(excess), number(expected), "{expression}");
}

#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/tensors.rs"));
#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/atoms.rs"));
#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/matrix.rs"));
