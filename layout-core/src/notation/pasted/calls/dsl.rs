//! The functions whose result in CuTe's Python DSL is not that of C++ and of the notation.

use alloc::vec::Vec;
use core::ops::Range;

use super::Call;
use crate::dynamic::datum::Datum;
use crate::notation::pasted::item::{Element, Operand, Read};
use crate::notation::pasted::language::beyond_python;
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::{call as plain_call, integer, literal, located, tuple};
use crate::notation::{Expr, Form};

pub(super) const NAMES: &str = "raked_product tiled_divide flat_divide tiled_product flat_product local_tile \
    local_partition composition left_inverse append prepend partition_shape_A partition_shape_B partition_shape_C";
/// The functions that take a type for its `width`. The others take it for the bits that an element has in memory.
pub(super) const TAKERS_OF_WIDTHS: &str = "size_in_bytes make_copy_atom make_smem_layout_atom";

/// `tiler` with each integer as a layout, as the DSL gives it back.
pub(super) fn as_tiles(tiler: Expr<'_>) -> Expr<'_> {
    let position = &tiler.position;
    match tiler.form {
        Form::Tuple(tiles) => tuple(tiles.into_iter().map(as_tiles).collect::<Vec<_>>(), position),
        Form::Integer(extent) => plain_call("make_layout", [integer(extent, position)], position),
        _ => tiler,
    }
}

fn is_tuple_of_one(value: &Datum) -> bool {
    matches!(value, Datum::Tuple(items) if items.len() == 1)
}

/// The coordinate that keeps `mode`, and unpacks it if it is a tuple.
fn unpacking(mode: &Datum) -> Datum {
    match mode {
        Datum::Tuple(items) => Datum::Tuple(items.iter().map(|_| Datum::Keep).collect()),
        _ => Datum::Keep,
    }
}

fn has_one(tiler: &Datum) -> bool {
    if let Datum::Tuple(tiles) = tiler { tiles.iter().any(has_one) } else { matches!(tiler, Datum::Integer(1)) }
}

/// Whether an integer of `divisor` stands against a tuple of `shape`. The DSL divides the size of that tuple.
pub(super) fn divides_a_tuple(shape: &Datum, divisor: &Datum) -> bool {
    match (shape, divisor) {
        (Datum::Tuple(modes), Datum::Tuple(steps)) => {
            modes.iter().zip(steps).any(|(mode, step)| divides_a_tuple(mode, step))
        }
        _ => matches!((shape, divisor), (Datum::Tuple(_), Datum::Integer(_))),
    }
}

impl<'a> Reader<'_, 'a> {
    /// The DSL's `element.width`. A `Boolean` has one bit, though it takes a byte in memory.
    pub(super) fn width_of(&self, element: Element) -> u32 {
        if self.dialect.is_python() && element.name == Some("bool") { 1 } else { element.bits }
    }

    /// What the DSL gives for `call`, for which C++ gives `result`. That stays as it is wherever the two agree, so that it is
    /// still drawn and explained as this call.
    pub(super) fn as_in_dsl(&mut self, call: &Call<'a, Expr<'a>>, result: Expr<'a>) -> Read<Expr<'a>> {
        let position = &call.position;
        let Some(value) = self.sample(&result) else { return Ok(result) };
        match call.parts() {
            ("raked_product", ..) => {
                let profile: Vec<_> = self.modes(&result).iter().map(|_| integer(1, position)).collect();
                let coalesced = plain_call("coalesce", [result.clone(), tuple(profile, position)], position);
                Ok(if self.sample(&coalesced) == Some(value) { result } else { coalesced })
            }
            (name @ ("tiled_divide" | "flat_divide" | "tiled_product" | "flat_product"), [], operands) => {
                let zipped = if name.ends_with("divide") { "zipped_divide" } else { "zipped_product" };
                let zipped = call.renamed(zipped, &[], operands);
                let [tile, rest] = &self.modes(&zipped)[..] else { return Ok(result) };
                let tile = if name.starts_with("flat") { tile } else { &Datum::Keep };
                if !is_tuple_of_one(tile) && !is_tuple_of_one(rest) {
                    return Ok(result);
                }
                self.sliced(&zipped, [unpacking(tile), unpacking(rest)].into(), position)
            }
            ("local_tile", [], [_, tiler, _, projection @ ..]) => {
                let has_one_tile = match self.sample(projection.first().unwrap_or(tiler)) {
                    Some(Datum::Tuple(items)) => {
                        items.iter().filter(|item| projection.is_empty() || **item != Datum::Keep).count() == 1
                    }
                    _ => false,
                };
                if has_one_tile { self.with_first_mode_unpacked(result) } else { Ok(result) }
            }
            ("local_partition", [], [tensor, ..]) if self.modes(tensor).len() == 1 => {
                // A slice of the partition would have the DSL's modes, but would no longer tell of the other threads.
                Err(beyond_python("`local_partition` of one mode, which the DSL nests differently,", position).into())
            }
            ("composition", [], [layout, tiler]) => {
                Ok(call.renamed(call.name, &[], &[layout.clone(), self.with_ones_as_layouts(tiler)?]))
            }
            ("left_inverse", ..) => match self.sample(&plain_call("stride", [result.clone()], position)) {
                Some(Datum::Integer(0)) => Ok(unit_layout(position)),
                _ => Ok(result),
            },
            ("append" | "prepend", _, [_, added, ..]) if matches!(added.form, Form::Keep) => {
                Err(beyond_python("adding `None` to a tuple, which the DSL takes for 1,", position).into())
            }
            ("partition_shape_A" | "partition_shape_B" | "partition_shape_C", ..) => {
                // The DSL counts the repeats, however a permutation nests them.
                let mut modes = self.items(&result)?;
                let mut is_nested = false;
                for repeats in modes.iter_mut().skip(1).take(2).filter(|mode| matches!(mode.form, Form::Tuple(_))) {
                    *repeats = plain_call("size", [repeats.clone()], position);
                    is_nested = true;
                }
                Ok(if is_nested { tuple(modes, position) } else { result })
            }
            _ => Ok(result),
        }
    }

    /// The shape of each mode of a layout or a tensor.
    fn modes(&mut self, subject: &Expr<'a>) -> Vec<Datum> {
        match self.sample(&plain_call("shape", [subject.clone()], &subject.position)) {
            Some(Datum::Tuple(modes)) => modes,
            other => other.into_iter().collect(),
        }
    }

    fn sliced(&mut self, subject: &Expr<'a>, coordinate: Vec<Datum>, position: &Range<usize>) -> Read<Expr<'a>> {
        self.apply(subject, &[Operand::of(literal(Datum::Tuple(coordinate), position))], position)
    }

    fn with_first_mode_unpacked(&mut self, part: Expr<'a>) -> Read<Expr<'a>> {
        let modes = self.modes(&part);
        let Some((first, others)) = modes.split_first().filter(|(first, _)| is_tuple_of_one(first)) else {
            return Ok(part);
        };
        let coordinate = [unpacking(first)].into_iter().chain(others.iter().map(|_| Datum::Keep));
        self.sliced(&part, coordinate.collect(), &part.position)
    }

    /// The DSL reads the tile 1 as `1:0`, where C++ reads `1:1`.
    fn with_ones_as_layouts(&mut self, tiler: &Expr<'a>) -> Read<Expr<'a>> {
        match self.sample(tiler).filter(has_one) {
            None => Ok(tiler.clone()),
            Some(Datum::Tuple(_)) => {
                let tiles = self.items(tiler)?;
                let tiles = tiles.iter().map(|tile| self.with_ones_as_layouts(tile));
                Ok(tuple(tiles.collect::<Read<Vec<_>>>()?, &tiler.position))
            }
            Some(_) => Ok(unit_layout(&tiler.position)),
        }
    }
}

/// `1:0`.
fn unit_layout<'a>(position: &Range<usize>) -> Expr<'a> {
    located(Form::Layout([integer(1, position), integer(0, position)].into()), position)
}
