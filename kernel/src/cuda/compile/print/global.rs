//! Loads and stores of operands. Every access is masked by its coordinate, so no index can take it outside.
//!
//! Indices are `u32`s, in which a negative one is too large. Offsets are computed as `u64`s, which wrap for an element
//! that is outside, and are exact for one that is inside.

use std::rc::Rc;

use super::Printer;
use super::arithmetic::split;
use super::values::Reader;
use crate::call::MAX_GUARDS;
use crate::cuda::compile::parameters::{Parameter, c_type};
use crate::cuda::compile::specialisation::Form;
use crate::cuda::emit::headers::tiles::{kept, load_elements, store_elements, swizzle_wide};
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::{Held, gcd};
use crate::tile::ir::{self, Axis, BATCH, Indices, ModeOf, Op, Place, ROWS, Shape, Store, Value};

/// If a warp's neighbouring elements take fewer bytes than this, the tile is worth exchanging into a coalesced layout.
const MIN_RUN_BYTES: i64 = 16;
/// A larger tile would leave too little shared memory for the rest.
const MAX_EXCHANGE_BYTES: i64 = 64 << 10;

/// One leaf of an operand's mode, in the kernel's terms.
#[derive(Clone)]
struct LeafTerms {
    /// `None` for the last leaf, which takes all that is left of an index.
    extent: Option<Expr>,
    stride: Expr,
    guard_steps: [i64; MAX_GUARDS],
}

/// From the number of a value: the index of the thread's first value, and the distance from there.
type IndexOf<'a> = Rc<dyn Fn(&Expr) -> (Expr, Expr) + 'a>;

/// One mode of a place, for one thread.
#[derive(Clone)]
struct ModeTerms<'a> {
    name: &'static str,
    index: IndexOf<'a>,
    extent: Expr,
    window: Option<[Expr; 2]>,
    leaves: Vec<LeafTerms>,
    /// The coordinate in each leaf, if it is the same for all values and already known.
    coordinate: Option<Vec<Expr>>,
    /// An array with the offset in this mode of each value, if a loop has found them beforehand.
    offsets: Option<Expr>,
}

/// Finds each of a thread's values in an operand.
#[derive(Clone)]
pub(super) struct Locator<'a> {
    form: &'a Form,
    base: Expr,
    modes: Vec<ModeTerms<'a>>,
}

pub(super) struct Location {
    pub(super) is_inside: Expr,
    pub(super) address: Expr,
    /// If it is inside, the elements from it to the end of the fastest mode.
    pub(super) remaining: Expr,
}

/// A constant factor of wrapping arithmetic. C has no literal for the least 64-bit integer.
fn wrapping(value: i64) -> Expr {
    if value == i64::MIN { Expr::bits(value as u64) } else { value.into() }
}

/// A `u32` that holds an `i32`, as the `u64` that holds the same number.
fn sign_extended(value: Expr) -> Expr {
    if value.as_integer().is_some() { value.cast(&Type::U64) } else { value.cast(&Type::S32).cast(&Type::U64) }
}

impl Locator<'_> {
    /// The location of the value with this number. `name` may give an index a variable.
    fn locate(&self, value: &Expr, name: &mut dyn FnMut(&str, Expr) -> Expr) -> Location {
        let mut is_inside = Expr::from(true);
        let mut total = Expr::from(0).cast(&Type::U64);
        let mut remaining = Expr::from(0);
        let mut guards: Vec<Expr> =
            self.form.guards.iter().map(|guard| wrapping(guard.start).cast(&Type::U32)).collect();
        for (number, mode) in self.modes.iter().enumerate() {
            let (first, step) = (mode.index)(value);
            let index = name(mode.name, &first + &step);
            is_inside = is_inside.and(index.less_than(&mode.extent));
            if let Some([start, end]) = &mode.window {
                let signed = index.cast(&Type::S32);
                is_inside = is_inside.and(signed.at_least(start)).and(signed.less_than(end));
            }
            if number == self.form.fastest as usize {
                remaining = &mode.extent - &index;
            }

            if let Some(offsets) = &mode.offsets {
                total = total + sign_extended(offsets.at(value));
                continue;
            }
            let extents = mode.leaves.iter().filter_map(|leaf| leaf.extent.clone());
            let coordinate = mode.coordinate.clone().unwrap_or_else(|| coordinate(index, extents));
            let mut small_offset = Expr::from(0);
            for (leaf, part) in mode.leaves.iter().zip(coordinate) {
                for (guard, &step) in guards.iter_mut().zip(&leaf.guard_steps).filter(|(_, step)| **step != 0) {
                    *guard = &*guard + part.cast(&Type::U32) * as_word(&wrapping(step));
                }
                match mode.leaves.len() {
                    // The compiler can then make a constant step part of the instruction.
                    1 => {
                        total =
                            total + sign_extended(first.clone()) * &leaf.stride + step.cast(&Type::U64) * &leaf.stride
                    }
                    _ if self.form.has_small_offsets => {
                        small_offset = small_offset + part.cast(&Type::U32) * as_word(&leaf.stride)
                    }
                    _ => total = total + part.cast(&Type::U64) * &leaf.stride,
                }
            }
            total = total + sign_extended(small_offset);
        }
        for (coordinate, guard) in guards.iter().zip(&self.form.guards) {
            is_inside = is_inside.and(coordinate.less_than(guard.extent));
        }
        if let Some((swizzle, before)) = self.form.swizzle {
            total = swizzle_wide(
                swizzle.bits().into(),
                swizzle.base().into(),
                swizzle.shift().into(),
                total + wrapping(before),
            );
        }
        Location { is_inside, address: &self.base + total.cast(&Type::S64), remaining }
    }

    /// The location of the value with this number, with a variable for each of its indices.
    pub(super) fn at(&self, w: &mut Writer, value: &Expr) -> Location {
        self.locate(value, &mut |name, index| w.index(name, index))
    }

    /// The address of the value with this number, even if it is outside.
    pub(super) fn address(&self, value: &Expr) -> Expr {
        self.locate(value, &mut |_, index| index).address
    }

    /// Takes each value's [`small_offset`](Printer::small_offset) along an axis from an array. The operand must have no guards.
    pub(super) fn use_offsets(&mut self, axis: Axis, offsets: Expr) {
        self.modes[axis as usize].offsets = Some(offsets);
    }

    /// For the place so many rows and columns on, which must be given by ranges.
    ///
    /// The CUDA compiler must compute its masks and addresses from here on. Otherwise it would keep a register for each that
    /// another such place shares.
    pub(super) fn moved(&self, w: &mut Writer, by: [Expr; 2]) -> Self {
        let mut moved = self.clone();
        for (mode, by) in moved.modes.iter_mut().zip(by) {
            let index = mode.index.clone();
            let first = w.constant(
                &format!("first_{}", mode.name),
                &Type::U32,
                kept((index(&0.into()).0 + by).cast(&Type::U32)),
            );
            mode.index = Rc::new(move |value| (first.clone(), index(value).1));
            if let [LeafTerms { stride, .. }] = &mut mode.leaves[..]
                && stride.as_integer().is_none()
            {
                *stride = w.constant("stride", &Type::U64, kept(stride.cast(&Type::U64)));
            }
        }
        moved
    }
}

/// The coordinate of an index in a mode whose leaves, but for the last, have these extents.
fn coordinate(mut index: Expr, extents: impl Iterator<Item = Expr>) -> Vec<Expr> {
    let mut parts = Vec::new();
    for extent in extents {
        let part;
        (part, index) = split(&index, &extent);
        parts.push(part);
    }
    parts.push(index);
    parts
}

/// The low 32 bits of a stride.
fn as_word(stride: &Expr) -> Expr {
    if *stride.ty() == Type::S32 { stride.clone() } else { stride.cast(&Type::U32) }
}

/// An `s32` as a `u32` index. A literal 0 stays one, so that it folds.
pub(super) fn as_index(signed: Expr) -> Expr {
    if signed.as_integer() == Some(0) { signed } else { signed.cast(&Type::U32) }
}

impl<'a> Printer<'a> {
    /// The extent of a leaf that is not its mode's last.
    fn leaf_extent(&self, of: ModeOf, leaf: usize) -> Expr {
        let known = self.context.specialisation.form(of.parameter).modes[of.mode][leaf].extent;
        known.map_or_else(|| self.kernel.parameter(&Parameter::LeafExtent(of, leaf)), Expr::from)
    }

    fn leaf_terms(&self, of: ModeOf) -> Vec<LeafTerms> {
        let leaves = &self.context.specialisation.form(of.parameter).modes[of.mode];
        let terms = leaves.iter().enumerate().map(|(number, leaf)| LeafTerms {
            extent: (number + 1 < leaves.len()).then(|| self.leaf_extent(of, number)),
            stride: leaf.stride.map_or_else(|| self.kernel.parameter(&Parameter::Stride(of, number)), wrapping),
            guard_steps: leaf.guard_steps,
        });
        terms.collect()
    }

    /// The stride of a flat mode, as a `u64`.
    pub(super) fn stride(&self, place: &Place, axis: Axis) -> Expr {
        self.leaf_terms(ModeOf { parameter: place.parameter, mode: axis as usize })[0].stride.cast(&Type::U64)
    }

    /// The offset of an index along an axis whose offsets are small, as a `u32` that holds an `i32`.
    pub(super) fn small_offset(&self, place: &Place, axis: Axis, index: Expr) -> Expr {
        let leaves = self.leaf_terms(ModeOf { parameter: place.parameter, mode: axis as usize });
        let parts = coordinate(index, leaves.iter().filter_map(|leaf| leaf.extent.clone()));
        let terms = leaves.iter().zip(parts).map(|(leaf, part)| part.cast(&Type::U32) * as_word(&leaf.stride));
        terms.fold(Expr::from(0), |sum, term| sum + term).cast(&Type::U32)
    }

    /// The coordinate of a place's one matrix in each leaf of its mode.
    pub(super) fn matrix_coordinate(&self, w: &mut Writer, place: &Place) -> Vec<Expr> {
        if let Some(found) = self.found_matrices.get(&(place.parameter, place.batch)) {
            return found.clone();
        }
        let leaves = self.leaf_terms(ModeOf { parameter: place.parameter, mode: BATCH });
        coordinate(as_index(self.scalar(w, place.batch)), leaves.into_iter().filter_map(|leaf| leaf.extent))
    }

    /// For the values of `held`, which are a tile at `place`.
    pub(super) fn locator(&self, w: &mut Writer, place: &Place, held: &Held) -> Locator<'a> {
        let mut modes = Vec::new();
        for (mode, name) in ["row", "column", "batch"].into_iter().enumerate() {
            let mut window = None;
            let indices = if mode == BATCH { Indices::Each(place.batch) } else { place.along(Axis::BOTH[mode]) };
            let index: IndexOf<'_> = match indices {
                Indices::Range { first, window: bounds } => {
                    window = bounds.map(|bounds| [bounds.start, bounds.end].map(|bound| self.scalar(w, bound)));
                    let position = held.position(Axis::BOTH[mode]).clone();
                    let first = as_index(self.scalar(w, first)) + offset(&position, (&self.thread, 0));
                    let first = w.index(&format!("first_{name}"), first);
                    Rc::new(move |value| (first.clone(), offset(&position, (0, value))))
                }
                Indices::Each(each) => {
                    let each = self.indices(w, each, held);
                    Rc::new(move |value| (as_index(each(value)), 0.into()))
                }
            };
            let of = ModeOf { parameter: place.parameter, mode };
            // An output's matrices are the groups of its rows.
            let group_rows =
                self.tile.group_rows.as_ref().filter(|_| self.program.parameters[place.parameter].is_output());
            let (index, extent): (IndexOf<'_>, _) = match (group_rows.cloned(), mode) {
                (Some([start, end]), ROWS) => {
                    let from_start = move |value: &Expr| {
                        let (first, step) = index(value);
                        (first + &start, step)
                    };
                    (Rc::new(from_start), end)
                }
                (Some(_), BATCH) => (Rc::new(|_| (0.into(), 0.into())), 1.into()),
                _ => (index, self.kernel.extent(of)),
            };
            let coordinate =
                self.found_matrices.get(&(place.parameter, place.batch)).filter(|_| mode == BATCH).cloned();
            modes.push(ModeTerms {
                name,
                index,
                extent,
                window,
                leaves: self.leaf_terms(of),
                coordinate,
                offsets: None,
            });
        }
        Locator {
            form: self.context.form(place),
            base: self.kernel.parameter(&Parameter::Address(place.parameter)),
            modes,
        }
    }

    /// The indices that the values of `held` take from `each`.
    fn indices(&self, w: &mut Writer, each: Value, held: &Held) -> Reader<'a> {
        let projected = held.projected(self.program[each].shape);
        if !self.is_ahead || projected.shape() == Shape::SCALAR {
            return self.reader(w, each, &projected);
        }
        // Here they may be loads themselves. Between the copies, each would wait for memory in turn.
        let distinct = projected.distinct();
        let elements = self.reader(w, each, &distinct);
        let array = self.array(w, "indices", ir::Type::I32, distinct.values(), &elements);
        let registers = distinct.registers_for(&projected).expect("it has each projected value");
        Rc::new(move |number| array.at(offset(&registers, number)))
    }

    /// Each element as an expression that loads it alone.
    pub(super) fn load_expression(&self, w: &mut Writer, place: &Place, padding: Expr, wanted: &Held) -> Reader<'a> {
        let locator = self.locator(w, place, wanted);
        Rc::new(move |value| {
            let Location { is_inside, address, .. } = locator.locate(value, &mut |_, index| index);
            is_inside.select(address.dereference(), &padding)
        })
    }

    /// The elements that one access at `place` moves, for a tile in this layout.
    pub(super) fn access_width(&self, place: &Place, held: &Held) -> i64 {
        gcd(self.context.vector(place), held.run(self.context.form(place).fastest))
    }

    /// The layout in which to load or store `value`: its own, unless that would scatter each warp's accesses.
    fn access_layout(&self, value: Value, place: &Place) -> Held {
        let definition = &self.program[value];
        let Shape { rows, columns } = definition.shape;
        let coalesced = self.context.coalesced(place, definition.shape, self.plan.threads.consumers);
        let Some(own) = self.plan.layouts.get(&value) else { return coalesced };
        let run_bytes = |held: &Held| held.warp_run(self.context.form(place).fastest) * definition.ty.bytes();
        let is_scattered = run_bytes(own) < MIN_RUN_BYTES.min(run_bytes(&coalesced)) && rows > 1 && columns > 1;
        let is_chosen = |other: &Value| {
            matches!(self.program[*other].op, Op::HeldAs(..)) && self.plan.layouts.get(other) == Some(own)
        };
        let may_exchange =
            (rows * columns) as i64 * definition.ty.bytes() <= MAX_EXCHANGE_BYTES && !self.plan.keeps_warps_apart();
        if is_scattered && may_exchange && !self.context.facts.defined.iter().any(is_chosen) {
            coalesced
        } else {
            own.clone()
        }
    }

    /// Waits for the other threads' earlier accesses to an output, if there can be any.
    fn order_accesses(&self, w: &mut Writer, parameter: usize) {
        let is_first = self.kernel.findings.borrow_mut().touched_outputs.insert(parameter);
        if self.context.facts.is_revisited(parameter) && (!is_first || self.loop_depth.get() > 0) {
            self.sync(w);
        }
    }

    /// Declares an array, and loads the thread's values of the tile `value` into it.
    pub(super) fn load_array(&self, w: &mut Writer, value: Value, held: &Held) -> Expr {
        let Op::Load { place, padding } = &self.program[value].op else { unreachable!("it is a load") };
        let width = self.access_width(place, held);
        let locator = self.locator(w, place, &held.firsts(width));
        let array = w.uninitialised(&self.name(value), &c_type(self.program[value].ty).array(held.values()));
        w.unrolled("vector", held.values() / width, |w, vector| {
            let Location { is_inside, address, .. } = locator.at(w, &vector);
            w.run(load_elements(width, &array + vector * width, address, is_inside, *padding));
        });
        array
    }

    pub(super) fn define_load(&self, w: &mut Writer, value: Value, place: &Place) {
        let definition = &self.program[value];
        self.at_line(w, definition.line);
        self.order_accesses(w, place.parameter);
        if definition.shape == Shape::SCALAR {
            return drop(self.scalar(w, value));
        }
        let (loaded, own) = (self.access_layout(value, place), self.layout_of(value));
        self.note_registers(w, value, "the load", &loaded);
        let mut array = self.load_array(w, value, &loaded);
        if loaded != own {
            let elements = self.converted(w, value, Rc::new(move |number| array.at(number)), &loaded, &own);
            array = self.array(w, &self.name(value), definition.ty, own.values(), &elements);
        }
        self.bind_array(value, array, own);
    }

    pub(super) fn store(&self, w: &mut Writer, store: &Store) {
        if let Some(epilogue) = self.plan.epilogues.get(&store.place.parameter) {
            return self.store_in_chunks(w, epilogue);
        }
        self.at_line(w, store.line);
        let held = self.access_layout(store.value, &store.place);
        let (elements, ty) = self.packable_reader(w, store.value, &held);
        if held.shape() != Shape::SCALAR {
            let subject = format!("the store of {}, (thread, value) -> column-major index", held.shape());
            self.note(w, store.line, subject, held.layout());
        }
        let width = self.access_width(&store.place, &held);
        let locator = self.locator(w, &store.place, &held.firsts(width));
        self.order_accesses(w, store.place.parameter);
        w.when(self.is_first_replica(&held), |w| {
            w.unrolled("vector", held.values() / width, |w, vector| {
                let Location { is_inside, address, .. } = locator.at(w, &vector);
                let elements = self.slice(w, ty, &elements, &vector * width, width);
                w.when(is_inside, |w| w.run(store_elements(width, address, elements)));
            });
        });
    }

    /// Of the threads that hold the same elements, whether this is the one that writes them.
    pub(super) fn is_first_replica(&self, held: &Held) -> Expr {
        offset(&held.replica(), &self.thread).equals(0)
    }

    /// Declares an array of the `count` values from `first` on.
    pub(super) fn slice(&self, w: &mut Writer, ty: ir::Type, values: &Reader<'_>, first: Expr, count: i64) -> Expr {
        let values = values.clone();
        self.array(w, "elements", ty, count, &(Rc::new(move |number: &Expr| values(&(&first + number))) as Reader<'_>))
    }
}
