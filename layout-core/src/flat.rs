//! Layouts whose every value is at hand, as a flat list of leaves: evaluation, coalescing, span and
//! injectivity. Nothing here allocates.

use crate::DynSwizzle;

/// An extent and its stride.
///
/// ```
/// let layout: layout_core::DynLayout = "(4,(2,3)):(2,(1,8))".parse()?;
/// let last = layout.leaves()?[2];
/// assert_eq!((last.extent, last.stride), (3, 8));
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// The number of steps.
    pub extent: i64,
    /// The distance between steps.
    pub stride: i64,
}

/// The search for a swizzled layout's least or greatest offset gives up after this many steps, and returns a bound
/// instead.
const SEARCH_STEPS: u32 = 1 << 14;

// What a search XORs each offset with. Flipping every bit reverses the order, so one search finds either end.
const GREATEST: i64 = 0;
const LEAST: i64 = -1;

/// `swizzle o offset o leaves`.
#[derive(Clone, Copy)]
pub struct Flat<'a> {
    /// The leaves, first fastest.
    pub leaves: &'a [Leaf],
    /// Applied last.
    pub swizzle: DynSwizzle,
    /// Added before the swizzle.
    pub offset: i64,
}

impl Flat<'_> {
    /// The number of indices, or `None` for an overflow or a negative extent.
    #[inline]
    pub const fn size(&self) -> Option<i64> {
        let mut size = 1i64;
        let mut rest = self.leaves;
        while let [leaf, tail @ ..] = rest {
            let Some(product) = size.checked_mul(leaf.extent) else { return None };
            if leaf.extent < 0 {
                return None;
            }
            size = product;
            rest = tail;
        }
        Some(size)
    }

    /// One step of `coalesce`: the single leaf that has the offsets of two neighbouring leaves, if there is one.
    #[inline]
    pub const fn coalesce_pair(first: Leaf, second: Leaf) -> Option<Leaf> {
        if second.extent == 1 {
            return Some(first);
        }
        if first.extent == 1 {
            return Some(second);
        }
        match (first.extent.checked_mul(first.stride), first.extent.checked_mul(second.extent)) {
            (Some(end), Some(extent)) if end == second.stride => Some(Leaf { extent, stride: first.stride }),
            _ => None,
        }
    }

    /// The offset of an index. An index past the size goes on along the last leaf. `None` for an overflow or an empty
    /// leaf before the last.
    #[inline]
    pub const fn at(&self, mut index: i64) -> Option<i64> {
        let mut sum = self.offset as i128;
        let mut rest = self.leaves;
        while let [leaf, tail @ ..] = rest {
            let mut digit = index;
            if let [_, ..] = tail {
                if leaf.extent <= 0 {
                    return None;
                }
                (digit, index) = (index % leaf.extent, index / leaf.extent);
            }
            sum += digit as i128 * leaf.stride as i128;
            rest = tail;
        }
        if sum as i64 as i128 == sum { Some(self.swizzle.apply(sum as i64)) } else { None }
    }

    /// A range that holds every offset, or `None` for an overflow or a negative extent.
    #[inline]
    pub const fn span(&self) -> Option<core::ops::Range<i64>> {
        match self.size() {
            None => None,
            Some(0) => Some(0..0),
            Some(_) => match self.bounds() {
                Some((least, greatest)) if greatest < i64::MAX => Some(least..greatest + 1),
                _ => None,
            },
        }
    }

    /// A range that holds the [`span`](Self::span), found with no search. A swizzle keeps each offset within an aligned
    /// block, so this is the unswizzled span, rounded outwards to whole blocks.
    #[inline]
    pub const fn rounded_span(&self) -> Option<core::ops::Range<i64>> {
        let Some(plain) = (Self { swizzle: DynSwizzle::NONE, ..*self }).span() else { return None };
        let block = self.swizzle.block();
        Some(plain.start & !block..((plain.end - 1) | block).saturating_add(1))
    }

    /// The least and the greatest offset of a layout that is not empty, or `None` for an overflow.
    #[inline]
    pub(crate) const fn bounds(&self) -> Option<(i64, i64)> {
        let Some((below, above)) = offset_range(self.leaves) else { return None };
        if self.offset.checked_add(below).is_none() || self.offset.checked_add(above).is_none() {
            return None;
        }
        if self.swizzle.bits() == 0 {
            return Some((self.offset + below, self.offset + above));
        }
        Some((self.search(LEAST), self.search(GREATEST)))
    }

    /// The [`LEAST`] or the [`GREATEST`] offset of a swizzled layout.
    const fn search(&self, flip: i64) -> i64 {
        let mut search = Search { flat: self, flip, best: i64::MIN, steps: SEARCH_STEPS };
        search.descend(self.leaves, self.offset);
        search.best ^ search.flip
    }

    /// Whether each leaf's stride is greater than the distance that the leaves with smaller strides span together. Then
    /// no offset repeats.
    #[inline]
    pub const fn is_provably_injective(&self) -> bool {
        let mut i = 0;
        while i < self.leaves.len() {
            let step = self.leaves[i].stride.unsigned_abs();
            let mut spanned = 0u64;
            let mut j = 0;
            while j < self.leaves.len() {
                let other = self.leaves[j];
                if j != i && other.extent > 1 && other.stride.unsigned_abs() <= step {
                    spanned =
                        spanned.saturating_add(other.stride.unsigned_abs().saturating_mul(other.extent as u64 - 1));
                }
                j += 1;
            }
            if self.leaves[i].extent > 1 && spanned >= step {
                return false;
            }
            i += 1;
        }
        true
    }

    /// The number of indices below which `at(i ^ j) == at(i) ^ at(j)`. It is 0 unless `offset` is 0, each extent is a
    /// power of two, each stride is one too or is 0, and no two leaves set the same bit. The last extent is rounded up.
    pub(crate) const fn xor_linear_below(&self) -> i64 {
        let mut size = 1i64;
        let mut taken = 0;
        let mut rest = self.leaves;
        while let [leaf, tail @ ..] = rest {
            rest = tail;
            let extent @ 1.. = (leaf.extent as u64).next_power_of_two() as i64 else { return 0 };
            let (Some(bits), Some(total)) = ((extent - 1).checked_mul(leaf.stride), size.checked_mul(extent)) else {
                return 0;
            };
            let single_bit = leaf.stride >= 0 && leaf.stride.count_ones() <= 1;
            if extent > 1 && (!single_bit || bits & taken != 0 || (extent != leaf.extent && !tail.is_empty())) {
                return 0;
            }
            size = total;
            taken |= bits;
        }
        if self.offset == 0 { size } else { 0 }
    }
}

/// The least and the greatest offset of the leaves alone, or `None` for an overflow.
#[inline]
const fn offset_range(mut leaves: &[Leaf]) -> Option<(i64, i64)> {
    let (mut below, mut above) = (0i64, 0i64);
    while let [leaf, tail @ ..] = leaves {
        let Some(distance) = leaf.extent.saturating_sub(1).checked_mul(leaf.stride) else { return None };
        let (down, up) = if distance < 0 { (distance, 0) } else { (0, distance) };
        let (Some(lowest), Some(highest)) = (below.checked_add(down), above.checked_add(up)) else { return None };
        (below, above) = (lowest, highest);
        leaves = tail;
    }
    Some((below, above))
}

/// A branch-and-bound search for the greatest `swizzle(offset) ^ flip`. Only the last block of offsets can hold it.
struct Search<'a> {
    flat: &'a Flat<'a>,
    flip: i64,
    best: i64,
    steps: u32,
}

impl Search<'_> {
    /// Returns whether this branch was worth trying.
    const fn descend(&mut self, leaves: &[Leaf], offset: i64) -> bool {
        let Some((below, above)) = offset_range(leaves) else { unreachable!() };
        let bound =
            ((offset + if self.flip == GREATEST { above } else { below }) ^ self.flip) | self.flat.swizzle.block();
        if bound <= self.best {
            return false;
        }
        if self.steps == 0 {
            self.best = bound;
            return false;
        }
        self.steps -= 1;
        let [leaf, tail @ ..] = leaves else {
            let found = self.flat.swizzle.apply(offset) ^ self.flip;
            self.best = if found > self.best { found } else { self.best };
            return true;
        };
        // The most promising step comes first, so the first branch that is not worth trying ends the loop.
        let count = if leaf.stride == 0 { 1 } else { leaf.extent };
        let from_end = (leaf.stride > 0) == (self.flip == GREATEST);
        let mut tried = 0;
        while tried < count
            && self.descend(tail, offset + if from_end { count - 1 - tried } else { tried } * leaf.stride)
        {
            tried += 1;
        }
        true
    }
}
