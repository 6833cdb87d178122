//! The shared [`Problem`](crate::problem::Problem), with the operands of the CPU.

use layout_kernel::Dtype;

use super::axis::Axis;
use super::custom::Custom;
use super::matrix::Position;
use super::operand::Operand;
use crate::Error;
use crate::family::Conjugates;
use crate::problem::Shape;

/// Operands whose shapes make a product, and its epilogue. `T` is the type of the accumulators.
///
/// A function that takes a problem relies on this promise: the operands were made from views that are still borrowed,
/// C's exclusively, and all their element types are accumulated in `T`. B may be quantised only for
/// the `solve` and the `route` of [`EntryPoints`](crate::cpu::entry_points::EntryPoints), or in a product that has no terms.
pub(crate) type Problem<'a, T> = crate::problem::Problem<Operand, T, Extras<'a, T>>;

/// What only a product on the CPU has.
#[derive(Clone)]
pub(crate) struct Extras<'a, T> {
    pub(crate) map: Option<MapSlice<'a, T>>,
    /// Only if `T` is `f32`.
    pub(crate) custom: Option<&'a Custom<'a>>,
    /// Whether the accumulators go to a [`Sink`](crate::cpu::driver::route::Sink). C may then have any type, and is
    /// neither read nor written. Only a route takes such a problem.
    pub(crate) has_sink: bool,
    /// Those of the caller's A and B, even if the problem is transposed.
    pub(crate) conjugates: Conjugates,
}

impl<T> Extras<'_, T> {
    pub(crate) const NONE: Self = Self { map: None, custom: None, has_sink: false, conjugates: Conjugates::NEITHER };
}

/// Applies the user's closure to a slice of results. It gets the position in the user's C of the first, and the
/// direction in which the others follow.
pub(crate) type MapSlice<'a, T> = &'a (dyn Fn(&mut [T], Position, Direction) + Sync);

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    AlongRow,
    DownColumn,
}

/// The element types of A and B, which choose the kernel.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct InputTypes {
    pub(crate) a: Dtype,
    pub(crate) b: Dtype,
}

impl InputTypes {
    #[inline(always)]
    pub(crate) fn both(dtype: Dtype) -> Self {
        Self { a: dtype, b: dtype }
    }
}

impl<T> Problem<'_, T> {
    pub(crate) fn input_types(&self) -> InputTypes {
        InputTypes { a: self.a.dtype, b: self.b.dtype }
    }

    /// Those of the problem's A and B.
    #[inline]
    pub(crate) fn conjugates(&self) -> Conjugates {
        if self.is_transposed { self.extras.conjugates.transposed() } else { self.extras.conjugates }
    }

    /// Whether A and B are bytes that are used too seldom to be worth packing into words.
    #[inline]
    pub(crate) fn has_few_rows_of_bytes(&self) -> bool {
        // An operand that lies along K takes longer to pack, and is quicker to multiply in place.
        let few = |depth: &Axis| if depth.stride() == Some(1) { 4 } else { 2 };
        let has_few_columns = self.c.columns.size <= few(&self.a.columns) && self.b.prepacked.is_none();
        let is_thin = self.c.rows.size <= few(&self.b.rows) || has_few_columns;
        self.a.element_bytes() == 1 && is_thin && !self.b.is_prepacked_bytes()
    }

    /// Checks the operands of a custom epilogue against `c`, which is the shape of C with any groups as its batch.
    #[inline]
    pub(crate) fn check_custom(&self, c: Shape) -> Result<(), Error> {
        self.extras.custom.map_or(Ok(()), |custom| custom.check_shapes(c))
    }

    /// Whether more than alpha and beta is applied to the accumulators.
    pub(crate) fn has_epilogue(&self) -> bool {
        let Extras { map, custom, has_sink, .. } = &self.extras;
        !self.epilogue.is_linear() || map.is_some() || custom.is_some() || *has_sink
    }
}
