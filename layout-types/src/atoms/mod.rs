//! Instructions as layouts, and their tilings over threads.
//!
//! An atom says which thread holds which element for one instruction. [`layout!`](macro@crate::layout) knows NVIDIA's by
//! their CuTe names, and [`make_mma_atom`] and [`make_copy_atom`] define others. A tiling repeats an atom over more
//! threads and values, and partitions any [`Tensor`] among them. Both can be run on the CPU, lane by
//! lane, so a GPU kernel's partitions can be tested without a GPU.
//!
//! ```
//! use layout_types::prelude::*;
//!
//! let mma = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2, 2, 1):(1, 2, 0), <32, 32, 16>));
//! let mine = mma.get_slice(37).partition_C(make_identity_tensor(layout!((32, 32))));
//! assert!(mine.iter().take(4).eq([[17, 2], [17, 3], [25, 2], [25, 3]]));
//! ```
//!
//! Each type here has one parameter, its layouts, so code that is generic over an atom or a tiling takes an
//! `MmaAtom<impl Operand>` or the like. All are static and take no space.

#![allow(non_snake_case, reason = "CuTe's names")]
#![allow(unsafe_code)]
#![allow(clippy::type_complexity, reason = "a result is named by its operation and operands")]

/// Declares a kind of atom or tiling, whose term is `$cell` of its parts.
macro_rules! kind {
    ($(#[$doc:meta])* $Name:ident = $cell:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $Name<Parts>(Parts);

        impl<Parts: Operand> Describe for $Name<Parts> {
            type Term = $crate::type_level::$cell<Parts::Term, $crate::type_level::NIL>;
            fields!([Self(parts)] parts: Parts);
            derivations!(Parts);
        }

        notated!([Parts: Operand] $Name<Parts>;);
    };
}

/// Functions that make an atom or a tiling by a rule.
macro_rules! constructors {
    ($(
        $(#[$doc:meta])*
        fn $name:ident<$($G:ident: $Bound:ident),*>($($argument:ident: $Argument:ty),*) -> $Kind:ident
            = $rule:ident($A:ty: $a:expr, $B:ty: $b:expr, $C:ty: $c:expr);
    )*) => {$(
        $(#[$doc])*
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<$($G: $Bound),*>($($argument: $Argument),*) -> $Kind<PartsOf<op::$rule, $A, $B, $C>> {
            check_at_build!(Call::<op::$rule, $A, $B, $C, $Kind<PartsOf<op::$rule, $A, $B, $C>>>::PLAN.accept());
            Call::<op::$rule, $A, $B, $C, _>::run($a, $b, $c)
        }
    )*};
}

/// Methods that read a static layout or shape from an atom or a tiling. `$setup` makes `it` for their examples.
macro_rules! readers {
    ($setup:literal; $($(#[$doc:meta])* fn $name:ident -> $Conversion:ident = $rule:ident($Which:ty) == $example:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// ```
        /// # use layout_types::prelude::*;
        #[doc = concat!("let it = layout!(", $setup, ");")]
        #[doc = concat!("assert_eq!(it.", stringify!($name), "().to_string(), ", stringify!($example), ");")]
        /// ```
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name(self) -> <Outcome<op::$rule, Self, $Which> as Export>::$Conversion {
            check_at_build!(Call::<op::$rule, Self, $Which, (), <Outcome<op::$rule, Self, $Which> as Export>::$Conversion>::PLAN.accept());
            Call::<op::$rule, Self, $Which, (), _>::run(self, <$Which>::ZEROED.value, ())
        }
    )*};
}

/// For one thread of a tiling: methods that take its part of a tensor, and their `try_` forms.
macro_rules! partitioners {
    ($rule:ident, $Tiling:ty; $($(#[$doc:meta])* fn $name:ident, $try_name:ident = $Which:ty;)*) => {$(
        $(#[$doc])*
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<X: Tensor>(self, tensor: X) -> Part<X, op::$rule, $Tiling, (usize, $Which)> {
            check_at_build!(Parting::<X, op::$rule, $Tiling, (usize, $Which)>::PLAN.accept());
            // SAFETY: the rule proves the bounds, and the tensor is consumed.
            unsafe { part::<X, op::$rule, _, (usize, $Which)>(&tensor, self.tiling, (self.thread, <$Which>::ZEROED.value)) }
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), returning a refusal as an error.")]
        #[layout_macros::declared_at($try_name)]
        #[inline(always)]
        pub fn $try_name<X: Tensor>(self, tensor: X) -> Result<Part<X, op::$rule, $Tiling, (usize, $Which)>, Error> {
            // SAFETY: as above.
            unsafe { try_part::<X, op::$rule, _, (usize, $Which)>(&tensor, self.tiling, (self.thread, <$Which>::ZEROED.value)) }
        }
    )*};
}

/// For a tiling: methods that give every thread's part of a tensor.
macro_rules! every_partition {
    ($rule:ident; $($(#[$doc:meta])* fn $name:ident = $Which:ty;)*) => {$(
        $(#[$doc])*
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<X: Tensor>(self, tensor: X) -> impl ExactSizeIterator<Item = Part<X, op::$rule, Self, (usize, $Which)>> {
            check_at_build!(Parting::<X, op::$rule, Self, (usize, $Which)>::PLAN.accept(); Self::check_threads());
            // SAFETY: the rule proves the bounds, and for a mutable view that no two threads share an element.
            (0..self.count_threads()).map(move |thread| unsafe {
                part::<X, op::$rule, Self, (usize, $Which)>(&tensor, self, (thread, <$Which>::ZEROED.value))
            })
        }
    )*};
}

mod copy;
mod execute;
mod mma;
mod simt;
mod tma;

use layout_core::Error;
use typenum::{U0, U1, U2, U3, U4};

pub use copy::*;
pub use mma::*;
pub use simt::{SimtEpilogue, SimtTileIterator};
pub use tma::tma_partition;

use crate::tensor::{Part, Parting, part, try_part};
use crate::type_level::call::Call;
use crate::type_level::gate::Outcome;
use crate::type_level::operand::Describe;
use crate::type_level::{Export, Term, op};
use crate::{Int, Layout, Operand, Tensor, Tiler};

/// The parts of the atom or the tiling that a rule makes.
type PartsOf<Op, A, B, C> = <<Outcome<Op, A, B, C> as Term>::First as Export>::AsOperand;
/// The parts of the atom of the tiling whose parts are `P`.
type AtomParts<P> = <<<<P as Describe>::Term as Term>::First as Term>::First as Export>::AsOperand;
