//! The kernels, and the choice between them.

use std::marker::PhantomData;

use layout_types::prelude::*;

use super::sealed::{Kernels, Operands};
#[cfg(target_arch = "x86_64")]
use super::simd::{Avx2, Avx512};
use super::simd::{Portable, Scalar, Simd};
use super::{Cpu, Isa, Multiply, blocking};
use crate::{Gemm, Tiling};

/// The two layouts that make a kernel out of a vector type.
pub(super) trait Kernel {
    type Scalar: Scalar;
    type Simd: Simd<Self::Scalar>;
    /// (MR, NR): the part of C that is summed in registers. Its rows are whole vectors.
    type Tile: Layout;
    /// (MC, NC, KC): the part of the product that is packed at once. NC x KC of B is reused most, so it is sized for
    /// L2 where that is large (AVX-512), and otherwise for a fraction of L3.
    type Blocks: Tree + Default;
}

struct Define<T, S, Tile, Blocks>(PhantomData<(T, S, Tile, Blocks)>);

impl<T: Scalar, S: Simd<T>, Tile: Layout, Blocks: Tree + Default> Kernel for Define<T, S, Tile, Blocks> {
    type Scalar = T;
    type Simd = S;
    type Tile = Tile;
    type Blocks = Blocks;
}

#[cfg(target_arch = "x86_64")]
type Avx512F32 = Define<f32, Avx512, Layout!((6, 64):(64, 1)), Layout!((2052, 512, 384))>;
#[cfg(target_arch = "x86_64")]
type Avx512F64 = Define<f64, Avx512, Layout!((6, 32):(32, 1)), Layout!((2052, 384, 384))>;
#[cfg(target_arch = "x86_64")]
type Avx2F32 = Define<f32, Avx2, Layout!((6, 16):(16, 1)), Layout!((2052, 1024, 512))>;
#[cfg(target_arch = "x86_64")]
type Avx2F64 = Define<f64, Avx2, Layout!((6, 8):(8, 1)), Layout!((2052, 512, 512))>;
type PortableF32 = Define<f32, Portable, Layout!((4, 8):(8, 1)), Layout!((1024, 128, 256))>;
type PortableF64 = Define<f64, Portable, Layout!((4, 4):(4, 1)), Layout!((1024, 64, 256))>;

/// The proof that the CPU has an instruction set.
#[derive(Clone, Copy, Debug)]
pub(super) enum Vectors {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    Portable(Portable),
}

impl Vectors {
    pub(super) fn detect(isa: Isa) -> Option<Self> {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Avx2::detect().map(Self::Avx2),
            _ => (isa == Isa::Portable).then_some(Self::Portable(Portable)),
        }
    }
}

macro_rules! elements {
    ($($scalar:ty: $avx512:ty, $avx2:ty, $portable:ty;)*) => {$(
        impl Multiply for $scalar {}

        impl Kernels<$scalar, $scalar> for $scalar {
            fn multiply_on(cpu: &Cpu, gemm: &Gemm, operands: Operands<'_, $scalar, $scalar, $scalar>) {
                match cpu.vectors {
                    #[cfg(target_arch = "x86_64")]
                    Vectors::Avx512(simd) => blocking::multiply::<$avx512>(simd, gemm, operands),
                    #[cfg(target_arch = "x86_64")]
                    Vectors::Avx2(simd) => blocking::multiply::<$avx2>(simd, gemm, operands),
                    Vectors::Portable(simd) => blocking::multiply::<$portable>(simd, gemm, operands),
                }
            }

            fn tiling_on(cpu: &Cpu) -> Tiling {
                match cpu.vectors {
                    #[cfg(target_arch = "x86_64")]
                    Vectors::Avx512(_) => blocking::tiling::<$avx512>(),
                    #[cfg(target_arch = "x86_64")]
                    Vectors::Avx2(_) => blocking::tiling::<$avx2>(),
                    Vectors::Portable(_) => blocking::tiling::<$portable>(),
                }
            }
        }
    )*};
}

elements! {
    f32: Avx512F32, Avx2F32, PortableF32;
    f64: Avx512F64, Avx2F64, PortableF64;
}

#[cfg(test)]
mod tests {
    use super::super::simd::Lanes;
    use super::*;
    use crate::suite::{self, Element};

    fn passes_the_suite<K: Kernel<Scalar: Element>>(simd: K::Simd, edges: [&[usize]; 3]) {
        suite::check(edges, |gemm, a, b, c| {
            blocking::multiply::<K>(simd, gemm, Operands { a, b, c });
            Ok(())
        });
    }

    #[test]
    fn every_instruction_set_passes_the_suite() {
        let edges: [&[usize]; 3] = [&[4, 6, 12], &[8, 16, 32, 64], &[4, 256, 512]];
        for isa in Isa::available() {
            let cpu = Cpu::with_isa(isa).unwrap();
            suite::check::<f32, f32>(edges, |gemm, a, b, c| cpu.run(gemm, a, b, c));
            suite::check::<f64, f64>(edges, |gemm, a, b, c| cpu.run(gemm, a, b, c));
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn no_instruction_set_of_this_cpu_is_skipped() {
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let expected = [(Isa::Avx512, is_x86_feature_detected!("avx512f")), (Isa::Avx2, avx2), (Isa::Portable, true)];
        assert!(Isa::available().eq(expected.into_iter().filter_map(|(isa, present)| present.then_some(isa))));
    }

    #[test]
    fn another_tile_is_one_line() {
        type Other = Define<f32, Portable, Layout!((3, 12):(12, 1)), Layout!((9, 24, 5))>;
        passes_the_suite::<Other>(Portable, [&[3, 9, 18], &[12, 24, 48], &[5, 10]]);
    }

    #[test]
    fn blocks_need_not_be_whole_tiles() {
        type Uneven = Define<f64, Portable, Layout!((5, 2):(2, 1)), Layout!((7, 5, 3))>;
        passes_the_suite::<Uneven>(Portable, [&[5, 7, 14], &[2, 5, 10], &[3, 6]]);
    }

    /// This leaves only the intrinsics untested on a CPU without AVX-512.
    #[test]
    #[cfg(target_arch = "x86_64")]
    fn the_avx512_tiles_pass_on_portable_vectors() {
        type F32 = Define<f32, Lanes<16>, <Avx512F32 as Kernel>::Tile, Layout!((12, 128, 7))>;
        type F64 = Define<f64, Lanes<8>, <Avx512F64 as Kernel>::Tile, Layout!((12, 64, 7))>;
        passes_the_suite::<F32>(Lanes, [&[6, 12], &[64, 128], &[7]]);
        passes_the_suite::<F64>(Lanes, [&[6, 12], &[32, 64], &[7]]);
    }
}
