//! Pairs of functions: `x` goes through layouts, and `x_by_hand` is the same arithmetic written out.
//!
//! The dependency is renamed, which the macros must not mind.

use renamed::prelude::*;

type RowMajor = Layout!((?, ?):(?, 1));
type Tiles = Layout!(zipped_divide((?, ?):(?, 1), <128, 64>));

macro_rules! pairs {
    ($($name:ident, $by_hand:ident $parameters:tt $(by $raw:tt)? -> $output:ty: $with_layouts:expr, $without:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub fn $name $parameters -> $output {
            $with_layouts
        }

        pairs!(@by_hand $by_hand [$($raw)? $parameters] $output: $without);
    )*};
    (@by_hand $name:ident [$parameters:tt $($unused:tt)?] $output:ty: $body:expr) => {
        #[unsafe(no_mangle)]
        pub fn $name $parameters -> $output {
            $body
        }
    };
}

pairs! {
    static_coordinate, static_coordinate_by_hand(i: usize, j: usize) -> i64:
        layout!((128, 64):(72, 1)).at((i, j)), (i * 72 + j) as i64;

    static_index, static_index_by_hand(i: usize) -> i64:
        layout!((4, (2, 3)):(2, (1, 8))).at(i), (i % 4 * 2 + i / 4 % 2 + i / 8 * 8) as i64;

    static_uneven_index, static_uneven_index_by_hand(i: usize) -> i64:
        layout!((3, 5, 7):(35, 7, 1)).at(i), (i % 3 * 35 + i / 3 % 5 * 7 + i / 3 / 5) as i64;

    derived, derived_by_hand(i: usize, j: usize, tile: usize) -> i64:
        layout!((256, 64):(64, 1)).zipped_divide(layout!(<16, 8>)).at(((i, j), tile)),
        (i * 64 + j + tile % 16 * 1024 + tile / 16 * 8) as i64;

    swizzled, swizzled_by_hand(i: usize, j: usize) -> i64:
        layout!(Sw<3, 3, 3> o (8, 64):(64, 1)).at((i, j)),
        { let offset = i * 64 + j; (offset ^ (offset >> 3 & 0x38)) as i64 };

    mixed, mixed_by_hand(matrix: &RowMajor, i: usize, j: usize) by (matrix: &[usize; 3], i: usize, j: usize) -> i64:
        matrix.at((i, j)), (i * matrix[2] + j) as i64;

    mixed_tiles, mixed_tiles_by_hand(tiles: &Tiles, i: usize, j: usize, m: usize, n: usize)
        by (tiles: &[usize; 4], i: usize, j: usize, m: usize, n: usize) -> i64:
        tiles.at(((i, j), (m, n))), (i * tiles[0] + j + m * tiles[2] + n * 64) as i64;

    mixed_slice, mixed_slice_by_hand(tiles: &Tiles, i: usize, j: usize) by (tiles: &[usize; 4], i: usize, j: usize) -> i64:
        tiles.get::<renamed::typenum::U0>().at((i, j)), (i * tiles[0] + j) as i64;

    view_trace, view_trace_by_hand(data: &[u32; 16]) -> u32:
        { let view = View::new(data, layout!((4, 4):(4, 1))).unwrap(); (0..4).fold(0, |sum, i| sum ^ view[(i, i)]) },
        data[0] ^ data[5] ^ data[10] ^ data[15];
}
