//! Parameters whose type of float is chosen while a kernel is recorded. A kernel sees their tiles as `f32`.

use layout_kernel::Dtype;
use layout_kernel::erased::Parameters;
use layout_kernel::prelude::*;

/// Evaluates `$body` with `$E` as the float that `$dtype` stands for.
macro_rules! with_float {
    ($dtype:expr, $E:ident => $body:expr) => {
        match $dtype {
            Dtype::F16 => {
                type $E = f16;
                $body
            }
            Dtype::Bf16 => {
                type $E = bf16;
                $body
            }
            _ => {
                type $E = f32;
                $body
            }
        }
    };
}
pub(crate) use with_float;

/// Defines an enum of one kind of parameter, for each float.
macro_rules! of_any_float {
    ($Name:ident = $Parameter:ident $(<$M:ident>)?) => {
        #[derive(Clone, Copy)]
        pub(crate) enum $Name$(<const $M: usize>)? {
            F16($Parameter<f16 $(, $M)?>),
            Bf16($Parameter<bf16 $(, $M)?>),
            F32($Parameter<f32 $(, $M)?>),
        }

        impl$(<const $M: usize>)? $Name$(<$M>)? {
            #[track_caller]
            pub(crate) fn declare(parameters: &mut Parameters, dtype: Dtype) -> Self {
                match dtype {
                    Dtype::F16 => Self::F16(parameters.declare()),
                    Dtype::Bf16 => Self::Bf16(parameters.declare()),
                    _ => Self::F32(parameters.declare()),
                }
            }
        }
    };
}

of_any_float!(FloatIn = In);
of_any_float!(FloatOut = OutRows<M>);

/// Evaluates `$body` with the typed parameter in `$any`.
macro_rules! typed {
    ($any:expr, $parameter:ident => $body:expr) => {
        match $any {
            Self::F16($parameter) => $body,
            Self::Bf16($parameter) => $body,
            Self::F32($parameter) => $body,
        }
    };
}

impl FloatIn {
    pub(crate) fn columns(self) -> Index {
        typed!(self, x => x.columns())
    }

    /// Tile `(i, j)` of the first matrix.
    #[track_caller]
    pub(crate) fn load<const M: usize, const N: usize>(self, i: Index, j: Index, padding: f32) -> Mat<f32, M, N> {
        typed!(self, x => x.tiles(0).padded(padding).load(i, j).cast())
    }

    #[track_caller]
    pub(crate) fn load_at<const M: usize, const N: usize>(self, [row, column, matrix]: [Index; 3]) -> Mat<f32, M, N> {
        typed!(self, x => x.tiles(matrix).load_at(row, column).cast())
    }

    #[track_caller]
    pub(crate) fn row<const N: usize>(self, j: Index) -> Row<f32, N> {
        typed!(self, x => x.row(j).cast())
    }

    #[track_caller]
    pub(crate) fn gather<const M: usize, const N: usize>(self, rows: Col<i32, M>, j: Index) -> Mat<f32, M, N> {
        typed!(self, x => x.tiles(0).gather(rows, j).cast())
    }
}

impl<const M: usize> FloatOut<M> {
    pub(crate) fn position(self) -> [Index; 3] {
        typed!(self, y => y.position())
    }

    pub(crate) fn columns(self) -> Index {
        typed!(self, y => y.columns())
    }

    #[track_caller]
    pub(crate) fn load<const N: usize>(self, j: Index, padding: f32) -> Mat<f32, M, N> {
        typed!(self, y => y.load_padded(j, padding).cast())
    }

    /// Gives the tile as it was rounded.
    #[track_caller]
    pub(crate) fn store<const N: usize>(self, j: Index, tile: Mat<f32, M, N>) -> Mat<f32, M, N> {
        typed!(self, y => {
            let rounded = tile.cast();
            y.store(j, rounded);
            rounded.cast()
        })
    }
}
