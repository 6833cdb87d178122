//! The formats. Each column-major one is written as a layout, and its row-major twin is that layout transposed.

use core::marker::PhantomData;

use layout_core::__private::refuse_types;
use layout_core::Error;

use super::sealed::{Format, Lines};
use super::{Major, MatrixFormat};
use crate::type_level::Term;
use crate::typenum::{U0, U1};
use crate::{Int, Layout, try_layout};

/// Checks the (rows, columns) of a format's block.
#[track_caller]
const fn check_block<Rows: Int, Columns: Int>() {
    if !matches!((Rows::STATIC, Columns::STATIC), (Some(1..), Some(1..))) {
        let message = "a matrix format cannot have blocks of {0} by {1}: both must be static and positive\n\
                       help: use a typenum integer such as `U4`";
        refuse_types(message, &[Rows::Term::NODE, Columns::Term::NODE]);
    }
}

/// The value of a block's extent.
fn extent<N: Int>() -> i64 {
    N::STATIC.expect("the block was checked when the format was made")
}

/// Declares one of a pair of formats.
macro_rules! format {
    (
        $(#[$doc:meta])* $Name:ident [$($G:ident),*] = $major:ident, block($Rows:ty, $Columns:ty), $Transposed:ident $(<$($H:ident),*>)?;
        $Layout:ty = |$format:ident, $extent:ident| $layout:expr
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $Name<$($G),*>(usize, PhantomData<($($G,)*)>);

        #[layout_macros::with_hygiene_of($Name)]
        impl<$($G: Int),*> $Name<$($G),*> {
            /// The format with this leading dimension.
            pub const fn new(leading_dimension: usize) -> Self {
                check_at_build!(check_block::<$Rows, $Columns>());
                Self(leading_dimension, PhantomData)
            }

            /// The format with the least leading dimension that holds a matrix with these (rows, columns).
            pub fn packed(extent: (usize, usize)) -> Result<Self, Error> {
                check_at_build!(check_block::<$Rows, $Columns>());
                Ok(Self(Self(0, PhantomData).lines().packed(extent)?, PhantomData))
            }
        }

        impl<$($G: Int),*> Format for $Name<$($G),*> {
            fn lines(self) -> Lines {
                Lines { major: Major::$major, block: (extent::<$Rows>(), extent::<$Columns>()) }
            }
        }

        impl<$($G: Int),*> MatrixFormat for $Name<$($G),*> {
            type Layout = $Layout;
            type Transposed = $Transposed $(<$($H),*>)?;

            fn leading_dimension(self) -> usize {
                self.0
            }

            #[inline]
            fn layout(self, $extent: (usize, usize)) -> Result<Self::Layout, Error> {
                let $format = self;
                $layout
            }

            fn transposed(self) -> Self::Transposed {
                $Transposed(self.0, PhantomData)
            }
        }
    };
}

/// The layout of `format`, from that of its transpose.
#[inline]
fn by_transposing<F: MatrixFormat>(format: F, (rows, columns): (usize, usize)) -> Result<F::Layout, Error> {
    format.transposed().layout((columns, rows))?.try_select::<(U1, U0)>()?.try_cast()
}

format! {
    /// `(rows,columns):(1,ld)`.
    ///
    /// ```
    /// # use layout_types::matrix::*;
    /// assert_eq!(ColumnMajor::new(10).offset((3, 5))?, 53);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    ColumnMajor[] = Column, block(U1, U1), RowMajor;
    Layout!((?, ?):(1, ?)) = |format, extent| try_layout!(({extent.0}, {extent.1}):(1, {format.0}))
}

format! {
    /// `(rows,columns):(ld,1)`.
    ///
    /// ```
    /// # use layout_types::matrix::*;
    /// assert_eq!(RowMajor::new(10).offset((3, 5))?, 35);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    RowMajor[] = Row, block(U1, U1), ColumnMajor;
    Layout!((?, ?):(?, 1)) = |format, extent| by_transposing(format, extent)
}

format! {
    /// `(rows,(I,columns/I)):(I,(1,ld))`: groups of `I` columns, each stored row by row.
    ///
    /// ```
    /// # use layout_types::{matrix::*, typenum::U4};
    /// assert_eq!(ColumnMajorInterleaved::<U4>::new(40).offset((7, 6))?, 70);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    ColumnMajorInterleaved[I] = Column, block(U1, I), RowMajorInterleaved<I>;
    Layout!((?, (type I, ?)):(type I, (1, ?))) = |format, extent| {
        let (rows, groups) = format.lines().blocks(extent)?;
        try_layout!(({rows}, (type I, {groups})):(type I, (1, {format.0})))
    }
}

format! {
    /// `((I,rows/I),columns):((1,ld),I)`: groups of `I` rows, each stored column by column.
    ///
    /// ```
    /// # use layout_types::{matrix::*, typenum::U4};
    /// assert_eq!(RowMajorInterleaved::<U4>::new(40).offset((7, 6))?, 67);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    RowMajorInterleaved[I] = Row, block(I, U1), ColumnMajorInterleaved<I>;
    Layout!(((type I, ?), ?):((1, ?), type I)) = |format, extent| by_transposing(format, extent)
}

/// The number of elements in a block.
type Area<P, Q> = crate::results::Size<(P, Q)>;

format! {
    /// `((P,rows/P),(Q,columns/Q)):((1,P*Q),(P,ld))`: column-major blocks of `P` rows by `Q` columns, in column-major
    /// order.
    ///
    /// ```
    /// # use layout_types::{matrix::*, typenum::{U2, U8}};
    /// let format = ColumnMajorBlockLinear::<U2, U8>::packed((8, 16))?;
    /// assert_eq!((format.leading_dimension(), format.inverse(39)?), (64, (5, 3)));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    ColumnMajorBlockLinear[P, Q] = Column, block(P, Q), RowMajorBlockLinear<Q, P>;
    Layout!(((type P, ?), (type Q, ?)):((1, type Area<P, Q>), (type P, ?))) = |format, extent| {
        let (down, across) = format.lines().blocks(extent)?;
        try_layout!(((type P, {down}), (type Q, {across})):((1, type Area<P, Q>), (type P, {format.0})))
    }
}

format! {
    /// `((P,rows/P),(Q,columns/Q)):((Q,ld),(1,P*Q))`: row-major blocks of `P` rows by `Q` columns, in row-major order.
    ///
    /// ```
    /// # use layout_types::{matrix::*, typenum::{U2, U8}};
    /// assert_eq!(RowMajorBlockLinear::<U2, U8>::new(64).offset((5, 3))?, 139);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    RowMajorBlockLinear[P, Q] = Row, block(P, Q), ColumnMajorBlockLinear<Q, P>;
    Layout!(((type P, ?), (type Q, ?)):((type Q, ?), (1, type Area<P, Q>))) = |format, extent| by_transposing(format, extent)
}

/// [`RowMajor`] or [`ColumnMajor`], chosen at run time. See [`Major`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContiguousMatrix(usize, Major);

impl ContiguousMatrix {
    /// The format with this leading dimension.
    pub const fn new(leading_dimension: usize, major: Major) -> Self {
        Self(leading_dimension, major)
    }

    /// The format with the least leading dimension that holds a matrix with these (rows, columns).
    pub fn packed(extent: (usize, usize), major: Major) -> Result<Self, Error> {
        Ok(Self(Self(0, major).lines().packed(extent)?, major))
    }

    /// Which way its lines run.
    pub const fn major(self) -> Major {
        self.1
    }
}

impl Format for ContiguousMatrix {
    fn lines(self) -> Lines {
        Lines { major: self.1, block: (1, 1) }
    }
}

impl MatrixFormat for ContiguousMatrix {
    type Layout = Layout!((?, ?):(?, ?));
    type Transposed = Self;

    fn leading_dimension(self) -> usize {
        self.0
    }

    fn layout(self, extent: (usize, usize)) -> Result<Self::Layout, Error> {
        match self.1 {
            Major::Row => RowMajor::new(self.0).layout(extent)?.try_cast(),
            Major::Column => ColumnMajor::new(self.0).layout(extent)?.try_cast(),
        }
    }

    fn transposed(self) -> Self {
        Self(self.0, self.1.other())
    }
}

/// [`RowMajorInterleaved`] or [`ColumnMajorInterleaved`], with the order and the interleave chosen at run time.
///
/// ```
/// # use layout_types::matrix::*;
/// let format = GeneralMatrix::new(Major::Row, 40, 4);
/// assert_eq!((format.offset((7, 6))?, format.inverse(67)?), (67, (7, 6)));
/// # Ok::<(), layout_types::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GeneralMatrix {
    major: Major,
    leading_dimension: usize,
    interleave: u32,
}

impl GeneralMatrix {
    /// The format in which `interleave` rows or columns make a line. An interleave of 0 is refused where it is used.
    pub const fn new(major: Major, leading_dimension: usize, interleave: u32) -> Self {
        Self { major, leading_dimension, interleave }
    }

    /// The format with the least leading dimension that holds a matrix with these (rows, columns).
    pub fn packed(extent: (usize, usize), major: Major, interleave: u32) -> Result<Self, Error> {
        Ok(Self::new(major, Self::new(major, 0, interleave).lines().packed(extent)?, interleave))
    }

    /// Which way its lines run.
    pub const fn major(self) -> Major {
        self.major
    }

    /// The number of rows or columns in a line.
    pub const fn interleave(self) -> u32 {
        self.interleave
    }
}

impl Format for GeneralMatrix {
    fn lines(self) -> Lines {
        Lines { major: self.major, block: self.major.orient((1, self.interleave.into())) }
    }
}

impl MatrixFormat for GeneralMatrix {
    type Layout = Layout!(((?, ?), (?, ?)):((?, ?), (?, ?)));
    type Transposed = Self;

    fn leading_dimension(self) -> usize {
        self.leading_dimension
    }

    fn layout(self, extent: (usize, usize)) -> Result<Self::Layout, Error> {
        if self.major == Major::Row {
            return by_transposing(self, extent);
        }
        let ((rows, groups), interleave) = (self.lines().blocks(extent)?, self.interleave);
        try_layout!(((1, {rows}), ({interleave}, {groups})):((0, {interleave}), (1, {self.leading_dimension})))?
            .try_cast()
    }

    fn transposed(self) -> Self {
        Self { major: self.major.other(), ..self }
    }
}
