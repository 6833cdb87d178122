//! What an access costs on an NVIDIA GPU: bank conflicts in shared memory, and sectors in global memory.
//!
//! [`assert_conflict_free`] checks a static layout at compile time. The rest works on values, and is described, with
//! the model of the hardware, in [`layout_core::access`].

pub use layout_core::access::{Access, Banks, Conflict, Sectors};
#[cfg(feature = "alloc")]
pub use layout_core::access::{Padding, Pattern, find_padding, find_swizzle};

use crate::Layout;
use crate::type_level::Term;
use crate::type_level::build_checks::check_type;

/// Panics, which in a constant fails the build, unless `access` keeps its vectors whole and has no bank conflict.
///
/// `L` is a static layout from (thread, value) to offsets in shared memory. The message names two threads that
/// conflict, and a swizzle that parts them.
///
/// ```
/// use layout_types::access::{Access, assert_conflict_free};
/// use layout_types::prelude::*;
///
/// type Tile = Layout!(Sw<3, 3, 3> o (16, 64):(64, 1));
/// type Rows = Layout!(((16, 2), (8, 4)):((1, 128), (16, 256)));
/// const _: () = assert_conflict_free::<Layout!(composition(type Tile, type Rows))>(Access::ldmatrix(16, 4));
/// ```
#[track_caller]
pub const fn assert_conflict_free<L: Layout>(access: Access) {
    check_type::<L>();
    layout_core::__private::check_static(access, L::Term::NODE, L::SWIZZLE.expect("the type was checked"));
}
