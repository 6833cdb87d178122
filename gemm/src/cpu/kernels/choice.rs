//! The register tile of each instruction set, and the choice of a kernel for an instruction set and two element types.

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_kernel::simd::raw::{Complete, Floats, Instruction, MulAdd, Pairs, Portable, Present, Scalar};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use layout_kernel::{Isa, simd::raw};
use layout_types::prelude::*;
use layout_types::typenum::{U2, U4, U8};

use super::{Kernel, ReadA, ReadB};
use crate::cpu::microkernel::narrow::{self, MultiplyBatch};
use crate::cpu::microkernel::{Microkernel, SimdOf};
use crate::cpu::operands::number::Number;
use crate::cpu::operands::problem::InputTypes;
use crate::cpu::pack::format::{Pair, Single};
use crate::{bf16, f16};

/// The [`Microkernel`] that issues the instruction `I` on a tile of `Rows` x `Columns` accumulators of `T`.
pub(crate) struct Tiled<T, I, Rows, Columns>(PhantomData<(T, I, Rows, Columns)>);

impl<T: Scalar + Default, I: Instruction<T>, Rows: Int, Columns: Int> Microkernel for Tiled<T, I, Rows, Columns> {
    type Word = T;
    type Instruction = I;
    type Rows = Rows;
    type Columns = Columns;
}

// A tile has six rows, and as many vectors in a row as leave registers for one step of B and one element of A: two with
// 16 registers, and four with 32. An instruction that is really a multiplication and an addition needs registers for
// its products too, so its tile has fewer rows.

/// The tiles of AVX-512, for any instruction on vectors of 64 bytes. The tests run them on any CPU.
#[cfg(any(test, target_arch = "x86_64"))]
pub(crate) mod wide {
    use layout_types::typenum::{U5, U6, U32, U64};

    use super::Tiled;

    pub(crate) type Avx512Words<T, I> = Tiled<T, I, U6, U64>;
    pub(crate) type Avx512Doubles<I> = Tiled<f64, I, U6, U32>;
    pub(crate) type Avx512Pairs<I> = Tiled<i32, I, U5, U64>;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use layout_types::typenum::{U5, U6, U16};

    use super::wide::{Avx512Doubles, Avx512Pairs, Avx512Words};
    use super::*;

    pub(crate) type Avx512F32 = Avx512Words<f32, MulAdd<raw::Avx512>>;
    pub(crate) type Avx512F64 = Avx512Doubles<MulAdd<raw::Avx512>>;
    pub(crate) type Avx2F32 = Tiled<f32, MulAdd<raw::Avx2>, U6, U16>;
    pub(crate) type Avx2F64 = Tiled<f64, MulAdd<raw::Avx2>, U6, U8>;
    pub(crate) type Avx512I32 = Avx512Pairs<Pairs<raw::Avx512>>;
    pub(crate) type VnniBytes<const B_IS_SIGNED: bool> = Avx512Words<i32, raw::Quads<B_IS_SIGNED>>;
    pub(crate) type Avx2I32 = Tiled<i32, Pairs<raw::Avx2>, U5, U16>;
    pub(crate) type Avx2Bytes<const B_IS_SIGNED: bool> = Tiled<i32, raw::SmallQuads<B_IS_SIGNED>, U4, U16>;
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use layout_types::typenum::{U5, U6, U16};

    use super::*;

    pub(crate) type NeonF32 = Tiled<f32, MulAdd<raw::Neon>, U6, U16>;
    pub(crate) type NeonF64 = Tiled<f64, MulAdd<raw::Neon>, U6, U8>;
    pub(crate) type NeonI32 = Tiled<i32, Pairs<raw::Neon>, U5, U16>;
}

type PortableF32 = Tiled<f32, MulAdd<Portable>, U4, U8>;
type PortableF64 = Tiled<f64, MulAdd<Portable>, U4, U4>;
type PortableI32 = Tiled<i32, Pairs<Portable>, U2, U8>;

/// A function of a microkernel's type.
pub(crate) trait TakesTile<T> {
    type Output;

    fn take<K: Microkernel<Word = T>>() -> Self::Output;
}

/// `f32` or `f64`.
pub(crate) trait FloatTiles: Sized {
    /// Gives `F` the instruction set's microkernel for words that are one float.
    fn with_tile<F: TakesTile<Self>>(isa: Present) -> F::Output;
}

macro_rules! float_tiles {
    ($($type:ty: $avx512:ident, $avx2:ident, $neon:ident, $portable:ident;)*) => {$(
        impl FloatTiles for $type {
            #[inline(always)]
            fn with_tile<F: TakesTile<Self>>(isa: Present) -> F::Output {
                match isa.isa() {
                    #[cfg(target_arch = "x86_64")]
                    Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => F::take::<x86::$avx512>(),
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx2 => F::take::<x86::$avx2>(),
                    #[cfg(target_arch = "aarch64")]
                    Isa::Neon => F::take::<arm::$neon>(),
                    _ => F::take::<$portable>(),
                }
            }
        }
    )*};
}

float_tiles! {
    f32: Avx512F32, Avx2F32, NeonF32, PortableF32;
    f64: Avx512F64, Avx2F64, NeonF64, PortableF64;
}

/// Makes the kernel for an A and a B of `f64`.
struct OfDoubles;

impl TakesTile<f64> for OfDoubles {
    type Output = Kernel<f64>;

    #[inline(always)]
    fn take<K: Microkernel<Word = f64>>() -> Kernel<f64> {
        Kernel::of_words::<K>()
    }
}

/// The kernel that widens 16-bit floats to `f32`.
#[inline(always)]
fn of_floats<K: Microkernel<Word = f32>>(InputTypes { a, b }: InputTypes) -> Kernel<f32>
where
    SimdOf<K>: Floats,
{
    let a = match a {
        Dtype::F16 => ReadA::new::<K, Single<f16>>(),
        Dtype::Bf16 => ReadA::new::<K, Single<bf16>>(),
        _ => ReadA::new::<K, Single<f32>>(),
    };
    let b = match b {
        Dtype::F16 => ReadB::packed_or_in_place::<K, f16>(),
        Dtype::Bf16 => ReadB::packed_or_in_place::<K, bf16>(),
        _ => ReadB::packed_or_in_place::<K, f32>(),
    };
    Kernel::new::<K>(a, b)
}

/// The kernel that widens bytes to `i16`. Without VNNI, the instruction that multiplies bytes as they are could
/// saturate.
pub(crate) fn of_pairs<K: Microkernel<Word = i32>>(InputTypes { a, b }: InputTypes) -> Kernel<i32> {
    let a = if a == Dtype::I8 { ReadA::new::<K, Pair<i8>>() } else { ReadA::new::<K, Pair<u8>>() };
    let b = if b == Dtype::I8 { ReadB::only_packed::<K, Pair<i8>>() } else { ReadB::only_packed::<K, Pair<u8>>() };
    Kernel::new::<K>(a, b)
}

/// The kernel that widens bytes to `i32`. It multiplies slowly, but reads B in place, so it suits a few rows of A.
fn of_few_rows<K: Microkernel<Word = i32>>(InputTypes { a, b }: InputTypes) -> Kernel<i32>
where
    SimdOf<K>: Complete,
{
    let a = if a == Dtype::I8 { ReadA::new::<K, Single<i8>>() } else { ReadA::new::<K, Single<u8>>() };
    let b = if b == Dtype::I8 { ReadB::packed_or_in_place::<K, i8>() } else { ReadB::packed_or_in_place::<K, u8>() };
    Kernel::new::<K>(a, b)
}

/// Its micro-panels are as wide as those of the instruction set's other kernels of bytes.
type FewRows<S, Columns> = Tiled<i32, MulAdd<S>, U2, Columns>;

/// The kernel that multiplies four bytes at a time. `Signed` is the microkernel for a B of `i8`, and `Unsigned` for
/// `u8`.
///
/// The instruction needs one signed and one unsigned operand. If A has B's type, packing converts it to the other type
/// by shifting it by 128, which gives it a zero point.
#[cfg(any(test, target_arch = "x86_64"))]
pub(crate) fn of_quads<Signed: Microkernel<Word = i32>, Unsigned: Microkernel<Word = i32>>(
    InputTypes { a, b }: InputTypes,
) -> Kernel<i32> {
    use crate::cpu::pack::format::Quad;
    let read_a = if a == b { ReadA::new::<Signed, Quad<true>>() } else { ReadA::new::<Signed, Quad<false>>() };
    let read_b = ReadB::only_packed::<Signed, Quad<false>>();
    if b == Dtype::I8 { Kernel::new::<Signed>(read_a, read_b) } else { Kernel::new::<Unsigned>(read_a, read_b) }
}

/// A type that microkernels accumulate in: `f32`, `f64` or `i32`.
pub(crate) trait Accumulator: Number + layout_kernel::Element {
    /// The kernel for an A and a B whose elements are accumulated in this type. `is_skinny` says that memory limits the
    /// speed, and not arithmetic. The kernel then reads B in place if any can.
    fn choose(isa: Present, inputs: InputTypes, is_skinny: bool) -> Kernel<Self>;

    /// The function for a batch of narrow matrices, if these are floats.
    fn narrow(_: Present) -> Option<MultiplyBatch<Self>> {
        None
    }
}

/// [`Accumulator::narrow`], with the shortest vectors that have the instruction set's multiply-add.
macro_rules! narrow {
    () => {
        fn narrow(isa: Present) -> Option<MultiplyBatch<Self>> {
            Some(match isa.isa() {
                #[cfg(target_arch = "x86_64")]
                Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => {
                    narrow::multiply::<raw::Avx2Half, Self>
                }
                #[cfg(target_arch = "aarch64")]
                Isa::Neon => narrow::multiply::<raw::Neon, Self>,
                _ => narrow::multiply::<Portable, Self>,
            })
        }
    };
}

impl Accumulator for f32 {
    narrow!();

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn choose(isa: Present, inputs: InputTypes, is_skinny: bool) -> Kernel<Self> {
        match isa.isa() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512Bf16 if inputs == InputTypes::both(Dtype::Bf16) && !is_skinny => {
                type K = wide::Avx512Words<f32, raw::Bf16Pairs>;
                Kernel::new::<K>(ReadA::new::<K, Pair<bf16>>(), ReadB::only_packed::<K, Pair<bf16>>())
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => of_floats::<x86::Avx512F32>(inputs),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => of_floats::<x86::Avx2F32>(inputs),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => of_floats::<arm::NeonF32>(inputs),
            _ => of_floats::<PortableF32>(inputs),
        }
    }
}

impl Accumulator for f64 {
    narrow!();

    #[inline(always)]
    fn choose(isa: Present, _: InputTypes, _: bool) -> Kernel<Self> {
        Self::with_tile::<OfDoubles>(isa)
    }
}

impl Accumulator for i32 {
    #[inline(always)]
    fn choose(isa: Present, inputs: InputTypes, _: bool) -> Kernel<Self> {
        let for_few_rows = match isa.isa() {
            #[cfg(target_arch = "x86_64")]
            Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => {
                of_few_rows::<FewRows<raw::Avx512, layout_types::typenum::U64>>
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => of_few_rows::<FewRows<raw::Avx2, layout_types::typenum::U16>>,
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => of_few_rows::<FewRows<raw::Neon, layout_types::typenum::U16>>,
            _ => of_few_rows::<FewRows<Portable, U8>>,
        };
        let kernel = match isa.isa() {
            #[cfg(target_arch = "x86_64")]
            Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni => {
                of_quads::<x86::VnniBytes<true>, x86::VnniBytes<false>>(inputs)
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => of_pairs::<x86::Avx512I32>(inputs),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Kernel {
                for_small_bytes: Some(of_quads::<x86::Avx2Bytes<true>, x86::Avx2Bytes<false>>),
                ..of_pairs::<x86::Avx2I32>(inputs)
            },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => of_pairs::<arm::NeonI32>(inputs),
            _ => of_pairs::<PortableI32>(inputs),
        };
        Kernel { for_few_rows: Some(for_few_rows), ..kernel }
    }
}
