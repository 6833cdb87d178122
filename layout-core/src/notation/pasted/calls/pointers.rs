//! The functions that make or change a pointer, and those that make a tensor of one.

use alloc::vec::Vec;

use super::Call;
use crate::dynamic::datum::Datum;
use crate::notation::pasted::item::{Item, Operand, Read, refusal, refuse};
use crate::notation::pasted::pointer::{Pointer, storage_of, swizzling_of};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::{Holder, Memory, Storage, call as plain_call, call_with, integer, stored, tuple};
use crate::notation::{Expr, Form};

pub(super) const NAMES: &str = "make_gmem_ptr make_smem_ptr make_rmem_ptr make_tmem_ptr make_swizzle_ptr recast_ptr \
    raw_pointer_cast make_ptr get_dyn_smem malloc calloc vector host_vector device_vector universal_vector array array_aligned \
    ArrayEngine DeviceAllocation SmemAllocator counting_iter counting_iterator make_counting_iterator make_inttuple_iter \
    ArithTuple make_counting_tensor recast_tensor as_position_independent_swizzle_tensor";

/// The width of `element`, if it is a known type.
fn bits_of(element: Option<&Operand>) -> Option<u32> {
    Some(element?.element().ok()?.bits)
}

fn fresh(bits: Option<u32>, memory: Option<Memory>) -> Pointer {
    Pointer { storage: Storage { bits, memory, ..Storage::default() }, ..Pointer::default() }
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn pointer_function(&mut self, call: &Call<'a, Operand<'a>>) -> Read<Option<Item<'a>>> {
        let position = &call.position;
        let pointer = match call.parts() {
            ("nullptr" | "NULL" | "malloc" | "calloc", ..) => Pointer::default(),
            ("vector" | "host_vector" | "device_vector" | "universal_vector" | "DeviceAllocation", [element], _)
            | ("array" | "array_aligned" | "ArrayEngine", [element, _, ..], []) => fresh(bits_of(Some(element)), None),
            ("get_dyn_smem", [], [element, ..]) => fresh(bits_of(Some(element)), Some(Memory::Shared)),
            ("SmemAllocator", ..) => return Ok(Some(Item::Unknown(refusal!(position, "an allocator has no value")))),
            ("make_ptr", [], [element, address, rest @ ..]) => {
                let memory = match rest.first().map(|space| &space.item) {
                    Some(Item::Choice("smem")) => Some(Memory::Shared),
                    Some(Item::Choice("gmem")) => Some(Memory::Global),
                    _ => None,
                };
                let mut pointer = fresh(bits_of(Some(element)), memory);
                pointer.storage.address =
                    self.number(address).ok().and_then(|address| address.try_into().ok()).unwrap_or(0);
                pointer.swizzle = rest.get(2).map(|swizzle| self.swizzle_of(swizzle)).transpose()?.flatten();
                pointer
            }
            (
                name @ ("make_gmem_ptr" | "make_smem_ptr" | "make_rmem_ptr" | "make_tmem_ptr" | "make_swizzle_ptr"),
                element,
                [old, swizzle @ ..],
            ) if element.len() <= 1 && swizzle.len() <= 1 => {
                let mut pointer = old.pointer()?;
                if !element.is_empty() {
                    pointer = pointer.recast(bits_of(element.first()), position)?;
                }
                match name {
                    "make_gmem_ptr" => pointer.storage.memory = Some(Memory::Global),
                    "make_smem_ptr" => pointer.storage.memory = Some(Memory::Shared),
                    _ => {}
                }
                if let [swizzle] = swizzle
                    && core::mem::replace(&mut pointer.swizzle, self.swizzle_of(swizzle)?).is_some()
                {
                    return refuse!(&swizzle.position, "this pointer has a swizzle already");
                }
                pointer
            }
            ("recast_ptr", [element], [old]) => old.pointer()?.recast(bits_of(Some(element)), position)?,
            // Python's drops any swizzle that it is not given.
            ("recast_ptr", [], [old, rest @ ..]) if rest.len() <= 2 => {
                let swizzle = rest.first().map(|swizzle| self.swizzle_of(swizzle)).transpose()?.flatten();
                let pointer = Pointer { swizzle, ..old.pointer()? };
                if rest.len() == 2 { pointer.recast(bits_of(rest.last()), position)? } else { pointer }
            }
            ("raw_pointer_cast", [], [old]) => Pointer { swizzle: None, ..old.pointer()? },
            ("counting_iter" | "counting_iterator" | "make_counting_iterator", _, first @ ([] | [_])) => {
                let offset = first.first().map(|first| self.number(first)).transpose()?.unwrap_or(0);
                Pointer { offset, counts: true, ..Pointer::default() }
            }
            ("make_inttuple_iter", [], [first]) => self.counter(&first.expr()?)?,
            ("make_inttuple_iter" | "ArithTuple", [], parts) => {
                self.counter(&tuple(parts.iter().map(Operand::expr).collect::<Read<Vec<_>>>()?, position))?
            }
            _ => return Ok(self.tensor_function(call)?.map(Item::Value)),
        };
        Ok(Some(pointer.into()))
    }

    /// The iterator that starts at an offset or at a coordinate.
    fn counter(&mut self, first: &Expr<'a>) -> Read<Pointer> {
        match self.static_value(first)? {
            Datum::Integer(offset) => Ok(Pointer { offset, counts: true, ..Pointer::default() }),
            coordinate @ Datum::Tuple(_) => {
                Ok(Pointer { coordinate: Some(coordinate), counts: true, ..Pointer::default() })
            }
            other => refuse!(&first.position, "{other} is not a pointer"),
        }
    }

    fn tensor_function(&mut self, call: &Call<'a, Operand<'a>>) -> Read<Option<Expr<'a>>> {
        let position = &call.position;
        Ok(Some(match call.parts() {
            ("make_tensor", [element], parts) => {
                let layout = self.as_layout(parts, position)?;
                self.owning_tensor(layout, bits_of(Some(element)), position)?
            }
            ("make_tensor", [], [first, parts @ ..]) if !parts.is_empty() => {
                let pointer = match &first.item {
                    // The notation's own has the layout first.
                    Item::Value(value) if !self.is_tree(value) && !matches!(value.form, Form::Unknown) => {
                        return Ok(None);
                    }
                    Item::Value(Expr { form: Form::Unknown, .. }) => Pointer::default(),
                    Item::Value(origin) => self.counter(origin)?,
                    _ => first.pointer()?,
                };
                let layout = self.as_layout(parts, position)?;
                self.tensor(pointer, layout, &first.position, position)?
            }
            ("ComposedLayout", links @ [_, _, _], [])
            | ("make_composed_layout" | "composition", [], links @ [_, _, _]) => self.chain(links, position)?,
            ("make_counting_tensor", [], [layout]) => {
                self.plain("make_coord_tensor", &[], &[layout.expr()?], position)?
            }
            ("recast", [element], [tensor]) | ("recast_tensor", [], [tensor, element]) => {
                let (tensor, new) = (tensor.expr()?, element.element()?.bits);
                let mut pointer = self.data_of(&tensor)?;
                let Some(old) = pointer.storage.bits else {
                    return refuse!(
                        &tensor.position,
                        "the type of these elements is not known\nhelp: give the pointer one, as in make_gmem_ptr<float>(p)"
                    );
                };
                // Python's drops the pointer's swizzle.
                pointer.swizzle = pointer.swizzle.filter(|_| call.name == "recast");
                let layout = self.layout_of(&tensor)?;
                if self.sample(&layout).as_ref().is_some_and(steps_back) {
                    return refuse!(position, "a tensor with negative strides is not recast\nhelp: recast its layout");
                }
                let layout =
                    call_with("recast", [old, new].map(|bits| integer(bits.into(), position)), [layout], position);
                self.tensor(pointer.recast(Some(new), position)?, layout, position, position)?
            }
            ("as_position_independent_swizzle_tensor", [], [tensor]) => {
                let tensor = tensor.expr()?;
                let storage = Storage { holder: Holder::Itself, ..storage_of(&tensor) };
                match self.sample(&tensor) {
                    Some(layout @ Datum::Layout { .. }) if swizzling_of(&layout).is_some() => {
                        stored(plain_call("make_tensor", [tensor], position), storage)
                    }
                    _ => stored(tensor, storage),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// The layout that follows a pointer: a layout, a shape, or a shape and its strides or order.
    pub(super) fn as_layout(&mut self, parts: &[Operand<'a>], position: &core::ops::Range<usize>) -> Read<Expr<'a>> {
        match &parts.iter().map(Operand::expr).collect::<Read<Vec<_>>>()?[..] {
            [layout] if !self.is_tree(layout) => Ok(layout.clone()),
            parts => self.plain("make_layout", &[], parts, position),
        }
    }
}

/// Whether a layout, or a part of one, has a negative stride.
fn steps_back(modes: &Datum) -> bool {
    match modes {
        Datum::Layout { modes, .. } => steps_back(modes),
        Datum::Tuple(items) => items.iter().any(steps_back),
        Datum::Mode(parts) => matches!(parts[1], Datum::Integer(..0)),
        _ => false,
    }
}
