//! Plans: the few shapes and the swizzle from which a whole kernel follows.

mod built_in;
mod design;
mod limits;
mod quantised;
mod special;
mod tailored;

use std::fmt;
use std::marker::PhantomData;

pub(crate) use built_in::built_in;
pub(crate) use design::{BackEnd, Design, PlanSwizzle, SCALES_BYTES, SIMT_LANES, SIMT_VECTOR};
use layout_kernel::cuda::element::on_tensor_cores;
use layout_kernel::cuda::lower::{Mn, Mnk};
use layout_types::{Int, Swizzle, Tuple};
pub(crate) use limits::{LEAST_MMA_WARP_TILE, MAX_SHARED_BYTES};
use limits::{accepted, at_build};
pub(crate) use special::{ROW_LOADS, TINY_SIDE};
pub(crate) use tailored::Pattern;

use crate::cuda::{Arch, Dtype, Element};

/// How a kernel for A and B of type `T` divides its work. An invalid plan fails the build, naming the limit it breaks
/// and a fix.
///
/// A plan's `tile` is (BM, BN, BK, stages): a thread block computes BM x BN of C, and holds that many slices of A and B,
/// BK deep, in shared memory. Its `swizzle` acts on element offsets there. For `f32`, the two tensor-core plans compute
/// in tf32.
///
/// ```
/// use layout_gemm::cuda::{Arch, Dtype, Plan, Source};
/// use layout_gemm::{bf16, layout};
///
/// let plan = Plan::<bf16>::wgmma(layout!((128, 192, 64, 4)), layout!((2, 1, 1)), layout!((2, 1, 1)), layout!(Sw<3, 3, 3>));
/// assert_eq!(plan.to_string(), "wgmma (128,192,64,4) warpgroups (2,1,1) cluster (2,1,1) Sw<3,3,3>");
/// assert!(Source::new(Arch::Sm90a, Dtype::Bf16).plan(plan).emit()?.contains("m64n192k16"));
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Plan<T> {
    pub(crate) design: Design,
    element: PhantomData<fn(T)>,
}

/// The supertrait that seals [`Extents`].
pub trait Numbers<const COUNT: usize> {
    /// The integers, if all are static.
    const NUMBERS: Option<[i64; COUNT]>;
}

/// A flat tuple of `RANK` static integers, as `layout!((2, 1))` makes. This trait is sealed. See [`Plan`] for an example.
#[diagnostic::on_unimplemented(
    message = "this part of a plan must be a flat tuple of {RANK} integers",
    label = "not a tuple of {RANK} integers"
)]
pub trait Extents<const RANK: usize>: Numbers<RANK> {}

const fn all_static<const COUNT: usize>(integers: [Option<i64>; COUNT]) -> Option<[i64; COUNT]> {
    let mut numbers = [0; COUNT];
    let mut index = 0;
    while index < COUNT {
        let Some(number) = integers[index] else { return None };
        numbers[index] = number;
        index += 1;
    }
    Some(numbers)
}

macro_rules! extents {
    (@tuple) => { () };
    (@tuple $Head:ident $($Tail:ident)*) => { Tuple<$Head, extents!(@tuple $($Tail)*)> };
    ($($rank:literal: $($N:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($N: Int),*> Numbers<$rank> for extents!(@tuple $($N)*) {
            const NUMBERS: Option<[i64; $rank]> = all_static([$($N::STATIC),*]);
        }

        #[diagnostic::do_not_recommend]
        impl<$($N: Int),*> Extents<$rank> for extents!(@tuple $($N)*) {}
    )*};
}

extents! {
    2: A B;
    3: A B C;
    4: A B C D;
}

// These make a design from types, unless one of its integers is not static. The constructors that call them are never
// inlined, because in an optimised build a refusal would then lose the user's line.

const fn swizzle<Bits: Int, Base: Int, Shift: Int>() -> Option<PlanSwizzle> {
    let Some([bits, base, shift]) = all_static([Bits::STATIC, Base::STATIC, Shift::STATIC]) else { return None };
    Some(PlanSwizzle { bits, base, shift })
}

/// A design with no ping-pong, cluster or swizzle.
const fn plain(back_end: BackEnd, input: Dtype, [m, n, k, stages]: [i64; 4], [down, across]: [i64; 2]) -> Design {
    Design {
        back_end,
        input,
        tile: Mnk { m, n, k },
        stages,
        atom_grid: Mn::new(down, across),
        ping_pong_sides: 1,
        cluster: Mnk::new(1, 1, 1),
        swizzle: PlanSwizzle::NONE,
        reads_in_place: false,
        dequantises: false,
    }
}

const fn wgmma<
    T: Element,
    Tile: Extents<4>,
    Warpgroups: Extents<3>,
    Cluster: Extents<3>,
    Bits: Int,
    Base: Int,
    Shift: Int,
>() -> Option<Design> {
    let Some(tile) = Tile::NUMBERS else { return None };
    let Some([down, across, ping_pong_sides]) = Warpgroups::NUMBERS else { return None };
    let Some([m, n, k]) = Cluster::NUMBERS else { return None };
    let Some(swizzle) = swizzle::<Bits, Base, Shift>() else { return None };
    let plain = plain(BackEnd::Wgmma, on_tensor_cores(T::DTYPE), tile, [down, across]);
    Some(Design { ping_pong_sides, cluster: Mnk { m, n, k }, swizzle, ..plain })
}

const fn mma<T: Element, Tile: Extents<4>, Warps: Extents<2>, Bits: Int, Base: Int, Shift: Int>() -> Option<Design> {
    let Some(tile) = Tile::NUMBERS else { return None };
    let Some(warps) = Warps::NUMBERS else { return None };
    let Some(swizzle) = swizzle::<Bits, Base, Shift>() else { return None };
    Some(Design { swizzle, ..plain(BackEnd::Mma, on_tensor_cores(T::DTYPE), tile, warps) })
}

const fn simt<Tile: Extents<4>, Warps: Extents<2>>() -> Option<Design> {
    let Some(tile) = Tile::NUMBERS else { return None };
    let Some(warps) = Warps::NUMBERS else { return None };
    Some(plain(BackEnd::Simt, Dtype::F32, tile, warps))
}

impl<T: Element> Plan<T> {
    /// A plan for Hopper's TMA and `wgmma`. See [`Plan`] for an example.
    ///
    /// `warpgroups` is (down, across, teams). Two teams make the schedule that CUTLASS calls ping-pong: each takes every
    /// other tile, and runs its epilogue while the other team multiplies. `cluster` is (M, N, K): blocks along M share
    /// their loads of B, those along N share their loads of A, and those along K each multiply a part of K for one tile.
    #[inline(never)]
    pub fn wgmma<Tile: Extents<4>, Warpgroups: Extents<3>, Cluster: Extents<3>, Bits: Int, Base: Int, Shift: Int>(
        tile: Tile,
        warpgroups: Warpgroups,
        cluster: Cluster,
        swizzle: Swizzle<Bits, Base, Shift>,
    ) -> Self {
        let _ = (tile, warpgroups, cluster, swizzle);
        Self::of(at_build!(const { accepted(wgmma::<T, Tile, Warpgroups, Cluster, Bits, Base, Shift>()) }))
    }

    /// A plan for `cp.async` and `mma.sync`, which every GPU from `sm_80` on has. `warps` is (down, across).
    ///
    /// ```
    /// use layout_gemm::{cuda::Plan, f16, layout};
    ///
    /// let plan = Plan::<f16>::mma(layout!((128, 128, 32, 4)), layout!((2, 2)), layout!(Sw<2, 3, 3>));
    /// assert_eq!(plan.to_string(), "mma (128,128,32,4) warps (2,2) Sw<2,3,3>");
    /// ```
    #[inline(never)]
    pub fn mma<Tile: Extents<4>, Warps: Extents<2>, Bits: Int, Base: Int, Shift: Int>(
        tile: Tile,
        warps: Warps,
        swizzle: Swizzle<Bits, Base, Shift>,
    ) -> Self {
        let _ = (tile, warps, swizzle);
        Self::of(at_build!(const { accepted(mma::<T, Tile, Warps, Bits, Base, Shift>()) }))
    }

    /// The plans that products on this architecture choose from. On Hopper, a product of 16-bit types may also take a plan
    /// whose width is cut to its sizes, which is not listed.
    ///
    /// ```
    /// use layout_gemm::cuda::{Arch, Plan};
    ///
    /// assert!(Plan::<f64>::built_in(Arch::Sm80).iter().all(|plan| plan.to_string().starts_with("mma")));
    /// ```
    pub fn built_in(arch: Arch) -> Vec<Self> {
        let rounded = if T::DTYPE == Dtype::F32 { built_in(arch, Dtype::Tf32) } else { Vec::new() };
        built_in(arch, T::DTYPE).into_iter().chain(rounded).map(Self::of).collect()
    }

    fn of(design: Design) -> Self {
        Self { design, element: PhantomData }
    }
}

impl Plan<f32> {
    /// A plan for exact f32, without tensor cores. `warps` is (down, across). Shared memory is padded, not swizzled.
    ///
    /// ```
    /// use layout_gemm::{cuda::Plan, layout};
    ///
    /// assert_eq!(Plan::simt(layout!((128, 128, 8, 4)), layout!((4, 2))).to_string(), "simt (128,128,8,4) warps (4,2)");
    /// ```
    #[inline(never)]
    pub fn simt<Tile: Extents<4>, Warps: Extents<2>>(tile: Tile, warps: Warps) -> Self {
        let _ = (tile, warps);
        Self::of(at_build!(const { accepted(simt::<Tile, Warps>()) }))
    }
}

impl<T> fmt::Display for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.design.fmt(f)
    }
}
