//! The entry points into the kernels. They are not generic, so the kernels are compiled once, in this crate.

#![allow(unsafe_code)]

use layout_kernel::cpu::OutOfMemory;
use layout_kernel::{Dtype, Element as _};

use super::kernels::Kernel;
use super::kernels::choice::Accumulator;
use super::microkernel::strip::Strip;
use super::operands::problem::Problem;
use super::{Cpu, driver, shortcut};

/// A type that products are summed in.
pub(crate) trait Sum: Accumulator {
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
    /// See [`shortcut::multiply_if_suited`].
    unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_in_place: bool) -> bool;
}

macro_rules! sums {
    ($($type:ty),*) => {$(
        impl Sum for $type {
            fn kernel(cpu: &Cpu, dtypes: [Dtype; 2], is_skinny: bool) -> Kernel<Self> {
                Self::choose(cpu.isa, dtypes, is_skinny)
            }

            unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, Self>) -> Result<(), OutOfMemory> {
                let choose = |dtypes, is_skinny| Self::kernel(cpu, dtypes, is_skinny);
                // SAFETY: the caller's promise, and the kernels are those of the CPU.
                unsafe { driver::solve(&cpu.caches, &cpu.pool, problem, &choose) }
            }

            unsafe fn multiply_in_place(cpu: &Cpu, strip: &Strip<Self>) {
                let kernel = Self::choose(cpu.isa, [Self::DTYPE; 2], true);
                // SAFETY: the caller's promise, and the kernel is the CPU's, for this type.
                unsafe { (kernel.b.in_place.expect("floats are read in place").multiply)(strip) }
            }

            unsafe fn multiply_if_suited(cpu: &Cpu, strip: &Strip<Self>, is_in_place: bool) -> bool {
                // SAFETY: the caller's promise.
                unsafe { shortcut::multiply_if_suited(cpu, strip, is_in_place) }
            }
        }
    )*};
}

sums!(f32, f64, i32);
