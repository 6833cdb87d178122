//! Checks a static layout for bank conflicts at compile time.

use super::search::search_swizzle;
use super::static_layout::StaticLayout;
use super::tile_access::{AccessError, Message, TileAccess, check_counts, write};
use super::{Access, Banks};
use crate::evaluation::plan::Node;
use crate::{DynSwizzle, ErrorKind};

const NOT_STATIC: AccessError = AccessError::new(
    ErrorKind::Operand,
    "only a layout of static extents and integer strides can be checked at compile time\n\
     help: check it when it runs, with `access::Pattern`",
    [],
);

#[expect(clippy::result_large_err, reason = "the message must not need an allocator")]
const fn check(access: Access, layout: &Node, swizzle: DynSwizzle) -> Result<(), Message> {
    let Some(layout) = StaticLayout::new(layout, swizzle) else { return Err(NOT_STATIC.message()) };
    let tile = layout.flat();
    let (Some(threads), Some(size)) = (layout.first_size(), tile.size()) else { return Err(NOT_STATIC.message()) };
    let values = if threads == 0 { 0 } else { size / threads };
    if let Err(error) = check_counts(access, threads, values) {
        return Err(error.message());
    }

    let threads = threads as usize;
    let values = values as usize;
    let tile_access = TileAccess { access, threads, values, indices: None, tile, start: 0 };
    let (ways, conflict) = match tile_access.banks(true) {
        Ok(Banks { ways, worst: Some(conflict), .. }) => (ways, conflict),
        Ok(_) => return Ok(()),
        Err(error) => return Err(error.message()),
    };
    let mut text = Message::new(false);
    write(
        &mut text,
        "this access has #-way bank conflicts: at value #, threads # and # need different words of bank #\nhelp: ",
        &[
            ways as i64,
            conflict.value as i64,
            conflict.threads[0] as i64,
            conflict.threads[1] as i64,
            conflict.bank as i64,
        ],
    );
    match search_swizzle(&[tile_access]) {
        Some(found) if found.bits() == 0 => write(&mut text, "remove the swizzle", &[]),
        Some(found) => {
            let numbers = [found.bits() as i64, found.base() as i64, found.shift() as i64];
            write(&mut text, "give the tile the swizzle Sw<#,#,#>", &numbers);
        }
        None => write(&mut text, "no swizzle removes it, but `layout banks` may find a padding", &[]),
    }
    Err(text)
}

/// Panics unless `access` is free of bank conflicts. `layout` describes a static layout from (thread, value) to
/// offsets, and `swizzle` is that layout's swizzle.
#[track_caller]
pub const fn check_static(access: Access, layout: &Node, swizzle: DynSwizzle) {
    if let Err(message) = check(access, layout, swizzle) {
        panic!("{}", message.as_str());
    }
}
