//! The entry points into the kernels. They are not generic, so the kernels are compiled once, in this crate.

#![allow(unsafe_code)]

use layout_kernel::Element as _;
use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::raw::Scalar as _;

use super::driver::route::{Request, Route, VectorRoute};
use super::kernels::Kernel;
use super::kernels::choice::Accumulator;
use super::microkernel::strip::Strip;
use super::operands::number::Number;
use super::operands::operand::Prepacked;
use super::operands::problem::{InputTypes, Problem};
use super::options::{self, ErasedOptions};
use super::split_k::{self, Parts};
use super::{Cpu, amx, driver, quantised, shortcut, small_batch, small_triangle};
use crate::Error;

/// The parts of a split K are whole rectangles. For a wider triangle that would be much more work than its own tiles are.
const WIDEST_SPLIT_TRIANGLE: usize = 32;

/// The entry points for one type of accumulators, real or complex.
pub(crate) trait Solve: Number {
    /// As [`Accumulator::choose`], for the instruction set of `cpu`.
    fn kernel(cpu: &Cpu, inputs: InputTypes, is_skinny: bool) -> Kernel<Self>;

    /// The kernels of AMX, if `cpu` uses it and the system allows that.
    fn amx_kernel(_: &Cpu) -> Option<amx::ChooseKernel<Self>> {
        None
    }

    /// Computes the product: as a small batch, as a small triangle, with K split, or whole.
    ///
    /// # Safety
    ///
    /// See [`Problem`].
    unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory>;

    /// [`options::solve`], for a product whose epilogue is computed in this type.
    ///
    /// # Safety
    ///
    /// See there. A and B are summed in this type, or else they are bytes and this is `f32`.
    unsafe fn solve_with_options(
        cpu: &Cpu,
        problem: &Problem<'_, Self>,
        options: &ErasedOptions<'_>,
    ) -> Result<(), Error>;

    /// Multiplies a strip without packing anything.
    ///
    /// # Safety
    ///
    /// See [`Strip`]. A and B are floats of this type, and the columns of B are consecutive.
    unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>);

    /// The part of the shortcut that needs the kernel's sizes. It returns whether it has multiplied the strip.
    ///
    /// # Safety
    ///
    /// See [`shortcut::multiply_if_suited`].
    unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_b_in_place: bool) -> bool;
}

/// The entry points that only real types have.
pub(crate) trait EntryPoints: Solve + Accumulator {
    /// [`amx::solve`] or [`driver::solve`].
    ///
    /// # Safety
    ///
    /// See [`Problem`].
    unsafe fn solve_whole(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory>;

    /// Plans the way that [`solve`](Solve::solve) takes for a whole product: for quantised weights, on AMX or on vectors.
    ///
    /// # Safety
    ///
    /// See [`Problem`] and [`Request`].
    unsafe fn route(cpu: &Cpu, request: Request<'_, '_, Self>) -> Box<dyn Route<Self>>;
}

/// `$amx` is the type's field of [`amx::Kernels`], if it has one. `$quantised` is the module for its products with
/// quantised weights. `$bytes` is the type that bytes are summed in, if their epilogue may be computed in this one.
macro_rules! entry_points {
    ($($type:ty $(, on AMX $amx:ident)? $(, with $quantised:ident)? $(, after bytes in $bytes:ty)?;)*) => {$(
        impl Solve for $type {
            fn kernel(cpu: &Cpu, inputs: InputTypes, is_skinny: bool) -> Kernel<Self> {
                Self::choose(cpu.isa, inputs, is_skinny)
            }

            $(fn amx_kernel(cpu: &Cpu) -> Option<amx::ChooseKernel<Self>> {
                cpu.amx.request(cpu.isa).map(|kernels| kernels.$amx)
            })?

            unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory> {
                $(if problem.b.prepacked == Some(Prepacked::Quantised) {
                    // SAFETY: the caller's promise, which covers the weights that B was made from.
                    return unsafe { $quantised::solve(cpu, problem) };
                })?
                // SAFETY: the caller's promise, and each way has accepted the problem.
                unsafe {
                    if !Self::IS_INTEGER && small_batch::prepare(problem) {
                        return small_batch::solve(cpu, problem);
                    }
                    if problem.c.triangle.is_some() && small_triangle::solve(cpu, problem) {
                        return Ok(());
                    }
                    let may_split = problem.c.triangle.is_none() || problem.c.columns.size <= WIDEST_SPLIT_TRIANGLE;
                    match Parts::of(problem, cpu.caches.into()).filter(|_| may_split) {
                        Some(parts) => split_k::solve(cpu, problem, parts),
                        None => Self::solve_whole(cpu, problem),
                    }
                }
            }

            unsafe fn solve_with_options(
                cpu: &Cpu,
                problem: &Problem<'_, Self>,
                options: &ErasedOptions<'_>,
            ) -> Result<(), Error> {
                $(if problem.a.element_bytes() == 1 {
                    // SAFETY: the caller's promise.
                    return unsafe { options::solve::<$bytes, Self>(cpu, problem, options) };
                })?
                // SAFETY: the caller's promise.
                unsafe { options::solve::<Self, Self>(cpu, problem, options) }
            }

            unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>) {
                let kernel = Self::choose(cpu.isa, InputTypes::both(Self::DTYPE), true);
                // SAFETY: the caller's promise, and the kernel is the CPU's, for this type.
                unsafe { shortcut::multiply_in_place(&kernel, strip) }
            }

            unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_b_in_place: bool) -> bool {
                let kernel = Self::choose(cpu.isa, InputTypes::both(Self::DTYPE), true);
                // SAFETY: the caller's promise, and the kernel is the CPU's, for this type.
                unsafe { shortcut::multiply_if_suited(&kernel, strip, is_b_in_place) }
            }
        }

        impl EntryPoints for $type {
            unsafe fn solve_whole(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory> {
                $(if amx::suits(problem, cpu.amx.is_model()) && let Some(kernels) = cpu.amx.request(cpu.isa) {
                    // SAFETY: the caller's promise, and the problem suits kernels that the process may use.
                    return unsafe { amx::solve(&cpu.caches, &cpu.pool, problem, kernels.$amx) };
                })?
                let choose = |inputs, is_skinny| Self::kernel(cpu, inputs, is_skinny);
                // SAFETY: the caller's promise, and the kernels are those of the CPU.
                unsafe { driver::solve(&cpu.caches, &cpu.pool, problem, &choose) }
            }

            unsafe fn route(cpu: &Cpu, request: Request<'_, '_, Self>) -> Box<dyn Route<Self>> {
                $(if request.problem.b.prepacked == Some(Prepacked::Quantised) {
                    // SAFETY: the caller's promise, which covers the weights that B was made from.
                    return Box::new(unsafe { $quantised::QuantisedRoute::new(cpu, request) });
                })?
                $(if amx::suits(&request.sample, cpu.amx.is_model()) && let Some(kernels) = cpu.amx.request(cpu.isa) {
                    // SAFETY: the caller's promise, and the problem suits kernels that the process may use.
                    return Box::new(unsafe { amx::AmxRoute::new(cpu.caches, request, kernels.$amx) });
                })?
                let choose = |inputs, is_skinny| Self::kernel(cpu, inputs, is_skinny);
                // SAFETY: the caller's promise, and the kernels are those of the CPU.
                Box::new(unsafe { VectorRoute::new(cpu.caches, request, &choose) })
            }
        }
    )*};
}

entry_points! {
    f32, on AMX of_floats, with quantised, after bytes in i32;
    f64;
    i32, on AMX of_bytes;
}
