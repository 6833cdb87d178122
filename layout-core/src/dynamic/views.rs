//! What the run-time views of `layout-types` need of a `DynLayout`.

use alloc::vec::Vec;

use super::datum::Datum;
use crate::evaluation::op::Op;
use crate::evaluation::plan::{self, Node};
use crate::evaluation::text::Report;
use crate::flat::Flat;
use crate::term::NIL;
use crate::term::context::{Borrow, Context, Stage};
use crate::{DynLayout, Error, Leaf, Value};

/// Runs the rule of `op` on the layout of a view, with the checks that keep its result within that view.
pub fn run_on_view(op: Op, borrow: Borrow, layout: &DynLayout, operands: &[Value]) -> Result<Value, Error> {
    assert!(op.is_in_notation() || matches!(op, Op::SliceWithin | Op::SplitAt), "{op:?} trusts its caller");
    let operands: Vec<_> = [&layout.datum].into_iter().chain(operands.iter().map(|operand| &operand.0)).collect();
    Datum::run_borrowed(op, borrow, &operands).map(Value).map_err(|refused| refused.error)
}

/// Checks that `layout` has the type `target`, and writes the integers that the type leaves to run time.
pub fn cast_layout(layout: &DynLayout, target: &Node, integers: &mut [i64]) -> Result<(), Error> {
    #[inline(never)]
    fn cast<const CELLS: usize>(layout: &Datum, target: &Node, integers: &mut [i64]) -> Option<Result<(), Error>> {
        let mut cells = [(NIL, NIL); CELLS];
        let mut cx = Context::new(&mut cells, Stage::Running);
        let terms = [layout.load(&mut cx), NIL, NIL];
        plan::run(Op::Cast, &terms, target, integers, &mut cx);
        (!cx.needs_more_cells()).then(|| match &cx.refusal {
            None => Ok(()),
            Some(refusal) => Err(Error::from(&Report::new(Op::Cast, &terms, refusal, &cx))),
        })
    }
    with_cells!(cast(&layout.datum, target, integers))
}

/// The layout as plain integers. Refused for basis strides.
pub fn flat_layout(layout: &DynLayout) -> Result<Flat<'_>, Error> {
    layout.flat()
}

/// The leaves of each top-level mode. Refused for basis strides.
pub fn leaves_by_mode(layout: &DynLayout) -> Result<impl ExactSizeIterator<Item = &[Leaf]> + Clone, Error> {
    let Datum::Layout { modes, .. } = &layout.datum else { unreachable!("a DynLayout holds a layout") };
    let modes = match &**modes {
        Datum::Tuple(modes) => modes.as_slice(),
        leaf => core::slice::from_ref(leaf),
    };
    let mut rest = layout.leaves()?;
    Ok(modes.iter().map(move |mode| rest.split_off(..count_leaves(mode)).expect("the modes have all the leaves")))
}

fn count_leaves(mode: &Datum) -> usize {
    match mode {
        Datum::Tuple(modes) => modes.iter().map(count_leaves).sum(),
        _ => 1,
    }
}
