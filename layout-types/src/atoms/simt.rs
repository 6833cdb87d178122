//! The epilogue of a SIMT kernel: a warp passes its accumulators through shared memory, a few rows at a time.

use layout_core::__private::{Node, refuse_types};
use layout_core::ErrorKind;

use super::*;
use crate::algebra::functions::results::MakeLayout;
use crate::functions::{try_make_layout, try_size, try_with_stride};
use crate::tensor::ThreadCount;
use crate::type_level::call::or_panic;
use crate::values::structure::Strided;
use crate::{Coord, Dyn, Fragment, Keep, Stride, View, ViewMut, try_copy};

/// The number of accesses by which a row of shared memory is padded, as in CUTLASS.
const PADDING: i64 = 4;

/// The atom in which one thread copies one element.
type Scalar = CopyAtom<PartsOf<op::make_copy_atom, (MakeLayout<U1>, Single, Single, Single), (), ()>>;
type Single = MakeLayout<(U1, U1)>;
/// One turn: the tiling in which each lane makes one access.
type Turn<Lanes, Access> = TiledCopy<PartsOf<op::make_tiled_copy, Scalar, Lanes, MakeLayout<(U1, Access)>>>;
type Turning<Lanes, Access> = Call<op::make_tiled_copy, Scalar, Lanes, MakeLayout<(U1, Access)>, Turn<Lanes, Access>>;
type TileShape<Lanes, Access> = <Outcome<op::tile_shape, Turn<Lanes, Access>> as Export>::AsTree;
type TurnValues<Lanes, Access> = <Outcome<op::copy_layout_tv, Turn<Lanes, Access>, U2> as Export>::AsLayout;

/// How a warp's lanes share one step of its accumulators: a tile with a row for each row of lanes.
///
/// A lane holds `access` neighbouring elements at a time, and the lanes of a row take turns along it. This is
/// CUTLASS's `TileIteratorSimt`, with every offset derived from the layout of the lanes.
///
/// ```
/// use layout_types::atoms::SimtEpilogue;
/// use layout_types::prelude::*;
///
/// // Four rows of eight lanes, interleaved in pairs of rows.
/// let epilogue = SimtEpilogue::new(layout!(((2, 2), 8):((1, 16), 2)), layout!(64), layout!(4));
/// assert_eq!(epilogue.leading_dimension(), 80);
///
/// let mut shared = [0.0_f32; 4 * 80];
/// epilogue.iterator(80, 5)?.store(epilogue.fragment(1.0).view(), &mut shared)?;
/// assert!((0..320).filter(|&offset| shared[offset] == 1.0).eq([88, 89, 90, 91, 120, 121, 122, 123]));
/// # Ok::<(), layout_types::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SimtEpilogue<Lanes, Columns, Access> {
    lanes: Lanes,
    columns: Columns,
    access: Access,
}

impl<Lanes: Layout, Columns: Int, Access: Int> SimtEpilogue<Lanes, Columns, Access> {
    /// `lanes` maps a lane's (row, column) to its number, and the warp's tile has `columns` columns. All are static,
    /// and an iterator fails the build unless a row of lanes, with `access` elements each, divides `columns`.
    pub fn new(lanes: Lanes, columns: Columns, access: Access) -> Self {
        Self { lanes, columns, access }
    }

    /// The length of a row in shared memory, with the padding that keeps the rows of lanes on different banks.
    pub fn leading_dimension(self) -> usize {
        (self.columns.value() + PADDING * self.access.value()) as usize
    }

    /// The layout from (lane, value) to a column-major index of one step's tile. As in a divide, a last turn that
    /// passes the end of the row is kept whole.
    ///
    /// ```
    /// # use layout_types::{atoms::SimtEpilogue, prelude::*};
    /// let epilogue = SimtEpilogue::new(layout!((4, 8):(8, 1)), layout!(64), layout!(4));
    /// assert_eq!(epilogue.thread_values().to_string(), "((8,4),(4,2)):((16,1),(4,128))");
    /// ```
    #[inline(always)]
    pub fn thread_values(self) -> impl Layout {
        check_at_build!(Self::check_values());
        self.lane_values()
    }

    /// Checks that the types make a layout from (lane, value), and returns the number of columns in one turn.
    #[track_caller]
    const fn check_values() -> i64 {
        let (lanes, columns, access) = (Lanes::Term::NODE, Columns::Term::NODE, Access::Term::NODE);
        let (0, 1..=2, Some(width @ 1..)) = (Lanes::INTEGERS, Lanes::RANK, Access::STATIC) else {
            let message = "an epilogue cannot have the lanes {0} and accesses of {1}\n\
                           help: give static lanes with the modes (row, column), and a static access of at least 1";
            refuse_types(message, &[lanes, access]);
        };
        if Columns::INTEGERS == 0 && !matches!(Columns::STATIC, Some(0..)) {
            refuse_types("an epilogue cannot have {0} columns\nhelp: give the width of the warp's tile", &[columns]);
        }
        ThreadCount::<Lanes>::PLAN.accept();
        Turning::<Lanes, Access>::PLAN.accept();
        let lanes_in_a_row = <Lanes::Inner as Strided>::Tail::COUNT.expect("the lanes are static");
        lanes_in_a_row * width
    }

    /// Checks also that the last turn ends with the row, as it must in memory.
    #[track_caller]
    const fn check_iterator() {
        let turn = Self::check_values();
        if matches!(Columns::STATIC, Some(count) if count % turn != 0) {
            let message = "a row of the lanes {0} covers {1} columns with accesses of {2}, which does not divide {3}\n\
                           help: use a multiple of {1} columns";
            let (lanes, columns, access) = (Lanes::Term::NODE, Columns::Term::NODE, Access::Term::NODE);
            refuse_types(message, &[lanes, &Node::Known(turn as i128), access, columns]);
        }
    }

    /// Checks also that a lane has a static number of values.
    #[track_caller]
    const fn check_fragment() {
        Self::check_values();
        if Columns::INTEGERS > 0 {
            let message = "cannot make a fragment for a run-time number of columns\nhelp: give static columns, as in `layout!(64)`";
            refuse_types(message, &[]);
        }
    }

    /// `thread_values`, for a caller that has run `check_values`. Its `try_` calls cannot fail the build again.
    #[inline(always)]
    fn lane_values(self) -> impl Layout {
        let access = or_panic(try_make_layout((U1::ZEROED.value, self.access)));
        let turn = Turning::<Lanes, Access>::run(Scalar::default(), self.lanes, access);
        let turn_shape = Call::<op::tile_shape, _, _, _, TileShape<Lanes, Access>>::run(turn, (), ());
        let turn_values =
            Call::<op::copy_layout_tv, _, _, _, TurnValues<Lanes, Access>>::run(turn, U2::ZEROED.value, ());
        let turns = or_panic(or_panic(try_make_layout(self.shape())).try_zipped_divide(turn_shape));
        // ((lane, value), turn)
        let held = or_panic(turns.try_composition((turn_values, Keep)));
        let lanes = or_panic(held.try_get::<(U0, U0)>());
        let values = (or_panic(held.try_get::<(U0, U1)>()), or_panic(held.try_get::<U1>()));
        let values = or_panic(or_panic(try_make_layout(values)).try_coalesce());
        or_panic(try_make_layout((lanes, values)))
    }

    #[inline(always)]
    fn shape(self) -> (impl Int, Columns) {
        (or_panic(try_size(or_panic(self.lanes.try_get::<U0>()))), self.columns)
    }

    /// One lane's registers for one step, with `value` everywhere. See [`SimtEpilogue`] for an example.
    #[inline(always)]
    pub fn fragment<T: Copy>(self, value: T) -> Fragment<T, impl Layout> {
        check_at_build!(Self::check_fragment());
        let values = or_panic(try_size(or_panic(self.lane_values().try_get::<U1>())));
        fragment_of(or_panic(try_make_layout(values)), value)
    }

    /// One lane's iterator over shared memory whose rows are `leading_dimension` apart, at its first tile.
    ///
    /// **Refused** if there is no such lane, or the rows overlap. See [`SimtEpilogue`] for an example.
    pub fn iterator(
        self,
        leading_dimension: usize,
        lane: usize,
    ) -> Result<SimtTileIterator<Lanes, Columns, Access>, Error> {
        check_at_build!(Self::check_iterator());
        let (lanes, columns) = (self.lanes.size(), self.columns.value());
        if lane >= lanes {
            return Err(Error::new(
                ErrorKind::Bounds,
                format_args!("{} has no lane {lane}\nhelp: lanes count from 0", self.lanes),
            ));
        }
        if leading_dimension < columns as usize {
            let help = "help: use `leading_dimension()`, which includes the padding";
            let problem = format_args!("rows of {columns} elements overlap when they are {leading_dimension} apart");
            return Err(Error::new(ErrorKind::Aliasing, format_args!("{problem}\n{help}")));
        }
        Ok(SimtTileIterator { epilogue: self, leading_dimension, lane, tile: (0, 0), offset: 0 })
    }
}

/// `Fragment::new` for a layout that has been checked.
#[inline(always)]
fn fragment_of<T: Copy, L: Layout>(_: L, value: T) -> Fragment<T, L> {
    Fragment::filled_after_check(value)
}

/// One lane's place in the shared memory of a [`SimtEpilogue`].
///
/// A store or a load is **refused**, and writes nothing, unless the whole of the current tile lies in the slice and
/// the fragment has the lane's number of values.
///
/// ```
/// # use layout_types::{atoms::SimtEpilogue, prelude::*};
/// let epilogue = SimtEpilogue::new(layout!((4, 8):(8, 1)), layout!(32), layout!(1));
/// let (mut shared, mut lane) = ([0; 12 * 36], epilogue.iterator(36, 9)?);
/// lane.add_tile_offset((2, 0)).store_with_pointer_offset(epilogue.fragment(7).view(), &mut shared, 1)?;
/// assert_eq!(shared[326], 7);
///
/// let mut back = epilogue.fragment(0);
/// lane.add_pointer_offset(1).load(back.view_mut(), &shared)?;
/// assert_eq!(back.as_slice(), [7; 4]);
/// # Ok::<(), layout_types::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SimtTileIterator<Lanes, Columns, Access> {
    epilogue: SimtEpilogue<Lanes, Columns, Access>,
    leading_dimension: usize,
    lane: usize,
    tile: (i128, i128),
    offset: i128,
}

impl<Lanes: Layout, Columns: Int, Access: Int> SimtTileIterator<Lanes, Columns, Access> {
    /// Moves by whole tiles, down and across.
    pub fn add_tile_offset(&mut self, (down, across): (isize, isize)) -> &mut Self {
        self.tile = (self.tile.0 + down as i128, self.tile.1 + across as i128);
        self
    }

    /// Moves by a number of elements.
    pub fn add_pointer_offset(&mut self, elements: isize) -> &mut Self {
        self.offset += elements as i128;
        self
    }

    /// Where the current tile starts when moved by `extra` elements, and its layout.
    #[inline(always)]
    fn tile(&self, extra: isize) -> Result<(usize, impl Layout + use<Lanes, Columns, Access>), Error> {
        let (rows, columns) = self.epilogue.shape();
        let tile = try_with_stride((rows, columns), (self.leading_dimension, U1::ZEROED.value))?;
        let corner = |tiles: i128, extent: i64| i64::try_from(tiles.checked_mul(extent.into())?).ok().map(Dyn);
        let start = corner(self.tile.0, rows.value()).zip(corner(self.tile.1, columns.value())).and_then(|corner| {
            let mut offset = [0];
            tile.try_slice_and_offset(corner).ok()?.1.write_parts(&mut offset);
            usize::try_from(i128::from(offset[0]) + self.offset + extra as i128).ok()
        });
        let outside =
            format_args!("the tile starts outside the shared memory\nhelp: check the tile and pointer offsets");
        Ok((start.ok_or_else(|| Error::new(ErrorKind::Bounds, outside))?, tile))
    }

    /// Writes this lane's values of the current tile.
    #[inline(always)]
    pub fn store<T: Copy>(&self, fragment: View<'_, T, impl Layout>, shared: &mut [T]) -> Result<(), Error> {
        self.store_with_pointer_offset(fragment, shared, 0)
    }

    /// [`store`](Self::store), `offset` elements further on.
    #[inline(always)]
    pub fn store_with_pointer_offset<T: Copy>(
        &self,
        fragment: View<'_, T, impl Layout>,
        shared: &mut [T],
        offset: isize,
    ) -> Result<(), Error> {
        let (start, tile) = self.tile(offset)?;
        let by_lane = ViewMut::over(shared, start, tile)?.try_composition(self.epilogue.lane_values())?;
        try_copy(fragment, by_lane.try_slice((self.lane, Keep))?)
    }

    /// Reads this lane's values of the current tile.
    #[inline(always)]
    pub fn load<T: Copy>(&self, fragment: ViewMut<'_, T, impl Layout>, shared: &[T]) -> Result<(), Error> {
        self.load_with_pointer_offset(fragment, shared, 0)
    }

    /// [`load`](Self::load), `offset` elements further on.
    #[inline(always)]
    pub fn load_with_pointer_offset<T: Copy>(
        &self,
        fragment: ViewMut<'_, T, impl Layout>,
        shared: &[T],
        offset: isize,
    ) -> Result<(), Error> {
        let (start, tile) = self.tile(offset)?;
        let by_lane = View::over(shared, start, tile)?.try_composition(self.epilogue.lane_values())?;
        try_copy(by_lane.try_slice((self.lane, Keep))?, fragment)
    }
}
