//! Transposes, which move whole squares of vectors and then the edges.

use super::{cpus, strided};
use crate::prelude::*;

#[test]
fn a_transpose_keeps_every_bit_and_leaves_the_gaps() {
    const GAP: i32 = 7;
    let kernel = Kernel::new(|y: Out<i32, 40, 48>, x: In<i32>| {
        let [i, j, _] = y.position();
        y.store(x.tiles::<48, 40>(0).load(j, i).t());
    })
    .unwrap();
    // As floats, these are signalling NaNs.
    let element = |row: usize, column: usize| 0x7f80_0001 + (1000 * row + column) as i32;
    for [rows, columns] in [[48, 40], [96, 80], [32, 16], [67, 59], [3, 45], [50, 2]] {
        let x: Vec<_> = (0..rows * columns).map(|at| element(at / columns, at % columns)).collect();
        let pitch = rows + 1;
        let transposed = |at: usize| if at % pitch < rows { element(at % pitch, at / pitch) } else { GAP };
        let expected: Vec<_> = (0..columns * pitch).map(transposed).collect();
        for cpu in cpus() {
            let mut y = vec![GAP; expected.len()];
            let output = ViewMut::new(&mut y, strided([columns, rows], [pitch, 1])).unwrap();
            kernel.run(&cpu, (output, View::new(&x, strided([rows, columns], [columns, 1])).unwrap())).unwrap();
            assert_eq!(y, expected, "{rows}x{columns} on {cpu:?}");
        }
    }
}
