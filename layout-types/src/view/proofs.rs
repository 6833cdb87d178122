//! What the constructors of views prove, for typed and run-time layouts alike.

use core::fmt::Display;
use core::ops::Range;

use layout_core::__private::Flat;
use layout_core::{Error, ErrorKind, Leaf};

use crate::Layout;
use crate::algebra::span_of;
use crate::values::structure::{detached, with_flat};

/// The layout of a view, typed or not. Its strides are integers.
pub(super) trait ViewLayout: Copy + Display {
    fn with_flat<R>(self, work: impl FnOnce(Flat<'_>) -> R) -> R;

    /// A range that holds every offset.
    fn try_span(self) -> Result<Range<i64>, Error>;

    /// The number of top-level modes.
    fn mode_count(self) -> usize;

    /// Calls `visit` with each leaf, and the number of the top-level mode that it is in.
    fn visit_leaves(self, visit: impl FnMut(usize, Leaf));

    /// The same layout, to give to a cold function.
    fn detached(self) -> Self {
        self
    }
}

impl<L: Layout> ViewLayout for L {
    #[inline(always)]
    fn with_flat<R>(self, work: impl FnOnce(Flat<'_>) -> R) -> R {
        with_flat(self, work)
    }

    #[inline(always)]
    fn try_span(self) -> Result<Range<i64>, Error> {
        span_of(self)
    }

    #[inline(always)]
    fn mode_count(self) -> usize {
        L::RANK
    }

    #[inline(always)]
    fn visit_leaves(self, visit: impl FnMut(usize, Leaf)) {
        self.for_each_leaf(visit);
    }

    #[inline(always)]
    fn detached(self) -> Self {
        detached(self)
    }
}

/// Proves that the layout's offsets, counted from `origin`, lie in a slice of `len` elements.
#[inline]
pub(super) fn check_span(layout: impl ViewLayout, origin: usize, len: usize) -> Result<(), Error> {
    #[cold]
    fn refusal(layout: &dyn Display, start: i128, end: i128, len: usize) -> Error {
        let (last, behind) = (end - 1, -start);
        let problem =
            format_args!("cannot view {len} elements as {layout}: it reaches from element {start} to element {last}");
        if start < 0 {
            Error::new(
                ErrorKind::Bounds,
                format_args!("{problem}\nhelp: use `with_origin`, with an origin {behind} further on"),
            )
        } else {
            Error::new(ErrorKind::Bounds, format_args!("{problem}\nhelp: give it a slice of at least {end} elements"))
        }
    }
    let placed = |span: Range<i64>| (origin as i128 + span.start as i128, origin as i128 + span.end as i128);
    let fits = |(start, end)| start == end || (start >= 0 && end <= len as i128);
    if layout.with_flat(|flat| flat.swizzle.bits() > 0 && flat.rounded_span().map(placed).is_some_and(fits)) {
        return Ok(());
    }
    let (start, end) = placed(layout.try_span()?);
    if fits((start, end)) { Ok(()) } else { Err(refusal(&layout.detached(), start, end, len)) }
}

/// Proves that no two indices share an offset.
#[inline]
pub(super) fn check_injective(layout: impl ViewLayout) -> Result<(), Error> {
    // A swizzle is one to one, so only the modes matter.
    if layout.with_flat(|flat| flat.size() == Some(0) || flat.is_provably_injective()) {
        return Ok(());
    }
    let help = "help: make each stride larger than all that the smaller strides reach, or use a read-only `View`";
    Err(Error::new(
        ErrorKind::Aliasing,
        format_args!("cannot write through {layout}: its modes overlap or interleave\n{help}"),
    ))
}
