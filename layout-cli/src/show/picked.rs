//! The picture of a part, such as a slice or a tile, within the tensor that it was taken from.

use anyhow::Result;
use layout_core::Value;
use layout_core::trace::{Function, Trace};

use crate::cover::Cover;
use crate::picture::{Crop, Drawing, Mark, Panel, flattening};
use crate::tensor::Tensor;

/// The place among a step's operands of the tensor whose elements it rearranges or picks from.
fn subject(step: &Trace) -> Option<usize> {
    use Function::*;
    let place = match step.function? {
        Slice => 1,
        Composition | Apply | LocalTile | OuterPartition | LocalTileBy | Window => 0,
        LogicalDivide | ZippedDivide | TiledDivide | FlatDivide | Group | Flatten | WithShape => 0,
        _ => return None,
    };
    Tensor::of(&step.operands[place].value).is_ok().then_some(place)
}

fn picks(step: &Trace) -> bool {
    subject(step).is_some()
        && !matches!(
            step.function,
            Some(Function::LogicalDivide | Function::Group | Function::Flatten | Function::WithShape)
        )
}

/// The tensor that a chain of tilings and slices starts from.
fn source(step: &Trace) -> &Trace {
    subject(step).map_or(step, |place| source(&step.operands[place]))
}

/// The result of that chain on another tensor.
fn replay(step: &Trace, tensor: &Value) -> Result<Value> {
    let (Some(function), Some(place)) = (step.function, subject(step)) else { return Ok(tensor.clone()) };
    let inner = replay(&step.operands[place], tensor)?;
    let others = step.operands.iter().enumerate().filter(|(at, _)| *at != place).map(|(_, operand)| &operand.value);
    // `slice` takes only a layout. `apply` slices a tensor, and takes the tensor first.
    let function = if function == Function::Slice { Function::Apply } else { function };
    Ok(function.apply(&[&inner].into_iter().chain(others).collect::<Vec<_>>())?)
}

/// The source with the result's elements picked out, and the result, if `step` picks elements.
pub(super) fn draw(step: &Trace, result: &Tensor, crop: &Crop) -> Result<Option<Drawing>> {
    if !picks(step) {
        return Ok(None);
    }
    let whole = Tensor::of(&source(step).value)?;
    let Ok(cover) = Cover::new(&whole, 1, |stand_in, _| replay(step, &stand_in.into())) else { return Ok(None) };
    let mut notes = vec![format!("Its elements are picked out of {}.", whole.value)];
    if cover.overhangs() {
        notes.push("It overhangs the edge, and must be masked by coordinates.".into());
    }
    notes.extend(flattening(&whole));
    let is_picked = |index| Ok(Mark::Picked(!cover.places(index)?.is_empty()));
    let source = Panel::new("source", &whole, crop, cover.index(0, 0).unwrap_or(0), is_picked)?;
    let inside = |index| Ok(Mark::Picked(cover.index(0, index).is_some()));
    Ok(Some((notes, vec![source, Panel::new("result", result, &crop.at_origin(), 0, inside)?])))
}
