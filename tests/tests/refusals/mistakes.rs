// Each marked line holds one mistake, and after the mark some words of its message. The compiler prints a message
// only once, so no two are the same.
#![allow(unused_must_use, path_statements)]

use layout_types::atoms::{CopyAtom, MmaAtom, SimtEpilogue, TiledCopy, TiledMma};
use layout_types::matrix::{ColumnMajorBlockLinear, RowMajorInterleaved};
use layout_types::prelude::*;
use layout_types::typenum::*;
use layout_types::{Basis, Dyn, Swizzle, Swizzled, Tuple, Width};

type Matrix = Layout!((4, 6):(6, 1));
type Unlawful<N> = Layout!(composition(type Matrix, type N:3));
type Ones = Layout!((1, 1, 1));
type Single = Layout!((1, 1):(0, 0));
type Atom<Threads> = MmaAtom<(Ones, Threads, Single, Single, Single)>;
type Mma = Layout!(make_tiled_mma(SM80_8x8x4_F64F64F64F64_TN));

#[inline(never)]
pub fn layouts(matrix: Matrix, rows: usize) {
    layout!((4, 10):(10, 1)).composition(layout!(4:3)); //~ cannot compose (4,10):(10,1) with 4:3
    composition(matrix, layout!(5:3)); //~ cannot compose (4,6):(6,1) with 5:3
    layout!(composition({ matrix }, 7:3)); //~ cannot compose (4,6):(6,1) with 7:3
    layout!((4, { rows }):(6, 1)).composition(layout!((4, 2, 2))); //~ cannot compose (4,?):(6,1)
    complement(layout!((4, 2):(1, 2))); //~ (4,2):(1,2)
    shape_div(layout!((4, 6)), layout!(3)); //~ (4,6)
    matrix.at((1, 2, 3)); //~ (4,6):(6,1)
    matrix.contains((1, (2, 3))); //~ (4,6):(6,1)
    matrix.get::<U2>(); //~ (4,6):(6,1)
    matrix.extents::<3>(); //~ has 2 modes, but the array has 3 items
    matrix.slice((1, Keep, 2)); //~ (4,6):(6,1)
    slice((Keep, 1, 2), matrix); //~ (4,6):(6,1)
    matrix.slice_and_offset((1, 2, Keep)); //~ (4,6):(6,1)
    matrix.cast::<Layout!((4, 6):(1, 4))>(); //~ (4,6):(1,4)
    matrix.try_cast::<Unlawful<U4>>(); //~ cannot compose (4,6):(6,1) with 4:3
    make_identity_layout(layout!((2, 3))).offsets(); //~ 1@0
    make_identity_layout(layout!((2, 4))).span(); //~ 1@0
    layout!(Sw<1, 0, 1>).composition(layout!(Sw<1, 0, 2> o 0 o 8:1)); //~ swizzle
}

#[inline(never)]
pub fn types_named_by_hand() {
    <Layout!((?, 6):(6, 1))>::default(); //~ has run-time integers
    Unlawful::<U6>::default(); //~ cannot compose (4,6):(6,1) with 6:3
    layout_types::Mode::<N2, U1>::default(); //~ -2
    layout_types::Mode::<Exp<U2, U64>, U1>::default(); //~ 64 bits
    layout_types::Mode::<U2, Basis<U1, N1>>::default(); //~ @
    Swizzle::<U2, U0, U1>::default(); //~ Sw<2,0,1>
    Swizzled::<Swizzle<U1, U1, N60>, U0, Layout!(4:1)>::default(); //~ Sw<1,1,-60>
    Tuple::<U1, U2>::default(); //~ tuple
    MmaAtom::<(U1, U2)>::default(); //~ atom
    TiledMma::<(U1, U2, U3)>::default(); //~ make_tiled_mma
    TiledMma::<(Atom<Layout!(4:1)>, Layout!((1, 1, 1):(0, 0, 0)), Ones)>::default(); //~ for 4 threads
    TiledMma::<(Atom<Layout!(1:0)>, Layout!((1, 1, 1, 2):(0, 0, 0, 1)), Ones)>::default(); //~ three modes
    CopyAtom::<(Matrix, Matrix)>::default(); //~ atom
    TiledCopy::<()>::default(); //~ copy
    layout!(Sw<1, 0, 1> o 0 o 4:1).cast::<Swizzled<Swizzle<Dyn, U0, U1>, U0, Layout!(4:1)>>(); //~ Sw<?,0,1>
    layout!(4:1@1).cast::<layout_types::Mode<U4, Basis<U1, Dyn>>>(); //~ 1@?
    RowMajorInterleaved::<U0>::new(8); //~ blocks of 0 by 1
    ColumnMajorBlockLinear::<U2, Dyn>::packed((8, 8)); //~ blocks of 2 by ?
}

#[inline(never)]
pub fn making_views(data: &mut [f32]) {
    View::new(data, make_identity_layout(layout!((3, 2)))); //~ 1@0
    View::with_origin(data, 1, make_identity_layout(layout!((3, 3)))); //~ 1@0
    ViewMut::new(data, make_identity_layout(layout!((3, 4)))); //~ 1@0
    ViewMut::with_origin(data, 1, make_identity_layout(layout!((3, 5)))); //~ 1@0
}

#[inline(never)]
pub fn views(view: View<'_, f32, Matrix>) {
    view[(1, 2, 3, 4)]; //~ (4,6):(6,1)
    view[layout!((4, 0))]; //~ (4,6):(6,1)
    view.get((1,)); //~ (4,6):(6,1)
    view.slice((layout!(4), Keep)); //~ (4,6):(6,1)
    view.cast::<Layout!((6, 4):(?, ?))>(); //~ (6,4):(?,?)
    view.try_cast::<Unlawful<U8>>(); //~ cannot compose (4,6):(6,1) with 8:3
    view.zipped_divide(layout!((3, 3))); //~ (4,6):(6,1)
    logical_divide(view, layout!((4, 4))); //~ (4,6):(6,1)
    view.window(layout!((5, 2)), (0, 0)); //~ (4,6):(6,1)
    local_tile(view, layout!((2, 2)), layout!((2, 0))); //~ (4,6):(6,1)
    view.tile(layout!((2, 2, 2)), 0); //~ (4,6):(6,1)
    view.tiles(layout!((2, 2, 3))); //~ (4,6):(6,1)
    view.block((2, 2, 2), 0); //~ (4,6):(6,1)
    view.blocks((2, 2, 2)); //~ (4,6):(6,1)
    view.local_partition(layout!((8, 32):(16, 1)), 0); //~ (8,32):(16,1)
    view.partitions(layout!((2, 2):(1, 1))); //~ (2,2):(1,1)
    view.recast::<[f32; 4]>(); //~ (4,6):(6,1)
}

#[inline(never)]
pub fn mutable_views(mut view: ViewMut<'_, f32, Matrix>, other: View<'_, f32, Layout!((4, 5):(5, 1))>) {
    view[((1, 2), 3)]; //~ (4,6):(6,1)
    view[layout!((0, 6))] = 1.0; //~ (4,6):(6,1)
    view.get(((1, 2), 3, 4)); //~ (4,6):(6,1)
    view.get_mut((1, (2, 3), 4)); //~ (4,6):(6,1)
    view.reborrow().composition(layout!((2, 2):(1, 0))); //~ (2,2):(1,0)
    view.reborrow().slice((Keep, layout!(6))); //~ (4,6):(6,1)
    view.reborrow().recast::<[f32; 5]>(); //~ (4,6):(6,1)
    other.zip_tiles(view, layout!((2, 2))); //~ (4,5):(5,1)
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Misstated<Bits>(u8, core::marker::PhantomData<Bits>);

impl<Bits: Int> Width for Misstated<Bits> {
    type Bits = Bits;
}

// SAFETY: it is a byte.
unsafe impl<Bits: Int> bytemuck::Zeroable for Misstated<Bits> {}
// SAFETY: as above.
unsafe impl<Bits: Int> bytemuck::Pod for Misstated<Bits> {}

#[inline(never)]
pub fn widths(mut view: ViewMut<'_, f32, Matrix>) {
    view.as_view().recast::<Misstated<U32>>(); //~ a type of 8 bits states a `Width` of 32
    view.as_view().try_recast::<Misstated<U16>>(); //~ a type of 8 bits states a `Width` of 16
    view.reborrow().try_recast::<Misstated<Dyn>>(); //~ a type of 8 bits states a `Width` of ?
}

#[inline(never)]
pub fn atoms(mma: Mma, view: View<'_, f64, Matrix>, fragments: &mut [Fragment<f64, Layout!((2, 1, 1):(1, 0, 0))>]) {
    register_tile(layout!(6), layout!(12), layout!(8)); //~ 12
    mma.get_slice(0).partition_C(view); //~ (4,6):(6,1)
    mma.partitions_A(view.transposed()); //~ (6,4):(1,6)
    mma.gemm(&fragments.to_vec(), &fragments.to_vec(), fragments); //~ this atom takes the shapes (1,M,K), (1,N,K) and (2,M,N)
    make_tiled_mma(layout!(UniversalFMA<f32>), layout!((2, 2):(1, 4))).thread_count(); //~ threads
    layout!(SM75_U32x1_LDSM_N).recast::<u64>(); //~ 64
}

#[inline(never)]
pub fn tiled_copies(from: &[View<'_, f32, Layout!(4:1)>], to: &mut [ViewMut<'_, f32, Layout!(6:1)>]) {
    let tiled = layout!(make_tiled_copy(Copy_Atom<UniversalCopy<u64>, f32>, 32:1, 2:1));
    tiled.copy(from, to); //~ cannot copy 4:1 to 6:1 with an atom that reads 2 values and writes 2
}

#[inline(never)]
pub fn epilogues(rows: usize) {
    SimtEpilogue::new(layout!((4, 8):(8, 1)), layout!(48), layout!(4)).iterator(64, 0); //~ covers 32 columns
    SimtEpilogue::new(layout!((4, 8):(8, 1)), layout!(20), layout!(1)).iterator(64, 0); //~ does not divide 20
    SimtEpilogue::new(layout!((2, 2, 8):(1, 2, 4)), layout!(32), layout!(1)).fragment(0); //~ the lanes (2,2,8):(1,2,4)
    SimtEpilogue::new(layout_types::Nil, layout!(32), layout!(1)).thread_values(); //~ the lanes ():()
    SimtEpilogue::new(layout!((4, 8):(8, 1)), N8::new(), layout!(1)).thread_values(); //~ cannot have -8 columns
    SimtEpilogue::new(layout!(({ rows }, 8):(8, 1)), layout!(32), layout!(1)).thread_values(); //~ the lanes (?,8):(8,1)
    SimtEpilogue::new(layout!((4, 8):(4, 1)), layout!(32), layout!(1)).iterator(64, 0); //~ (4,8):(4,1)
}

#[inline(never)]
pub fn copies(four: View<'_, i32, Layout!(4:1)>, matrix: View<'_, i32, Layout!((2, 3):(1, 2))>, data: &mut [i32]) {
    let mut all = ViewMut::new(data, layout!(16:1)).unwrap();
    copy(four, all.reborrow().window(layout!(5), 0)); //~ 5:1
    copy_if(|_| true, four, all.reborrow().window(layout!(6), 0)); //~ 6:1
    zip_each(four, all.reborrow().window(layout!(7), 0), |from, to| *to += from); //~ 7:1
    axpby(2, four, 1, all.reborrow().window(layout!(8), 0)); //~ 8:1
    let mut six = all.window(layout!(6), 0);
    matrix.load_masked(make_identity_tensor(layout!((2, 2))), six.reborrow(), 0); //~ (2,2)
    four.load_masked(make_identity_tensor(layout!((2, 3))), six.reborrow(), 0); //~ 4:1
    six.store_masked(make_tensor(layout!(5:1)), four); //~ 5:1
    six.fill_with(|[row, column]| (row + column) as i32); //~ 6:1 has 1 mode
}

#[inline(never)]
pub fn fragments(any: View<'_, i32, Layout!(?:1)>, matrix: View<'_, f64, Layout!((?, 8):(8, 1))>, mma: Mma) {
    Fragment::new(layout!(({ 4 }, 2):(1, 4)), 0); //~ (?,2):(1,4): it has run-time integers
    Fragment::new(layout!(4:-1), 0); //~ the offset -3
    Fragment::new(layout!((2, 2):(1, 1)), 0); //~ its modes overlap
    Fragment::new(layout!(Sw<1, 0, 1> o 1 o 2:1), 0); //~ Sw<1,0,1>
    Fragment::<i32, Layout!(?:1)>::filled(0); //~ ?:1
    Fragment::<i32, Layout!(4:?)>::default(); //~ 4:?
    any.make_fragment(0); //~ like ?:1: it has a run-time extent
    matrix.to_fragment(); //~ (?,8):(8,1)
    mma.get_slice(0).partition_fragment_C::<f64, _>(&matrix); //~ run-time
    Fragment::new(layout!((2, 3):(1, 2)), 0)[layout!((1, 3))]; //~ 3 is not below 3
    Fragment::new(layout!((2, 3):(1, 2)), 0)[layout!(6)] = 1; //~ 6 is not below 6
    SimtEpilogue::new(layout!((4, 8):(8, 1)), Dyn(32), layout!(1)).fragment(0); //~ a run-time number of columns
}

#[inline(never)]
pub fn coordinates() {
    make_identity_tensor((2, 3)).iter::<3>(); //~ 3
    make_identity_tensor((2, 3)).iter_signed::<1>(); //~ 1
    make_identity_tensor((2, 3)).offsets(); //~ coordinates
    layout!(ArithTuple(-1, -1) o (2, 2):(1@0, 1@1)).iter::<2>(); //~ iter_signed
}
