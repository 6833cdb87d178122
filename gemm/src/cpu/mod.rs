//! Products on the CPU.
//!
//! [`Cpu`] chooses the instruction set and whether threads are used. [`Multiply`] lists the element types, and
//! [`Packed`] holds weights that are used many times. [`Quantised`] holds them in 8 or 4 bits.

// The algorithm is BLIS's: `driver/loops.rs` has its five loops, and `microkernel/tile.rs` its microkernel. MR, NR, MC,
// NC, KC, micro-panel and accumulator mean what they do there. These terms are our own:
//
// - Word: what the kernel's instruction takes in one lane, and so what packing produces. It is one float, or two or
//   four narrower elements that follow one another in K, or for `complex/` one complex number. A word is stored in the
//   type of the accumulators.
// - Step: one word of K, which is one rank-1 update of a tile.
// - Strip: some rows of a block of A, usually MR, times a block of B.
// - Job: a rectangle of C that one thread takes through all of K.
// - Width and depth: the two axes of A or of B. The depth is K, and the width is M for A and N for B.
// - Height and width of a tile: its rows, and its vectors within one micro-panel of B.
// - In place: read from the caller's memory, without packing.
// - Buffered: accumulated in scratch memory and not in C, because C has another type or rows that are not consecutive.

mod amx;
mod chosen;
mod complex;
mod contract;
mod driver;
mod element;
mod entry_points;
mod inputs;
mod kernels;
mod microkernel;
mod operands;
mod options;
mod pack;
mod packed;
mod plan;
mod quantised;
mod shortcut;
mod small_batch;
mod small_triangle;
mod split_k;
#[cfg(test)]
mod tests;

use layout_kernel::cpu::{Caches, Pool};
use layout_kernel::simd::raw::amx::Access;
use layout_kernel::simd::raw::{self, Present};
use layout_types::prelude::*;

pub use contract::ContractionAddend;
pub use element::{Element, Multiply, MultiplyInto};
pub use inputs::{Addend, Map, Weights};
pub use layout_kernel::Isa;
pub use options::types::{Options, Permits};
pub use packed::Packed;
pub use quantised::{Quantisation, Quantised, RoundingOfA};

use crate::factors::Factors;
use crate::problem::ErasedMatrix;
use crate::{Activation, Error, Gemm, Tiling};
use element::{WordOf, dtype_of};
use entry_points::Solve;
use inputs::HostMemory;
use operands::custom::Custom;
use operands::number::{Number, regroup};
use operands::operand::Operand;
use operands::problem::{Extras, InputTypes, MapSlice, Problem};
use options::ErasedOptions;
use shortcut::FlatView;

/// The CPU, with one instruction set.
///
/// A product that is large enough is shared between the calling thread and those of its rayon pool: the one that it
/// runs in, or else the global one. The result has the same bits for any number of threads, and if threads cannot be
/// started the calling thread works alone.
///
/// ```
/// use layout_gemm::cpu::{Cpu, Isa};
/// use layout_gemm::{Gemm, View, ViewMut, layout};
///
/// let (a, mut c) = (View::new(&[1.0_f32, 2.0], layout!((1, 2):(2, 1)))?, [0.0]);
/// let cpu = Cpu::with_isa(Isa::Portable)?.serial();
/// cpu.run(&Gemm::new(), a, a.transposed(), ViewMut::new(&mut c, layout!((1, 1):(1, 1)))?)?;
/// assert_eq!((cpu.isa(), c), (Isa::Portable, [5.0]));
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cpu {
    isa: Present,
    pool: Pool,
    caches: Caches,
    amx: Access<amx::Kernels>,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Cpu {
    /// The CPU with the instruction set that the variable `LAYOUT_ISA` names, or else its best. It panics where
    /// [`try_new`](Self::try_new) refuses. See [`Packed`] for an example.
    #[inline]
    pub fn new() -> Self {
        Self::with(Present::chosen())
    }

    /// [`new`](Self::new), with an error if the variable names no instruction set of this CPU.
    #[inline]
    pub fn try_new() -> Result<Self, Error> {
        Present::try_chosen().map(Self::with)
    }

    /// The CPU with the given instruction set, if it has that. See [`Cpu`] for an example.
    pub fn with_isa(isa: Isa) -> Result<Self, Error> {
        Present::new(isa).map(Self::with)
    }

    #[inline]
    fn with(isa: Present) -> Self {
        Self { isa, pool: Pool::Callers, caches: Caches::of_this_cpu(), amx: Access::HARDWARE }
    }

    /// The same, on the calling thread alone. It never starts or touches a pool. See [`Cpu`] for an example.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { pool: Pool::Serial, ..self }
    }

    /// The same, on up to `count` threads: the calling one, and workers that no other rayon pool has. With 0 or 1 it is
    /// [`serial`](Self::serial).
    ///
    /// The workers start with the first product that is worth sharing. Clones share them, and the last one stops them.
    ///
    /// ```
    /// use layout_gemm::cpu::Cpu;
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let (ones, mut c) = (View::new(&[1.0_f32], layout!((256, 256):(0, 0)))?, vec![0.0_f32; 256 * 256]);
    /// let cpu = Cpu::new().own_threads(2);
    /// cpu.run(&Gemm::new(), ones, ones, ViewMut::new(&mut c, layout!((256, 256):(256, 1)))?)?;
    /// assert!(c.iter().all(|&sum| sum == 256.0));
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn own_threads(self, count: usize) -> Self {
        Self { pool: Pool::own(count), ..self }
    }

    /// The same, with blocks that suit these sizes in bytes of a core's L1 data cache and L2 cache.
    ///
    /// On x86-64 the CPU reports its own, and elsewhere 32 KiB and 512 KiB are assumed. Blocks decide how sums are
    /// rounded, so two machines with one instruction set give the same bits if they are told the same sizes.
    ///
    /// ```
    /// let cpu = layout_gemm::cpu::Cpu::new().cache_sizes(64 << 10, 1 << 20);
    /// assert!(cpu.tiling::<f32, f32, f32>().to_string().contains(",512,256)"));
    /// ```
    #[must_use]
    pub fn cache_sizes(self, l1: usize, l2: usize) -> Self {
        Self { caches: Caches::new(l1, l2), ..self }
    }

    /// The same, with every product of `bf16` or of bytes on a model of AMX. It is for this crate's tests.
    #[doc(hidden)]
    #[must_use]
    pub fn __with_amx_model(self, model: impl raw::amx::Amx) -> Self {
        Self { amx: Access::to_model(model), ..self }
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.isa.isa()
    }

    /// Computes the product. See [`Cpu`] for an example.
    ///
    /// Each operand has two modes, or three for a batch, with any nesting, strides and swizzle. A product of bytes is
    /// exact if its sums fit `i32`, and wraps round otherwise. If its C holds `i32`, its `alpha` and `beta` must be
    /// integers, and its only activation is ReLU.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn run<A: MultiplyInto<B, C>, B, C>(
        &self,
        gemm: &Gemm<
            impl Addend<A::Epilogue>,
            impl Addend<A::Epilogue>,
            impl Map<A::Epilogue>,
            impl Options<C> + Permits<A, C>,
        >,
        a: View<'_, A, impl Layout>,
        b: impl Weights<B>,
        mut c: ViewMut<'_, C, impl Layout>,
    ) -> Result<(), Error> {
        if !has_options::<A, B, C, _>(&gemm.options, &b) && self.multiply_if_small(gemm, a, &b, &mut c) {
            return Ok(());
        }
        self.with_problem(gemm, a, &b, c, |problem| {
            if has_options::<A, B, C, _>(&gemm.options, &b) {
                let matrix = |place: usize| b.matrix(place, self, A::DTYPES.inputs.b);
                // One matrix serves the whole batch, with one plan.
                let has_several = b.is_slice() && problem.b.batch.size > 1;
                let options = ErasedOptions { weights: has_several.then_some(&matrix), ..gemm.options.erase()? };
                // SAFETY: the promise of `with_problem`, and the scales and the weights are borrowed until this returns.
                return unsafe { Solve::solve_with_options(self, problem, &options) };
            }
            problem.check_shapes()?;
            problem.check_custom(problem.c.shape())?;
            // SAFETY: the promise of `with_problem`. The shapes are checked, and A and B are summed in the epilogue's type.
            Ok(unsafe { Solve::solve(self, problem) }?)
        })
    }

    /// Takes the [`shortcut`] if it suits the product, and returns whether it did.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn multiply_if_small<A: MultiplyInto<B, C>, B, C, M: Map<A::Epilogue>>(
        &self,
        gemm: &Gemm<impl Addend<A::Epilogue>, impl Addend<A::Epilogue>, M, impl Options<C>>,
        a: View<'_, A, impl Layout>,
        b: &impl Weights<B>,
        c: &mut ViewMut<'_, C, impl Layout>,
    ) -> bool {
        let has_addend = gemm.bias.may_be_some() || gemm.residual.may_be_some();
        let has_epilogue = has_addend || M::IS_SOME || gemm.activation != Activation::Identity;
        let accumulator = dtype_of::<A::Sum>();
        if has_epilogue || A::DTYPES.inputs != InputTypes::both(accumulator) || A::DTYPES.c != accumulator {
            return false;
        }
        if gemm.family.triangle.is_some() || !(A::IS_COMPLEX || gemm.family.has_real_factors()) {
            return false;
        }
        let Some(a) = FlatView::new(a.as_ptr(), a.layout()) else { return false };
        let Some(b) = b.as_flat() else { return false };
        let Some(c) = FlatView::new(c.as_mut_ptr(), c.layout()) else { return false };
        let Factors { alpha, beta } = gemm.factors();
        let factors =
            Factors::<WordOf<A::Sum>> { alpha: Number::from_complex(alpha), beta: Number::from_complex(beta) };
        // SAFETY: these are the views. Their elements all have the accumulators' type, which `MultiplyInto` allows only
        // for floats.
        unsafe { shortcut::multiply(self, a.cast(), b.cast(), c.cast(), factors, gemm.family.conjugates) }
    }

    /// Erases the product's types and hands it to `solve`. The operands' views stay borrowed meanwhile, and `MultiplyInto`
    /// relates their element types. The shapes are not checked yet.
    #[inline(never)]
    fn with_problem<A: MultiplyInto<B, C>, B, C, M: Map<A::Epilogue>>(
        &self,
        gemm: &Gemm<impl Addend<A::Epilogue>, impl Addend<A::Epilogue>, M, impl Options<C>>,
        a: View<'_, A, impl Layout>,
        b: &impl Weights<B>,
        mut c: ViewMut<'_, C, impl Layout>,
        solve: impl FnOnce(&mut Problem<'_, WordOf<A::Epilogue>>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let closure = &gemm.map;
        let apply: MapSlice<'_, _> = &|values, first, direction| closure.apply(regroup(values), first, direction);
        let operands = &closure.operands()?;
        let custom = closure.custom().map(|function| Custom::new(function, operands, self.isa));
        let mut problem = Problem {
            a: Operand::new("A", a.as_ptr(), A::DTYPES.inputs.a, a.layout())?,
            b: b.operand(self, A::DTYPES.inputs.b)?,
            c: Operand::new("C", c.as_mut_ptr(), A::DTYPES.c, c.layout())?,
            epilogue: gemm.epilogue_in::<HostMemory<A::Epilogue>, _>()?,
            extras: Extras {
                map: (M::IS_SOME && custom.is_none()).then_some(apply),
                custom: custom.as_ref(),
                conjugates: gemm.family.conjugates,
                has_sink: false,
            },
            is_transposed: false,
        };
        problem.c.triangle = gemm.family.triangle;
        solve(&mut problem)
    }

    /// Copies B, which is K x N, into the order that this instruction set reads. See [`Packed`] for an example.
    #[allow(unsafe_code)]
    pub fn pack<B: Element>(&self, b: View<'_, B, impl Layout>) -> Result<Packed<B>, Error> {
        let b = Operand { is_complex: B::IS_COMPLEX, ..Operand::new("B", b.as_ptr(), dtype_of::<B>(), b.layout())? };
        // SAFETY: the view is borrowed until this returns.
        unsafe { Packed::new(self, &b) }
    }

    /// The layouts of the kernel for a large product of these element types. See [`Tiling`] for an example.
    pub fn tiling<A: Multiply<B, C>, B, C>(&self) -> Tiling {
        // This does not ask the system for AMX, because the grant changes the whole process.
        if amx::has_types(A::DTYPES.inputs) && self.amx.is_chosen(self.isa) {
            return amx::describe(A::DTYPES.inputs.a, self.caches);
        }
        let kernel = WordOf::<A::Sum>::kernel(self, A::DTYPES.inputs, false);
        (kernel.describe)(plan::large_blocks(&kernel, self.caches.into()))
    }
}

/// Whether the product is one for [`options`]. The types alone decide that.
#[inline(always)]
fn has_options<A: MultiplyInto<B, C>, B, C, O: Options<C>>(_: &O, b: &impl Weights<B>) -> bool {
    const { assert!(!(O::IS_SOME && A::IS_COMPLEX), "a complex product has no scales, no gate and no groups") };
    O::IS_SOME || b.is_slice() || dtype_of::<A::Sum>() != dtype_of::<A::Epilogue>()
}
