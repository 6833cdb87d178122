//! Pairs of functions: `x` goes through layouts, and `x_by_hand` is the same arithmetic written out.
//!
//! The dependency is renamed, which the macros must not mind.

use renamed::Align64;
use renamed::prelude::*;
use renamed::typenum::{U0, U1, U2};

type RowMajor = Layout!((?, ?):(?, 1));
type Tiles = Layout!(zipped_divide((?, ?):(?, 1), <128, 64>));

#[repr(align(64))]
struct AlignedArray([f32; 128 * 128]);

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
        tiles.get::<U0>().at((i, j)), (i * tiles[0] + j) as i64;

    cast, cast_by_hand(matrix: &RowMajor, i: usize, j: usize) by (matrix: &[usize; 3], i: usize, j: usize) -> i64:
        matrix.cast::<Layout!((?, ?):(?, ?))>().at((i, j)), (i * matrix[2] + j) as i64;

    permuted, permuted_by_hand(matrix: &RowMajor, i: usize, j: usize) by (matrix: &[usize; 3], i: usize, j: usize) -> i64:
        matrix.select::<(U1, U0)>().group::<U0, U2>().flatten().at((j, i)), (i * matrix[2] + j) as i64;

    transposed, transposed_by_hand(view: &View<'_, u32, RowMajor>, i: usize, j: usize)
        by (matrix: &[usize; 3], i: usize, j: usize) -> i64:
        view.transposed().layout().at((j, i)), (i * matrix[2] + j) as i64;

    view_trace, view_trace_by_hand(data: &[u32; 16]) -> u32:
        { let view = View::new(data, layout!((4, 4):(4, 1))).unwrap(); (0..4).fold(0, |sum, i| sum ^ view[(i, i)]) },
        data[0] ^ data[5] ^ data[10] ^ data[15];

    as_slice, as_slice_by_hand(row: View<'_, u32, Layout!(4:1)>) by (row: &[u32; 4]) -> u32:
        row.as_slice().unwrap()[3], row[3];

    thread_of_an_mma, thread_of_an_mma_by_hand(data: &[u32; 128], thread: u8) -> u32:
        {
            let thread = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN)).get_slice(usize::from(thread % 32));
            thread.partition_C(View::new(data, layout!((16, 8):(9, 1)).make_layout_like()).unwrap())[3]
        },
        { let thread = usize::from(thread % 32); data[(thread / 4 + 8) * 8 + thread % 4 * 2 + 1] };

    tile_copy, tile_copy_by_hand(from: &[f32; 128], to: &mut [f32; 32]) -> ():
        copy(
            View::new(from, layout!((8, 16):(16, 1))).unwrap().local_tile(layout!((4, 8)), layout!((1, 1))),
            ViewMut::new(to, layout!(((2, 2), 8):((8, 16), 1))).unwrap(),
        ),
        (0..4).for_each(|row| to[8 * row..][..8].copy_from_slice(&from[16 * (row + 4) + 8..][..8]));

    tile_axpby, tile_axpby_by_hand(x: &[f32; 32], y: &mut [f32; 40]) -> ():
        axpby(2.0, View::new(x, layout!((4, 8):(8, 1))).unwrap(), 3.0, ViewMut::new(y, layout!((4, 8):(10, 1))).unwrap()),
        (0..4).for_each(|i| (0..8).for_each(|j| y[10 * i + j] = 2.0 * x[8 * i + j] + 3.0 * y[10 * i + j]));

    swizzled_fill, swizzled_fill_by_hand(data: &mut [u32; 64]) -> ():
        ViewMut::new(data, layout!(Sw<2, 2, 2> o (4, 8):(16, 1))).unwrap().fill(7),
        (0..8).for_each(|run| { let start = run / 2 * 16 + run % 2 * 4; data[start ^ (start >> 2 & 12)..][..4].fill(7) });

    large_fragment, large_fragment_by_hand(work: fn(&mut [f32])) -> ():
        work(Fragment::new(layout!((128, 128):(1, 128)), 0.0).as_mut_slice()), work(&mut [0.0; 128 * 128]);

    aligned_fragment, aligned_fragment_by_hand(work: fn(&mut [f32])) -> ():
        work(Fragment::new(layout!((128, 128):(1, 128)), 0.0).aligned::<Align64>().as_mut_slice()),
        work(&mut AlignedArray([0.0; 128 * 128]).0);

    masked_load_inside, masked_load_inside_by_hand(from: &[f32; 160], to: &mut [f32; 32]) -> ():
        View::new(from, layout!((16, 10):(1, 16))).unwrap().load_masked(
            layout!(ArithTuple(8, 4) o (8, 4):(1@0, 1@1)),
            ViewMut::new(to, layout!((8, 4):(1, 8))).unwrap(),
            0.0,
        ),
        (0..4).for_each(|column| to[8 * column..][..8].copy_from_slice(&from[16 * (column + 4) + 8..][..8]));

    masked_store_inside, masked_store_inside_by_hand(from: &[f32; 32], to: &mut [f32; 160]) -> ():
        ViewMut::new(to, layout!((16, 10):(1, 16))).unwrap().store_masked(
            layout!(ArithTuple(8, 4) o (8, 4):(1@0, 1@1)),
            View::new(from, layout!((8, 4):(1, 8))).unwrap(),
        ),
        (0..4).for_each(|column| to[16 * (column + 4) + 8..][..8].copy_from_slice(&from[8 * column..][..8]));

    unfolding_copy, unfolding_copy_by_hand(from: &[f32; 60], to: &mut [f32; 32]) -> ():
        copy(
            View::new(from, layout!(((4, 2), (2, 2)):((1, 6), (30, 12)))).unwrap(),
            ViewMut::new(to, layout!((8, 4):(1, 8))).unwrap(),
        ),
        (0..8).for_each(|run| {
            to[4 * run..][..4].copy_from_slice(&from[run % 2 * 6 + run / 2 % 2 * 30 + run / 4 * 12..][..4]);
        });
}
