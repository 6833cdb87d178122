//! A blocked transpose, for any tile and any strides.
//!
//! `cargo run -p layout-types --example transpose`

use layout_types::Error;
use layout_types::prelude::*;

/// Writes the transpose of `from` to `to`, one `tile` at a time, so that each cache line is used whole while it is
/// at hand. A whole tile has static extents, and the compiler unrolls its copy.
pub fn transpose<T: Copy>(from: View<'_, T, impl Layout>, to: ViewMut<'_, T, impl Layout>, tile: impl Tree) {
    from.zip_tiles(to.transposed(), tile).for_each(|pair| match pair {
        Tile::Whole((from, to)) => copy(from, to),
        Tile::Edge((from, to)) => out_of_line(move || copy(from, to)),
    });
}

/// Keeps the rare edges from taking registers from the loop over whole tiles.
#[inline(never)]
fn out_of_line(work: impl FnOnce()) {
    work();
}

/// The transpose of a row-major matrix.
fn transposed(data: &[u32], rows: usize, columns: usize, tile: impl Tree) -> Result<Vec<u32>, Error> {
    let mut result = vec![0; data.len()];
    let from = View::new(data, try_layout!(({rows}, {columns}):({columns}, 1))?)?;
    transpose(from, ViewMut::new(&mut result, try_layout!(({columns}, {rows}):({rows}, 1))?)?, tile);
    Ok(result)
}

fn main() -> Result<(), Error> {
    let data: Vec<u32> = (0..15).collect();
    for row in transposed(&data, 3, 5, layout!((2, 2)))?.chunks(3) {
        println!("{row:2?}");
    }
    Ok(())
}

#[test]
fn every_tile_gives_the_transpose() {
    for (rows, columns) in [(0, 3), (1, 1), (7, 9), (16, 32), (33, 17)] {
        let data: Vec<u32> = (0..).take(rows * columns).collect();
        let expected: Vec<_> = (0..rows * columns).map(|index| data[index % rows * columns + index / rows]).collect();
        assert_eq!(transposed(&data, rows, columns, layout!((8, 8))).unwrap(), expected);
        assert_eq!(transposed(&data, rows, columns, layout!((16, 4))).unwrap(), expected);
        assert_eq!(transposed(&data, rows, columns, (3, 5)).unwrap(), expected);
    }
}
