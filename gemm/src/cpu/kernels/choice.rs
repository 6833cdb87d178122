//! The register tile of each instruction set, and the choice of a kernel for an instruction set and two element types.

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_kernel::simd::{Floats, Instruction, MulAdd, Pairs, Portable, Present, Scalar};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use layout_kernel::{Isa, simd};
use layout_types::prelude::*;
use layout_types::typenum::{U2, U4, U8};

use super::{Kernel, ReadA, ReadB};
use crate::cpu::microkernel::tile::{Microkernel, SimdOf};
use crate::cpu::operands::rows::Convert;
use crate::cpu::operands::widen::PlainElement;
use crate::cpu::pack::format::{Pair, Single};
use crate::{bf16, f16};

pub(crate) struct Define<T, I, Rows, Columns>(PhantomData<(T, I, Rows, Columns)>);

impl<T: Scalar + Default, I: Instruction<T>, Rows: Int, Columns: Int> Microkernel for Define<T, I, Rows, Columns> {
    type Sum = T;
    type Instruction = I;
    type Rows = Rows;
    type Columns = Columns;
}

// Six rows by as many vectors as leave registers for a step of B and an element of A: 2 of 16, or 4 of 32.

/// The tiles of AVX-512, for any instruction on vectors of 64 bytes. The tests run them on any CPU.
#[cfg(any(test, target_arch = "x86_64"))]
pub(crate) mod wide {
    use layout_types::typenum::{U5, U6, U32, U64};

    use super::Define;

    pub(crate) type Avx512Words<T, I> = Define<T, I, U6, U64>;
    pub(crate) type Avx512Doubles<I> = Define<f64, I, U6, U32>;
    /// Pairs also need registers for their products.
    pub(crate) type Avx512Pairs<I> = Define<i32, I, U5, U64>;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use layout_types::typenum::{U5, U6, U16};

    use super::wide::{Avx512Doubles, Avx512Pairs, Avx512Words};
    use super::*;

    pub(crate) type Avx512F32 = Avx512Words<f32, MulAdd<simd::Avx512>>;
    pub(crate) type Avx512F64 = Avx512Doubles<MulAdd<simd::Avx512>>;
    pub(crate) type Avx2F32 = Define<f32, MulAdd<simd::Avx2>, U6, U16>;
    pub(crate) type Avx2F64 = Define<f64, MulAdd<simd::Avx2>, U6, U8>;
    pub(crate) type Avx512I32 = Avx512Pairs<Pairs<simd::Avx512>>;
    // These also need registers for their products.
    pub(crate) type Avx2I32 = Define<i32, Pairs<simd::Avx2>, U5, U16>;
    pub(crate) type Avx2Bytes<const B_IS_SIGNED: bool> = Define<i32, simd::SmallQuads<B_IS_SIGNED>, U4, U16>;
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use layout_types::typenum::{U5, U6, U16};

    use super::*;

    pub(crate) type NeonF32 = Define<f32, MulAdd<simd::Neon>, U6, U16>;
    pub(crate) type NeonF64 = Define<f64, MulAdd<simd::Neon>, U6, U8>;
    pub(crate) type NeonI32 = Define<i32, Pairs<simd::Neon>, U5, U16>;
}

type PortableF32 = Define<f32, MulAdd<Portable>, U4, U8>;
type PortableF64 = Define<f64, MulAdd<Portable>, U4, U4>;
type PortableI32 = Define<i32, Pairs<Portable>, U2, U8>;

#[inline(always)]
fn of_floats<K: Microkernel<Sum = f32>>([a, b]: [Dtype; 2]) -> Kernel<f32>
where
    SimdOf<K>: Floats,
{
    let a = match a {
        Dtype::F16 => ReadA::new::<K, Single<f16>>(),
        Dtype::Bf16 => ReadA::new::<K, Single<bf16>>(),
        _ => ReadA::new::<K, Single<f32>>(),
    };
    let b = match b {
        Dtype::F16 => ReadB::in_place::<K, f16>(),
        Dtype::Bf16 => ReadB::in_place::<K, bf16>(),
        _ => ReadB::in_place::<K, f32>(),
    };
    Kernel::new::<K>(a, b)
}

/// Bytes are widened to `i16`. The instruction that multiplies them as they are could saturate.
pub(crate) fn of_pairs<K: Microkernel<Sum = i32>>([a, b]: [Dtype; 2]) -> Kernel<i32> {
    let a = if a == Dtype::I8 { ReadA::new::<K, Pair<i8>>() } else { ReadA::new::<K, Pair<u8>>() };
    let b = if b == Dtype::I8 { ReadB::packed::<K, Pair<i8>>() } else { ReadB::packed::<K, Pair<u8>>() };
    Kernel::new::<K>(a, b)
}

/// The instruction multiplies a signed byte by an unsigned one, so an A of B's kind is moved by 128. `Signed` and
/// `Unsigned` are the kernels for each kind of B.
#[cfg(any(test, target_arch = "x86_64"))]
pub(crate) fn of_quads<Signed: Microkernel<Sum = i32>, Unsigned: Microkernel<Sum = i32>>(
    [a, b]: [Dtype; 2],
) -> Kernel<i32> {
    use crate::cpu::pack::format::Quad;
    let read_a = if a == b { ReadA::new::<Signed, Quad<true>>() } else { ReadA::new::<Signed, Quad<false>>() };
    let read_b = ReadB::packed::<Signed, Quad<false>>();
    if b == Dtype::I8 { Kernel::new::<Signed>(read_a, read_b) } else { Kernel::new::<Unsigned>(read_a, read_b) }
}

/// A type that kernels accumulate in: `f32`, `f64` or `i32`.
pub(crate) trait Accumulator: Convert + PlainElement {
    /// The kernel for A and B of these types. `is_skinny` says that memory limits the speed, and not arithmetic.
    fn choose(isa: Present, dtypes: [Dtype; 2], is_skinny: bool) -> Kernel<Self>;
}

macro_rules! accumulators {
    ($($type:ty: |$isa:ident, $dtypes:ident, $is_skinny:ident| $kernel:expr;)*) => {$(
        impl Accumulator for $type {
            #[inline(always)]
            #[allow(unused_variables)]
            fn choose(isa: Present, $dtypes: [Dtype; 2], $is_skinny: bool) -> Kernel<Self> {
                let $isa = isa.isa();
                $kernel
            }
        }
    )*};
}

accumulators! {
    f32: |isa, dtypes, is_skinny| match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512Bf16 if dtypes == [Dtype::Bf16; 2] && !is_skinny => {
            type K = wide::Avx512Words<f32, simd::Bf16Pairs>;
            Kernel::new::<K>(ReadA::new::<K, Pair<bf16>>(), ReadB::packed::<K, Pair<bf16>>())
        }
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => of_floats::<x86::Avx512F32>(dtypes),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => of_floats::<x86::Avx2F32>(dtypes),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => of_floats::<arm::NeonF32>(dtypes),
        _ => of_floats::<PortableF32>(dtypes),
    };
    f64: |isa, dtypes, is_skinny| match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => Kernel::of_words::<x86::Avx512F64>(),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => Kernel::of_words::<x86::Avx2F64>(),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => Kernel::of_words::<arm::NeonF64>(),
        _ => Kernel::of_words::<PortableF64>(),
    };
    i32: |isa, dtypes, is_skinny| match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512Bf16 | Isa::Avx512Vnni => {
            of_quads::<wide::Avx512Words<i32, simd::Quads<true>>, wide::Avx512Words<i32, simd::Quads<false>>>(dtypes)
        }
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => of_pairs::<x86::Avx512I32>(dtypes),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => Kernel {
            for_small_bytes: Some(of_quads::<x86::Avx2Bytes<true>, x86::Avx2Bytes<false>>),
            ..of_pairs::<x86::Avx2I32>(dtypes)
        },
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => of_pairs::<arm::NeonI32>(dtypes),
        _ => of_pairs::<PortableI32>(dtypes),
    };
}
