//! The algebra under CuTe's other names, and with its other operands.

use alloc::vec::Vec;

use super::Call;
use super::dsl::divides_a_tuple;
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;
use crate::notation::pasted::integers::check_count;
use crate::notation::pasted::item::{Operand, Read, refuse};
use crate::notation::pasted::language::Dialect;
use crate::notation::pasted::pointer::{in_bytes, storage_of, swizzling_of};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::run_time::for_first_thread;
use crate::notation::pasted::{Holder, call as plain_call, integer, literal, located, template, tuple};
use crate::notation::{Expr, Form};

pub(super) const NAMES: &str = "Swizzle ComposedLayout E ScaledBasis make_swizzle make_composed_layout get_swizzle_portion layout \
    size_v cosize_v rank_v depth_v coshape slice_ append_ones prepend_ones compact_col_major compact_row_major \
    compact_order make_basis_like make_coord_tensor tile_to_mma_shape";

/// Names that differ from the notation's only in spelling.
pub(super) const SYNONYMS: [(&str, &str); 12] = [
    ("S", "Sw"),
    ("GenColMajor", "LayoutLeft"),
    ("GenRowMajor", "LayoutRight"),
    ("Layout", "make_layout"),
    ("group_modes", "group"),
    ("product", "size"),
    ("recast_layout", "recast"),
    ("get_thread_slice", "get_slice"),
    ("thr_layout_vmnk", "get_thr_layout_vmnk"),
    ("thr_size", "size"),
    ("is_congruent", "congruent"),
    ("is_weakly_congruent", "weakly_congruent"),
];

/// The functions that give the same for every thread's part of a tensor.
const MEASURES: &str = "size cosize rank depth shape stride product_each";
/// What CuTe says a layout without a swizzle has.
const NO_SWIZZLE: [i64; 3] = [0, 4, 3];

fn has_keep(expr: &Expr) -> bool {
    expr.find(&|part| matches!(part.form, Form::Keep)).is_some()
}

/// Gives `call` the notation's name, and the notation's order of operands.
pub(super) fn respell<'a>(call: &mut Call<'a, Expr<'a>>, dialect: Dialect) {
    call.name = SYNONYMS.iter().find(|(other, _)| *other == call.name).map_or(call.name, |(_, name)| name);
    let arguments = call.arguments.get_or_insert_default();
    // Python has the subject first, where pycute and the notation have the coordinate.
    let is_tuple = |expr: &Expr| matches!(expr.form, Form::Tuple(_) | Form::Keep | Form::Integer(_));
    let is_slicer = |expr: &Expr| is_tuple(expr) && has_keep(expr);
    let is_reversed = |arguments: &[Expr]| match arguments {
        [first, second] => is_slicer(second) || is_tuple(second) && !is_slicer(first),
        _ => false,
    };
    match (call.name, &arguments[..]) {
        ("size_v" | "cosize_v" | "rank_v" | "depth_v" | "make_layout", []) => {
            call.name = call.name.trim_end_matches("_v");
            *arguments = core::mem::take(&mut call.constants);
        }
        ("slice_", _) if is_reversed(arguments) => arguments.reverse(),
        ("dice", _) if dialect.is_python() && is_reversed(arguments) => arguments.reverse(),
        ("append" | "prepend", [_, _, _]) | ("append_ones" | "prepend_ones", [_, _]) => {
            call.constants.extend(arguments.pop())
        }
        ("recast", [_, _, _]) => call.constants.extend(arguments.drain(..2).rev()),
        ("size_in_bytes", [_, _]) => call.constants.push(arguments.remove(0)),
        _ => {}
    }
    call.name = call.name.trim_end_matches("_ones");
}

impl<'a> Reader<'_, 'a> {
    /// Moves the modes that Python gives as arguments into angle brackets, where the notation has them.
    pub(super) fn modes_as_constants(&mut self, call: &mut Call<'a, Expr<'a>>) -> Read<()> {
        let position = &call.position;
        let modes = match call.parts() {
            ("size" | "cosize" | "rank" | "depth" | "shape" | "get" | "select", [], [_, modes]) => {
                match self.sample(modes) {
                    Some(Datum::Integer(_)) => Vec::from([modes.clone()]),
                    Some(Datum::Tuple(_)) => self.items(modes)?,
                    _ => return Ok(()),
                }
            }
            ("group", [], [subject, ends @ ..]) if matches!(ends.len(), 1 | 2) => {
                let rank = self.plain("rank", &[], core::slice::from_ref(subject), position)?;
                let rank = self.integer(&rank)?.value;
                let mut range = [0, rank];
                for (end, given) in range.iter_mut().zip(ends) {
                    let given = self.integer(given)?.value;
                    *end = if given < 0 { given + rank } else { given };
                }
                range.map(|end| integer(end, position)).into()
            }
            _ => return Ok(()),
        };
        call.constants = modes;
        call.arguments.get_or_insert_default().truncate(1);
        Ok(())
    }

    pub(super) fn overload(&mut self, call: &Call<'a, Expr<'a>>) -> Read<Option<Expr<'a>>> {
        let position = &call.position;
        let of = |name, subject: &Expr<'a>| plain_call(name, [subject.clone()], position);
        Ok(Some(match call.parts() {
            ("make_layout", [_, ..], [_, ..]) => {
                return refuse!(
                    position,
                    "a type with both its parameters and values is not followed\nhelp: write make_layout(shape, stride)"
                );
            }
            ("make_layout", [], [shape, stride]) if self.is_tree(shape) && self.is_tree(stride) => {
                located(Form::Layout([shape.clone(), stride.clone()].into()), position)
            }
            ("make_swizzle" | "Swizzle", [], numbers @ [_, _, _]) => call.renamed("Sw", numbers, &[]),
            ("E", axes, []) => self.basis(integer(1, position), axes)?,
            ("E", [], [axes]) | ("ScaledBasis", [], [_, axes]) => {
                let axes = self
                    .plain("wrap", &[], core::slice::from_ref(axes), position)
                    .and_then(|axes| self.items(&axes))?;
                self.basis(if call.name == "E" { integer(1, position) } else { call.parts().2[0].clone() }, &axes)?
            }
            ("ScaledBasis", [step, axes @ ..], []) => self.basis(step.clone(), axes)?,
            ("layout", [], [tensor]) => self.layout_of(tensor)?,
            ("layout", path, [tensor]) => call.renamed("get", path, &[self.layout_of(tensor)?]),
            ("tensor", path, [tensor]) => call.renamed("get", path, core::slice::from_ref(tensor)),
            ("stride", path, [tensor]) if storage_of(tensor).holder == Holder::SwizzledPointer => {
                call.renamed("stride", path, &[self.layout_of(tensor)?])
            }
            (name, path, [subject]) if is_among(name, MEASURES) => {
                call.renamed(name, path, &[for_first_thread(subject.clone())])
            }
            ("coshape", path, [layout]) if self.integer(&self.first_offset(layout)).is_ok() => {
                call.renamed("cosize", path, core::slice::from_ref(layout))
            }
            ("compact_col_major", [], [shape]) => of("stride", &of("make_layout", shape)),
            ("compact_row_major", [], [shape]) => of(
                "stride",
                &plain_call("make_ordered_layout", [shape.clone(), template("LayoutRight", [], position)], position),
            ),
            ("compact_order", [], both @ [_, _]) => of("stride", &plain_call("make_ordered_layout", both, position)),
            ("tile_to_mma_shape", [], [block, part, order @ ..]) if order.len() <= 1 => {
                // The shape is ((MMA_M,MMA_K), repeats along M, repeats along K, ..).
                let modes = self.items(part)?;
                let [instruction, along_m, along_k, others @ ..] = &modes[..] else { return Ok(None) };
                let [m, k] = &self.items(instruction)?[..] else { return Ok(None) };
                let matrix = [[m, along_m], [k, along_k]].map(|pair| tuple(pair.map(Expr::clone), position));
                let operands = [&[block.clone(), tuple([&matrix, others].concat(), position)], order].concat();
                plain_call(
                    "tiled_divide",
                    [plain_call("tile_to_shape", operands, position), of("product_each", instruction)],
                    position,
                )
            }
            ("make_basis_like", [], [shape]) => of("stride", &of("make_identity_layout", shape)),
            ("make_coord_tensor", [], [layout]) => match self.sample(&self.first_offset(layout)) {
                Some(origin @ Datum::Tuple(_)) => {
                    call.renamed("make_tensor", &[], &[layout.clone(), literal(origin, position)])
                }
                _ => call.renamed("make_tensor", &[], core::slice::from_ref(layout)),
            },
            ("crd2idx", [], [coordinate, layout]) if matches!(self.sample(layout), Some(Datum::Layout { .. })) => {
                call.renamed("apply", &[], &[layout.clone(), coordinate.clone()])
            }
            ("ceil_div", [], [shape, divisor]) if self.dialect.is_python() => {
                match (self.sample(shape), self.sample(divisor)) {
                    (Some(shape), Some(divisor)) if divides_a_tuple(&shape, &divisor) => {
                        return refuse!(
                            position,
                            "Python and C++ divide a tuple by an integer differently\nhelp: divide by a tuple that nests alike, or run this with the package cute_layouts"
                        );
                    }
                    // The DSL takes a tiler, such as a copy's `tiler_mn`, for its extents.
                    (_, Some(Datum::Tuple(tiles))) if tiles.iter().any(|tile| matches!(tile, Datum::Layout { .. })) => {
                        let tiles = self.items(divisor)?.into_iter();
                        let extents: Vec<_> = tiles.map(|tile| call.renamed("size", &[], &[tile])).collect();
                        self.plain("ceil_div", &[], &[shape.clone(), tuple(extents, position)], position)?
                    }
                    _ => return Ok(None),
                }
            }
            ("slice" | "slice_", [], [coordinate, subject]) => match self.sample(subject) {
                Some(Datum::Layout { swizzling, .. })
                    if storage_of(subject).holder == Holder::Itself || call.name == "slice" =>
                {
                    // Python's takes out of the swizzle what it can of the offset, and drops that.
                    if swizzling.is_some() && call.name == "slice_" {
                        let both = plain_call("slice_and_offset", [coordinate.clone(), subject.clone()], position);
                        return Ok(Some(self.items(&both)?.swap_remove(0)));
                    }
                    call.renamed("slice", &[], &[coordinate.clone(), subject.clone()])
                }
                Some(Datum::Tuple(_) | Datum::Integer(_)) => {
                    self.plain("slice", &[], &[coordinate.clone(), subject.clone()], position)?
                }
                _ => self.apply(subject, &[Operand::of(coordinate.clone())], position)?,
            },
            ("domain_offset", [], [coordinate, layout])
                if self.dialect.is_pure_cpp() && storage_of(layout).holder == Holder::Itself =>
            {
                match self.sample(layout) {
                    Some(Datum::Layout { swizzling: None, .. }) => tuple(
                        [layout.clone(), plain_call("apply", [layout.clone(), coordinate.clone()], position)],
                        position,
                    ),
                    Some(Datum::Layout { .. }) => {
                        let moved =
                            self.layout_of(&call.renamed("domain_offset", &[], &[coordinate.clone(), layout.clone()]))?;
                        tuple([moved, integer(0, position)], position)
                    }
                    _ => return Ok(None),
                }
            }
            ("get_swizzle_portion", [], [layout]) => {
                let storage = storage_of(layout);
                let swizzle = match (self.static_value(layout)?, storage.holder) {
                    (value @ Datum::Layout { .. }, Holder::Itself) => swizzling_of(&value).map(|(swizzle, _)| swizzle),
                    (value @ Datum::Layout { .. }, Holder::FlaggedLayout) => {
                        swizzling_of(&value).map(|(swizzle, _)| in_bytes(swizzle, storage))
                    }
                    (other, _) => return refuse!(&layout.position, "{other} is not a layout"),
                };
                template("Sw", swizzle.unwrap_or(NO_SWIZZLE).map(|number| integer(number, position)), position)
            }
            (name @ ("max_common_vector" | "max_common_layout"), [], both @ [first, second])
                if both.iter().all(|tensor| matches!(self.sample(tensor), Some(Datum::Tensor(_)))) =>
            {
                if storage_of(first).bits != storage_of(second).bits {
                    return refuse!(
                        position,
                        "these tensors may have elements of different types\nhelp: give their layouts"
                    );
                }
                call.renamed(name, &[], &[self.layout_of(first)?, self.layout_of(second)?])
            }
            _ => return Ok(None),
        }))
    }

    /// What `layout` gives for the index 0.
    fn first_offset(&self, layout: &Expr<'a>) -> Expr<'a> {
        plain_call("apply", [layout.clone(), integer(0, &layout.position)], &layout.position)
    }

    /// `step` along the part of a coordinate that `axes` lead to, from the outermost.
    fn basis(&mut self, step: Expr<'a>, axes: &[Expr<'a>]) -> Read<Expr<'a>> {
        check_count(axes.len() as i64, &step.position)?;
        axes.iter().rev().try_fold(step, |step, axis| {
            let position = step.position.clone();
            Ok(located(Form::Basis(step.into(), self.integer(axis)?.value), &position))
        })
    }
}
