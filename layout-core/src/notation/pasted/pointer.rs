//! Pointers, and the tensors that are made of them.
//!
//! A tensor is read as `origin o layout`, with offsets that count from the start of its memory. A pointer's swizzle moves
//! onto the layout. The pointer's type, memory and address are kept beside the tensor as a `Storage`.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::item::{Item, Operand, Read, Refusal, refusal, refuse};
use super::reader::Reader;
use super::run_time::for_first_thread;
use super::{Holder, Storage, call, integer, literal, located, overflow, stored, template};
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;
use crate::notation::parse::MAX_LINKS;
use crate::notation::{ANY_THREAD, Expr, Form, LocatedError, MOVED, element_bits};
use crate::{DynSwizzle, ErrorKind};

/// The functions whose result has the memory of their first argument, and those for which it is the last.
const OF_FIRST: &str = "apply composition with_shape logical_divide zipped_divide tiled_divide flat_divide group flatten \
    coalesce filter filter_zeros local_tile inner_partition outer_partition local_partition window get select take replace \
    append prepend tile_to_shape logical_product zipped_product tiled_product flat_product blocked_product raked_product \
    make_tensor upcast downcast recast";
const OF_LAST: &str = "slice dice domain_offset retile retile_S retile_D partition_A partition_B partition_C partition_S partition_D \
    tma_part";
/// The functions that give one thread's part of a tensor.
const PARTITIONS: &str = "local_partition outer_partition partition_A partition_B partition_C partition_S partition_D \
    partition_fragment_A partition_fragment_B partition_fragment_C";
/// A byte has 2^3 bits.
const BYTE_LOG: i64 = 3;

#[derive(Clone, Default)]
pub(super) struct Pointer {
    pub(super) storage: Storage,
    /// It acts on byte addresses.
    pub(super) swizzle: Option<[i64; 3]>,
    /// How many elements it has been advanced by.
    pub(super) offset: i64,
    /// For an iterator over coordinates, the first one, in place of `offset`.
    pub(super) coordinate: Option<Datum>,
    /// Whether it gives its own offset or coordinate, and points to no memory.
    pub(super) counts: bool,
    /// Whether it is an array of arrays, so that a step is a whole row.
    pub(super) has_rows: bool,
    /// For the data of a slice of a swizzled layout, the offset that the notation keeps inside that swizzle.
    pub(super) inside_swizzle: i64,
    /// The refusal of the variable that was taken for a pointer, should it be used as a number.
    pub(super) unknown: Option<Refusal>,
    /// The refusal of the unknown variable that it is a copy of. That tells which object it points to.
    pub(super) object: Option<Refusal>,
    /// Where code that is not followed got it, and may have moved it. Its tensors then have no first offset.
    pub(super) moved_at: Option<Range<usize>>,
}

impl From<Pointer> for Item<'_> {
    fn from(pointer: Pointer) -> Self {
        Item::Pointer(Box::new(pointer))
    }
}

impl Operand<'_> {
    /// The operand as a pointer. An unknown variable is some pointer.
    pub(super) fn pointer(&self) -> Read<Pointer> {
        match &self.item {
            Item::Pointer(pointer) => Ok(Pointer { unknown: None, ..(**pointer).clone() }),
            Item::Unknown(_) => Ok(Pointer::default()),
            _ => Err(self.is_not("a pointer")),
        }
    }
}

impl Pointer {
    /// Refuses a pointer that may have been moved.
    pub(super) fn check_unmoved(&self) -> Read<()> {
        let Some(position) = &self.moved_at else { return Ok(()) };
        refuse!(position, "this pointer may be changed by code that is not followed\nhelp: leave out this line")
    }

    /// The pointer to the same byte, for elements of `bits` bits.
    pub(super) fn recast(mut self, bits: Option<u32>, position: &Range<usize>) -> Read<Self> {
        if self.counts || self.inside_swizzle != 0 && bits != self.storage.bits {
            return refuse!(
                position,
                "this iterator cannot be recast\nhelp: recast the whole tensor, and slice it afterwards"
            );
        }
        if self.offset != 0 {
            let (Some(old), Some(new)) = (self.storage.bits, bits) else {
                return refuse!(
                    position,
                    "the offset {} cannot be restated, since the width of its elements is not known\n\
                     help: declare the pointer and its types, as in `half_t* p;`",
                    self.offset
                );
            };
            let in_bits = self.offset.checked_mul(old.into()).ok_or_else(|| overflow(position))?;
            if in_bits % i64::from(new) != 0 {
                return refuse!(position, "the offset {} lies inside an element of {new} bits", self.offset);
            }
            self.offset = in_bits / i64::from(new);
        }
        (self.storage.bits, self.has_rows) = (bits, false);
        Ok(self)
    }

    /// Restates the swizzle `[bits, base, shift]` of bytes for offsets that count this pointer's elements. Returns the new
    /// swizzle, and the offset to add before it, which stands for the pointer's address.
    fn in_elements<'a>(&self, [bits, base, shift]: [i64; 3], position: &Range<usize>) -> Read<[Expr<'a>; 2]> {
        let Some(width) = self.storage.bits.filter(|bits| bits.is_power_of_two()) else {
            return refuse!(
                position,
                "a pointer's swizzle acts on bytes, and the width of these elements is not known\n\
                 help: give the pointer's type, as in smem_ptr[16b](unset) or make_smem_ptr<half_t>(p)"
            );
        };
        let base = base + BYTE_LOG - i64::from(width.ilog2());
        if bits != 0 && DynSwizzle::checked(bits, base, shift).is_none() {
            let message =
                format_args!("this swizzle of bytes splits elements of {width} bits\nhelp: use a larger base");
            return Err(LocatedError::new(ErrorKind::Operand, position, message).into());
        }
        // Only a swizzle of no bits can have a negative base here, and its base changes nothing.
        let base = base.max(0);
        // The pattern repeats with this period, so only the address within one period matters.
        let period = 1 << (base + shift.abs() + bits);
        let address = u128::from(self.storage.address) * 8 / u128::from(width) % period;
        let offset = i64::try_from(address).ok().and_then(|address| address.checked_add(self.offset));
        Ok([
            template("Sw", [bits, base, shift].map(|number| integer(number, position)), position),
            integer(offset.ok_or_else(|| overflow(position))?, position),
        ])
    }
}

/// The swizzle of bytes that `in_elements` restated as `[bits, base, shift]`.
pub(super) fn in_bytes([bits, base, shift]: [i64; 3], storage: Storage) -> [i64; 3] {
    [bits, base + storage.bits.and_then(u32::checked_ilog2).map_or(0, |log| i64::from(log) - BYTE_LOG), shift]
}

/// What the text has said of the memory of the tensor or layout `expr`.
pub(super) fn storage_of(expr: &Expr) -> Storage {
    let (name, constants, arguments) = match &expr.form {
        Form::Stored(_, storage) => return *storage,
        Form::Named { name, constants, arguments: Some(arguments), .. } => (*name, constants, arguments),
        _ => return Storage::default(),
    };
    let subject = if is_among(name, OF_FIRST) || name == MOVED {
        arguments.first()
    } else {
        arguments.last().filter(|_| is_among(name, OF_LAST))
    };
    let storage = subject.map(storage_of).unwrap_or_default();
    let last = constants.last().and_then(width_in);
    let bits = match name {
        "upcast" => storage.bits.zip(last).and_then(|(bits, factor)| bits.checked_mul(factor)),
        "downcast" => storage.bits.zip(last).and_then(|(bits, factor)| bits.checked_div(factor)),
        "recast" => last,
        _ => storage.bits,
    };
    Storage { bits, is_from_partition: storage.is_from_partition || is_among(name, PARTITIONS), ..storage }
}

/// Whether `tensor` has an array of its own, as a fragment has. A slice of that only points into the array.
pub(super) fn owns_elements(tensor: &Expr) -> bool {
    let Form::Stored(inner, storage) = &tensor.form else { return false };
    // The other tensors that are given as layouts hold descriptors of shared memory.
    let is_fragment = matches!(inner.form, Form::Named { name, .. } if name.contains("fragment"));
    storage.holder == Holder::Array || storage.holder == Holder::Registers && is_fragment
}

/// `tensor` after the code at `position` may have moved it. It has a layout, but no first offset.
pub(super) fn moved<'a>(tensor: Expr<'a>, position: &Range<usize>) -> Expr<'a> {
    match tensor.form {
        Form::Named { name: MOVED, .. } => tensor,
        _ => call(MOVED, [tensor], position),
    }
}

/// The width that a type or a number in angle brackets gives.
pub(super) fn width_in(constant: &Expr) -> Option<u32> {
    match constant.form {
        Form::Integer(bits) => bits.try_into().ok(),
        Form::Named { name, .. } => element_bits(name),
        _ => None,
    }
}

/// The swizzle of a layout or of a tensor's layout, and the offset inside it.
pub(super) fn swizzling_of(value: &Datum) -> Option<([i64; 3], i64)> {
    match value {
        Datum::Tensor(parts) => swizzling_of(&parts[1]),
        Datum::Layout { swizzling: Some((swizzle, offset)), .. } => match **offset {
            Datum::Integer(offset) | Datum::RunTime(offset) => Some((*swizzle, offset)),
            _ => None,
        },
        _ => None,
    }
}

/// The sum of two coordinates, or of two offsets. Missing parts are 0.
fn sum(first: &Datum, second: &Datum) -> Option<Datum> {
    match (first, second) {
        (Datum::Integer(first), Datum::Integer(second)) => first.checked_add(*second).map(Datum::Integer),
        (Datum::Integer(0), tuple @ Datum::Tuple(_)) | (tuple @ Datum::Tuple(_), Datum::Integer(0)) => {
            Some(tuple.clone())
        }
        (Datum::Tuple(first), Datum::Tuple(second)) => {
            let zero = Datum::Integer(0);
            let parts = (0..first.len().max(second.len()))
                .map(|at| sum(first.get(at).unwrap_or(&zero), second.get(at).unwrap_or(&zero)));
            parts.collect::<Option<_>>().map(Datum::Tuple)
        }
        _ => None,
    }
}

impl<'a> Reader<'_, 'a> {
    /// The numbers of a swizzle, or `None` for Python's `None`.
    pub(super) fn swizzle_of(&mut self, swizzle: &Operand<'a>) -> Read<Option<[i64; 3]>> {
        match self.static_value(&swizzle.expr()?)? {
            Datum::Swizzle(numbers) => Ok(Some(numbers)),
            Datum::Keep => Ok(None),
            _ => refuse!(&swizzle.position, "only a swizzle can act on a pointer"),
        }
    }

    /// `subject + step`, or `subject - step`.
    pub(super) fn advanced(&mut self, subject: &Operand<'a>, step: &Operand<'a>, backwards: bool) -> Read<Item<'a>> {
        let mut pointer = subject.pointer()?;
        pointer.unknown = match &subject.item {
            Item::Unknown(refusal) => Some(refusal.clone()),
            Item::Pointer(old) => old.unknown.clone(),
            _ => None,
        };
        if let Some(first) = pointer.coordinate.as_ref().filter(|_| !backwards) {
            let moved = sum(first, &self.static_value(&step.expr()?)?);
            pointer.coordinate =
                Some(moved.ok_or_else(|| step.is_not("a coordinate that nests as the iterator's does"))?);
        } else if pointer.coordinate.is_some() {
            return Err(subject.is_not("a pointer"));
        } else {
            let steps = self.number(step)?;
            if pointer.has_rows && steps != 0 {
                return refuse!(
                    &step.position,
                    "a row of an array of arrays is not followed\nhelp: declare one flat array, and add the row's offset"
                );
            }
            let offset = if backwards { pointer.offset.checked_sub(steps) } else { pointer.offset.checked_add(steps) };
            pointer.offset = offset.ok_or_else(|| overflow(&step.position))?;
        }
        Ok(pointer.into())
    }

    /// `*operand`: a counting iterator's value, or else some object whose members may be pointers.
    pub(super) fn pointee(&mut self, operand: &Operand<'a>) -> Read<Item<'a>> {
        let pointer = operand.pointer()?;
        pointer.check_unmoved()?;
        if !pointer.counts {
            return Ok(Item::Unknown(refusal!(&operand.position, "what lies in memory is not known")));
        }
        Ok(Item::Value(literal(pointer.coordinate.unwrap_or(Datum::Integer(pointer.offset)), &operand.position)))
    }

    /// The plain pointer to the element of `tensor` that lies at `offset`.
    pub(super) fn element_pointer(&mut self, tensor: &Expr<'a>, offset: &Operand<'a>) -> Read<Item<'a>> {
        let storage = Storage { holder: Holder::Itself, ..storage_of(tensor) };
        Ok(Pointer { storage, offset: self.number(offset)?, ..Pointer::default() }.into())
    }

    /// `tensor.data()`.
    pub(super) fn data_of(&mut self, tensor: &Expr<'a>) -> Read<Pointer> {
        let value = self.static_value(tensor)?;
        let storage = storage_of(tensor);
        let mut pointer = Pointer { storage: Storage { holder: Holder::Itself, ..storage }, ..Pointer::default() };
        match &value {
            Datum::Tensor(parts) => match parts[0] {
                Datum::Integer(origin) => pointer.offset = origin,
                ref origin => (pointer.coordinate, pointer.counts) = (Some(origin.clone()), true),
            },
            Datum::Layout { .. } => {}
            other => return refuse!(&tensor.position, "{other} is not a tensor"),
        }
        match swizzling_of(&value) {
            Some((swizzle, inside)) if storage.holder == Holder::SwizzledPointer => {
                (pointer.swizzle, pointer.offset) = (Some(in_bytes(swizzle, storage)), inside);
            }
            Some((_, inside)) => pointer.inside_swizzle = inside,
            None => {}
        }
        Ok(pointer)
    }

    /// `tensor.layout()`, which lacks a swizzle that is on the pointer. A layout is its own.
    pub(super) fn layout_of(&mut self, tensor: &Expr<'a>) -> Read<Expr<'a>> {
        let storage = storage_of(tensor);
        let is_on_pointer = storage.holder == Holder::SwizzledPointer;
        // Only the offset inside a swizzle differs between threads.
        let differs = !is_on_pointer
            && tensor.find(&|part| matches!(part.form, Form::Named { name: ANY_THREAD, .. })).is_some()
            && self.sample(tensor).as_ref().and_then(swizzling_of).is_some();
        let mut layout = match self.value(&if differs { tensor.clone() } else { for_first_thread(tensor.clone()) })? {
            Datum::Tensor(parts) => parts[1].clone(),
            layout @ Datum::Layout { .. } => layout,
            other => return refuse!(&tensor.position, "{other} is not a tensor or a layout"),
        };
        if let (Datum::Layout { swizzling, .. }, true) = (&mut layout, is_on_pointer) {
            *swizzling = None;
        }
        let holder = if storage.holder == Holder::FlaggedLayout { storage.holder } else { Holder::Itself };
        Ok(stored(literal(layout, &tensor.position), Storage { address: 0, holder, ..storage }))
    }

    /// The tensor of `pointer` and `layout`. A message about the pointer stands at `at`.
    pub(super) fn tensor(
        &mut self,
        mut pointer: Pointer,
        mut layout: Expr<'a>,
        at: &Range<usize>,
        position: &Range<usize>,
    ) -> Read<Expr<'a>> {
        let of_layout = storage_of(&layout);
        let swizzling = self.sample(&layout).as_ref().and_then(swizzling_of);
        if pointer.inside_swizzle != 0 && swizzling.is_none_or(|(_, inside)| inside != pointer.inside_swizzle) {
            return refuse!(
                at,
                "the pointer of a slice of a swizzled layout is not followed\n\
                 help: make the new tensor from the whole one, and slice it afterwards"
            );
        }
        let is_flagged = of_layout.holder == Holder::FlaggedLayout;
        if is_flagged && pointer.storage.bits.is_some_and(|bits| Some(bits) != of_layout.bits) {
            return refuse!(at, "this pointer and its layout are for elements of different widths");
        }
        pointer.storage.bits = pointer.storage.bits.or(of_layout.bits.filter(|_| is_flagged));
        match swizzling {
            Some(_) if pointer.swizzle.is_some() => {
                return refuse!(
                    at,
                    "both the pointer and the layout have a swizzle\nhelp: give the layout without its own"
                );
            }
            Some((swizzle, inside)) if is_flagged => {
                pointer.swizzle = Some(in_bytes(swizzle, of_layout));
                pointer.offset = pointer.offset.checked_add(inside).ok_or_else(|| overflow(at))?;
                layout = literal(self.value(&call("get_nonswizzle_portion", [layout], position))?, position);
            }
            _ => {}
        }
        let storage = pointer.storage;
        let (links, storage): (Vec<_>, _) = match (pointer.swizzle, &pointer.coordinate) {
            (Some(swizzle), _) => {
                let [swizzle, offset] = pointer.in_elements(swizzle, at)?;
                (
                    [integer(0, at), swizzle, offset, layout].into(),
                    Storage { address: 0, holder: Holder::SwizzledPointer, ..storage },
                )
            }
            (None, Some(Datum::Tuple(parts))) => {
                let parts: Vec<_> = parts.iter().map(|part| literal(part.clone(), at)).collect();
                ([call("ArithTuple", parts, at), layout].into(), storage)
            }
            (None, _) => ([integer(pointer.offset, at), layout].into(), storage),
        };
        let tensor = stored(located(Form::Chain(links), position), storage);
        Ok(match &pointer.moved_at {
            Some(moved_at) => moved(tensor, moved_at),
            None => tensor,
        })
    }

    /// A tensor of `layout` that has an array of its own, with elements of `bits` bits.
    pub(super) fn owning_tensor(
        &mut self,
        layout: Expr<'a>,
        bits: Option<u32>,
        position: &Range<usize>,
    ) -> Read<Expr<'a>> {
        let storage = Storage { bits, holder: Holder::Array, ..Storage::default() };
        self.tensor(Pointer { storage, ..Pointer::default() }, layout, position, position)
    }

    /// `links` joined by `o`.
    pub(super) fn chain(&mut self, links: &[Operand<'a>], position: &Range<usize>) -> Read<Expr<'a>> {
        let (pointer, at, layout, holder) = match links {
            [only] => return only.expr(),
            [first @ Operand { item: Item::Pointer(_), .. }, rest @ ..] => {
                (first.pointer()?, first, rest, Holder::SwizzledPointer)
            }
            [swizzle, flag @ Operand { item: Item::Pointer(_), .. }, rest @ ..] if !rest.is_empty() => (
                Pointer { swizzle: self.swizzle_of(swizzle)?, ..flag.pointer()? },
                swizzle,
                rest,
                Holder::FlaggedLayout,
            ),
            _ => return self.composed(links.iter().map(Operand::expr).collect::<Read<_>>()?, position),
        };
        let layout = self.deeper(position, |reader| reader.chain(layout, position))?;
        match pointer.swizzle {
            // CuTe prints these without an address, and they are read as layouts.
            Some(swizzle) if pointer.storage.address == 0 && pointer.moved_at.is_none() => {
                let [swizzle, offset] = pointer.in_elements(swizzle, &at.position)?;
                Ok(stored(
                    located(Form::Chain([swizzle, offset, layout].into()), position),
                    Storage { holder, ..pointer.storage },
                ))
            }
            _ => self.tensor(pointer, layout, &at.position, position),
        }
    }

    /// A chain without pointers.
    fn composed(&mut self, mut links: Vec<Expr<'a>>, position: &Range<usize>) -> Read<Expr<'a>> {
        if links.len() > MAX_LINKS {
            return refuse!(
                &links[MAX_LINKS].position,
                "`o` joins at most {MAX_LINKS} expressions\nhelp: write composition(a, b)"
            );
        }
        if let Form::Tuple(origin) = &links[0].form {
            links[0] = call("ArithTuple", origin.clone(), &links[0].position);
        } else if let Some(Datum::Layout { .. }) = self.sample(&links[0]) {
            let composed = links.into_iter().rev().reduce(|inner, outer| call("composition", [outer, inner], position));
            return Ok(composed.expect("a chain has links"));
        }
        Ok(located(Form::Chain(links), position))
    }
}
