//! The five loops around the microkernel. Each cuts one dimension so that what it reuses stays in a cache.

use layout_types::prelude::*;
use layout_types::typenum::{U0, U1, U2};

use super::kernels::Kernel;
use super::microkernel::{Columns, Registers, Rows, Update, multiply_panels};
use super::pack::{Packed, Scratch, pack, packed_layout};
use super::sealed::Operands;
use super::simd::{Scalar, Simd};
use crate::product::{Matrix, extents, is_column_major};
use crate::{Gemm, Tiling};

/// (MC, NC, KC) as a layout, so that its modes can be picked.
fn blocks<K: Kernel>() -> impl Layout {
    make_layout(K::Blocks::default())
}

pub(super) fn multiply<K: Kernel>(simd: K::Simd, gemm: &Gemm, operands: Operands<'_, K::Scalar, K::Scalar, K::Scalar>) {
    let (alpha, beta) = (K::Scalar::from_f64(gemm.alpha), K::Scalar::from_f64(gemm.beta));
    // The microkernel stores rows, so a column-major C is computed as its transpose. From here on, B is N x K.
    let Operands { a, b, c } = operands;
    let (a, b, mut c) =
        if is_column_major(c.layout()) { (b.transposed(), a, c.transposed()) } else { (a, b.transposed(), c) };
    let ([m, n], [_, k]) = (extents(c.layout()), extents(a.layout()));
    if m == 0 || n == 0 {
        return;
    }
    if k == 0 || alpha == K::Scalar::ZERO {
        return scale(c, beta);
    }

    let blocks = blocks::<K>();
    let (a_block, b_block) = (blocks.select::<(U0, U2)>().shape(), blocks.select::<(U1, U2)>().shape());
    let c_block = blocks.take::<U0, U2>().shape();
    let counts = make_layout(ceil_div((m, n, k), blocks.shape()));
    let mut scratch = Scratch::take();
    // The first block is the largest.
    let (a_first, b_first) = (a.block(a_block, (0, 0)).cast(), b.block(b_block, (0, 0)).cast());
    let lengths =
        [packed_layout::<Rows<K>>(a_first.layout()).size(), packed_layout::<Columns<K>>(b_first.layout()).size()];
    let [a_buffer, b_buffer] = scratch.split(lengths);

    // Loop 5: MC rows of A and C.
    for row in 0..counts.get::<U0>().size() {
        // Loop 4: KC of the depth. The packed block of A stays in L3.
        for depth in 0..counts.get::<U2>().size() {
            let packed_a = pack::<K, Rows<K>>(simd, a.block(a_block, (row, depth)).cast(), a_buffer);
            let update = Update { alpha, beta: if depth == 0 { beta } else { K::Scalar::ONE } };
            // Loop 3: NC columns. The packed block of B stays in L2 or L3.
            for column in 0..counts.get::<U1>().size() {
                let packed_b = pack::<K, Columns<K>>(simd, b.block(b_block, (column, depth)).cast(), b_buffer);
                multiply_blocks::<K>(
                    simd,
                    &packed_a,
                    &packed_b,
                    c.reborrow().block(c_block, (row, column)).cast(),
                    update,
                );
            }
        }
    }
}

fn multiply_blocks<K: Kernel>(
    simd: K::Simd,
    a: &Packed<'_, K::Scalar, Rows<K>>,
    b: &Packed<'_, K::Scalar, Columns<K>>,
    mut c: ViewMut<'_, K::Scalar, Matrix>,
    update: Update<K::Scalar>,
) {
    let (a, b) = (a.scalars(), b.vectors::<K::Simd>());
    simd.enable(
        #[inline(always)]
        || {
            // Loop 2: MR rows. Their panel of A stays in L1.
            for row in 0..a.layout().get::<U2>().size() {
                let a_panel = a.slice((Keep, Keep, row));
                // Loop 1: NR columns. The tile of C is summed in registers.
                for column in 0..b.layout().get::<U2>().size() {
                    let tile = c.reborrow().tile(K::Tile::STATIC.shape(), (row, column));
                    multiply_panels::<K>(simd, a_panel, b.slice((Keep, Keep, column)), tile, update);
                }
            }
        },
    );
}

/// `C = beta * C`, without reading C if `beta` is 0.
fn scale<T: Scalar>(c: ViewMut<'_, T, Matrix>, beta: T) {
    let mut by_row = c.transposed();
    if beta == T::ZERO {
        by_row.fill(T::ZERO);
    } else if beta != T::ONE {
        by_row.iter_mut().for_each(|element| *element = beta * *element);
    }
}

pub(super) fn tiling<K: Kernel>() -> Tiling {
    let blocks = blocks::<K>();
    Tiling(vec![
        ("register tile (MR,NR)", K::Tile::STATIC.to_string()),
        ("  in vectors", Registers::<K>::STATIC.to_string()),
        ("cache blocks (MC,NC,KC)", blocks.shape().notation().to_string()),
        ("packed A (MR,KC,panel)", packed_layout::<Rows<K>>(blocks.select::<(U0, U2)>().cast()).to_string()),
        ("packed B (NR,KC,panel)", packed_layout::<Columns<K>>(blocks.select::<(U1, U2)>().cast()).to_string()),
    ])
}
