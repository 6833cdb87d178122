//! A kernel's accesses to shared memory, in the form that `layout_types::access` counts conflicts in.

use layout_types::DynLayout;
use layout_types::access::{Access, Pattern};

use super::extent;
use crate::{Dtype, Error};

/// `offsets` is (thread, element, ...) before the swizzle of `tile`. `reorder` may change the value that a thread takes.
pub fn pattern(
    access: Access,
    tile: &DynLayout,
    offsets: &DynLayout,
    reorder: impl Fn(i64, i64) -> i64,
) -> Result<Pattern, Error> {
    let (threads, swizzle) = (extent(offsets, 0), tile.swizzle().map(|(swizzle, _)| swizzle));
    let (memory, sizes) = (DynLayout::make_layout(tile.cosize()?)?, [threads, offsets.size() / threads]);
    Ok(Pattern::from_fn(access, &memory, 0, sizes.map(|size| size as usize), |thread, value| {
        let offset = offsets.at(thread as i64 + threads * reorder(thread as i64, value as i64)).ok()?;
        Some(swizzle.map_or(offset, |swizzle| swizzle.apply(offset)))
    })?)
}

/// The bits of an element, and the bytes of each thread's vector.
pub fn widths(element: Dtype, offsets: &DynLayout) -> (u32, u32) {
    (8 * element.bytes() as u32, (extent(offsets, 1) * element.bytes()) as u32)
}
