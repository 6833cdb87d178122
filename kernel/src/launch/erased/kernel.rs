//! A kernel whose parameters are known only at run time.

use super::AnyTarget;
use crate::launch::arguments::{Bound, Memory};
use crate::launch::kernel::UntypedKernel;
use crate::tile::{self, Parameter, ir};
use crate::{Dtype, Error, Schedule, call};

/// What a kernel's function takes its parameters from, in the order of their arguments.
pub struct Parameters(());

impl Parameters {
    #[track_caller]
    pub fn declare<P: Parameter>(&mut self) -> P {
        tile::declare()
    }
}

/// A number, or a [`Tensor`](super::Tensor) with three modes.
pub struct Argument<'a> {
    pub(super) bound: Bound<'a>,
    pub(super) dtype: Dtype,
    pub(super) is_writable: bool,
}

impl Argument<'_> {
    fn scalar(dtype: Dtype, bits: u32) -> Self {
        Self { bound: Bound::on_host(call::Argument::Scalar(bits)), dtype, is_writable: false }
    }

    fn suits(&self, parameter: ir::Parameter, target: AnyTarget<'_>) -> bool {
        let is_scalar = matches!(self.bound.argument, call::Argument::Scalar(_));
        self.dtype == parameter.ty().dtype()
            && is_scalar == matches!(parameter, ir::Parameter::Scalar(_))
            && (self.is_writable || !parameter.is_output())
            && (matches!(self.bound.memory, Memory::Host(_)) || !matches!(target, AnyTarget::Cpu(_)))
    }
}

impl From<f32> for Argument<'_> {
    fn from(value: f32) -> Self {
        Self::scalar(Dtype::F32, value.to_bits())
    }
}

impl From<i32> for Argument<'_> {
    fn from(value: i32) -> Self {
        Self::scalar(Dtype::I32, value.cast_unsigned())
    }
}

/// A [`Kernel`](crate::Kernel) without the types of its parameters. Clones share what targets have prepared.
#[derive(Clone)]
pub struct Kernel(UntypedKernel);

impl Kernel {
    #[track_caller]
    pub fn new(name: &str, function: &dyn Fn(&mut Parameters)) -> Result<Self, Error> {
        Ok(Self(UntypedKernel::new(tile::trace_declaring(name, &|| function(&mut Parameters(())))?)))
    }

    #[must_use]
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        Self(UntypedKernel { schedule, ..self.0 })
    }

    pub fn run(&self, target: AnyTarget<'_>, arguments: Vec<Argument<'_>>) -> Result<(), Error> {
        let program = &self.0.program;
        let mut pairs = arguments.iter().zip(&program.parameters);
        if arguments.len() != program.parameters.len() || !pairs.all(|(argument, &each)| argument.suits(each, target)) {
            return Err(Error::Kernel(format!("the arguments of `{}` do not suit its parameters", program.name)));
        }
        let arguments = arguments.into_iter().map(|argument| argument.bound).collect();
        #[expect(unsafe_code)]
        // SAFETY: each argument has its parameter's type and lies where the target can reach it. It borrows its tensor until
        // this returns, and an output does so mutably.
        unsafe {
            target.runner().run(&self.0, arguments)
        }
    }
}
