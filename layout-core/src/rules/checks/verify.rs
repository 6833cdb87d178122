//! The slow checks of the laws, which run when a quick sufficient condition has failed.
//!
//! They need the value of every integer. They either accept the result, or refuse it, with a counterexample for the
//! message where they find one. Each tries arithmetic on the leaves first where it can, and then evaluates a bounded
//! number of indices.

use crate::flat::{Flat, Leaf};
use crate::rules::{swizzle_parts, tree_of, unpair};
use crate::term::Term;
use crate::term::context::{Context, Refusal, Witness};
use crate::term::fault::{self, Fault};
use crate::{DynSwizzle, MAX_LEAVES};

/// The most indices that are tried one by one.
const MAX_INDICES: i64 = 4096;
/// The most elements of a product that are compared with each other.
const MAX_PAIRWISE: usize = 256;

/// A quick condition that failed, and the refusal to give for it.
#[derive(Clone, Copy)]
pub(crate) enum Doubt {
    /// The result may still obey the law.
    Open(Refusal),
    /// The operation is refused. The values are used only to find a counterexample.
    Certain(Refusal),
}

/// Why a term cannot be evaluated as a list of leaves.
#[derive(Clone, Copy)]
enum Obstacle {
    /// The operation is being planned, and the term has run-time integers.
    Unknown,
    /// The term has basis strides or is past a limit, or the operation is already refused.
    Unsuitable,
}

/// A layout or a tree of modes as plain integers, which mean nothing if there is an obstacle.
struct Values {
    leaves: [Leaf; MAX_LEAVES],
    len: usize,
    swizzle: DynSwizzle,
    offset: i64,
    obstacle: Option<Obstacle>,
}

impl Values {
    const fn of(term: Term, cx: &Context) -> Self {
        let leaves = [Leaf { extent: 1, stride: 0 }; MAX_LEAVES];
        let mut values = Self { leaves, len: 0, swizzle: DynSwizzle::NONE, offset: 0, obstacle: None };
        if term.is_layout() && !term.swizzling(cx).is_nil() {
            let (swizzle, offset) = unpair(term.swizzling(cx), cx);
            let (bits, base, shift) = swizzle_parts(swizzle, cx);
            match DynSwizzle::checked(bits.payload, base.payload, shift.payload) {
                Some(swizzle) => values.swizzle = swizzle,
                None => values.obstacle = Some(Obstacle::Unsuitable),
            }
            values.offset = values.integer(offset, cx);
        }
        values.gather(tree_of(term, cx), cx);
        if cx.refusal.is_some() || (values.obstacle.is_none() && values.flat().size().is_none()) {
            values.obstacle = Some(Obstacle::Unsuitable);
        }
        values
    }

    const fn integer(&mut self, term: Term, cx: &Context) -> i64 {
        if !term.is_integer() {
            self.obstacle = Some(Obstacle::Unsuitable);
        } else if cx.is_unknown(term) && self.obstacle.is_none() {
            self.obstacle = Some(Obstacle::Unknown);
        }
        term.payload
    }

    const fn gather(&mut self, modes: Term, cx: &Context) {
        if modes.is_tuple() {
            each!(cx, modes, |item| self.gather(item, cx));
        } else if self.len == MAX_LEAVES {
            self.obstacle = Some(Obstacle::Unsuitable);
        } else {
            let extent = self.integer(modes.extent(cx), cx);
            let stride = self.integer(modes.stride(cx), cx);
            self.leaves[self.len] = Leaf { extent, stride };
            self.len += 1;
        }
    }

    const fn flat(&self) -> Flat<'_> {
        Flat { leaves: self.leaves.split_at(self.len).0, swizzle: self.swizzle, offset: self.offset }
    }

    const fn size(&self) -> i64 {
        self.flat().size().expect("`of` found no obstacle")
    }
}

/// Whether all the layouts can be evaluated now. If one never can be, refuses with `refusal`. If one has run-time
/// integers, leaves the check to run time.
const fn have_values(mut all: &[&Values], refusal: Refusal, cx: &mut Context) -> bool {
    let mut unknown = false;
    while let [values, rest @ ..] = all {
        match values.obstacle {
            Some(Obstacle::Unsuitable) => {
                cx.refuse_with(refusal);
                return false;
            }
            Some(Obstacle::Unknown) => unknown = true,
            None => {}
        }
        all = rest;
    }
    if unknown {
        cx.decide_at_run_time();
    }
    !unknown
}

/// The claim that `found` and `wanted` give the same offset for every index below `size`.
///
/// Each is a chain of layouts that are applied from first to last. For a composition, `found` is `[R]` and `wanted` is
/// `[B, A]`. An empty chain is the identity.
struct Law<'a> {
    found: &'a [Flat<'a>],
    wanted: &'a [Flat<'a>],
    /// The layout whose indices are tested, for the message.
    of: Term,
    size: i64,
}

/// Applies each layout in turn to `index`. Returns `None` if an offset overflows.
const fn apply_chain(mut chain: &[Flat], mut index: i64) -> Option<i64> {
    while let [layout, rest @ ..] = chain {
        let Some(offset) = layout.at(index) else { return None };
        (index, chain) = (offset, rest);
    }
    Some(index)
}

impl Law<'_> {
    /// `Err` if the law fails at `index`, with a witness unless an offset overflows.
    const fn test(&self, index: i64) -> Result<(), Option<Witness>> {
        match (apply_chain(self.found, index), apply_chain(self.wanted, index)) {
            (Some(found), Some(wanted)) if found == wanted => Ok(()),
            (Some(found), Some(wanted)) => Err(Some(Witness { of: self.of, index, wanted, found })),
            _ => Err(None),
        }
    }

    /// Tests the indices one by one. Returns `Err(None)` if the first `MAX_INDICES` pass but more remain.
    const fn try_indices(&self) -> Result<(), Option<Witness>> {
        let mut index = 0;
        while index < self.size {
            if index == MAX_INDICES {
                return Err(None);
            }
            if let Err(witness) = self.test(index) {
                return Err(witness);
            }
            index += 1;
        }
        Ok(())
    }

    /// A proof for power-of-two layouts of any size. If both chains satisfy `f(i ^ j) == f(i) ^ f(j)`, it is enough to
    /// test 0 and the indices that have a single bit set.
    const fn holds_bit_by_bit(&self) -> bool {
        let mut bit = 1;
        while bit < self.size {
            if !is_xor_linear(self.found, bit) || !is_xor_linear(self.wanted, bit) || self.test(bit).is_err() {
                return false;
            }
            bit = bit.saturating_mul(2);
        }
        self.size == 0 || self.test(0).is_ok()
    }

    /// Refuses with `refusal` unless the law is proved bit by bit or index by index.
    const fn decide(&self, refusal: Refusal, cx: &mut Context) {
        if !self.holds_bit_by_bit()
            && let Err(witness) = self.try_indices()
        {
            cx.refuse_with(Refusal { witness, ..refusal });
        }
    }
}

/// Whether `index`, on its way along the chain, stays in the range where each layout distributes over xor.
const fn is_xor_linear(mut chain: &[Flat], mut index: i64) -> bool {
    while let [layout, rest @ ..] = chain {
        let (true, Some(offset)) = (index >= 0 && index < layout.xor_linear_below(), layout.at(index)) else {
            return false;
        };
        (index, chain) = (offset, rest);
    }
    true
}

/// Decides whether `result(i) == a(b(i))`, after `check_divisibility` has raised `doubt`.
pub(crate) const fn composition(a: Term, b: Term, result: Term, doubt: Doubt, cx: &mut Context) {
    let (outer, inner, composed) = (Values::of(a, cx), Values::of(b, cx), Values::of(result, cx));
    let (Doubt::Open(refusal) | Doubt::Certain(refusal)) = doubt;
    let certain = matches!(doubt, Doubt::Certain(_));
    if certain
        && (outer.obstacle.is_some()
            || inner.obstacle.is_some()
            || composed.obstacle.is_some()
            || inner.size() != composed.size())
    {
        return cx.refuse_with(refusal);
    }
    if !have_values(&[&outer, &inner, &composed], refusal, cx) {
        return;
    }
    let law = Law { found: &[composed.flat()], wanted: &[inner.flat(), outer.flat()], of: b, size: inner.size() };
    let suspect = if law.size == 0 {
        None
    } else {
        first_suspect(&law, outer.flat().leaves, inner.flat(), composed.flat().leaves)
    };
    if let Some(suspect) = suspect
        && let Err(witness) = law.try_indices()
    {
        // If the first indices gave no counterexample, the suspect may be one.
        let witness = match (witness, law.test(suspect)) {
            (None, Err(at_suspect)) => at_suspect,
            _ => witness,
        };
        cx.refuse_with(Refusal { witness, ..refusal });
    } else if certain {
        cx.refuse_with(refusal);
    }
}

/// One step along a leaf of a composition's result.
#[derive(Clone, Copy)]
struct PieceStep {
    /// How much the step adds to the result's index.
    index: i64,
    /// How much it adds to `B(index)`, the position in A.
    distance: i64,
}

/// An index at which the composition may be wrong, or `None` if arithmetic proves that there is none.
///
/// The result's leaves are the `pieces` that B's leaves were split into. The law holds if it holds for one step of
/// each piece, and if the pieces together never carry across a boundary of A at which A's offsets jump.
const fn first_suspect(law: &Law, a: &[Leaf], b: Flat, pieces: &[Leaf]) -> Option<i64> {
    let mut steps = [PieceStep { index: 0, distance: 0 }; MAX_LEAVES];
    let mut steps_forwards = false;
    let mut steps_backwards = false;
    let mut index = 1;
    let mut piece = 0;
    while piece < pieces.len() {
        if pieces[piece].extent > 1 {
            let (Ok(()), Some(distance)) = (law.test(index), b.at(index)) else { return Some(index) };
            steps[piece] = PieceStep { index, distance };
            steps_forwards |= distance > 0;
            steps_backwards |= distance < 0;
        }
        index *= pieces[piece].extent;
        piece += 1;
    }

    // The product of the extents of A's earlier leaves, which is the position at which this leaf takes its first step.
    let mut period = 1i64;
    // The stride with which this leaf would continue the previous one. With any other, A's offsets jump here.
    let mut continuing_stride = None;
    let mut leaf = 0;
    while leaf < a.len() {
        let Leaf { extent, stride } = a[leaf];
        if extent != 1 || leaf + 1 == a.len() {
            if matches!(continuing_stride, Some(continuing) if continuing != stride as i128) {
                if (steps_forwards && steps_backwards) || period == 0 {
                    return Some(law.size - 1);
                }
                if let Some(index) = first_carry(period, pieces, &steps) {
                    return Some(index);
                }
            }
            continuing_stride = Some(extent as i128 * stride as i128);
            period *= extent;
        }
        leaf += 1;
    }
    None
}

/// An index at which the pieces' distances, each taken modulo `period`, add up to `period` or more.
const fn first_carry(period: i64, pieces: &[Leaf], steps: &[PieceStep]) -> Option<i64> {
    let mut room = period;
    let mut index = 0;
    let mut piece = 0;
    while piece < pieces.len() {
        let step = steps[piece];
        let extent = pieces[piece].extent;
        let distance = (step.distance % period).abs();
        if distance > 0 {
            let steps_to_carry = (room - 1) / distance + 1;
            if steps_to_carry < extent {
                return Some(index + steps_to_carry * step.index);
            }
            room -= (extent - 1) * distance;
            index += (extent - 1) * step.index;
        }
        piece += 1;
    }
    None
}

const fn swizzle_refusal(swizzled: Term, through: Term, cx: &Context) -> Refusal {
    Refusal::new(&fault::SWIZZLE_DOES_NOT_CARRY_OVER, &[swizzled.swizzling(cx).head(cx), through])
}

/// Checks `result(i) == a(b(i))` for a swizzled `b`.
pub(crate) const fn swizzled_composition(a: Term, b: Term, result: Term, cx: &mut Context) {
    let (outer, inner, composed) = (Values::of(a, cx), Values::of(b, cx), Values::of(result, cx));
    let refusal = swizzle_refusal(b, a, cx);
    if have_values(&[&outer, &inner, &composed], refusal, cx) {
        Law { found: &[composed.flat()], wanted: &[inner.flat(), outer.flat()], of: b, size: inner.size() }
            .decide(refusal, cx);
    }
}

/// Checks `operand(result(i)) == i` for a swizzled `operand`.
pub(crate) const fn right_inverse(operand: Term, result: Term, cx: &mut Context) {
    let (layout, inverse) = (Values::of(operand, cx), Values::of(result, cx));
    let refusal = swizzle_refusal(operand, result.modes(cx), cx);
    if have_values(&[&layout, &inverse], refusal, cx) {
        Law { found: &[inverse.flat(), layout.flat()], wanted: &[], of: result, size: inverse.size() }
            .decide(refusal, cx);
    }
}

/// Checks `operand(result(operand(i))) == operand(i)`.
pub(crate) const fn left_inverse(operand: Term, result: Term, cx: &mut Context) {
    let (layout, inverse) = (Values::of(operand, cx), Values::of(result, cx));
    let plain = operand.swizzling(cx).is_nil();
    let refusal =
        if plain { Refusal::new(&fault::NO_LEFT_INVERSE, &[]) } else { swizzle_refusal(operand, result.modes(cx), cx) };
    if have_values(&[&layout, &inverse], refusal, cx) {
        let found = [layout.flat(), inverse.flat(), layout.flat()];
        Law { found: &found, wanted: &[layout.flat()], of: operand, size: layout.size() }.decide(refusal, cx);
    }
}

/// An element of a product.
#[derive(Clone, Copy)]
struct Placed {
    offset: i64,
    /// The slot of the copy that the element is in.
    slot: i64,
}

/// Checks that the copies of `block` in a product share no offset, by comparing all pairs of elements.
///
/// `tile` gives each copy a slot, and `slots` gives each slot its offset. Copies that `tile` puts in the same slot, by
/// a stride of 0 for example, are meant to coincide.
pub(crate) const fn disjoint(block: Term, tile: Term, slots: Term, cx: &mut Context) {
    const UNPROVEN: &Fault = &fault::UNPROVEN;
    let elements = Values::of(block, cx);
    let copies = Values::of(tile, cx);
    let slots = Values::of(slots, cx);
    if !have_values(&[&elements, &copies, &slots], Refusal::new(UNPROVEN, &[]), cx) {
        return;
    }
    let total = elements.size().saturating_mul(copies.size());
    let mut seen = [Placed { offset: 0, slot: 0 }; MAX_PAIRWISE];
    let mut count = 0;
    while (count as i64) < total {
        let element = count as i64 % elements.size();
        let copy = count as i64 / elements.size();
        let (true, Some(within), Some(slot), Some(start)) = (
            count < MAX_PAIRWISE,
            elements.flat().at(element),
            copies.flat().at(copy),
            apply_chain(&[copies.flat(), slots.flat()], copy),
        ) else {
            return cx.refuse(UNPROVEN, &[]);
        };
        let offset = start.saturating_add(within);
        let mut earlier = 0;
        while earlier < count {
            if seen[earlier].offset == offset && seen[earlier].slot != slot {
                return cx.refuse(&fault::COPIES_OVERLAP, &[block, Term::known(offset)]);
            }
            earlier += 1;
        }
        seen[count] = Placed { offset, slot };
        count += 1;
    }
}

/// Checks that the swizzle of `operand`, if it has one, moves no offset to `cosize` or beyond.
pub(crate) const fn cosize(operand: Term, cosize: Term, cx: &mut Context) {
    if operand.swizzling(cx).is_nil() {
        return;
    }
    let layout = Values::of(operand, cx);
    if have_values(&[&layout], Refusal::new(&fault::OVERFLOW, &[]), cx)
        && layout.size() > 0
        && let Some((_, greatest)) = layout.flat().bounds()
        && greatest >= cosize.payload
    {
        cx.refuse(&fault::SWIZZLE_PASSES_COSIZE, &[cosize, Term::known(greatest)]);
    }
}
