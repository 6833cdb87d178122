//! Tensors that hold no memory: each element is its own offset or coordinate.

use super::{Placed, Sealed, Tensor};
use crate::call::Call;
use crate::gate::Outcome;
use crate::operand::Describe;
use crate::type_level::{Export, Operation, op, tensor};
use crate::walk::Walk;
use crate::{Layout, Slicer, Tree};

/// A tensor whose element at `c` is `origin + layout(c)`: an offset, or with basis strides a coordinate.
///
/// Partitioned as a view is, it tells where each of a thread's elements lies in the whole. It may reach past the
/// shape that it was made for.
///
/// ```
/// use layout_types::prelude::*;
///
/// let corner = make_identity_tensor((10, 7)).local_tile(layout!((4, 4)), (2, 1));
/// assert_eq!(corner.to_string(), "ArithTuple(8,4) o (4,4):(1@0,1@1)");
/// assert_eq!(corner.iter().filter(|&[row, column]| row < 10 && column < 7).count(), 6);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CoordTensor<Origin, L> {
    pub(crate) origin: Origin,
    pub(crate) layout: L,
}

impl<Origin: Tree, L: Layout> Describe for CoordTensor<Origin, L> {
    type Term = tensor<Origin::Term, L::Term>;
    fields!([Self { origin, layout }] origin: Origin, layout: L);
    derivations!(L);
}

notated!([Origin: Tree, L: Layout] CoordTensor<Origin, L>;);

type Making<Op, A> = Call<Op, A, (), (), Placed<Outcome<Op, A>>>;

/// The tensor of a layout's offsets.
///
/// ```
/// # use layout_types::prelude::*;
/// let part = make_tensor(layout!((4, 6):(1, 4))).local_partition(layout!((2, 3):(1, 2)), 3);
/// assert_eq!(part.to_string(), "5 o (2,2):(2,12)");
/// assert!(part.offsets().eq([5, 7, 17, 19]));
/// ```
#[inline(always)]
#[track_caller]
pub fn make_tensor<L: Layout>(layout: L) -> CoordTensor<typenum::U0, L> {
    check_at_build!(Making::<op::make_tensor, L>::PLAN.accept());
    CoordTensor { origin: Default::default(), layout }
}

/// The tensor whose element at each coordinate of `shape` is that coordinate. See [`CoordTensor`] for an example.
#[inline(always)]
#[track_caller]
pub fn make_identity_tensor<S: Tree>(shape: S) -> Placed<Outcome<op::make_identity_tensor, S>> {
    check_at_build!(Making::<op::make_identity_tensor, S>::PLAN.accept());
    Making::<op::make_identity_tensor, S>::run(shape, (), ())
}

type Applied<X, C> = <Outcome<op::apply, X, C> as Export>::AsOperand;

impl<Origin: Tree, L: Layout> CoordTensor<Origin, L> {
    /// The first element.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(make_tensor(layout!((4, 6):(6, 1))).slice((2, Keep)).origin(), Dyn(12));
    /// ```
    #[inline(always)]
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The element at a coordinate, or with [`Keep`](crate::Keep) a slice. The coordinate may be out of bounds.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(make_identity_tensor((10, 7)).apply(23).to_string(), "(3,2)");
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn apply<C: Slicer>(self, coordinate: C) -> Applied<Self, C> {
        check_at_build!(Call::<op::apply, Self, C, (), Applied<Self, C>>::PLAN.accept());
        Call::<op::apply, _, _, _, _>::run(self, coordinate, ())
    }

    /// The coordinates, in the order of the indices, found without dividing. See [`CoordTensor`] for an example.
    ///
    /// Fails the build unless they are flat and have `N` parts. A negative part wraps round, so no shape contains it.
    #[inline(always)]
    pub fn iter<const N: usize>(self) -> impl ExactSizeIterator<Item = [usize; N]> + Clone {
        const {
            assert!(Origin::PARTS == N, "the coordinates have another number of parts\nhelp: ask for one for each mode")
        };
        self.positions::<N>().map(|position| position.map(|part| part as usize))
    }

    /// The offsets, in the order of the indices. See [`make_tensor`] for an example.
    #[inline(always)]
    pub fn offsets(self) -> impl ExactSizeIterator<Item = i64> + Clone {
        let mut origin = [0];
        self.origin.write_parts(&mut origin);
        self.layout.offsets().map(move |offset| origin[0].wrapping_add(offset))
    }

    /// The elements, each in the first of `N` places.
    #[inline(always)]
    pub(crate) fn positions<const N: usize>(self) -> impl ExactSizeIterator<Item = [i64; N]> + Clone {
        check_at_build!(Call::<op::flat_coordinates, Self, (), (), ()>::PLAN.accept());
        let mut start = [0; N];
        self.origin.write_parts(&mut start);
        Walk::new(self.layout.inner_modes(), start).map(|(_, position)| position)
    }
}

impl<Origin: Tree, L: Layout> Sealed for CoordTensor<Origin, L> {}

#[diagnostic::do_not_recommend]
impl<O: Tree, M: Layout> Tensor for CoordTensor<O, M> {
    type Layout = M;
    type With<L: Layout, Origin: Tree> = CoordTensor<Origin, L>;
    type Origin = O;
    type Described = Self;
    type Checked<Op: Operation> = Op;
    type Dealing = op::local_partition;

    #[inline(always)]
    fn layout(&self) -> M {
        self.layout
    }

    #[inline(always)]
    fn described(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn own_origin(&self) -> O {
        self.origin
    }

    #[inline(always)]
    unsafe fn with<L: Layout, Origin: Tree>(&self, layout: L, origin: Origin) -> CoordTensor<Origin, L> {
        CoordTensor { origin, layout }
    }
}
