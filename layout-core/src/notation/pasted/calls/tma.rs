//! C++'s functions of TMA.

use alloc::vec::Vec;

use super::Call;
use crate::dynamic::datum::Datum;
use crate::hopper::create_tma_multicast_mask;
use crate::notation::pasted::item::{Read, refuse};
use crate::notation::pasted::language::beyond_python;
use crate::notation::pasted::pointer::{storage_of, width_in};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::{Storage, integer, located, stored, tuple};
use crate::notation::{Expr, Form, LocatedError};
use crate::{DynLayout, Value};

pub(super) const NAMES: &str =
    "tma_partition create_tma_multicast_mask make_tma_copy_A_sm90 make_tma_copy_B_sm90 make_tma_copy_C_sm90";

impl<'a> Reader<'_, 'a> {
    pub(super) fn tma_function(&mut self, call: &Call<'a, Expr<'a>>) -> Read<Option<Expr<'a>>> {
        let position = &call.position;
        let number = |value| integer(value, position);
        Ok(Some(match call.parts() {
            (name @ ("make_tma_atom" | "make_tma_copy"), given @ ([] | [_]), operands @ [_, global, shared, ..]) => {
                let of_pointer = storage_of(global).bits;
                let given = given.first().map(|given| width_in(given).ok_or(&given.position)).transpose();
                let bits = match (given, of_pointer.or(storage_of(shared).bits)) {
                    (Ok(Some(given)), Some(bits)) if given != bits => {
                        return refuse!(
                            position,
                            "TMA is told another type than the tensor's\nhelp: recast both layouts"
                        );
                    }
                    (Ok(Some(bits)), _) | (Ok(None), Some(bits)) => bits,
                    _ => {
                        return refuse!(
                            position,
                            "the type of the tensor's elements is not known\nhelp: write {name}<half_t>(..)"
                        );
                    }
                };
                let storage = Storage { bits: Some(bits), ..Storage::default() };
                stored(call.renamed(name, &[number(bits.into())], operands), storage)
            }
            (name, element, [instruction, global, shared, tile, cluster @ ..]) if name.ends_with("_sm90") => {
                // Of (M,N,K), the operand lacks one mode, and the blocks along that mode share its tile.
                let (lacking, multicast) = match (name, cluster) {
                    ("make_tma_copy_A_sm90", [_]) => (1, self.plain("size", &[number(1)], cluster, position)?),
                    ("make_tma_copy_B_sm90", [_]) => (0, self.plain("size", &[number(0)], cluster, position)?),
                    ("make_tma_copy_C_sm90", []) => (2, number(1)),
                    _ => return Ok(None),
                };
                let tiler = self.plain("remove", &[number(lacking)], core::slice::from_ref(tile), position)?;
                let operands = [instruction.clone(), global.clone(), shared.clone(), tiler, multicast];
                self.plain("make_tma_copy", element, &operands, position)?
            }
            // Python's gives its two results the other way round.
            ("tma_partition", ..) if self.dialect.is_python() && !self.dialect.has_notation => {
                return Err(beyond_python("`tma_partition`", position).into());
            }
            ("tma_partition", [], [atom, shared, global]) => {
                let alone = located(Form::Layout([number(1), number(0)].into()), position);
                self.plain(call.name, &[], &[atom.clone(), number(0), alone, shared.clone(), global.clone()], position)?
            }
            ("tma_partition", [], [atom, block, blocks, shared, globals @ ..]) if !globals.is_empty() => {
                let part = |tensor: &Expr<'a>| {
                    let operands = [atom, block, blocks, shared, tensor].map(Expr::clone);
                    call.renamed("tma_part", &[], &operands)
                };
                tuple(globals.iter().chain([shared]).map(part).collect::<Vec<_>>(), position)
            }
            ("create_tma_multicast_mask", modes, [cluster, coordinate]) => {
                let keep = located(Form::Keep, position);
                let mut coordinate = coordinate.clone();
                for mode in modes {
                    coordinate =
                        self.plain("replace", core::slice::from_ref(mode), &[coordinate, keep.clone()], position)?;
                }
                let [cluster, coordinate]: [Datum; 2] = [self.static_value(cluster)?, self.static_value(&coordinate)?];
                let mask = DynLayout::try_from(Value(cluster))
                    .and_then(|cluster| create_tma_multicast_mask(&cluster, Value(coordinate)))
                    .map_err(|error| LocatedError { error, position: position.clone() })?;
                self.run_time_integer(mask.into(), position)
            }
            _ => return Ok(None),
        }))
    }
}
