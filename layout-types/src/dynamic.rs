//! From typed atoms and tilings to their run-time values. A layout has [`Layout::to_dyn`](crate::Layout::to_dyn).

use layout_core::__private::atom_from_node;

use crate::atoms::{CopyAtom, MmaAtom, TiledCopy, TiledMma};
use crate::type_level::Term;
use crate::type_level::operand::Describe;
use crate::{DynCopyAtom, DynMmaAtom, DynTiledCopy, DynTiledMma, Operand};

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

to_dyn! {
    MmaAtom => DynMmaAtom, "SM80_8x8x4_F64F64F64F64_TN";
    TiledMma => DynTiledMma, "make_tiled_mma(UniversalFMA<f32>, (4, 2))";
    CopyAtom => DynCopyAtom, "Copy_Atom<SM75_U32x4_LDSM_N, half_t>";
    TiledCopy => DynTiledCopy, "make_tiled_copy(Copy_Atom<UniversalCopy<f32>, f32>, 32:1, 4:1)";
}
