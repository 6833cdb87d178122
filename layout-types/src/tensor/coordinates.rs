//! Tensors that hold no memory: each element is its own offset or coordinate.

use core::fmt::Display;
use core::ops::RangeInclusive;

use layout_core::__private::{Node, bounds_by_axis, refuse_types};

use super::{Placed, Sealed, Tensor};
use crate::algebra::Indexing;
use crate::algebra::outline::{outline_of, try_outline_of};
use crate::type_level::build_checks::count;
use crate::type_level::call::Call;
use crate::type_level::gate::Outcome;
use crate::type_level::operand::Describe;
use crate::type_level::storage::Storage;
use crate::type_level::{Export, Operation, Term, op, tensor};
use crate::values::structure::detached;
use crate::values::structure::{Strided, leaves_of};
use crate::values::walk::Walk;
use crate::{Layout, Offsets, Slicer, Tree};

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

/// The largest `usize` that is also an `i64`.
const LARGEST_USIZE: i64 = if usize::BITS < i64::BITS { usize::MAX as i64 } else { i64::MAX };

/// Fails the build unless each element is an integer or a tuple of integers.
#[track_caller]
pub(crate) const fn check_flat<Origin: Tree, L: Layout>() {
    Call::<op::flat_coordinates, CoordTensor<Origin, L>, (), (), ()>::PLAN.accept();
}

/// Fails the build unless each element can be an array of `len` integers.
#[track_caller]
const fn check_parts<Origin: Tree, L: Layout>(len: usize) {
    check_flat::<Origin, L>();
    if Origin::PARTS != len {
        let message = "cannot list the coordinates of {0} as arrays of {1}: their rank is {2}\n\
                       help: ask for arrays of {2}";
        refuse_types(message, &[node_of::<Origin, L>(), &count(len), &count(Origin::PARTS)]);
    }
}

/// `check_parts`, which also fails the build if the types show a negative part.
#[track_caller]
const fn check_unsigned_parts<Origin: Tree, L: Layout>(len: usize) {
    check_parts::<Origin, L>(len);
    let Some(outline) = try_outline_of::<L>(0) else { return };
    let mut parts = Origin::Term::NODE;
    let mut axis = 0;
    while axis < len {
        // An integer origin is its own only part.
        let (part, later) = if let Node::Cell(_, part, later) = *parts { (part, later) } else { (parts, parts) };
        if let (&Node::Known(start), Some(descent)) = (part, outline.known_descent(axis))
            && start.saturating_add(descent) < 0
        {
            let message = "cannot list the coordinates of {0}: {1} does not fit in a `usize`\nhelp: use `iter_signed`";
            refuse_types(message, &[node_of::<Origin, L>(), &Node::Known(start.saturating_add(descent))]);
        }
        parts = later;
        axis += 1;
    }
}

/// Fails the build unless each element is an integer.
#[track_caller]
const fn check_offsets<Origin: Tree, L: Layout>() {
    if matches!(Origin::Term::NODE, Node::Cell(..)) {
        let message = "cannot list the offsets of {0}: its elements are coordinates\nhelp: use `iter` or `iter_signed`";
        refuse_types(message, &[node_of::<Origin, L>()]);
    }
    Indexing::<L>::PLAN.accept();
}

const fn node_of<Origin: Tree, L: Layout>() -> &'static Node {
    <CoordTensor<Origin, L> as Describe>::Term::NODE
}

type Applied<X, C> = <Outcome<op::apply, X, C> as Export>::AsOperand;
type Moved<X, C> = Placed<Outcome<op::domain_offset, C, X>>;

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

    /// The tensor with the same layout that starts at `coordinate` of this one. It reaches past this one's end, so a
    /// view has [`window`](Tensor::window) instead.
    ///
    /// **Law:** along modes of one leaf, the element at `c` is this tensor's at `c + coordinate`.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let moved = make_identity_tensor(layout!((4, 6))).domain_offset((1, 2));
    /// assert_eq!(moved.to_string(), "ArithTuple(1,2) o (4,6):(1@0,1@1)");
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn domain_offset<C: Tree>(self, coordinate: C) -> Moved<Self, C> {
        check_at_build!(Call::<op::domain_offset, C, Self, (), Moved<Self, C>>::PLAN.accept());
        Call::<op::domain_offset, _, _, _, _>::run(coordinate, self, ())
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
    /// Fails the build unless they are flat and have `N` parts. **Refused** if one has a negative part: at compile
    /// time if the types show it, and otherwise by a panic. [`iter_signed`](Self::iter_signed) gives such coordinates.
    #[inline(always)]
    #[track_caller]
    pub fn iter<const N: usize>(self) -> impl ExactSizeIterator<Item = [usize; N]> + Clone {
        check_at_build!(check_unsigned_parts::<Origin, L>(N));
        self.check_range::<N>(0..=LARGEST_USIZE, "a `usize`", "use `iter_signed`");
        self.positions::<N>().map(|position| position.map(|part| part as usize))
    }

    /// [`iter`](Self::iter) for coordinates that may be negative, as those of a halo are.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let halo = layout!(ArithTuple(-1, -1) o (2, 2):(1@0, 1@1));
    /// assert!(halo.iter_signed().eq([[-1, -1], [0, -1], [-1, 0], [0, 0]]));
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn iter_signed<const N: usize>(self) -> impl ExactSizeIterator<Item = [i64; N]> + Clone {
        check_at_build!(check_parts::<Origin, L>(N));
        self.check_range::<N>(i64::MIN..=i64::MAX, "an `i64`", "start nearer to 0");
        self.positions::<N>()
    }

    /// The offsets, in the order of the indices. See [`make_tensor`] for an example.
    ///
    /// Fails the build if the elements are coordinates. Panics at an offset that does not fit in 64 bits.
    #[inline(always)]
    pub fn offsets(self) -> impl ExactSizeIterator<Item = i64> + Clone {
        check_at_build!(check_offsets::<Origin, L>());
        let mut origin = [0];
        self.origin.write_parts(&mut origin);
        Offsets::new(self.layout)
            .map(move |offset| origin[0].checked_add(offset).expect("an offset does not fit in 64 bits"))
    }

    /// Panics unless every part of every coordinate is in `range`, which is that of the type `integer`.
    #[inline(always)]
    #[track_caller]
    fn check_range<const N: usize>(self, range: RangeInclusive<i64>, integer: &str, help: &str) {
        #[cold]
        #[inline(never)]
        #[track_caller]
        fn refuse(tensor: impl Display, integer: &str, help: &str) -> ! {
            panic!("cannot list the coordinates of {tensor}: some do not fit in {integer}\nhelp: {help}")
        }
        let is_in_range = |bounds: RangeInclusive<[i64; N]>| {
            (0..N).all(|axis| *range.start() <= bounds.start()[axis] && bounds.end()[axis] <= *range.end())
        };
        if self.layout.inner_modes().count() > 0 && !self.bounds().is_some_and(is_in_range) {
            refuse(CoordTensor { origin: self.origin, layout: detached(self.layout) }, integer, help);
        }
    }

    /// The first element, in the first of `N` places. This and the two below need [`check_flat`].
    #[inline(always)]
    pub(crate) fn start<const N: usize>(self) -> [i64; N] {
        let mut start = [0; N];
        self.origin.write_parts(&mut start);
        start
    }

    /// The least and the greatest value of each part, if they fit in 64 bits. The tensor must not be empty.
    #[inline(always)]
    pub(crate) fn bounds<const N: usize>(self) -> Option<RangeInclusive<[i64; N]>> {
        bounds_by_axis(self.start(), leaves_of(self.layout).as_slice(), const { &outline_of::<L>(0).axes() })
    }

    /// The elements, each in the first of `N` places.
    #[inline(always)]
    pub(crate) fn positions<const N: usize>(self) -> impl ExactSizeIterator<Item = [i64; N]> + Clone {
        Walk::new(self.layout.inner_modes(), self.start::<N>()).map(|(_, position)| position)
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
    type Dealing = op::local_partition_by;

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
