//! The functions of tilings and of threads, and the fragments that hold a thread's part in registers.

use alloc::vec::Vec;

use super::Call;
use crate::dynamic::datum::Datum;
use crate::notation::atoms::{self, WARPGROUP};
use crate::notation::names::is_among;
use crate::notation::pasted::item::{Item, Operand, Read, refuse};
use crate::notation::pasted::language::Language;
use crate::notation::pasted::pointer::{Pointer, storage_of, width_in};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::run_time::for_first_thread;
use crate::notation::pasted::{
    Holder, Storage, call as plain_call, call_with, integer, literal, located, stored, template, tuple,
};
use crate::notation::{ANY_THREAD, Expr, Form};
use crate::term::Kind;
use crate::{DynLayout, DynTiledMma, MmaOperand, Value};

pub(super) const NAMES: &str = "TiledMMA TiledCopy make_tiled_copy_tv make_tiled_copy_S make_tiled_copy_D make_fragment_A \
    make_fragment_B make_fragment_C make_fragment make_rmem_tensor make_tensor_like make_rmem_tensor_like \
    DefaultCopy AutoVectorizingCopy AutoVectorizingCopyWithAssumedAlignment";

/// The copies whose atom is one element, whatever its type.
const ELEMENT_COPIES: &str = "DefaultCopy AutoVectorizingCopy AutoVectorizingCopyWithAssumedAlignment";
/// The functions whose result does not depend on their type of elements.
const OF_ANY_TYPE: &str = "make_fragment make_rmem_tensor make_fragment_like make_tensor_like make_rmem_tensor_like";
/// The functions that fix a coordinate of a tensor.
const SLICES: &str = "apply slice local_tile inner_partition outer_partition local_partition partition_A partition_B partition_C \
    partition_S partition_D";
/// A descriptor counts in units of this many bits.
const DESCRIPTOR_UNIT_BITS: i64 = 128;
/// The fewest rows that `tcgen05.mma` has.
const TCGEN05_ROWS: i64 = 64;

/// The call with each operand in the notation. A thread that is not known is any thread.
pub(super) fn in_notation<'a>(call: Call<'a, Operand<'a>>) -> Read<Call<'a, Expr<'a>>> {
    let Call { name, name_position, position, constants, arguments } = call;
    let count = arguments.as_ref().map_or(0, Vec::len);
    let thread = match name {
        "get_slice" | "get_thread_slice" => Some(1),
        "local_partition" => Some(2),
        "tma_partition" if count > 3 => Some(1),
        _ => (name.starts_with("partition_") && count == 3).then_some(1),
    };
    let or_keep = |operand: &Operand<'a>| operand.expr().unwrap_or_else(|_| located(Form::Keep, &operand.position));
    let argument = |(index, operand): (usize, &Operand<'a>)| match &operand.item {
        Item::Value(Expr { form: Form::Unknown, .. }) | Item::Unknown(_) | Item::Refused(_) | Item::Pointer(_)
            if thread == Some(index) =>
        {
            Ok(template(ANY_THREAD, [], &operand.position))
        }
        _ if index == 1 && is_among(name, OF_ANY_TYPE) => Ok(or_keep(operand)),
        _ => operand.expr(),
    };
    let arguments = arguments.map(|arguments| arguments.iter().enumerate().map(argument).collect()).transpose()?;
    // An instruction's other parameters, such as its operands' orders, change no layout and need not be known names.
    let constants = match atoms::parameters_that_matter(name) {
        Some(range) => {
            let read =
                |(index, operand)| if range.contains(&index) { Operand::expr(operand) } else { Ok(or_keep(operand)) };
            constants.iter().take(range.end).enumerate().map(read).collect::<Read<_>>()?
        }
        None if is_among(name, OF_ANY_TYPE) => constants.iter().map(or_keep).collect(),
        None => constants.iter().map(Operand::expr).collect::<Read<_>>()?,
    };
    Ok(Call { name, name_position, position, constants, arguments })
}

/// The tiling and the thread of `tiling.get_slice(thread)`, or else the tiling alone.
fn unsliced<'a>(expr: &Expr<'a>) -> (Expr<'a>, Option<Expr<'a>>) {
    match &expr.form {
        Form::Named { name: "get_slice", arguments: Some(both), .. } if both.len() == 2 => {
            (both[0].clone(), Some(both[1].clone()))
        }
        Form::Stored(inner, storage) => {
            let (tiling, thread) = unsliced(inner);
            (stored(tiling, *storage), thread)
        }
        _ => (expr.clone(), None),
    }
}

/// The operand that a name such as `partition_A` ends with.
fn operand_of(name: &str) -> MmaOperand {
    match name.chars().last() {
        Some('A') => MmaOperand::A,
        Some('B') => MmaOperand::B,
        _ => MmaOperand::C,
    }
}

/// What a fragment takes from the tensor that it is made like.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Shape,
    /// Also the order of the strides, apart from those of the first mode.
    OrderOfModes,
    EveryStride,
}

/// For a thread's part of an MMA's operand, or a slice of that, the same of its fragment.
fn as_fragment<'a>(part: &Expr<'a>, needs: Needs) -> Option<Expr<'a>> {
    let mut fragment = part.clone();
    let Form::Named { name, arguments: Some(arguments), .. } = &mut fragment.form else { return None };
    match *name {
        _ if needs == Needs::EveryStride => return None,
        "apply" => arguments[0] = as_fragment(arguments.first()?, needs)?,
        "partition_A" => *name = "partition_fragment_A",
        "partition_B" => *name = "partition_fragment_B",
        "partition_C" if needs == Needs::Shape => *name = "partition_fragment_C",
        _ => return None,
    }
    Some(fragment)
}

/// Whether CuTe would have replaced the swizzle of this slice by other strides than its modes have.
fn decays(slice: &DynLayout) -> bool {
    let (Some((swizzle, _)), Ok(leaves)) = (slice.swizzle(), slice.leaves()) else { return false };
    let steps = leaves.iter().flat_map(|leaf| {
        (0..i64::BITS - 1).map(|log| 1i64 << log).take_while(|step| *step < leaf.extent).map(|step| step * leaf.stride)
    });
    let varying = steps.fold(0, |bits, step| bits | step);
    let field = |start: u32| varying >> start & ((1 << swizzle.bits()) - 1);
    let (lower, upper) = (field(swizzle.base()), field(swizzle.base() + swizzle.shift().unsigned_abs()));
    lower & upper == 0 && lower | upper != 0
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn thread_function(&mut self, call: &Call<'a, Expr<'a>>) -> Read<Option<Expr<'a>>> {
        let position = &call.position;
        let any_thread = template(ANY_THREAD, [], position);
        Ok(Some(match call.parts() {
            (name, [] | [_], []) if is_among(name, ELEMENT_COPIES) => template("DefaultCopy", [], position),
            ("Copy_Atom", [Expr { form: Form::Named { name: "DefaultCopy", .. }, position }, element], []) => call
                .renamed("Copy_Atom", &[template("UniversalCopy", [element.clone()], position), element.clone()], &[]),
            ("TiledMMA", parts @ [_, ..], []) => call.renamed("make_tiled_mma", &[], parts),
            ("TiledCopy", parts @ [_, ..], []) => call.renamed("make_tiled_copy_impl", &[], parts),
            ("make_tiled_mma", [], [atom, Expr { form: Form::Keep, .. }, tiles]) => {
                let one_atom = tuple([1; 3].map(|one| integer(one, position)), position);
                call.renamed("make_tiled_mma", &[], &[atom.clone(), one_atom, tiles.clone()])
            }
            // `make_tiled_copy` takes other operands in Python than in C++, and only the last one tells.
            ("make_tiled_copy" | "make_tiled_copy_tv", [], operands @ [_, _, last]) => {
                let is_tiler = matches!(self.value(last)?, Datum::Tuple(_) | Datum::Integer(_));
                call.renamed(if is_tiler { "make_tiled_copy_impl" } else { "make_tiled_copy" }, &[], operands)
            }
            (name @ ("make_tiled_copy_S" | "make_tiled_copy_D"), [], [atom, other]) => {
                let side = if name.ends_with('S') { "get_layoutS_TV" } else { "get_layoutD_TV" };
                let [_, tiler] = self.parts_of_copy(other)?;
                call.renamed(
                    "make_tiled_copy_impl",
                    &[],
                    &[atom.clone(), plain_call(side, [other.clone()], position), tiler],
                )
            }
            ("size", path, [tiling]) => match (self.sample(tiling), path) {
                (Some(Datum::Atom(Kind::TiledMma, _)), _) => {
                    call.renamed("size", path, &[plain_call("get_thr_layout_vmnk", [tiling.clone()], position)])
                }
                (Some(Datum::Atom(Kind::TiledCopy, _)), []) => call.renamed(
                    "size",
                    &[integer(0, position)],
                    &[plain_call("get_layoutS_TV", [tiling.clone()], position)],
                ),
                _ => return Ok(None),
            },
            ("tile_size", [], [tiling]) => {
                call.renamed("size", &[], &[plain_call("tile_shape", [tiling.clone()], position)])
            }
            ("local_partition", [], [tensor, threads]) => {
                call.renamed(call.name, &[], &[tensor.clone(), threads.clone(), any_thread])
            }
            ("retile" | "retile_S" | "retile_D", [], [tiling, fragment]) => {
                call.renamed(call.name, &[], &[unsliced(tiling).0, fragment.clone()])
            }
            (name, [], [tiling, tensor]) if name.starts_with("partition_") && !name.contains("shape") => {
                let (tiling, thread) = unsliced(tiling);
                let tensor = self.as_layout(&[Operand::of(tensor.clone())], position)?;
                self.plain(name, &[], &[tiling, thread.unwrap_or(any_thread), tensor], position)?
            }
            (name, [], operands @ [_, _, _]) if name.starts_with("partition_fragment") => {
                // Every thread's registers have the same layout.
                let operands: Vec<_> = operands.iter().cloned().map(for_first_thread).collect();
                self.partition_fragment(call, &operands)?
            }
            (name @ ("make_fragment_A" | "make_fragment_B" | "make_fragment_C"), [], [tiling, part]) => {
                let (operand, part) = (operand_of(name), for_first_thread(part.clone()));
                if let Some(descriptors) = self.descriptors(tiling, operand, &part)? {
                    return self.tensor(Pointer::default(), descriptors, position, position).map(Some);
                }
                let layout = if self.is_tree(&part) {
                    plain_call("make_layout", [part], position)
                } else if operand == MmaOperand::C {
                    plain_call(
                        "make_layout",
                        [plain_call("shape", [self.model(&part, Needs::Shape)?], position)],
                        position,
                    )
                } else {
                    plain_call("make_fragment_like", [self.model(&part, Needs::OrderOfModes)?], position)
                };
                self.owning_tensor(layout, None, position)?
            }
            ("make_fragment" | "make_rmem_tensor", [], [layout, element]) => {
                let layout = self.as_layout(&[Operand::of(layout.clone())], position)?;
                self.owning_tensor(layout, width_in(element), position)?
            }
            ("make_fragment_like" | "make_tensor_like" | "make_rmem_tensor_like", element @ ([] | [_]), [model])
            | ("make_fragment_like" | "make_rmem_tensor_like", [], [model, element @ ..]) => {
                self.like(call, model, element.first())?
            }
            _ => return Ok(None),
        }))
    }

    /// The TV layout and the tiler of a tiled copy.
    pub(super) fn parts_of_copy(&mut self, tiling: &Expr<'a>) -> Read<[Expr<'a>; 2]> {
        if let Datum::Atom(Kind::TiledCopy, parts) = self.static_value(tiling)?
            && let Datum::Tuple(parts) = *parts
            && let [_atom, thread_values, tiler] = &parts[..]
        {
            return Ok([thread_values, tiler].map(|part| literal(part.clone(), &tiling.position)));
        }
        refuse!(&tiling.position, "expected a tiled copy")
    }

    /// `make_fragment_like`, `make_tensor_like` and `make_rmem_tensor_like`.
    fn like(&mut self, call: &Call<'a, Expr<'a>>, model: &Expr<'a>, element: Option<&Expr<'a>>) -> Read<Expr<'a>> {
        let (position, model) = (&call.position, for_first_thread(model.clone()));
        let (storage, value) = (storage_of(&model), self.sample(&model));
        let is_tensor = matches!(value, Some(Datum::Tensor(_)))
            || matches!(storage.holder, Holder::Registers | Holder::SwizzledPointer);
        let holds_coordinates = matches!(&value, Some(Datum::Tensor(parts)) if matches!(parts[0], Datum::Tuple(_)));
        // Given a tensor, Python's `make_fragment_like` does not put the first mode first.
        let is_fragment = call.name == "make_fragment_like" && !(is_tensor && self.dialect.is_python());
        let shape = plain_call("shape", [model.clone()], position);
        let layout = match () {
            () if self.is_tree(&model) => plain_call("make_layout", [model], position),
            () if holds_coordinates && self.dialect.is_python() => plain_call("make_layout", [shape], position),
            () if !is_tensor && is_fragment && (element.is_none() || self.dialect.is_python()) => {
                let fragment = call.renamed("make_fragment_like", &[], &[model]);
                // Of two modes, C++ puts the second in a tuple of its own, and Python does not.
                if self.dialect.is_python() { plain_call("with_shape", [fragment, shape], position) } else { fragment }
            }
            () if is_fragment => plain_call("make_fragment_like", [self.model(&model, Needs::OrderOfModes)?], position),
            () => plain_call("make_layout_like", [self.model(&model, Needs::EveryStride)?], position),
        };
        if !is_tensor && element.is_none() && is_fragment {
            return Ok(layout);
        }
        self.owning_tensor(layout, element.map_or(storage.bits, width_in), position)
    }

    /// A layout with the shape and the order of strides that the tensor `part` has in CuTe, as far as the caller `needs`.
    fn model(&mut self, part: &Expr<'a>, needs: Needs) -> Read<Expr<'a>> {
        let layout = self.layout_of(part)?;
        let is_sliced =
            part.find(&|step| matches!(step.form, Form::Named { name, .. } if is_among(name, SLICES))).is_some();
        if !(is_sliced && Value(self.static_value(&layout)?).as_layout().is_some_and(|layout| decays(&layout))) {
            return Ok(layout);
        }
        match as_fragment(part, needs) {
            Some(fragment) => Ok(fragment),
            None => refuse!(
                &part.position,
                "CuTe turns the swizzle of this slice into strides that depend on run-time integers, and they order the registers\n\
                 help: use partition_fragment_A of the whole tile, or a tile without the swizzle"
            ),
        }
    }

    /// `partition_fragment_A(tiling, thread, tensor)` and its kin.
    fn partition_fragment(&mut self, call: &Call<'a, Expr<'a>>, operands: &[Expr<'a>]) -> Read<Expr<'a>> {
        let (tiling, thread, mut tensor) = (operands[0].clone(), operands[1].clone(), operands[2].clone());
        let operand = operand_of(call.name);
        if self.dialect.language != Language::Plain {
            let partition = ["partition_A", "partition_B", "partition_C"][operand as usize];
            if let Some(descriptors) =
                self.descriptors(&tiling, operand, &plain_call(partition, operands, &call.position))?
            {
                return Ok(stored(descriptors, Storage { holder: Holder::Registers, ..Storage::default() }));
            }
            if self.sample(&tensor).is_some() {
                // Only its refusal matters here.
                self.model(&tensor, Needs::EveryStride)?;
            }
        }
        if storage_of(&tensor).holder == Holder::SwizzledPointer {
            tensor = self.layout_of(&tensor)?;
        }
        let fragment = call.renamed(call.name, &[], &[tiling, thread, tensor]);
        let holder = if self.dialect.language == Language::Plain { Holder::Itself } else { Holder::Registers };
        Ok(stored(fragment, Storage { holder, ..Storage::default() }))
    }

    /// If the instruction reads `operand` from shared memory itself, the layout of the descriptors of its `part`.
    fn descriptors(&mut self, tiling: &Expr<'a>, operand: MmaOperand, part: &Expr<'a>) -> Read<Option<Expr<'a>>> {
        let position = &part.position;
        let Some(atom) = self
            .sample(tiling)
            .and_then(|tiling| DynTiledMma::try_from(Value(tiling)).ok())
            .map(|tiling| tiling.atom())
        else {
            return Ok(None);
        };
        let threads = atom.thr_id().size();
        if threads <= 2 && atom.shape_mnk()[0] >= TCGEN05_ROWS {
            return refuse!(
                position,
                "the fragments of tcgen05 are descriptors and tensor memory, which are not followed\nhelp: use partition_A or partition_shape_A"
            );
        }
        let is_shared =
            threads == WARPGROUP && atom.layout_tv(operand).get(&[0]).and_then(|lanes| lanes.cosize()) == Ok(1);
        if !is_shared {
            return Ok(None);
        }
        let Some(bits) = storage_of(part).bits else {
            return refuse!(
                position,
                "this fragment holds descriptors, and the type of its elements is not known\nhelp: give the pointer one, as in make_smem_ptr<half_t>(p)"
            );
        };
        let plain = plain_call("get_nonswizzle_portion", [self.layout_of(part)?], position);
        let units = call_with(
            "recast",
            [bits.into(), DESCRIPTOR_UNIT_BITS].map(|bits| integer(bits, position)),
            [plain],
            position,
        );
        let one = located(Form::Layout([1, 0].map(|number| integer(number, position)).into()), position);
        Ok(Some(call_with("replace", [integer(0, position)], [units, one], position)))
    }
}
