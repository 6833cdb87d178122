//! CuTe's layout algebra on types.
//!
//! A layout, written `shape:stride`, maps coordinates to offsets. [`layout!`] lowers that notation to types whose
//! integers are typenum's, so composition and tiling resolve at compile time and a static layout takes no space.
//! Every operation obeys its law or is refused: at compile time if the types show the mistake, and otherwise by a
//! panic, or an [`Error`] from its `try_` form.
//!
//! ```
//! use layout_types::prelude::*;
//!
//! let (rows, columns) = (250, 100);
//! let matrix = layout!(({rows}, {columns}):({columns}, 1));
//! let tiles = matrix.zipped_divide(layout!(<128, 64>));
//! assert_eq!(format!("{tiles:#}"), "((_128,_64),(2,2)):((100,_1),(12800,_64))");
//! assert_eq!(tiles.at(((3, 5), (1, 1))), 131 * 100 + 69);
//! ```
//!
//! - [`Layout`](trait@Layout) has the operations as methods, and [`functions`] has them as CuTe's free functions.
//! - [`results`] names the type of each result.
//! - [`View`] and [`ViewMut`] put a layout over a slice, and [`Tensor`] has the algebra and the partitions for them.
//! - [`atoms`] describes instructions as layouts, and [`matrix`] has CUTLASS's matrix formats.
//! - [`DynLayout`], [`DynTensor`], [`DynTiledMma`] and [`DynTiledCopy`] have the same operations on run-time values.
//! - [`DynView`] and [`DynViewMut`] are views whose rank is known only at run time.
//!
//! # Features
//!
//! - `alloc` (default): the run-time values, and full messages in returned errors.
//! - `half`: [`View::recast`] and copy atoms for `f16` and `bf16`.
//! - `ndarray`, `nalgebra`, `faer`: `From` turns those libraries' arrays and matrices into a [`View`] or a [`ViewMut`],
//!   and `TryFrom` turns ours into their views. Nothing is copied.
//! - `rayon`: a view's tiles and partitions as parallel iterators.
//! - `serde`: serialises the run-time values as their notation.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "alloc")]
extern crate alloc;

#[macro_use]
mod type_level;

pub mod access;
mod algebra;
pub mod atoms;
#[cfg(feature = "alloc")]
mod dynamic;
mod expansion;
pub mod functions;
mod macros;
pub mod matrix;
mod tensor;
mod values;
mod view;

#[cfg(feature = "alloc")]
pub use layout_core::{
    CopySide, DynCopyAtom, DynLayout, DynMmaAtom, DynTensor, DynThrCopy, DynThrMma, DynTiledCopy, DynTiledMma,
    MmaOperand, Value, ValueKind, element_bits, eval, hopper, trace,
};
pub use layout_core::{DynSwizzle, Error, ErrorKind, Leaf, MAX_DEPTH, MAX_LEAVES};
pub use typenum;

pub use algebra::Layout;
pub use algebra::offsets::Offsets;
pub use algebra::width::Width;
pub use tensor::{CoordTensor, Subject, Tensor};
pub use type_level::operand::{Notation, Operand};
pub use values::coord::Coord;
pub use values::derived::Derived;
pub use values::int::{Basis, Dyn, Int, Integer, Stride};
pub use values::modes::{Mode, Modes, Nil};
pub use values::swizzle::{Swizzle, Swizzled};
pub use values::tree::{Keep, LayoutLeft, LayoutRight, Order, Slicer, Tiler, Tree, Tuple};
pub use view::{Align16, Align32, Align64, Align128};
#[cfg(feature = "alloc")]
pub use view::{DynView, DynViewMut};
pub use view::{Fragment, Tile, View, ViewMut, axpby, copy, copy_if, try_copy, zip_each};

use type_level::build_checks::never_called;

/// The type of each operation's result.
///
/// Naming a result here does not check the operation; calling it does. To name a result and have it checked wherever
/// it is used, write the operation in [`Layout!`](crate::Layout!).
///
/// ```
/// use layout_types::prelude::*;
/// use layout_types::results::Composition;
///
/// type A = Layout!((4, 6):(6, 1));
/// type B = Layout!((2, 3):(2, 4));
/// let r: Composition<A, B> = A::default().composition(B::default());
/// let same: Layout!((2, 3):(12, 1)) = r;
/// assert_eq!(same.at(1), 12);
/// ```
pub mod results {
    pub use crate::algebra::functions::results::*;
    pub use crate::algebra::results::*;
    pub use crate::algebra::{MakeLayoutTv, SliceAndOffset};
    pub use crate::tensor::results as tensor;
    pub use crate::view::results::*;
}

/// The macros, traits, views and free functions, for a glob import.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(logical_product(layout!(3:1), layout!(4:1)), layout!((3, 4):(1, 3)));
/// ```
pub mod prelude {
    pub use crate::atoms::{
        CopyAtom, MmaAtom, TiledCopy, TiledMma, make_copy_atom, make_mma_atom, make_tiled_copy, make_tiled_copy_A,
        make_tiled_copy_B, make_tiled_copy_C, make_tiled_copy_impl, make_tiled_mma, make_tiled_mma_by, register_tile,
        tma_partition,
    };
    pub use crate::functions::*;
    pub use crate::{
        Coord, Dyn, Fragment, Int, Keep, Layout, LayoutLeft, LayoutRight, Operand, Stride, Tile, Tiler, Tree, View,
        ViewMut,
    };
    pub use crate::{CoordTensor, Tensor, axpby, copy, copy_if, layout, try_copy, try_layout, zip_each};
}

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use layout_macros::{layout_result, layout_type, layout_value};

    pub use crate::expansion::*;
    pub use crate::type_level::op;
}
