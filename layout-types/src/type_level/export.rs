//! From a term back to the public type that it stands for.
//!
//! There is one conversion for each trait that a result can be known to have. It must exist for every term, so one of
//! another kind gets a stand-in. No value of that is ever made: the plan compares the rule's result with this type.

use typenum::{B0, B1, U0};

use super::term::Tag;
use super::{Cell, Digit, Fields, Known, Nat, Symbol, Term, tag};
use crate::atoms::{CopyAtom, MmaAtom, TiledCopy, TiledMma};
use crate::values::structure::{ModeList, Strided};
use crate::values::swizzle::SwizzleType;
use crate::{
    Basis, CoordTensor, Dyn, Int, Keep, Layout, LayoutLeft, LayoutRight, Mode, Modes, Nil, Operand, Stride, Swizzle,
    Swizzled, Tree, Tuple,
};

/// Declares the conversions, each with the trait of its result and its stand-in.
macro_rules! conversions {
    ($($name:ident: $bound:ident = $stand_in:ty;)*) => {
        /// The public type of a term, for each trait that it may be wanted with.
        pub trait Export {
            $(type $name: $bound;)*
            /// `L` under this term, which is nil or the list (swizzle, offset).
            type Over<L: Strided>: Layout;
        }

        /// The same for the terms that have this tag and the parts `A` and `B`.
        pub trait ExportParts {
            $(type $name<A: Term, B: Term>: $bound;)*
            type Over<A: Term, B: Term, L: Strided>: Layout;
        }

        impl<K: Tag, A: Term, B: Term> Export for Cell<K, A, B> {
            $(type $name = K::$name<A, B>;)*
            type Over<L: Strided> = K::Over<A, B, L>;
        }

        impl<K: Tag> Export for Symbol<K> {
            $(type $name = K::$name<Self, Self>;)*
            type Over<L: Strided> = L;
        }

        macro_rules! stand_in {
            $(($name) => { type $name<A: Term, B: Term> = $stand_in; };)*
            (Over) => { type Over<A: Term, B: Term, L: Strided> = L; };
            (all) => { $(type $name = $stand_in;)* type Over<L: Strided> = L; };
        }
    };
}

conversions! {
    AsInt: Int = U0;
    AsStride: Stride = U0;
    AsTree: Tree = ();
    AsOperand: Operand = ();
    AsStrided: Strided = Nil;
    AsModeList: ModeList = Nil;
    AsLayout: Layout = Nil;
    AsSwizzle: SwizzleType = Swizzle<U0, U0, U0>;
}

/// For each tag: the conversions that make sense for its parts `A` and `B`, and after `else` those that get a stand-in.
macro_rules! exports {
    ($($tag:ident { $($($name:ident)|+ = $type:ty;)* } else $($missing:ident)*,)*) => {$(
        impl ExportParts for tag::$tag {
            $($(exports!(@item $name $type);)+)*
            $(stand_in!($missing);)*
        }
    )*};
    (@item Over $type:ty) => { type Over<A: Term, B: Term, L: Strided> = $type; };
    (@item $name:ident $type:ty) => { type $name<A: Term, B: Term> = $type; };
}

exports! {
    Nil {} else AsInt AsStride AsTree AsOperand AsStrided AsModeList AsLayout AsSwizzle Over,
    Known {} else AsInt AsStride AsTree AsOperand AsStrided AsModeList AsLayout AsSwizzle Over,
    RunTime { AsInt | AsStride | AsTree | AsOperand = Dyn; } else AsStrided AsModeList AsLayout AsSwizzle Over,
    Keep { AsOperand = Keep; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    Left { AsOperand = LayoutLeft; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    Right { AsOperand = LayoutRight; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    List {
        AsTree = Tuple<A::AsTree, B::AsTree>;
        AsOperand = Tuple<A::AsOperand, B::AsOperand>;
        AsStrided | AsModeList = Modes<A::AsStrided, B::AsModeList>;
        Over = Swizzled<A::AsSwizzle, <B::First as Export>::AsInt, L>;
    } else AsInt AsStride AsLayout AsSwizzle,
    Mode { AsStrided = Mode<A::AsInt, B::AsStride>; } else AsInt AsStride AsTree AsOperand AsModeList AsLayout AsSwizzle Over,
    Basis { AsStride | AsTree | AsOperand = Basis<A::AsStride, B::AsInt>; } else AsInt AsStrided AsModeList AsLayout AsSwizzle Over,
    Layout { AsLayout | AsOperand = B::Over<A::AsStrided>; } else AsInt AsStride AsTree AsStrided AsModeList AsSwizzle Over,
    Swizzle {
        AsSwizzle | AsOperand = Swizzle<A::AsInt, <B::First as Export>::AsInt, <<B::Second as Term>::First as Export>::AsInt>;
    } else AsInt AsStride AsTree AsStrided AsModeList AsLayout Over,
    Tensor { AsOperand = CoordTensor<A::AsTree, B::AsLayout>; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    MmaAtom { AsOperand = MmaAtom<A::AsOperand>; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    TiledMma { AsOperand = TiledMma<A::AsOperand>; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    CopyAtom { AsOperand = CopyAtom<A::AsOperand>; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
    TiledCopy { AsOperand = TiledCopy<A::AsOperand>; } else AsInt AsStride AsTree AsStrided AsModeList AsLayout AsSwizzle Over,
}

impl<S: Digit, M: Nat> Export for Known<S, M> {
    type AsInt = S::Signing<M>;
    type AsStride = S::Signing<M>;
    type AsTree = S::Signing<M>;
    type AsOperand = S::Signing<M>;
    type AsStrided = Nil;
    type AsModeList = Nil;
    type AsLayout = Nil;
    type AsSwizzle = Swizzle<U0, U0, U0>;
    type Over<L: Strided> = L;
}

impl<A, B, C> Export for Fields<A, B, C> {
    stand_in!(all);
}

impl Export for B0 {
    stand_in!(all);
}

impl Export for B1 {
    stand_in!(all);
}
