//! Accesses to shared memory, in the form that `layout_types::access` counts bank conflicts in.
//!
//! `offsets` is always (thread, element, further modes...) -> offset in `tile`, before its swizzle. Making a pattern also
//! proves that the elements of each access are consecutive and aligned.

use layout_types::DynLayout;
use layout_types::access::{Access, Pattern};

use super::{bits, extent};
use crate::{Dtype, Error};

/// `Access::load` or `Access::store` of all the elements that a thread names at once.
pub(super) fn vector_access(kind: fn(u32, u32) -> Access, element: Dtype, offsets: &DynLayout) -> Access {
    kind(bits(element) as u32, (extent(offsets, 1) * element.bytes()) as u32)
}

pub(super) fn pattern(access: Access, tile: &DynLayout, offsets: &DynLayout) -> Result<Pattern, Error> {
    reordered_pattern(access, tile, offsets, |_, value| value)
}

/// A thread's values are numbered across all modes but the first. It accesses `reorder(thread, value)` at step `value`.
pub(super) fn reordered_pattern(
    access: Access,
    tile: &DynLayout,
    offsets: &DynLayout,
    reorder: impl Fn(i64, i64) -> i64,
) -> Result<Pattern, Error> {
    let threads = extent(offsets, 0);
    let values = offsets.size() / threads;
    let swizzle = tile.swizzle().map(|(swizzle, _)| swizzle);
    let memory = DynLayout::make_layout(tile.cosize()?)?;
    Ok(Pattern::from_fn(access, &memory, 0, [threads as usize, values as usize], |thread, value| {
        let offset = offsets.at(thread as i64 + threads * reorder(thread as i64, value as i64)).ok()?;
        Some(swizzle.map_or(offset, |swizzle| swizzle.apply(offset)))
    })?)
}
