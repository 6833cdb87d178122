//! The kernels, and the choice between them. A kernel is an instruction, a register tile and two packing formats.

#![allow(unsafe_code)]

use std::marker::PhantomData;

#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused_imports))]
use layout_kernel::Isa;
use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::Scalar;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused_imports))]
use layout_kernel::simd::{self, Floats, Instruction, MulAdd, Pairs, Portable, Present, Vectors};
use layout_types::prelude::*;
use layout_types::typenum::{U1, U2, U4, U8};

use super::element::{Dtype, Widen};
use super::finish::{self, Finish};
use super::format::{Format, Pair, Single};
use super::load::Load;
use super::pack::{Pack, pack, panel_layout};
use super::problem::Problem;
use super::strip::{self, KeepStrip, MultiplyCached, MultiplyStrip, Strip};
use super::tile::{Atom, Microkernel, SimdOf};
use super::{Cpu, dots, skinny, small, threads};
use crate::{bf16, f16};

pub(super) struct Define<T, I, Rows, Columns>(PhantomData<(T, I, Rows, Columns)>);

impl<T: Scalar + Default, I: Instruction<T>, Rows: Int, Columns: Int> Microkernel for Define<T, I, Rows, Columns> {
    type Sum = T;
    type Instruction = I;
    type Rows = Rows;
    type Columns = Columns;
}

// Six rows by as many vectors as leave registers for a step of B and an element of A: 2 of 16, or 4 of 32.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use layout_types::typenum::{U5, U6, U16, U32, U64};

    use super::*;

    pub(super) type Avx512Words<T, I> = Define<T, I, U6, U64>;
    pub(super) type Avx512F32 = Avx512Words<f32, MulAdd<simd::Avx512>>;
    pub(super) type Avx512F64 = Define<f64, MulAdd<simd::Avx512>, U6, U32>;
    pub(super) type Avx2F32 = Define<f32, MulAdd<simd::Avx2>, U6, U16>;
    pub(super) type Avx2F64 = Define<f64, MulAdd<simd::Avx2>, U6, U8>;
    // These also need registers for their products.
    pub(super) type Avx512I32 = Define<i32, Pairs<simd::Avx512>, U5, U64>;
    pub(super) type Avx2I32 = Define<i32, Pairs<simd::Avx2>, U5, U16>;
    pub(super) type Avx2Bytes<const B_IS_SIGNED: bool> = Define<i32, simd::SmallQuads<B_IS_SIGNED>, U4, U16>;
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use layout_types::typenum::{U5, U6, U16};

    use super::*;

    pub(super) type NeonF32 = Define<f32, MulAdd<simd::Neon>, U6, U16>;
    pub(super) type NeonF64 = Define<f64, MulAdd<simd::Neon>, U6, U8>;
    pub(super) type NeonI32 = Define<i32, Pairs<simd::Neon>, U5, U16>;
}

type PortableF32 = Define<f32, MulAdd<Portable>, U4, U8>;
type PortableF64 = Define<f64, MulAdd<Portable>, U4, U4>;
type PortableI32 = Define<i32, Pairs<Portable>, U2, U8>;

/// A kernel's functions for one pair of element types. They need the instruction set that it was chosen for.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<T: 'static> {
    /// MR and NR.
    pub(super) tile: [usize; 2],
    pub(super) lanes: usize,
    /// The elements of K in a word: a power of two.
    pub(super) group: usize,
    /// For B in words.
    pub(super) multiply: MultiplyStrip<T>,
    pub(super) a: ReadA<T>,
    pub(super) b: ReadB<T>,
    pub(super) add: unsafe fn(&mut [T], &[T]),
    pub(super) finish: Finish<T>,
    /// A faster kernel, which is exact only on [small bytes](super::small_bytes).
    pub(super) for_small_bytes: Option<fn([Dtype; 2]) -> Self>,
    pub(super) layouts: fn([usize; 3]) -> Vec<(&'static str, String)>,
}

#[derive(Clone, Copy)]
pub(super) struct ReadA<T> {
    /// Whether its elements are words as they are.
    pub(super) is_words: bool,
    pub(super) pack_lines: Pack<T>,
    pub(super) pack_panels: Pack<T>,
    /// The word that zeros are packed into, unless that is 0.
    pub(super) zero: Option<T>,
}

#[derive(Clone, Copy)]
pub(super) struct ReadB<T> {
    pub(super) is_words: bool,
    pub(super) pack: Pack<T>,
    pub(super) in_place: Option<InPlace<T>>,
}

/// The functions that read B where it lies.
#[derive(Clone, Copy)]
pub(super) struct InPlace<T> {
    pub(super) multiply: MultiplyCached<T>,
    pub(super) multiply_and_keep: KeepStrip<T>,
    pub(super) stream: MultiplyCached<T>,
    pub(super) dots: dots::Dots<T>,
}

impl<T: Sum> ReadA<T> {
    #[inline(always)]
    pub(super) fn new<K: Microkernel<Sum = T>, F: Format<T>>() -> Self {
        const { assert!(F::GROUP == K::Instruction::GROUP) };
        let (pack_lines, pack_panels) = (pack::<SimdOf<K>, T, F, U1>, pack::<SimdOf<K>, T, F, K::Rows>);
        let zero = Some(F::word(|_| Default::default())).filter(|&zero| zero != T::ZERO);
        Self { is_words: F::VERBATIM && F::GROUP == 1, pack_lines, pack_panels, zero }
    }
}

impl<T: Sum> ReadB<T> {
    #[inline(always)]
    pub(super) fn packed<K: Microkernel<Sum = T>, F: Format<T>>() -> Self {
        const { assert!(F::GROUP == K::Instruction::GROUP) };
        Self { is_words: F::VERBATIM && F::GROUP == 1, pack: pack::<SimdOf<K>, T, F, K::Columns>, in_place: None }
    }

    #[inline(always)]
    fn in_place<K: Microkernel<Sum = T>, E: Widen<T> + Load<SimdOf<K>, T>>() -> Self {
        let in_place = InPlace {
            multiply: strip::multiply_cached::<K, E>,
            multiply_and_keep: strip::multiply_and_keep::<K, E>,
            stream: skinny::stream::<K, E>,
            dots: dots::multiply::<SimdOf<K>, T, E>,
        };
        Self { in_place: Some(in_place), ..Self::packed::<K, Single<E>>() }
    }
}

impl<T> Kernel<T> {
    /// The words that hold so many elements of K.
    #[inline(always)]
    pub(super) fn words(&self, depth: usize) -> usize {
        (depth + self.group - 1) >> self.group.trailing_zeros()
    }
}

impl<T: Sum> Kernel<T> {
    #[inline(always)]
    pub(super) fn new<K: Microkernel<Sum = T>>(a: ReadA<T>, b: ReadB<T>) -> Self {
        Self {
            tile: [K::MR, K::NR],
            lanes: SimdOf::<K>::LANES,
            group: K::Instruction::GROUP,
            multiply: strip::multiply::<K>,
            a,
            b,
            add: finish::add::<SimdOf<K>, T>,
            finish: finish::finish::<SimdOf<K>, T>,
            for_small_bytes: None,
            layouts: layouts::<K>,
        }
    }

    /// For A and B of the type that is summed.
    #[inline(always)]
    pub(super) fn of_words<K: Microkernel<Sum = T>>() -> Self
    where
        T: Widen<T>,
    {
        Self::new::<K>(ReadA::new::<K, Single<T>>(), ReadB::in_place::<K, T>())
    }
}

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
fn of_pairs<K: Microkernel<Sum = i32>>([a, b]: [Dtype; 2]) -> Kernel<i32> {
    let a = if a == Dtype::I8 { ReadA::new::<K, Pair<i8>>() } else { ReadA::new::<K, Pair<u8>>() };
    let b = if b == Dtype::I8 { ReadB::packed::<K, Pair<i8>>() } else { ReadB::packed::<K, Pair<u8>>() };
    Kernel::new::<K>(a, b)
}

/// The instruction multiplies a signed byte by an unsigned one, so an A of B's kind is moved by 128. `Signed` and
/// `Unsigned` are the kernels for each kind of B.
#[cfg(any(test, target_arch = "x86_64"))]
pub(super) fn of_quads<Signed: Microkernel<Sum = i32>, Unsigned: Microkernel<Sum = i32>>(
    [a, b]: [Dtype; 2],
) -> Kernel<i32> {
    use super::format::Quad;
    let read_a = if a == b { ReadA::new::<Signed, Quad<true>>() } else { ReadA::new::<Signed, Quad<false>>() };
    let read_b = ReadB::packed::<Signed, Quad<false>>();
    if b == Dtype::I8 { Kernel::new::<Signed>(read_a, read_b) } else { Kernel::new::<Unsigned>(read_a, read_b) }
}

fn layouts<K: Microkernel>([mc, nc, kc]: [usize; 3]) -> Vec<(&'static str, String)> {
    let (atom, words) = (Atom::<K>::default(), kc.div_ceil(K::Instruction::GROUP));
    vec![
        ("register tile (MR,NR)", format!("({},{})", K::MR, K::NR)),
        ("  (lane,(vector,row))", atom.c_layout().to_string()),
        ("cache blocks (MC,NC,KC)", format!("({mc},{nc},{kc})")),
        ("packed A (MR,KC,panel)", panel_layout::<K::Rows>(mc, words).to_string()),
        ("packed B (NR,KC,panel)", panel_layout::<K::Columns>(nc, words).to_string()),
    ]
}

/// A type that products are summed in. Its functions are not generic, so the kernels are compiled once, here.
pub(crate) trait Sum: Scalar + Default + super::rows::Convert {
    /// The kernel for A and B of these types. `is_skinny` says that memory limits the speed, and not arithmetic.
    fn kernel(cpu: &Cpu, dtypes: [Dtype; 2], is_skinny: bool) -> Kernel<Self>;

    /// # Safety
    ///
    /// See [`Problem`].
    unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory>;

    /// # Safety
    ///
    /// See [`Strip`]. A and B are floats of this type, and the columns of B are consecutive.
    unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>);

    /// # Safety
    ///
    /// See [`small::multiply_if_suited`].
    unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_in_place: bool) -> bool;
}

macro_rules! sums {
    ($($type:ty: |$isa:ident, $dtypes:ident, $is_skinny:ident| $kernel:expr;)*) => {$(
        impl Sum for $type {
            fn kernel(cpu: &Cpu, dtypes: [Dtype; 2], is_skinny: bool) -> Kernel<Self> {
                Self::choose(cpu.isa, dtypes, is_skinny)
            }

            unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory> {
                // SAFETY: the caller's promise, and the kernels are those of the CPU.
                unsafe { threads::solve(cpu, problem, &|dtypes, is_skinny| Self::kernel(cpu, dtypes, is_skinny)) }
            }

            unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>) {
                let kernel = Self::choose(cpu.isa, [<Self as super::element::Sealed>::DTYPE; 2], true);
                // SAFETY: the caller's promise, and the kernel is the CPU's, for this type.
                unsafe { (kernel.b.in_place.expect("floats are read in place").multiply)(strip) }
            }

            unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_in_place: bool) -> bool {
                // SAFETY: the caller's promise.
                unsafe { small::multiply_if_suited(cpu, strip, is_in_place) }
            }
        }

        impl Choose for $type {
            #[inline(always)]
            #[allow(unused_variables)]
            fn choose(isa: Present, $dtypes: [Dtype; 2], $is_skinny: bool) -> Kernel<Self> {
                let $isa = isa.isa();
                $kernel
            }
        }
    )*};
}

trait Choose: Sized {
    fn choose(isa: Present, dtypes: [Dtype; 2], is_skinny: bool) -> Kernel<Self>;
}

sums! {
    f32: |isa, dtypes, is_skinny| match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512Bf16 if dtypes == [Dtype::Bf16; 2] && !is_skinny => {
            type K = x86::Avx512Words<f32, simd::Bf16Pairs>;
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
            of_quads::<x86::Avx512Words<i32, simd::Quads<true>>, x86::Avx512Words<i32, simd::Quads<false>>>(dtypes)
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
