//! The free functions that take a layout or a tensor alike.

use super::Tensor;
use crate::type_level::call::Call;
use crate::type_level::{Operation, op};
use crate::values::structure::Structure;
use crate::{CoordTensor, Layout, Tiler, Tree, View, ViewMut};

/// What [`composition`] and the divides take as functions: a [`Layout`](trait@Layout) or a [`Tensor`]. This trait is
/// sealed.
///
/// ```
/// # use layout_types::prelude::*;
/// let (matrix, shape) = (layout!((2, 3):(3, 1)), layout!((2, 1)));
/// assert!(composition(matrix, shape).offsets().eq([0, 3]));
/// assert!(composition(View::new(&[1, 2, 3, 4, 5, 6], matrix)?, shape).iter().eq(&[1, 4]));
/// # Ok::<(), layout_types::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a layout or a tensor",
    label = "not a layout or a tensor",
    note = "write it as shape:stride, such as `layout!((4, 6):(6, 1))`, or pass a shape through `make_layout`"
)]
pub trait Subject: Sealed {
    /// The layout, or the tensor's.
    type Inside: Layout;
    /// The layout `L`, or the same tensor with it.
    type Around<L: Layout>;
    /// `Op` for a layout, and `Tensor::Checked` for a tensor.
    #[doc(hidden)]
    type Guarded<Op: Operation>: Operation;

    #[doc(hidden)]
    fn inside(&self) -> Self::Inside;

    /// # Safety
    ///
    /// `layout` must come from a `Guarded` operation that keeps the origin.
    #[doc(hidden)]
    unsafe fn around<L: Layout>(self, layout: L) -> Self::Around<L>;
}

pub trait Sealed {}

impl<M: Structure> Sealed for M {}

#[diagnostic::do_not_recommend]
impl<M: Structure> Subject for M {
    type Inside = M;
    type Around<L: Layout> = L;
    type Guarded<Op: Operation> = Op;

    #[inline(always)]
    fn inside(&self) -> M {
        *self
    }

    #[inline(always)]
    unsafe fn around<L: Layout>(self, layout: L) -> L {
        layout
    }
}

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Sealed for $type {}

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Subject for $type {
            type Inside = M;
            type Around<L: Layout> = <Self as Tensor>::With<L, <Self as Tensor>::Origin>;
            type Guarded<Op: Operation> = <Self as Tensor>::Checked<Op>;

            #[inline(always)]
            fn inside(&self) -> M {
                self.layout()
            }

            #[inline(always)]
            unsafe fn around<L: Layout>(self, layout: L) -> Self::Around<L> {
                // SAFETY: the operation proved the bounds, and the tensor is consumed.
                unsafe { self.with(layout, self.own_origin()) }
            }
        }
    )*};
}

tensors! {
    ['a, T, M: Layout] View<'a, T, M>;
    ['a, T, M: Layout] ViewMut<'a, T, M>;
    [O: Tree, M: Layout] CoordTensor<O, M>;
}

macro_rules! functions {
    ($($name:ident($operand:ident: $Bound:ident) -> $Result:ident;)*) => {$(
        #[doc = concat!("[`Layout::", stringify!($name), "`] or [`Tensor::", stringify!($name), "`] as a function; see there for an example.")]
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<X: Subject, T: $Bound>(subject: X, $operand: T) -> X::Around<<X::Inside as Layout>::$Result<T>> {
            check_at_build!(Call::<X::Guarded<op::$name>, X::Inside, T, (), <X::Inside as Layout>::$Result<T>>::PLAN.accept());
            let layout = Call::<X::Guarded<op::$name>, _, _, _, _>::run(subject.inside(), $operand, ());
            // SAFETY: it comes from a guarded operation.
            unsafe { subject.around(layout) }
        }
    )*};
}

functions! {
    composition(tiler: Tiler) -> Composition;
    with_shape(shape: Tree) -> WithShape;
    logical_divide(tiler: Tiler) -> LogicalDivide;
    zipped_divide(tiler: Tiler) -> ZippedDivide;
    tiled_divide(tiler: Tiler) -> TiledDivide;
    flat_divide(tiler: Tiler) -> FlatDivide;
}
