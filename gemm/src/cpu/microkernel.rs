//! One register tile: a panel of A times a panel of B, summed in vectors and then merged into C.

use layout_types::prelude::*;
use layout_types::results::{Get, Size, Upcast};
use layout_types::typenum::{U0, U1};

use super::kernels::Kernel;
use super::simd::{CACHE_LINE, Scalar, Simd};

type Lanes<K> = <<K as Kernel>::Simd as Simd<<K as Kernel>::Scalar>>::Lanes;
type Array<K> = <<K as Kernel>::Simd as Simd<<K as Kernel>::Scalar>>::Array;
type Vector<K> = <<K as Kernel>::Simd as Simd<<K as Kernel>::Scalar>>::Vector;

/// MR.
pub(super) type Rows<K> = Size<Get<<K as Kernel>::Tile, U0>>;
/// NR.
pub(super) type Columns<K> = Size<Get<<K as Kernel>::Tile, U1>>;
/// The tile in vectors: (MR, NR / lanes).
pub(super) type Registers<K> = Upcast<<K as Kernel>::Tile, Lanes<K>>;
/// One row of that.
type Row<K> = Get<Registers<K>, U1>;

/// B streams in from L2 or L3, and is asked for this many steps of the depth before its use.
const STEPS_AHEAD: usize = 8;

/// `C = alpha * sums + beta * C`.
#[derive(Clone, Copy)]
pub(super) struct Update<T> {
    pub(super) alpha: T,
    pub(super) beta: T,
}

/// Updates a tile of C from the panels `a`, (MR, depth), and `b`, (NR / lanes, depth).
#[inline(always)]
pub(super) fn multiply_panels<K: Kernel>(
    simd: K::Simd,
    a: View<'_, K::Scalar, impl Layout>,
    b: View<'_, Array<K>, impl Layout>,
    c: Tile<ViewMut<'_, K::Scalar, impl Layout>, ViewMut<'_, K::Scalar, impl Layout>>,
    update: Update<K::Scalar>,
) {
    if let Tile::Whole(c) = &c {
        for row in 0..Get::<K::Tile, U0>::SIZE {
            for vector in 0..Row::<K>::SIZE {
                simd.prefetch(&raw const c[(row, vector * size_of::<Array<K>>() / size_of::<K::Scalar>())]);
            }
            simd.prefetch(&raw const c[(row, Get::<K::Tile, U1>::SIZE - 1)]);
        }
    }
    let sums = sum::<K>(simd, a, b);
    match c {
        Tile::Whole(c) if c.layout().at((0, 1)) == 1 => merge::<K>(simd, &sums, c, update),
        Tile::Whole(c) => merge_through_scratch::<K>(simd, sums, c, update),
        Tile::Edge(c) => merge_through_scratch::<K>(simd, sums, c, update),
    }
}

#[inline(always)]
fn sum<K: Kernel>(
    simd: K::Simd,
    a: View<'_, K::Scalar, impl Layout>,
    b: View<'_, Array<K>, impl Layout>,
) -> Fragment<Vector<K>, Registers<K>> {
    let depth = a.layout().get::<U1>().size();
    // With this known, no index below needs a check.
    assert!(b.layout().get::<U1>().size() == depth);
    let mut sums = Fragment::filled(simd.splat(K::Scalar::ZERO));
    let mut right = Fragment::<_, Row<K>>::filled(simd.splat(K::Scalar::ZERO));
    for step in 0..depth {
        for vector in 0..Row::<K>::SIZE {
            right[vector] = simd.load(&b[(vector, step)]);
            if (vector * size_of::<Array<K>>()).is_multiple_of(CACHE_LINE) {
                simd.prefetch(b.as_ptr().wrapping_offset(b.layout().at((vector, step + STEPS_AHEAD)) as isize).cast());
            }
        }
        for row in 0..Get::<K::Tile, U0>::SIZE {
            let left = simd.splat(a[(row, step)]);
            for vector in 0..Row::<K>::SIZE {
                sums[(row, vector)] = simd.mul_add(left, right[vector], sums[(row, vector)]);
            }
        }
    }
    sums
}

/// Merges the sums into a whole tile whose rows are consecutive elements.
#[inline(always)]
fn merge<K: Kernel>(
    simd: K::Simd,
    sums: &Fragment<Vector<K>, Registers<K>>,
    mut c: ViewMut<'_, K::Scalar, impl Layout>,
    update: Update<K::Scalar>,
) {
    let (alpha, beta) = (simd.splat(update.alpha), simd.splat(update.beta));
    for row in 0..Get::<K::Tile, U0>::SIZE {
        let targets =
            K::Simd::arrays_mut(c.reborrow().slice((row, Keep)).into_slice().expect("the row is consecutive"));
        for (vector, target) in targets.iter_mut().enumerate() {
            let scaled = simd.mul(alpha, sums[(row, vector)]);
            simd.store(
                target,
                if update.beta == K::Scalar::ZERO { scaled } else { simd.mul_add(beta, simd.load(target), scaled) },
            );
        }
    }
}

/// Every edge and every other stride comes here, and gets the same arithmetic as the rest of C.
#[inline(always)]
fn merge_through_scratch<K: Kernel>(
    simd: K::Simd,
    sums: Fragment<Vector<K>, Registers<K>>,
    c: ViewMut<'_, K::Scalar, impl Layout>,
    update: Update<K::Scalar>,
) {
    let shape = c.layout().shape();
    let mut scratch = Fragment::<_, K::Tile>::filled(K::Scalar::ZERO);
    if update.beta != K::Scalar::ZERO {
        copy(c.as_view(), scratch.view_mut().block(shape, (0, 0)));
    }
    merge::<K>(simd, &sums, scratch.view_mut(), update);
    copy(scratch.view().block(shape, (0, 0)), c);
}
