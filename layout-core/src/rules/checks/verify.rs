//! Settles the doubts that the rules' quick conditions leave, using every value, and finds the index to show.
//!
//! Arithmetic on modes comes first. What it cannot settle is tried on a bounded number of indices.

use crate::flat::{Flat, Leaf};
use crate::rules::{swizzle_parts, tree_of, unpair};
use crate::term::Term;
use crate::term::context::{Context, Refusal, Witness};
use crate::term::fault::{self, Fault};
use crate::{DynSwizzle, MAX_LEAVES};

/// The most indices that are tried one by one.
const WALK: i64 = 4096;
/// The most elements of a product that are compared with each other.
const PAIRWISE: usize = 256;

/// A quick condition that failed.
#[derive(Clone, Copy)]
pub(crate) enum Doubt {
    /// The result may still obey the law.
    Open(Refusal),
    /// It cannot.
    Certain(Refusal),
}

/// Why a term has no flat form.
#[derive(Clone, Copy)]
enum Gap {
    /// It has run-time integers, and this is the plan.
    Unknown,
    /// It has basis strides, or is about to be refused.
    Unsuitable,
}

/// The values of a layout or of a tree of modes.
struct Values {
    leaves: [Leaf; MAX_LEAVES],
    len: usize,
    swizzle: DynSwizzle,
    offset: i64,
    gap: Option<Gap>,
}

impl Values {
    const fn of(term: Term, cx: &Context) -> Self {
        let leaves = [Leaf { extent: 1, stride: 0 }; MAX_LEAVES];
        let mut values = Self { leaves, len: 0, swizzle: DynSwizzle::NONE, offset: 0, gap: None };
        if term.is_layout() && !term.swizzling(cx).is_nil() {
            let (swizzle, offset) = unpair(term.swizzling(cx), cx);
            let (bits, base, shift) = swizzle_parts(swizzle, cx);
            match DynSwizzle::checked(bits.payload, base.payload, shift.payload) {
                Some(swizzle) => values.swizzle = swizzle,
                None => values.gap = Some(Gap::Unsuitable),
            }
            values.offset = values.integer(offset, cx);
        }
        values.gather(tree_of(term, cx), cx);
        if cx.refusal.is_some() || (values.gap.is_none() && values.flat().size().is_none()) {
            values.gap = Some(Gap::Unsuitable);
        }
        values
    }

    const fn integer(&mut self, term: Term, cx: &Context) -> i64 {
        if !term.is_integer() {
            self.gap = Some(Gap::Unsuitable);
        } else if cx.is_unknown(term) && self.gap.is_none() {
            self.gap = Some(Gap::Unknown);
        }
        term.payload
    }

    const fn gather(&mut self, modes: Term, cx: &Context) {
        if modes.is_tuple() {
            each!(cx, modes, |item| self.gather(item, cx));
        } else if self.len == MAX_LEAVES {
            self.gap = Some(Gap::Unsuitable);
        } else {
            let (extent, stride) = (self.integer(modes.extent(cx), cx), self.integer(modes.stride(cx), cx));
            self.leaves[self.len] = Leaf { extent, stride };
            self.len += 1;
        }
    }

    const fn flat(&self) -> Flat<'_> {
        Flat { leaves: self.leaves.split_at(self.len).0, swizzle: self.swizzle, offset: self.offset }
    }

    const fn size(&self) -> i64 {
        self.flat().size().expect("`of` found no gap")
    }
}

/// Whether all values are at hand. If not, the question is left to run time, or answered with `refusal`.
const fn at_hand(mut all: &[&Values], refusal: Refusal, cx: &mut Context) -> bool {
    let mut unknown = false;
    while let [values, rest @ ..] = all {
        match values.gap {
            Some(Gap::Unsuitable) => {
                cx.refuse_with(refusal);
                return false;
            }
            Some(Gap::Unknown) => unknown = true,
            None => {}
        }
        all = rest;
    }
    if unknown {
        cx.decide_at_run_time();
    }
    !unknown
}

/// The claim that two chains of layouts, each applied from first to last, agree on the `size` indices of `of`.
struct Law<'a> {
    found: &'a [Flat<'a>],
    wanted: &'a [Flat<'a>],
    of: Term,
    size: i64,
}

const fn through(mut chain: &[Flat], mut index: i64) -> Option<i64> {
    while let [layout, rest @ ..] = chain {
        let Some(offset) = layout.at(index) else { return None };
        (index, chain) = (offset, rest);
    }
    Some(index)
}

impl Law<'_> {
    /// `Err` if the law fails at `index`, with a witness unless an offset overflows.
    const fn test(&self, index: i64) -> Result<(), Option<Witness>> {
        match (through(self.found, index), through(self.wanted, index)) {
            (Some(found), Some(wanted)) if found == wanted => Ok(()),
            (Some(found), Some(wanted)) => Err(Some(Witness { of: self.of, index, wanted, found })),
            _ => Err(None),
        }
    }

    /// Tries the first indices. `Ok` only if they were all there are.
    const fn walk(&self) -> Result<(), Option<Witness>> {
        let mut index = 0;
        while index < self.size {
            if index == WALK {
                return Err(None);
            }
            if let Err(witness) = self.test(index) {
                return Err(witness);
            }
            index += 1;
        }
        Ok(())
    }

    /// Where both chains distribute over xor, they agree everywhere if they agree on single bits.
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

    const fn settle(&self, refusal: Refusal, cx: &mut Context) {
        if !self.holds_bit_by_bit()
            && let Err(witness) = self.walk()
        {
            cx.refuse_with(Refusal { witness, ..refusal });
        }
    }
}

const fn is_xor_linear(mut chain: &[Flat], mut index: i64) -> bool {
    while let [layout, rest @ ..] = chain {
        let (true, Some(offset)) = (index >= 0 && index < layout.xor_linear_below(), layout.at(index)) else {
            return false;
        };
        (index, chain) = (offset, rest);
    }
    true
}

pub(crate) const fn composition(a: Term, b: Term, result: Term, doubt: Doubt, cx: &mut Context) {
    let (outer, inner, composed) = (Values::of(a, cx), Values::of(b, cx), Values::of(result, cx));
    let (Doubt::Open(refusal) | Doubt::Certain(refusal)) = doubt;
    let certain = matches!(doubt, Doubt::Certain(_));
    if certain
        && (outer.gap.is_some() || inner.gap.is_some() || composed.gap.is_some() || inner.size() != composed.size())
    {
        return cx.refuse_with(refusal);
    }
    if !at_hand(&[&outer, &inner, &composed], refusal, cx) {
        return;
    }
    let law = Law { found: &[composed.flat()], wanted: &[inner.flat(), outer.flat()], of: b, size: inner.size() };
    let suspect = if law.size == 0 {
        None
    } else {
        first_suspect(&law, outer.flat().leaves, inner.flat(), composed.flat().leaves)
    };
    let witness = match suspect {
        None => None,
        Some(index) => match law.walk() {
            Ok(()) => None,
            Err(None) => Some(if let Err(witness) = law.test(index) { witness } else { None }),
            Err(witness) => Some(witness),
        },
    };
    match witness {
        Some(witness) => cx.refuse_with(Refusal { witness, ..refusal }),
        None if certain => cx.refuse_with(refusal),
        None => {}
    }
}

/// An index at which the composition may be wrong, or `None` if arithmetic proves that there is none.
///
/// The result's leaves cut B into pieces. The law holds if it does for one step of each piece and if, wherever the
/// offsets of A jump, the pieces together stay short of a carry.
const fn first_suspect(law: &Law, a: &[Leaf], b: Flat, pieces: &[Leaf]) -> Option<i64> {
    // The index of one step of each piece, and how far that step moves in A.
    let mut steps = [(0i64, 0i64); MAX_LEAVES];
    let (mut unit, mut signs, mut k) = (1, 0, 0);
    while k < pieces.len() {
        if pieces[k].extent > 1 {
            let (Ok(()), Some(distance)) = (law.test(unit), b.at(unit)) else { return Some(unit) };
            steps[k] = (unit, distance);
            signs |= (distance < 0) as u8 | ((distance > 0) as u8) << 1;
        }
        unit *= pieces[k].extent;
        k += 1;
    }
    let (mut period, mut expected, mut j) = (1i64, None, 0);
    while j < a.len() {
        if a[j].extent != 1 || j + 1 == a.len() {
            if matches!(expected, Some(stride) if stride != a[j].stride as i128) {
                if signs == 3 || period == 0 {
                    return Some(law.size - 1);
                }
                if let Some(index) = first_carry(period, pieces, &steps) {
                    return Some(index);
                }
            }
            expected = Some(a[j].extent as i128 * a[j].stride as i128);
            period *= a[j].extent;
        }
        j += 1;
    }
    None
}

/// An index at which the pieces, each taken modulo `period`, add up to `period` or more.
const fn first_carry(period: i64, pieces: &[Leaf], steps: &[(i64, i64)]) -> Option<i64> {
    let (mut room, mut index, mut k) = (period, 0, 0);
    while k < pieces.len() {
        let (unit, distance) = (steps[k].0, (steps[k].1 % period).abs());
        if distance > 0 {
            let to_carry = (room - 1) / distance + 1;
            if to_carry < pieces[k].extent {
                return Some(index + to_carry * unit);
            }
            room -= (pieces[k].extent - 1) * distance;
            index += (pieces[k].extent - 1) * unit;
        }
        k += 1;
    }
    None
}

const fn swizzle_refusal(swizzled: Term, through: Term, cx: &Context) -> Refusal {
    Refusal::new(&fault::SWIZZLE_DOES_NOT_CARRY_OVER, &[swizzled.swizzling(cx).head(cx), through])
}

pub(crate) const fn swizzled_composition(a: Term, b: Term, result: Term, cx: &mut Context) {
    let (outer, inner, composed) = (Values::of(a, cx), Values::of(b, cx), Values::of(result, cx));
    let refusal = swizzle_refusal(b, a, cx);
    if at_hand(&[&outer, &inner, &composed], refusal, cx) {
        Law { found: &[composed.flat()], wanted: &[inner.flat(), outer.flat()], of: b, size: inner.size() }
            .settle(refusal, cx);
    }
}

pub(crate) const fn right_inverse(operand: Term, result: Term, cx: &mut Context) {
    let (layout, inverse) = (Values::of(operand, cx), Values::of(result, cx));
    let refusal = swizzle_refusal(operand, result.modes(cx), cx);
    if at_hand(&[&layout, &inverse], refusal, cx) {
        Law { found: &[inverse.flat(), layout.flat()], wanted: &[], of: result, size: inverse.size() }
            .settle(refusal, cx);
    }
}

pub(crate) const fn left_inverse(operand: Term, result: Term, cx: &mut Context) {
    let (layout, inverse) = (Values::of(operand, cx), Values::of(result, cx));
    let plain = operand.swizzling(cx).is_nil();
    let refusal =
        if plain { Refusal::new(&fault::NO_LEFT_INVERSE, &[]) } else { swizzle_refusal(operand, result.modes(cx), cx) };
    if at_hand(&[&layout, &inverse], refusal, cx) {
        let found = [layout.flat(), inverse.flat(), layout.flat()];
        Law { found: &found, wanted: &[layout.flat()], of: operand, size: layout.size() }.settle(refusal, cx);
    }
}

/// Checks that the copies of `block` at different positions of `tile` in `slots` share no offset.
pub(crate) const fn disjoint(block: Term, tile: Term, slots: Term, cx: &mut Context) {
    const UNPROVEN: &Fault = &fault::UNPROVEN;
    let (inner, outer, places) = (Values::of(block, cx), Values::of(tile, cx), Values::of(slots, cx));
    if !at_hand(&[&inner, &outer, &places], Refusal::new(UNPROVEN, &[]), cx) {
        return;
    }
    let mut seen = [(0, 0); PAIRWISE];
    let (mut count, total) = (0, inner.size().saturating_mul(outer.size()));
    while (count as i64) < total {
        let (element, copy) = (count as i64 % inner.size(), count as i64 / inner.size());
        let (true, Some(within), Some(position), Some(start)) = (
            count < PAIRWISE,
            inner.flat().at(element),
            outer.flat().at(copy),
            through(&[outer.flat(), places.flat()], copy),
        ) else {
            return cx.refuse(UNPROVEN, &[]);
        };
        let offset = start.saturating_add(within);
        let mut earlier = 0;
        while earlier < count {
            if seen[earlier].0 == offset && seen[earlier].1 != position {
                return cx.refuse(&fault::COPIES_OVERLAP, &[block, Term::known(offset)]);
            }
            earlier += 1;
        }
        seen[count] = (offset, position);
        count += 1;
    }
}

/// Checks that a swizzle takes no offset to `cosize` or beyond.
pub(crate) const fn cosize(operand: Term, cosize: Term, cx: &mut Context) {
    if operand.swizzling(cx).is_nil() {
        return;
    }
    let layout = Values::of(operand, cx);
    if at_hand(&[&layout], Refusal::new(&fault::OVERFLOW, &[]), cx)
        && layout.size() > 0
        && let Some((_, greatest)) = layout.flat().bounds()
        && greatest >= cosize.payload
    {
        cx.refuse(&fault::SWIZZLE_PASSES_COSIZE, &[cosize, Term::known(greatest)]);
    }
}
