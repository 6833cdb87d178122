//! The fixed CUDA files that a kernel's source may include, and the calls of their functions.
//!
//! Beside each `.cuh` file is a module with a Rust function for each CUDA one, which checks the arguments' types and gives
//! the call as an [`Expr`]. The comments in the `.cuh` file say what the functions do.

use super::name::Name;
use super::{Expr, Type};

/// Declares CUDA functions whose parameters have fixed types. A template's arguments are integers, and come first in Rust.
macro_rules! declare {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $(<$($template:ident),*>)? ($($parameter:ident: $type:expr),*) $(-> $returns:expr)?;
    )*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name($($($template: i64,)*)? $($parameter: impl Into<Expr>),*) -> Expr {
            let name = Name::new(stringify!($name))$($(.with_integer($template))*)?;
            Expr::call(name, vec![$(super::argument($parameter, &$type)),*], declare!(@returns $($returns)?))
        }
    )*};
    (@returns) => { Type::Void };
    (@returns $returns:expr) => { $returns };
}

/// Declares functions whose arguments and result have any one type that passes the test.
macro_rules! declare_overloaded {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident),*) if $accepts:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name($($parameter: impl Into<Expr>),*) -> Expr {
            overloaded(stringify!($name), $accepts, vec![$($parameter.into()),*])
        }
    )*};
}

pub mod builtin;
pub mod functions;
pub mod gather;
pub mod hopper;
pub mod nibbles;
pub mod tiles;
pub mod warps;

#[derive(Clone, Copy, Debug)]
pub enum Header {
    /// The scalar types. Every source starts with this.
    Types,
    /// Conversions, arithmetic and shared memory, for any GPU. The others use it.
    Functions,
    /// One function for each fixed PTX instruction of TMA, barriers, clusters and `wgmma`.
    Hopper,
    /// The same for `cp.async` and `ldmatrix`.
    Warps,
    /// Loads of 16 bytes that are not aligned or not consecutive.
    Gather,
    /// The arithmetic of the kernel language, and loads and stores of its vectors.
    Tiles,
    /// The conversion of 4-bit weights.
    Nibbles,
}

impl Header {
    pub const fn text(self) -> &'static str {
        match self {
            Self::Types => include_str!("types.cuh"),
            Self::Functions => include_str!("functions.cuh"),
            Self::Hopper => include_str!("hopper.cuh"),
            Self::Warps => include_str!("warps.cuh"),
            Self::Gather => include_str!("gather.cuh"),
            Self::Tiles => include_str!("tiles.cuh"),
            Self::Nibbles => include_str!("nibbles.cuh"),
        }
    }
}

/// `Vector<T, COUNT>` of `types.cuh`: an aligned array, in the field `at`, that one instruction loads or stores.
pub fn vector_type(element: &Type, count: i64) -> Type {
    Type::structure(Name::new("Vector").with_type(element).with_integer(count), [("at", element.array(count))])
}

/// `value`, once it is known to suit a parameter of the type `ty`.
#[track_caller]
fn argument(value: impl Into<Expr>, ty: &Type) -> Expr {
    let value = value.into();
    value.check_converts_to(ty);
    value
}

/// `pointer`, for a function that is overloaded for pointers to each of `elements`.
#[track_caller]
fn pointer_to_one_of(elements: &[Type], pointer: Expr) -> Expr {
    let (element, _) = pointer.target();
    assert!(elements.contains(element), "`{pointer}` points to {element}, which the function does not take");
    pointer
}

/// A call of a function that is overloaded for the types that pass `accepts`. The arguments and the result have one type.
#[track_caller]
fn overloaded(function: &str, accepts: fn(&Type) -> bool, arguments: Vec<Expr>) -> Expr {
    let ty = arguments[0].ty().clone();
    for argument in &arguments {
        assert!(
            accepts(&ty) && *argument.ty() == ty,
            "`{function}` cannot take `{argument}`, which is {}",
            argument.ty()
        );
    }
    Expr::call(Name::new(function), arguments, ty)
}
