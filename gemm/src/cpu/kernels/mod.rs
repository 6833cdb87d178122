//! A kernel: an instruction, a register tile and two packing formats, as a table of functions.

#![allow(unsafe_code)]

pub(super) mod choice;
mod epilogue;

use layout_kernel::Dtype;
use layout_kernel::simd::{Instruction, Vectors};
use layout_types::typenum::U1;

use super::microkernel::load::Load;
use super::microkernel::strip::{self, KeepStrip, MultiplyCached, MultiplyStrip};
use super::microkernel::tile::{Atom, Microkernel, SimdOf};
use super::microkernel::{dots, skinny};
use super::operands::problem::Problem;
use super::operands::widen::Widen;
use super::pack::format::{Format, Single};
use super::pack::{Pack, pack, panel_layout};
use choice::Accumulator;
use epilogue::Finish;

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
    /// A faster kernel, which is exact only on [small bytes](super::plan::small_bytes).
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

impl<T: Accumulator> ReadA<T> {
    #[inline(always)]
    pub(super) fn new<K: Microkernel<Sum = T>, F: Format<T>>() -> Self {
        const { assert!(F::GROUP == K::Instruction::GROUP) };
        let (pack_lines, pack_panels) = (pack::<SimdOf<K>, T, F, U1>, pack::<SimdOf<K>, T, F, K::Rows>);
        let zero = Some(F::word(|_| Default::default())).filter(|&zero| zero != T::ZERO);
        Self { is_words: F::VERBATIM && F::GROUP == 1, pack_lines, pack_panels, zero }
    }
}

impl<T: Accumulator> ReadB<T> {
    #[inline(always)]
    pub(super) fn packed<K: Microkernel<Sum = T>, F: Format<T>>() -> Self {
        const { assert!(F::GROUP == K::Instruction::GROUP) };
        Self { is_words: F::VERBATIM && F::GROUP == 1, pack: pack::<SimdOf<K>, T, F, K::Columns>, in_place: None }
    }

    #[inline(always)]
    pub(super) fn in_place<K: Microkernel<Sum = T>, E: Widen<T> + Load<SimdOf<K>, T>>() -> Self {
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

impl<T: Accumulator> Kernel<T> {
    #[inline(always)]
    pub(super) fn new<K: Microkernel<Sum = T>>(a: ReadA<T>, b: ReadB<T>) -> Self {
        Self {
            tile: [K::MR, K::NR],
            lanes: SimdOf::<K>::LANES,
            group: K::Instruction::GROUP,
            multiply: strip::multiply::<K>,
            a,
            b,
            add: epilogue::add::<SimdOf<K>, T>,
            finish: epilogue::finish::<SimdOf<K>, T>,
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

impl<T> Problem<'_, T> {
    /// The address of an element of B, which for packed bytes starts a word.
    #[inline]
    pub(super) fn start_of_b(&self, kernel: &Kernel<T>, [step, column, batch]: [usize; 3]) -> *const u8 {
        if self.b.is_in_words() {
            return self.b.address::<T>(self.b.rows.offset(kernel.words(step)) + self.b.columns.offset(column)).cast();
        }
        self.b.element([step, column, batch])
    }
}
