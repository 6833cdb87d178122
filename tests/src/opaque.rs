//! Operands whose types are hidden until code is generated.
//!
//! The compiler runs the rules on a concrete operand several times: to check types, to check borrows and to generate
//! code. On a hidden one it runs them only for the last, with the same result, so a long list of cases builds sooner.

use layout_types::prelude::*;

/// The same layout.
pub fn layout(layout: impl Layout) -> impl Layout {
    layout
}

/// The same atom.
pub fn mma_atom(atom: MmaAtom<impl Operand>) -> MmaAtom<impl Operand> {
    atom
}

/// The same atom.
pub fn copy_atom(atom: CopyAtom<impl Operand>) -> CopyAtom<impl Operand> {
    atom
}
