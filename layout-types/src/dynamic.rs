//! From typed atoms, tilings and coordinate tensors to their run-time values. A layout has [`Layout::to_dyn`](crate::Layout::to_dyn).

use layout_core::__private::{MAX_INTEGERS, atom_from_node, value_from_node};

use crate::atoms::{CopyAtom, MmaAtom, TiledCopy, TiledMma};
use crate::type_level::Term;
use crate::type_level::operand::{Describe, integers_of};
use crate::{CoordTensor, DynCopyAtom, DynMmaAtom, DynTensor, DynTiledCopy, DynTiledMma, Layout, Operand, Tree};

/// Each row has the typed and the run-time type, and a value for the example.
macro_rules! to_dyn {
    ($($Typed:ident => $Dynamic:ident, $example:literal;)*) => {$(
        impl<P: Operand> $Typed<P> {
            /// The same value, with its structure held at run time.
            ///
            /// ```
            #[doc = concat!("let typed = layout_types::layout!(", $example, ");")]
            #[doc = concat!("assert_eq!(typed.to_dyn(), ", stringify!($example), ".parse()?);")]
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            pub fn to_dyn(self) -> $Dynamic {
                let value = atom_from_node(<Self as Describe>::Term::NODE);
                value.and_then($Dynamic::try_from).expect("it was checked when it was made")
            }
        }
    )*};
}

impl<Origin: Tree, L: Layout> CoordTensor<Origin, L> {
    /// The same tensor, with its structure held at run time.
    ///
    /// ```
    /// let halo = layout_types::layout!(ArithTuple(-1, -1) o (3, 3):(1@0, 1@1));
    /// assert_eq!(halo.to_dyn().apply((2, 0))?.to_string(), "(1,-1)");
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn to_dyn(self) -> DynTensor {
        let buffer = &mut [0; MAX_INTEGERS];
        let integers = integers_of(self.origin, buffer).expect("an origin's integers are within the limits");
        let origin = value_from_node(Origin::Term::NODE, integers);
        origin.and_then(|origin| DynTensor::with_origin(origin, &self.layout.to_dyn())).expect("a tensor is valid")
    }
}

to_dyn! {
    MmaAtom => DynMmaAtom, "SM80_8x8x4_F64F64F64F64_TN";
    TiledMma => DynTiledMma, "make_tiled_mma(UniversalFMA<f32>, (4, 2))";
    CopyAtom => DynCopyAtom, "Copy_Atom<SM75_U32x4_LDSM_N, half_t>";
    TiledCopy => DynTiledCopy, "make_tiled_copy(Copy_Atom<UniversalCopy<f32>, f32>, 32:1, 4:1)";
}
