//! Members and indices: `owner.name(arguments)`, `Owner::name`, `subject(coordinate)` and `subject[index]`.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Argument, Call, STORES, dsl, is_function, keywords};
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;
use crate::notation::pasted::item::{Item, Operand, Read, Refusal, Usage, refuse};
use crate::notation::pasted::pointer::{Pointer, storage_of};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::skipped::LIST_CHANGES;
use crate::notation::pasted::syntax::{Node, Syntax};
use crate::notation::pasted::{Holder, Memory, call, call_with, integer, literal, tuple};
use crate::notation::{Expr, Form};

/// The members that are not also functions.
pub(super) const NAMES: &str = "value type data begin iterator data_ptr get_tensor allocate allocate_array allocate_tensor \
    element_type value_type dtype width compose tile get_hier_coord get_flat_coord get_1d_coord inner outer offset layout_a \
    layout_b swizzle_fn num_bits num_base num_shift get_tile_size tile_size_mnk tiler_mn Tiler_MN layout_tv_tiled \
    TiledLayout_TV TiledNumThr format";

/// Members that are functions of their owner under another name.
const SYNONYMS: [(&str, &str); 18] = [
    ("inner layout_a swizzle_fn", "get_swizzle_portion"),
    ("outer layout_b", "get_nonswizzle_portion"),
    ("thr_id AtomThrID", "ThrID"),
    ("shape_mnk AtomShape_MNK", "Shape_MNK"),
    ("tv_layout_A LayoutA_TV AtomLayoutA_TV", "ALayout"),
    ("tv_layout_B LayoutB_TV AtomLayoutB_TV", "BLayout"),
    ("tv_layout_C LayoutC_TV AtomLayoutC_TV", "CLayout"),
    ("tv_layout_A_tiled", "get_layoutA_TV"),
    ("tv_layout_B_tiled", "get_layoutB_TV"),
    ("tv_layout_C_tiled", "get_layoutC_TV"),
    ("thr_layout_vmnk ThrLayoutVMNK", "get_thr_layout_vmnk"),
    ("layout_src_tv", "ValLayoutSrc"),
    ("layout_dst_tv", "ValLayoutDst"),
    ("layout_src_tv_tiled", "get_layoutS_TV"),
    ("layout_dst_tv_tiled", "get_layoutD_TV"),
    ("TiledNumThr", "size"),
    ("tile_size_mnk", "tile_size"),
    ("layout_type", "layout"),
];

pub(in crate::notation::pasted) fn is_member(name: &str) -> bool {
    is_among(name, NAMES) || SYNONYMS.iter().any(|(names, _)| is_among(name, names))
}

/// The coordinate that the arguments of `tensor(...)` make.
fn coordinate<'a>(items: &[Operand<'a>], position: &Range<usize>) -> Read<Expr<'a>> {
    match items {
        [only] => only.expr(),
        [first, .., last] if first.position.start < last.position.end => Ok(tuple(
            items.iter().map(Operand::expr).collect::<Read<Vec<_>>>()?,
            &(first.position.start..last.position.end),
        )),
        _ => Ok(tuple(items.iter().map(Operand::expr).collect::<Read<Vec<_>>>()?, position)),
    }
}

impl<'a> Reader<'_, 'a> {
    /// The member that `call` names. `path` is the owner's names and its own, if the owner is only names.
    pub(super) fn member(
        &mut self,
        owner: Operand<'a>,
        path: Option<String>,
        call: Call<'a, Argument<'a>>,
    ) -> Read<Item<'a>> {
        let Call { name, name_position, position, constants, arguments } = call;
        let constants = constants.into_iter().map(Argument::positional).collect::<Read<_>>()?;
        let arguments = arguments.map(|arguments| match name {
            "allocate" | "allocate_array" | "format" => {
                Ok(arguments.into_iter().map(|argument| argument.operand).collect())
            }
            _ => keywords::in_order(name, arguments),
        });
        let call = Call { name, name_position, position, constants, arguments: arguments.transpose()? };
        let position = &call.position;
        match (&owner.item, call.parts()) {
            (Item::Refused(refusal), _) => Err(refusal.clone()),
            (Item::Nothing, ("format", [], [.., last])) => Ok(last.item.clone()),
            (Item::Value(_) | Item::Element(_) | Item::PointerType(_), ("value" | "type", [], [])) => Ok(owner.item),
            (Item::Element(element), ("width", [], [])) => {
                Ok(Item::Value(integer(self.width_of(*element).into(), position)))
            }
            (Item::Value(_) | Item::Pointer(_), ("element_type" | "value_type" | "dtype", [], [])) => {
                self.element_of(&owner)
            }
            (Item::Pointer(_) | Item::Unknown(_), _) => self.member_of_memory(&owner, path, &call),
            (Item::Value(value), _) => self.member_of_value(value, call),
            _ => Err(Refusal::unknown(name, &call.name_position, Usage::Function)),
        }
    }

    /// A member of a pointer, of a container, or of an object that the text does not define.
    fn member_of_memory(
        &mut self,
        owner: &Operand<'a>,
        path: Option<String>,
        call: &Call<'a, Operand<'a>>,
    ) -> Read<Item<'a>> {
        let position = &call.position;
        owner.pointer()?.check_unmoved()?;
        let (element, layout, swizzle) = match call.parts() {
            ("data" | "begin" | "data_ptr" | "iterator", [], []) if matches!(owner.item, Item::Unknown(_)) => {
                return Ok(owner.item.clone());
            }
            ("data" | "begin" | "data_ptr", [], []) => return Ok(owner.item.clone()),
            ("get", [], []) => return Ok(Pointer { swizzle: None, ..owner.pointer()? }.into()),
            ("allocate" | "allocate_array", [], [element, ..]) => {
                let mut pointer = Pointer::default();
                pointer.storage.bits = element.element().ok().map(|element| element.bits);
                pointer.storage.memory = Some(Memory::Shared);
                return Ok(pointer.into());
            }
            ("get_tensor", [], [layout, rest @ ..]) => (rest.get(1), layout, rest.first()),
            ("allocate_tensor", [], [element, layout, rest @ ..]) => (Some(element), layout, rest.get(1)),
            (name, ..) => {
                // The owner is what is missing if this is a member of CuTe's, such as `shape`.
                let refusal = match (&owner.item, path) {
                    (Item::Unknown(refusal), _) if is_among(name, "layout shape stride element_type") => {
                        refusal.clone()
                    }
                    (Item::Unknown(refusal), _)
                        if call.arguments.is_some() && (is_function(name) || is_member(name)) =>
                    {
                        refusal.clone()
                    }
                    (_, path) => {
                        let usage =
                            if call.arguments.is_none() && path.is_some() { Usage::Variable } else { Usage::Function };
                        let written = if path.is_some() {
                            owner.position.start..call.name_position.end
                        } else {
                            call.name_position.clone()
                        };
                        Refusal::unknown(path.unwrap_or(name.into()), &written, usage)
                    }
                };
                // What takes no operand may be a pointer into memory of its own.
                let is_opaque = call.arguments.as_ref().is_none_or(Vec::is_empty) && name != "end";
                return if is_opaque { Ok(Item::Unknown(refusal)) } else { Err(refusal) };
            }
        };
        let mut pointer = owner.pointer()?;
        if let Some(element) = element {
            pointer = pointer.recast(element.element().ok().map(|element| element.bits), position)?;
        }
        pointer.storage.memory = Some(Memory::Shared);
        pointer.swizzle = swizzle.map(|swizzle| self.swizzle_of(swizzle)).transpose()?.flatten();
        let layout = self.as_layout(core::slice::from_ref(layout), position)?;
        self.tensor(pointer, layout, position, position).map(Item::Value)
    }

    fn member_of_value(&mut self, owner: &Expr<'a>, mut member: Call<'a, Operand<'a>>) -> Read<Item<'a>> {
        let position = &member.position.clone();
        let of_owner = |name| call(name, [owner.clone()], position);
        let expr = match member.parts() {
            ("data" | "iterator", [], []) => return Ok(self.data_of(owner)?.into()),
            (name, ..) if self.dialect.is_python() && is_among(name, LIST_CHANGES) => {
                return Err(self.doubt_list(position));
            }
            (name, ..) if is_among(name, STORES) || name == "store" => {
                self.first_store.get_or_insert(position.clone());
                return Ok(Item::Nothing);
            }
            ("compose", [], tiler @ [_, ..]) => {
                call("composition", [owner.clone(), coordinate(tiler, position)?], position)
            }
            ("tile", [], tiler @ [_, ..]) => {
                call("tiled_divide", [owner.clone(), coordinate(tiler, position)?], position)
            }
            ("with_shape", [], shape @ [_, ..]) => {
                call("with_shape", [owner.clone(), coordinate(shape, position)?], position)
            }
            (name @ ("get_hier_coord" | "get_flat_coord" | "get_1d_coord"), [], [offset]) => {
                let shape = of_owner("shape");
                let natural = call("idx2crd", [offset.expr()?, shape.clone(), of_owner("stride")], position);
                let index = call("crd2idx", [natural.clone(), shape], position);
                match name {
                    "get_hier_coord" => natural,
                    "get_1d_coord" => index,
                    _ if matches!(self.sample(&natural), Some(Datum::Integer(_))) => natural,
                    _ => call("idx2crd", [index, of_owner("product_each")], position),
                }
            }
            (name @ ("offset" | "num_bits" | "num_base" | "num_shift"), [], []) => {
                match (name, self.static_value(owner)?) {
                    ("num_bits", Datum::Swizzle([number, _, _]))
                    | ("num_base", Datum::Swizzle([_, number, _]))
                    | ("num_shift", Datum::Swizzle([_, _, number])) => integer(number, position),
                    ("offset", Datum::Layout { swizzling: Some((_, offset)), .. }) => literal(*offset, position),
                    (_, other) => return refuse!(position, "{other} has no `{name}`"),
                }
            }
            ("get_tile_size", [], [mode]) => {
                self.plain("tile_size", &[mode.expr()?], core::slice::from_ref(owner), position)?
            }
            (name @ ("tiler_mn" | "Tiler_MN" | "layout_tv_tiled" | "TiledLayout_TV"), [], []) => {
                let [thread_values, tiler] = self.parts_of_copy(owner)?;
                match name {
                    "tiler_mn" if self.dialect.is_python() => dsl::as_tiles(tiler),
                    "tiler_mn" | "Tiler_MN" => tiler,
                    _ => thread_values,
                }
            }
            (name, ..) => {
                member.name =
                    SYNONYMS.iter().find(|(names, _)| is_among(name, names)).map_or(name, |(_, function)| function);
                if !is_function(member.name) {
                    return Err(Refusal::unknown(name, &member.name_position, Usage::Function));
                }
                member.arguments.get_or_insert_default().insert(0, Operand::of(owner.clone()));
                return self.call(member);
            }
        };
        Ok(Item::Value(expr))
    }

    /// `subject[items]`.
    pub(super) fn indexed(
        &mut self,
        subject: &Syntax<'a>,
        items: &[Syntax<'a>],
        position: &Range<usize>,
    ) -> Read<Item<'a>> {
        let subject = self.operand(subject.ungrouped());
        if let (Item::Pointer(_), [index]) = (&subject.item, items) {
            let index = self.operand(index);
            let item = self.advanced(&subject, &index, false)?;
            return self.pointee(&Operand { item, ..subject });
        }
        if let Item::Unknown(_) = subject.item {
            return Ok(subject.item);
        }
        let subject = subject.expr()?;
        let value = self.sample(&subject);
        if let (Some(Datum::Tuple(_)), [index]) = (&value, items) {
            return self.item_of_tuple(&subject, index, position).map(Item::Value);
        }
        let items = self.arguments(items)?.into_iter().map(Argument::positional).collect::<Read<Vec<_>>>()?;
        let is_layout = matches!(value, Some(Datum::Layout { .. })) && storage_of(&subject).holder == Holder::Itself;
        if let [index] = &items[..]
            && is_layout
            && self.dialect.is_python()
            && let Ok(mode) = self.number(index)
        {
            if self.dialect.has_notation {
                return refuse!(
                    position,
                    "in Python this is a layout's mode\nhelp: write get<{mode}>(layout) for that, or layout({mode}) for an offset"
                );
            }
            let rank = self.integer(&call("rank", [subject.clone()], position))?.value;
            let mode = integer(if mode < 0 { mode + rank } else { mode }, &index.position);
            return Ok(Item::Value(call_with("get", [mode], [subject], position)));
        }
        self.apply(&subject, &items, position).map(Item::Value)
    }

    /// `tuple[index]`, or Python's `tuple[start:end]`.
    fn item_of_tuple(&mut self, subject: &Expr<'a>, index: &Syntax<'a>, position: &Range<usize>) -> Read<Expr<'a>> {
        let mut items = self.items(subject)?;
        let len = items.len() as i64;
        let mut place = |index: &Syntax<'a>| {
            let index = self.operand(index);
            self.number(&index).map(|place| if place < 0 && self.dialect.is_python() { place + len } else { place })
        };
        let Node::Span(start, end) = &index.node else {
            let place = integer(place(index)?, &index.position);
            return self.plain("get", &[place], core::slice::from_ref(subject), position);
        };
        let start = start.as_deref().map_or(Ok(0), &mut place)?.clamp(0, len);
        let end = end.as_deref().map_or(Ok(len), &mut place)?.clamp(start, len);
        Ok(tuple(items.drain(start as usize..end as usize).collect::<Vec<_>>(), position))
    }

    /// `function(items)`, for a swizzle, a layout or a tensor.
    pub(super) fn apply(
        &mut self,
        function: &Expr<'a>,
        items: &[Operand<'a>],
        position: &Range<usize>,
    ) -> Read<Expr<'a>> {
        let coordinate = coordinate(items, position)?;
        let is_slice = coordinate.find(&|part| matches!(part.form, Form::Keep)).is_some();
        let applied = call("apply", [function.clone(), coordinate.clone()], position);
        let holder = storage_of(function).holder;
        if self.first_store.is_some() && !is_slice {
            let is_tensor = matches!(self.sample(function), Some(Datum::Tensor(_)))
                || matches!(holder, Holder::Registers | Holder::SwizzledPointer);
            if is_tensor && matches!(self.sample(&applied), Some(Datum::Integer(_))) {
                return refuse!(
                    position,
                    "an element is read as its offset, but the text stores other values\nhelp: for the offset, apply the tensor's layout"
                );
            }
        }
        // A fragment is given as a layout, whose slices would lose their offsets.
        if holder == Holder::Registers && is_slice && matches!(self.sample(function), Some(Datum::Layout { .. })) {
            let of_tensor = call("apply", [call("make_tensor", [function.clone()], position), coordinate], position);
            if matches!(self.sample(&of_tensor), Some(Datum::Tensor(parts)) if parts[0] != Datum::Integer(0)) {
                return Ok(of_tensor);
            }
        }
        Ok(applied)
    }
}
