//! Plans: the few shapes and the swizzle from which a whole kernel follows.

mod built_in;
mod limits;

use std::fmt;
use std::marker::PhantomData;

pub(crate) use built_in::built_in;
use layout_kernel::cuda::element::{on_tensor_cores, per_vector};
use layout_types::{Int, Swizzle, Tuple};
pub(crate) use limits::{MAX_SHARED_BYTES, SIMT_LANES, SIMT_VECTOR, WARP, WARPGROUP};
use limits::{accepted, at_build};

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

/// The instructions that multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BackEnd {
    /// TMA and `wgmma`.
    Wgmma,
    /// `cp.async`, `ldmatrix` and `mma.sync`.
    Mma,
    /// `cp.async` and fused multiply-adds.
    Simt,
}

/// A plan with its element type as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Design {
    pub(crate) back_end: BackEnd,
    pub(crate) input: Dtype,
    /// BM, BN, BK and the number of stages.
    pub(crate) tile: [i64; 4],
    /// The warps, or for `wgmma` the warpgroups, down and across a tile. Together they are a team.
    pub(crate) units: [i64; 2],
    /// Teams in a block. They take tiles in turn, so that one multiplies while the other stores.
    pub(crate) teams: i64,
    /// Blocks of a cluster along M, N and K.
    pub(crate) cluster: [i64; 3],
    /// Bits, base and shift.
    pub(crate) swizzle: [i64; 3],
}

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
    let Some([down, across, teams]) = Warpgroups::NUMBERS else { return None };
    let Some(cluster) = Cluster::NUMBERS else { return None };
    let Some(swizzle) = all_static([Bits::STATIC, Base::STATIC, Shift::STATIC]) else { return None };
    let plain = Design::plain(BackEnd::Wgmma, on_tensor_cores(T::DTYPE), tile, [down, across]);
    Some(Design { teams, cluster, swizzle, ..plain })
}

const fn mma<T: Element, Tile: Extents<4>, Warps: Extents<2>, Bits: Int, Base: Int, Shift: Int>() -> Option<Design> {
    let Some(unswizzled) = simt::<Tile, Warps>() else { return None };
    let Some(swizzle) = all_static([Bits::STATIC, Base::STATIC, Shift::STATIC]) else { return None };
    Some(Design { back_end: BackEnd::Mma, input: on_tensor_cores(T::DTYPE), swizzle, ..unswizzled })
}

const fn simt<Tile: Extents<4>, Warps: Extents<2>>() -> Option<Design> {
    let Some(tile) = Tile::NUMBERS else { return None };
    let Some(warps) = Warps::NUMBERS else { return None };
    Some(Design::plain(BackEnd::Simt, Dtype::F32, tile, warps))
}

impl<T: Element> Plan<T> {
    /// A plan for Hopper's TMA and `wgmma`. See [`Plan`] for an example.
    ///
    /// `warpgroups` is (down, across, teams). With two teams, each takes every other tile, and stores one while the other
    /// team multiplies. `cluster` is (M, N, K): blocks along M share their loads of B, those along N their loads of A,
    /// and those along K each sum a part of one tile.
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

    /// The plans that products on this architecture choose from.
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

impl Design {
    const fn plain(back_end: BackEnd, input: Dtype, tile: [i64; 4], units: [i64; 2]) -> Self {
        Self { back_end, input, tile, units, teams: 1, cluster: [1; 3], swizzle: [0; 3] }
    }

    /// The same bytes in shared memory, as elements of another type.
    pub(crate) fn recast(self, input: Dtype) -> Self {
        let ([rows, columns, depth, stages], [bits, _, shift]) = (self.tile, self.swizzle);
        let tile = [rows, columns, depth * self.input.bytes() / input.bytes(), stages];
        Self { input, tile, swizzle: [bits, per_vector(input).ilog2().into(), shift], ..self }
    }

    /// The threads that issue one instruction together.
    pub(crate) const fn unit_threads(&self) -> i64 {
        if let BackEnd::Wgmma = self.back_end { WARPGROUP } else { WARP }
    }

    pub(crate) const fn team_threads(&self) -> i64 {
        self.units[0] * self.units[1] * self.unit_threads()
    }

    /// The warpgroups that multiply, in a `wgmma` plan.
    pub(crate) const fn consumers(&self) -> i64 {
        self.units[0] * self.units[1] * self.teams
    }

    /// With several consumers, the producer is a whole warpgroup, so that it can give them its registers.
    pub(crate) const fn threads(&self) -> i64 {
        match (self.back_end, self.consumers()) {
            (BackEnd::Wgmma, 1) => WARPGROUP + WARP,
            (BackEnd::Wgmma, consumers) => (consumers + 1) * WARPGROUP,
            _ => self.team_threads(),
        }
    }

    /// The rows and columns of one warp's or warpgroup's part of the tile.
    pub(crate) const fn part(&self) -> [i64; 2] {
        [self.tile[0] / self.units[0], self.tile[1] / self.units[1]]
    }

    pub(crate) const fn sums_per_thread(&self) -> i64 {
        self.tile[0] * self.tile[1] / self.team_threads()
    }

    /// The blocks of a plan without `wgmma` that a multiprocessor has registers for.
    pub(crate) const fn blocks_by_registers(&self) -> i64 {
        let registers = if self.sums_per_thread() * self.input.accumulator().bytes() > 256 { 256 } else { 128 };
        let blocks = 65_536 / registers / self.threads();
        if blocks > 4 { 4 } else { blocks }
    }

    pub(crate) const fn cluster_size(&self) -> i64 {
        self.cluster[0] * self.cluster[1] * self.cluster[2]
    }

    /// Whether a cluster stays on its multiprocessors and takes one tile after another.
    pub(crate) const fn is_persistent(&self) -> bool {
        matches!(self.back_end, BackEnd::Wgmma) && self.cluster[2] == 1
    }

    /// The rows, columns and depth that a cluster takes at a time.
    pub(crate) const fn cluster_tile(&self) -> [i64; 3] {
        [self.tile[0] * self.cluster[0], self.tile[1] * self.cluster[1], self.tile[2] * self.cluster[2]]
    }

    /// The elements in a line of the swizzle's atom.
    pub(crate) const fn line(&self) -> i64 {
        1 << (self.swizzle[0] + self.swizzle[1])
    }

    /// The shared memory for A and B, counting the padding that a SIMT plan may need.
    pub(crate) const fn stage_bytes(&self) -> i64 {
        let [rows, columns, depth, stages] = self.tile;
        let padding = if let BackEnd::Simt = self.back_end { 2 * SIMT_VECTOR } else { 0 };
        (rows + columns + padding) * depth * stages * self.input.bytes()
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |numbers: &[i64]| numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
        let (tile, units, swizzle) = (list(&self.tile), list(&self.units), list(&self.swizzle));
        match self.back_end {
            BackEnd::Wgmma => {
                let (teams, cluster) = (self.teams, list(&self.cluster));
                write!(f, "wgmma ({tile}) warpgroups ({units},{teams}) cluster ({cluster}) Sw<{swizzle}>")
            }
            BackEnd::Mma => write!(f, "mma ({tile}) warps ({units}) Sw<{swizzle}>"),
            BackEnd::Simt => write!(f, "simt ({tile}) warps ({units})"),
        }
    }
}

impl<T> fmt::Display for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.design.fmt(f)
    }
}
