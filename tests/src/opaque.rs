//! Operands whose types are hidden until code is generated.
//!
//! The compiler runs the rules on a concrete operand several times: to check types, to check borrows and to generate
//! code. On a hidden operand it runs them only to generate code, with the same result, so a list of cases builds sooner.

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
