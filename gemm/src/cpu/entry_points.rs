//! The entry points into the kernels. They are not generic, so the kernels are compiled once, in this crate.

#![allow(unsafe_code)]

use layout_kernel::Element as _;
use layout_kernel::cpu::OutOfMemory;

use super::kernels::Kernel;
use super::kernels::choice::Accumulator;
use super::microkernel::strip::Strip;
use super::operands::problem::{InputTypes, Problem};
use super::{Cpu, driver, shortcut};

/// The entry points for one type of accumulators.
pub(crate) trait EntryPoints: Accumulator {
    /// [`Accumulator::choose`], for the instruction set of `cpu`.
    fn kernel(cpu: &Cpu, inputs: InputTypes, is_skinny: bool) -> Kernel<Self>;

    /// [`driver::solve`].
    ///
    /// # Safety
    ///
    /// See [`Problem`].
    unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory>;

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

macro_rules! entry_points {
    ($($type:ty),*) => {$(
        impl EntryPoints for $type {
            fn kernel(cpu: &Cpu, inputs: InputTypes, is_skinny: bool) -> Kernel<Self> {
                Self::choose(cpu.isa, inputs, is_skinny)
            }

            unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory> {
                let choose = |inputs, is_skinny| Self::kernel(cpu, inputs, is_skinny);
                // SAFETY: the caller's promise, and the kernels are those of the CPU.
                unsafe { driver::solve(&cpu.caches, &cpu.pool, problem, &choose) }
            }

            unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>) {
                let kernel = Self::choose(cpu.isa, InputTypes::both(Self::DTYPE), true);
                // SAFETY: the caller's promise, and the kernel is the CPU's, for this type.
                unsafe { (kernel.b.in_place.expect("floats are read in place").multiply)(strip) }
            }

            unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_b_in_place: bool) -> bool {
                // SAFETY: the caller's promise.
                unsafe { shortcut::multiply_if_suited(cpu, strip, is_b_in_place) }
            }
        }
    )*};
}

entry_points!(f32, f64, i32);
