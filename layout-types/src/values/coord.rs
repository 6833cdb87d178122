//! Coordinates, and the arithmetic that turns one into an offset.

use super::structure::Strided;
use crate::{Operand, Tuple};

/// An index, or a tuple or short array with a coordinate for each mode. Any primitive integer will do. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// let layout = layout!((3, (2, 3)):(3, (12, 1)));
/// assert_eq!([layout.at(16), layout.at((1, 5)), layout.at((1, (1, 2)))], [17; 3]);
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a coordinate",
    label = "not a coordinate",
    note = "a coordinate is an integer, or a tuple with one coordinate for each mode; use `slice` for `Keep`"
)]
pub trait Coord: Operand {
    /// The offset under the swizzle. The caller has checked that both nest alike.
    #[doc(hidden)]
    fn offset_in<L: Strided>(self, layout: L) -> i64;
    /// Whether each integer is within its mode.
    #[doc(hidden)]
    fn lies_in<L: Strided>(self, layout: L) -> bool;
    /// The number of integers.
    #[doc(hidden)]
    const PARTS: usize;
    /// Writes the integers to the start of the slice.
    #[doc(hidden)]
    fn write_parts(self, parts: &mut [i64]);
}

/// `Coord` for a single index. `$signed` says whether it can be negative.
macro_rules! index {
    ([$($generics:tt)*] $type:ty, |$index:ident| $value:expr, $signed:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::Coord for $type {
            #[inline(always)]
            fn offset_in<L: $crate::values::structure::Strided>(self, layout: L) -> i64 {
                let $index = self;
                layout.offset_of_index::<{ $signed }>($value)
            }

            #[inline(always)]
            fn lies_in<L: $crate::values::structure::Strided>(self, layout: L) -> bool {
                let $index = self;
                ($value as u64) < layout.count() as u64
            }

            const PARTS: usize = 1;

            #[inline(always)]
            fn write_parts(self, parts: &mut [i64]) {
                let $index = self;
                parts[0] = $value;
            }
        }
    };
}

pub(crate) use index;

#[diagnostic::do_not_recommend]
impl<Head: Coord, Tail: Coord> Coord for Tuple<Head, Tail> {
    #[inline(always)]
    fn offset_in<L: Strided>(self, layout: L) -> i64 {
        self.0.offset_in(layout.head_mode()) + self.1.offset_in(layout.other_modes())
    }

    #[inline(always)]
    fn lies_in<L: Strided>(self, layout: L) -> bool {
        self.0.lies_in(layout.head_mode()) && self.1.lies_in(layout.other_modes())
    }

    const PARTS: usize = Head::PARTS + Tail::PARTS;

    #[inline(always)]
    fn write_parts(self, parts: &mut [i64]) {
        self.0.write_parts(parts);
        self.1.write_parts(&mut parts[Head::PARTS..]);
    }
}

#[diagnostic::do_not_recommend]
impl Coord for () {
    #[inline(always)]
    fn offset_in<L: Strided>(self, _: L) -> i64 {
        0
    }

    #[inline(always)]
    fn lies_in<L: Strided>(self, _: L) -> bool {
        true
    }

    const PARTS: usize = 0;

    #[inline(always)]
    fn write_parts(self, _: &mut [i64]) {}
}
