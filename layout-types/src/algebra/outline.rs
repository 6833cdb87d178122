//! A layout's type, in the form that `layout_core` plans loops from.

use layout_core::__private::Outline;

use crate::Layout;
use crate::type_level::Term;

/// What `L` says about its leaves, whose run-time values will be at `place` among the `RunTimeLeaves`. It is `None` if
/// no value of `L` has an element.
pub(crate) const fn try_outline_of<L: Layout>(place: u8) -> Option<Outline> {
    Outline::new(L::Term::NODE, L::SWIZZLE, place)
}

/// The same, for planning loops that run only over layouts with an element. So any outline will do for `None`.
pub(crate) const fn outline_of<L: Layout>(place: u8) -> Outline {
    if let Some(outline) = try_outline_of::<L>(place) { outline } else { Outline::NO_LEAVES }
}
