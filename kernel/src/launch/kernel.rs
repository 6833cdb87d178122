//! A recorded kernel, and the trait of the targets that run it.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::arguments::{Arguments, Bound};
use crate::tile::{self, Function, Verified};
use crate::{Error, Schedule};

/// A kernel that is ready to run on any [`Target`]. `P` is the tuple of its parameters' types.
///
/// It keeps what each target has prepared for it, so make it once and run it many times. Threads can share it.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn axpy(y: Out<f32, 1, 1024>, x: In<f32>, a: Scalar<f32>) {
///     y.store(x.tile_under(y) * a + y.load());
/// }
///
/// let kernel = Kernel::new(axpy)?;
/// let (x, mut y) = ([1.0, 2.0, 3.0], [10.0; 3]);
/// kernel.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(3:1))?, View::new(&x, layout!(3:1))?, 2.0))?;
/// assert_eq!(y, [12.0, 14.0, 16.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
pub struct Kernel<P> {
    pub(super) untyped: UntypedKernel,
    parameters: PhantomData<fn(P)>,
}

/// A [`Kernel`] without the types of its parameters.
#[derive(Clone)]
pub(crate) struct UntypedKernel {
    pub(crate) program: Arc<Verified>,
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "the CPU ignores it"))]
    pub(crate) schedule: Schedule,
    #[cfg(feature = "cuda")]
    pub(super) on_gpu: Arc<super::gpu::Variants>,
    /// Made by the first run on a CPU.
    pub(crate) cpu_plan: Arc<std::sync::OnceLock<crate::cpu::Plan>>,
}

impl UntypedKernel {
    pub(crate) fn new(program: Verified) -> Self {
        Self {
            program: Arc::new(program),
            schedule: Schedule::new(),
            #[cfg(feature = "cuda")]
            on_gpu: Arc::default(),
            cpu_plan: Arc::default(),
        }
    }
}

/// Where a kernel runs: a [`Cpu`](crate::Cpu), or with the feature `cuda` a `Gpu`. This trait is sealed.
///
/// ```
/// use layout_kernel::prelude::*;
/// use layout_kernel::tile::Function;
/// use layout_kernel::{Arguments, Error, Target};
///
/// fn run_once<P, T: Target>(function: impl Function<P>, target: &T, arguments: impl Arguments<P, T>) -> Result<(), Error> {
///     Kernel::new(function)?.run(target, arguments)
/// }
///
/// let mut y = [0; 3];
/// run_once(|y: Out<i32, 1, 8>, value: Index| y.store(value), &Cpu::new(), (ViewMut::new(&mut y, layout!(3:1))?, 7))?;
/// assert_eq!(y, [7; 3]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
pub trait Target: Run + super::erased::Erase {}

pub(crate) trait Run {
    /// # Safety
    ///
    /// The arguments must have the types of the kernel's parameters, and keep the promises of
    /// [`Operand`](crate::call::Operand). Until this returns, nothing else may write them or read the outputs.
    #[expect(unsafe_code)]
    unsafe fn run(&self, kernel: &UntypedKernel, arguments: Vec<Bound<'_>>) -> Result<(), Error>;
}

impl<P> Kernel<P> {
    /// Calls `function` once, to record it. See [`Kernel`] for an example.
    ///
    /// **Refused** for a mistake that types cannot show, such as an output that is never stored. The message has its line.
    #[track_caller]
    pub fn new(function: impl Function<P>) -> Result<Self, Error> {
        Ok(Self { untyped: UntypedKernel::new(tile::trace(function)?), parameters: PhantomData })
    }

    /// The same kernel, which a GPU runs by this schedule. See [`Schedule`] for an example.
    #[must_use]
    pub fn with_schedule(&self, schedule: Schedule) -> Self {
        Self { untyped: UntypedKernel { schedule, ..self.untyped.clone() }, parameters: PhantomData }
    }

    /// Runs the kernel for each tile of its outputs. `arguments` is a tuple, with a `View` for each `In`, a `ViewMut` for
    /// each output and a number for each `Scalar`. See [`Kernel`] for an example.
    ///
    /// **Refused**, with the outputs untouched, if the operands' extents disagree or a `require` fails.
    pub fn run<T: Target>(&self, target: &T, mut arguments: impl Arguments<P, T>) -> Result<(), Error> {
        let arguments = arguments.bind()?;
        #[expect(unsafe_code)]
        // SAFETY: `Arguments` ties each argument to its parameter's type, and the views are borrowed until this returns.
        unsafe {
            target.run(&self.untyped, arguments)
        }
    }
}

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Self { untyped: self.untyped.clone(), parameters: PhantomData }
    }
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.untyped.program.name).finish_non_exhaustive()
    }
}
