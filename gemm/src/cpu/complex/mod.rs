//! Complex products. They take the usual plan, jobs, loops, packing and epilogue, with complex numbers as the words.
//!
//! Only the innermost step differs: `strips.rs` hands each strip to the real microkernel.

#![allow(unsafe_code)]

mod strips;
mod vectors;
mod word;

use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::raw::Vectors;
use layout_types::typenum::U1;

pub(crate) use word::ComplexWord;
use word::{Real, Whole};

use super::entry_points::Solve;
use super::kernels::choice::{FloatTiles, TakesTile};
use super::kernels::{InPlaceReaders, Kernel, ReadA, ReadB, describe, epilogue};
use super::microkernel::strip::Strip;
use super::microkernel::{Microkernel, SimdOf};
use super::operands::problem::{InputTypes, Problem};
use super::options::ErasedOptions;
use super::pack::pack_padded;
use super::{Cpu, driver, shortcut};
use crate::Error;
use vectors::{Half, Interleaved};

/// The kernel for complex numbers whose parts are the words of `K`. Its tile has half as many columns as that of `K`.
#[inline(always)]
pub(super) fn kernel<K: Microkernel<Word: Real>>() -> Kernel<ComplexWord<K::Word>> {
    type Lanes<K> = Interleaved<SimdOf<K>>;
    const { assert!(SimdOf::<K>::LANES.is_multiple_of(2), "a vector holds whole complex numbers") };
    let in_place = InPlaceReaders {
        multiply: strips::multiply::<K>,
        stream: strips::stream::<K>,
        multiply_and_pack: None,
        dots: None,
    };
    Kernel {
        mr: K::MR,
        nr: K::NR / 2,
        lanes: SimdOf::<K>::LANES / 2,
        word_len: 1,
        multiply: strips::multiply_and_prefetch::<K>,
        a: ReadA {
            elements_are_words: true,
            pack_rows: pack_padded::<Lanes<K>, _, Whole, U1>,
            pack_panels: pack_padded::<Lanes<K>, _, Whole, K::Rows>,
            zero_point: None,
        },
        b: ReadB {
            elements_are_words: true,
            pack: pack_padded::<Lanes<K>, _, Whole, Half<K::Columns>>,
            in_place: Some(in_place),
        },
        add_row: epilogue::add_row::<SimdOf<K>, _>,
        finish: epilogue::finish::<SimdOf<K>, _>,
        store_triangle: None,
        for_small_bytes: None,
        for_few_rows: None,
        describe: describe::<K, Half<K::Columns>>,
    }
}

/// Computes the product.
///
/// # Safety
///
/// See [`Problem`], whose operands are not yet marked as complex. The CPU has the kernel's instruction set.
pub(super) unsafe fn solve<T: Real>(
    cpu: &Cpu,
    problem: &mut Problem<'_, ComplexWord<T>>,
    kernel: Kernel<ComplexWord<T>>,
) -> Result<(), OutOfMemory> {
    problem.operands_mut().for_each(|operand| operand.is_complex = true);
    // SAFETY: the caller's promise.
    unsafe { driver::solve(&cpu.caches, &cpu.pool, problem, &|_, _| kernel) }
}

/// Makes the complex kernel of a real tile.
struct OfParts;

impl<T: Real> TakesTile<T> for OfParts {
    type Output = Kernel<ComplexWord<T>>;

    #[inline(always)]
    fn take<K: Microkernel<Word = T>>() -> Self::Output {
        kernel::<K>()
    }
}

macro_rules! entry_points {
    ($($part:ty),*) => {$(
        impl Solve for ComplexWord<$part> {
            fn kernel(cpu: &Cpu, _: InputTypes, _: bool) -> Kernel<Self> {
                <$part>::with_tile::<OfParts>(cpu.isa)
            }

            unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory> {
                // SAFETY: the caller's promise, and the kernel is the CPU's.
                unsafe { solve(cpu, problem, Self::kernel(cpu, problem.input_types(), false)) }
            }

            unsafe fn solve_with_options(_: &Cpu, _: &Problem<'_, Self>, _: &ErasedOptions<'_>) -> Result<(), Error> {
                // The other options fail the build.
                Err(Error::Unsupported("a complex B cannot be a slice of weights: run a product for each".into()))
            }

            unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>) {
                // SAFETY: the caller's promise, and the kernel is the CPU's.
                unsafe { shortcut::multiply_in_place(&<$part>::with_tile::<OfParts>(cpu.isa), strip) }
            }

            unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_b_in_place: bool) -> bool {
                // SAFETY: the caller's promise, and the kernel is the CPU's.
                unsafe { shortcut::multiply_if_suited(&<$part>::with_tile::<OfParts>(cpu.isa), strip, is_b_in_place) }
            }
        }
    )*};
}

entry_points!(f32, f64);
