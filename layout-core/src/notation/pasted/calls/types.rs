//! Constants, element types, casts, and C++'s functions of types.

use super::Call;
use crate::notation::names::{element_bits, is_among, is_keyword};
use crate::notation::pasted::item::{Element, Item, Operand, Read, refuse};
use crate::notation::pasted::language::Language;
use crate::notation::pasted::pointer::{Pointer, storage_of};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::{Holder, Memory, Storage, integer, located, stored, template};
use crate::notation::{Form, atoms, tma};

pub(super) const NAMES: &str = "Int C constant integral_constant bool_constant conditional conditional_t conditional_return \
    is_same is_same_v sizeof sizeof_bits sizeof_bits_v sizeof_bytes sizeof_bytes_v uint_bit_t uint_byte_t static_cast \
    reinterpret_cast const_cast decltype declval remove_cvref_t remove_cv_t remove_reference_t decay_t move const_expr \
    assume layout! tensor MMA_Traits Copy_Traits smem_ptr_flag_bits";
/// The names that stand alone, apart from element types and the notation's own.
const CONSTANTS: &str = "true false True False true_type false_type None Underscore nullptr NULL smem_ptr_flag GenColMajor \
    GenRowMajor DefaultCopy AutoVectorizingCopy";
/// The calls that give their first operand.
const WRAPPERS: &str = "decltype declval remove_cvref_t remove_cv_t remove_reference_t decay_t move const_expr assume layout! \
    MMA_Traits Copy_Traits";

/// The types that the macros do not know, each with one that is the same for our purposes, or its own name.
const OTHER_TYPES: [(&str, Option<&str>, u32); 10] = [
    ("bool Boolean", Some("bool"), 8),
    ("size_t uintptr_t", Some("uint64_t"), 64),
    ("ptrdiff_t intptr_t", Some("int64_t"), 64),
    ("int32_t", Some("int"), 32),
    ("Int4", None, 4),
    ("float_e2m3_t float_e3m2_t Float6E2M3FN Float6E3M2FN", None, 6),
    ("float_ue8m0_t float_ue4m3_t Float8E8M0FNU Float8E4M3", None, 8),
    ("half2 __half2 __nv_bfloat162", None, 32),
    ("int2 uint2", None, 64),
    ("int4 uint4 double2", None, 128),
];

pub(in crate::notation::pasted) fn element(name: &str) -> Option<Element<'_>> {
    let other =
        OTHER_TYPES.iter().find(|(names, ..)| is_among(name, names)).map(|&(_, name, bits)| Element { name, bits });
    other.or_else(|| Some(Element { name: Some(name), bits: element_bits(name)? }))
}

pub(super) fn is_constant(name: &str) -> bool {
    is_among(name, CONSTANTS) || is_keyword(name) && name != "o" || element(name).is_some()
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn type_function(&mut self, call: &Call<'a, Operand<'a>>) -> Read<Option<Item<'a>>> {
        let position = &call.position;
        self.has_boolean |= call.name == "Boolean";
        let number = |value| Item::Value(integer(value, position));
        Ok(Some(match call.parts() {
            ("true" | "True" | "true_type", [], []) => number(1),
            ("false" | "False" | "false_type", [], []) => number(0),
            ("None" | "Underscore" | "X", [], []) => Item::Value(located(Form::Keep, position)),
            (name, [], []) if is_among(name, tma::INSTRUCTIONS) => Item::Value(template(name, [], position)),
            ("Int" | "C" | "bool_constant", [value], []) | ("constant" | "integral_constant", [_, value], []) => {
                number(self.number(value)?)
            }
            ("conditional" | "conditional_t", [condition, chosen, otherwise], [])
            | ("conditional_return", [], [condition, chosen, otherwise])
            | ("conditional_return", [condition], [chosen, otherwise]) => {
                if self.number(condition)? != 0 {
                    chosen.item.clone()
                } else {
                    otherwise.item.clone()
                }
            }
            ("is_same" | "is_same_v", [first, second], []) => number(self.is_same_type(first, second)?.into()),
            ("sizeof", [], [element]) | ("sizeof_bytes" | "sizeof_bytes_v", [element], []) => {
                // `sizeof` gives a `size_t`.
                self.has_unsigned |= call.name == "sizeof";
                self.has_long |= call.name == "sizeof";
                Item::Value(self.run_time_integer(element.element()?.bits.div_ceil(u8::BITS).into(), position))
            }
            ("sizeof_bits" | "sizeof_bits_v", [element], []) => number(element.element()?.bits.into()),
            ("uint_bit_t" | "uint_byte_t", [count], []) => {
                let bits =
                    self.number(count)?.saturating_mul(if call.name == "uint_bit_t" { 1 } else { u8::BITS.into() });
                let bits = u32::try_from(bits).ok().filter(|bits| *bits > 0).ok_or_else(|| count.is_not("a width"))?;
                Item::Element(Element { name: None, bits })
            }
            ("static_cast" | "reinterpret_cast" | "const_cast", [to], [value]) => match (&to.item, &value.item) {
                (Item::PointerType(bits), _) => value.pointer()?.recast(*bits, position)?.into(),
                (Item::Element(element), _) => self.cast(*element, value)?,
                _ => return Err(to.is_not("the type of an integer or of a pointer")),
            },
            ("tensor", [value], []) => value.item.clone(),
            (name, [value], []) | (name, [], [value, ..]) if is_among(name, WRAPPERS) => match call.parts() {
                (_, [], [_]) | ("assume", ..) | (_, [_], []) => value.item.clone(),
                _ => return refuse!(position, "wrong operands for `{name}`"),
            },
            ("smem_ptr_flag", [], []) => flag(1),
            ("smem_ptr_flag_bits", [bits], []) => {
                flag(self.number(bits)?.try_into().map_err(|_| bits.is_not("a width"))?)
            }
            // Python's integers have any size.
            ("int", [], [value]) if self.dialect.is_python() => {
                self.cast(Element { name: Some("int64_t"), bits: 64 }, value)?
            }
            (name, [], arguments) if element(name).is_some() => {
                match (element(name).expect("the guard found it"), arguments) {
                    (element, []) if call.arguments.is_none() => Item::Element(element),
                    (element, []) => self.cast(element, &Operand::of(integer(0, position)))?,
                    (element, [value]) => self.cast(element, value)?,
                    _ => return refuse!(position, "wrong operands for `{name}`"),
                }
            }
            (name, [element], [])
                if matches!(atoms::lookup(name), Some(atoms::NamedAtom::Shared(_)))
                    && self.dialect.language != Language::Plain =>
            {
                let layout = template(name, [element.expr()?], position);
                let bits = Some(element.element()?.bits);
                Item::Value(stored(layout, Storage { bits, holder: Holder::FlaggedLayout, ..Storage::default() }))
            }
            _ => return Ok(None),
        }))
    }

    pub(in crate::notation::pasted) fn is_same_type(
        &mut self,
        first: &Operand<'a>,
        second: &Operand<'a>,
    ) -> Read<bool> {
        match (first.element()?, second.element()?) {
            (first, second) if first.bits != second.bits => Ok(false),
            (Element { name: Some(first), .. }, Element { name: Some(second), .. }) => {
                Ok(first.trim_start_matches('_') == second.trim_start_matches('_'))
            }
            _ => refuse!(&first.position, "only the width of this type is known\nhelp: write the type's name"),
        }
    }

    /// The type of the elements of a tensor or of a pointer.
    pub(super) fn element_of(&mut self, owner: &Operand<'a>) -> Read<Item<'a>> {
        let storage = if let Item::Value(tensor) = &owner.item { storage_of(tensor) } else { owner.pointer()?.storage };
        match storage.bits {
            Some(u8::BITS) if self.has_boolean => {
                refuse!(&owner.position, "these elements could be bytes or `Boolean`s\nhelp: write the type")
            }
            Some(bits) => Ok(Item::Element(Element { name: None, bits })),
            None => refuse!(&owner.position, "the type of these elements is not known\nhelp: write the type"),
        }
    }
}

/// What stands for the pointer in a layout whose swizzle will act on addresses in shared memory.
fn flag<'a>(bits: u32) -> Item<'a> {
    let storage = Storage { bits: Some(bits), memory: Some(Memory::Shared), ..Storage::default() };
    Pointer { storage, ..Pointer::default() }.into()
}
