//! The Rust functions that are kernels, and calling one to record it.

#![expect(private_bounds, reason = "private supertraits seal the traits")]

use std::any::type_name;
use std::marker::PhantomData;

use super::array::Scalar;
use super::element::{Stored, Typed};
use super::input::In;
use super::ir::{self, Op, Shape};
use super::output::{Out, OutRows};
use super::trace::{TensorHandle, record, with_recorder};
use super::untyped::Untyped;
use super::verify::Verified;
use crate::Error;

/// The type of a kernel's parameter: [`In`], [`Out`], [`OutRows`], or a [`Scalar`] of `f32`, `i32` or `bool`. This trait
/// is sealed. See [`Kernel`](crate::Kernel) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of a kernel",
    note = "use `In`, `Out`, `OutRows`, or a `Scalar` of f32, i32 or bool"
)]
pub trait Parameter: Declare {}

#[diagnostic::do_not_recommend]
impl<T: Declare> Parameter for T {}

trait Declare {
    /// Adds it to the program that is being recorded.
    #[track_caller]
    fn declare() -> Self;
}

#[track_caller]
fn add(parameter: ir::Parameter) -> TensorHandle {
    with_recorder(|recorder| recorder.add_parameter(parameter))
}

impl<E: Stored> Declare for In<E> {
    fn declare() -> Self {
        Self { tensor: add(ir::Parameter::Input(E::TYPE)), element: PhantomData }
    }
}

impl<E: Stored, const M: usize, const N: usize> Declare for Out<E, M, N> {
    fn declare() -> Self {
        Self { tensor: add(ir::Parameter::Output { ty: E::TYPE, rows: M, columns: Some(N) }), element: PhantomData }
    }
}

impl<E: Stored, const M: usize> Declare for OutRows<E, M> {
    fn declare() -> Self {
        Self { tensor: add(ir::Parameter::Output { ty: E::TYPE, rows: M, columns: None }), element: PhantomData }
    }
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Declare for Scalar<$type> {
            fn declare() -> Self {
                let added = add(ir::Parameter::Scalar(<$type>::TYPE));
                let number = with_recorder(|recorder| recorder.parameter(added));
                Self::typed(Untyped::source(Op::Argument(number), <$type>::TYPE, Shape::SCALAR))
            }
        }
    )*};
}

scalars!(f32, i32, bool);

/// A function or a closure that returns nothing and takes 1 to 12 [`Parameter`]s, whose types are the tuple `P`. This trait
/// is sealed. See [`Target`](crate::Target) for an example.
#[diagnostic::on_unimplemented(
    message = "this is not a kernel's function",
    note = "a kernel returns nothing, and takes 1 to 12 of `In`, `Out`, `OutRows`, and `Scalar` of f32, i32 or bool"
)]
pub trait Function<P>: Call<P> {}

#[diagnostic::do_not_recommend]
impl<P, F: Call<P>> Function<P> for F {}

trait Call<P> {
    #[track_caller]
    fn call_with_parameters(self, name: &str) -> Result<ir::Program, Error>;
}

macro_rules! functions {
    () => {};
    ($First:ident $($Other:ident)*) => {
        impl<Body: FnOnce($First, $($Other),*), $First: Parameter, $($Other: Parameter),*> Call<($First, $($Other,)*)> for Body {
            fn call_with_parameters(self, name: &str) -> Result<ir::Program, Error> {
                record(name, || self($First::declare(), $($Other::declare()),*))
            }
        }

        functions!($($Other)*);
    };
}

functions!(A B C D E F G H I J K L);

/// Records `function`, and verifies the result.
#[track_caller]
pub(crate) fn trace<P, F: Function<P>>(function: F) -> Result<Verified, Error> {
    Verified::new(function.call_with_parameters(short_name(type_name::<F>()))?)
}

/// Records a function that [`declare`]s its own parameters, and verifies the result.
#[track_caller]
pub(crate) fn trace_declaring(name: &str, function: &dyn Fn()) -> Result<Verified, Error> {
    Verified::new(record(name, function)?)
}

/// Adds a parameter to the program that is being recorded.
#[track_caller]
pub(crate) fn declare<P: Parameter>() -> P {
    P::declare()
}

/// A function's name, without its modules and generic arguments. A closure has that of the function around it. The type of
/// a pointer or a trait object holds no name.
fn short_name(path: &str) -> &str {
    const UNNAMED: &str = "kernel";
    let mut name = UNNAMED;
    let mut depth = 0_usize;
    for piece in path.split_inclusive(['<', '>']) {
        if depth == 0 {
            if piece.contains('(') || piece == "alloc::boxed::Box<" {
                return UNNAMED;
            }
            let mut segments = piece.trim_end_matches('<').rsplit("::");
            name = segments.find(|segment| !segment.is_empty() && !segment.starts_with('{')).unwrap_or(name);
        }
        if piece.ends_with('<') {
            depth += 1;
        } else if !piece.ends_with("->") {
            depth = depth.saturating_sub(1);
        }
    }
    name
}
