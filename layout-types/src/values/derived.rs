//! A result type that remembers how it was derived.

use core::hash::{Hash, Hasher};

use layout_core::DynSwizzle;

use super::structure::Structure;
use super::tree::is;
use crate::type_level::call::Call;
use crate::type_level::gate::Outcome;
use crate::type_level::operand::{Describe, Unchecked};
use crate::type_level::{Export, Operation};

type Plain<Op, A, B, C> = <Outcome<Op, A, B, C> as Export>::AsLayout;

/// What [`Layout!`](crate::Layout!) makes of an operation on `type` or `const` operands: the resulting layout, in a
/// type that fails the build wherever a value of it is made if the operation is refused.
///
/// [`cast`](crate::Layout::cast) converts it to and from the plain result.
///
/// ```
/// use layout_types::prelude::*;
///
/// type Atom = Layout!((8, 8):(8, 1));
/// type Stage = Layout!(tile_to_shape(type Atom, (32, 16)));
/// assert_eq!(Stage::default().to_string(), "((8,4),(8,2)):((8,64),(1,256))");
/// ```
pub struct Derived<Op: Operation, A: Describe, B: Describe, C: Describe>(Plain<Op, A, B, C>);

impl<Op: Operation, A: Describe, B: Describe, C: Describe> Describe for Derived<Op, A, B, C> {
    type Term = <Plain<Op, A, B, C> as Describe>::Term;
    gate!(A, B, C);
    zeroed!(Self(<Plain<Op, A, B, C>>::ZEROED.value));
    const UNLAWFUL: Option<&'static str> = match <(A, B, C)>::UNLAWFUL {
        Some(message) => Some(message),
        None => Call::<Op, A, B, C, Plain<Op, A, B, C>>::PLAN.refusal(),
    };
    const INTEGERS: usize = <Plain<Op, A, B, C>>::INTEGERS;

    #[inline(always)]
    fn store_integers(self, integers: &mut [i64]) -> bool {
        self.0.store_integers(integers)
    }

    #[inline(always)]
    fn load_integers(integers: &[i64]) -> Unchecked<Self> {
        Unchecked { value: Self(<Plain<Op, A, B, C>>::load_integers(integers).value) }
    }
}

impl<Op: Operation, A: Describe, B: Describe, C: Describe> Structure for Derived<Op, A, B, C> {
    type Inner = <Plain<Op, A, B, C> as Structure>::Inner;
    const SWIZZLE: Option<DynSwizzle> = <Plain<Op, A, B, C>>::SWIZZLE;

    #[inline(always)]
    fn inner_modes(self) -> Self::Inner {
        self.0.inner_modes()
    }

    #[inline(always)]
    fn swizzle_offset(self) -> i64 {
        self.0.swizzle_offset()
    }
}

impl<Op: Operation, A: Describe, B: Describe, C: Describe> Clone for Derived<Op, A, B, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Op: Operation, A: Describe, B: Describe, C: Describe> Copy for Derived<Op, A, B, C> {}

impl<Op: Operation, A: Describe, B: Describe, C: Describe> PartialEq for Derived<Op, A, B, C> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<Op: Operation, A: Describe, B: Describe, C: Describe> Eq for Derived<Op, A, B, C> {}

impl<Op: Operation, A: Describe, B: Describe, C: Describe> Hash for Derived<Op, A, B, C> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

is!([Op: Operation, A: Describe, B: Describe, C: Describe] Derived<Op, A, B, C>: Tiler);
notated!([Op: Operation, A: Describe, B: Describe, C: Describe] Derived<Op, A, B, C>;);
