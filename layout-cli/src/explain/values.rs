//! What a value is, whatever made it.

use anyhow::Result;
use layout_core::trace::Trace;
use layout_core::{DynLayout, DynSwizzle, Value};

use super::Working;
use super::algebra::by_stride;
use crate::tensor::{Tensor, modes};
use crate::tiling::{TiledOperand, is_atom_or_tiling};
use crate::words::{count, first_few, joined};

pub(super) fn describe(working: &mut Working, step: &Trace) -> Result<()> {
    let value = &step.value;
    if is_atom_or_tiling(value) {
        describe_tiling(working, &TiledOperand::all_of(value)?)?;
        step.tensor_map.iter().for_each(|map| super::shared::describe_map(working, map));
        return Ok(());
    }
    if let Some(swizzle) = value.as_swizzle() {
        describe_swizzle(working, (swizzle, 0));
        return Ok(());
    }
    if step.name == "values" {
        working.say(format!("The elements in order, first mode fastest: {value}"));
        return Ok(());
    }
    match (Tensor::of(value), value.items()) {
        (Ok(tensor), None) if value.as_integer().is_none() => describe_tensor(working, step, &tensor)?,
        (Ok(tensor), _) => working.say(format!(
            "As a shape it has {}, and `make_layout` makes it {}.",
            count(tensor.size(), "element"),
            tensor.layout
        )),
        (Err(_), Some(items)) => {
            working.say("As a tiler it acts on a layout's modes one by one:");
            let row = |(mode, tile): (usize, &Value)| {
                let takes = match Tensor::of(tile) {
                    Ok(tile) => format!(
                        "takes the positions {}",
                        first_few((0..tile.size()).map_while(|index| tile.offset(index)))
                    ),
                    Err(_) if *tile == Value::KEEP => "leaves the mode whole".into(),
                    Err(_) => "acts on the mode's parts".into(),
                };
                [format!("mode {mode}"), tile.to_string(), takes]
            };
            working.table(&items.iter().enumerate().map(row).collect::<Vec<_>>());
        }
        (Err(_), None) => {}
    }
    Ok(())
}

fn describe_tensor(working: &mut Working, step: &Trace, tensor: &Tensor) -> Result<()> {
    if step.text != step.value.to_string() {
        working.say(format!("It is {}.", step.value));
    }
    working.say(format!("It has {}, in {}:", count(tensor.size(), "element"), count(tensor.extents.len(), "mode")));
    let row = |(number, mode): (usize, &DynLayout)| {
        let steps = match mode.leaves() {
            Ok(leaves) => joined(
                leaves.iter().map(|leaf| format!("{} of {}", count(leaf.extent, "step"), leaf.stride)),
                ", then ",
            ),
            Err(_) => "steps along the coordinate after `@`".into(),
        };
        [format!("mode {number}"), mode.to_string(), steps]
    };
    working.table(&modes(&tensor.layout)?.iter().enumerate().map(row).collect::<Vec<_>>());
    if let Some(bits) = step.storage.bits {
        working.say(format!("Its elements have {bits} bits. Offsets count elements, and so does any swizzle here; on a pointer, one counts bytes."));
    }
    if let Some(swizzling) = tensor.layout.swizzle() {
        describe_swizzle(working, swizzling);
    }
    if step.value.as_tensor().is_some() {
        describe_origin(working, tensor);
    }
    if let (Ok(span), 1..) = (tensor.layout.span(), tensor.size()) {
        let (mut reach, mut apart) =
            (0u128, tensor.layout.leaves()?.iter().all(|leaf| leaf.extent == 1 || leaf.stride != 0));
        let broadcasts = !apart;
        for (leaf, _) in by_stride(&tensor.layout)? {
            let stride = u128::from(leaf.stride.unsigned_abs());
            apart &= stride > reach;
            reach += stride * (leaf.extent as u128 - 1);
        }
        let packing = match span.end.abs_diff(span.start) - 1 {
            _ if broadcasts => "a stride of 0 repeats them",
            _ if !apart => "its modes interleave, so some may repeat",
            last if last + 1 == tensor.size() as u64 => "each occurs once",
            _ => "none repeats, and there are gaps",
        };
        working.say(format!("The layout's offsets run from {} to {}; {packing}.", span.start, span.end - 1));
    }
    list_elements(working, tensor)
}

fn describe_swizzle(working: &mut Working, (swizzle, offset): (DynSwizzle, i64)) {
    let (bits, base, distance) = (swizzle.bits(), swizzle.base(), swizzle.shift().unsigned_abs());
    if offset != 0 {
        working.say(format!("{offset} is added to each offset before the swizzle."));
    }
    if bits == 0 {
        return working.say("The swizzle has no bits, and changes nothing.");
    }
    let field =
        |from: u32| if bits == 1 { format!("bit {from}") } else { format!("bits {from} to {}", from + bits - 1) };
    let (read, changed) = if swizzle.shift() < 0 { (base, base + distance) } else { (base + distance, base) };
    working.say(format!(
        "The swizzle xors {} of an offset into {}. Runs of {} stay whole, and the pattern repeats every {}.",
        field(read),
        field(changed),
        count(1u64 << base, "element"),
        1u64 << (base + distance + bits)
    ));
}

pub(super) fn describe_origin(working: &mut Working, tensor: &Tensor) {
    if let Some((origin, _)) = tensor.value.as_tensor() {
        let what = if tensor.start.is_some() { "offset" } else { "coordinate" };
        working.say(format!("It is a tensor: a layout and a start, here the {what} {origin}. A part of a tensor is a tensor too, over the same memory."));
    }
}

pub(super) fn list_elements(working: &mut Working, tensor: &Tensor) -> Result<()> {
    if tensor.size() > 0 {
        let what = if tensor.start.is_some() { "Offsets" } else { "Coordinates" };
        working.say(format!(
            "{what} in order: {}",
            first_few((0..tensor.size()).map_while(|index| tensor.element(index).ok()))
        ));
    }
    Ok(())
}

/// Describes a tiling, given each of its operands.
fn describe_tiling(working: &mut Working, operands: &[TiledOperand]) -> Result<()> {
    match &operands[0] {
        TiledOperand::Mma(mma, _) => {
            let threads = mma.get_thr_layout_vmnk()?;
            let extents = Tensor::of(&Value::from(&threads))?.extents;
            working.say(format!(
                "One instruction multiplies {} (M x N x K) on {}. {} of them lie side by side, and the tile is {}.",
                joined(mma.atom().shape_mnk(), " x "),
                count(extents[0], "thread"),
                joined(&extents[1..], " x "),
                joined(mma.tile_shape(), " x ")
            ));
            working.say(format!("(lane, M, N, K) gives a thread's number through {threads}."));
        }
        TiledOperand::Copy(copy, _) => {
            let [threads, values] = threads_and_values(&copy.atom().ref_layout())?;
            let tile = joined(copy.tile_shape(), " x ");
            working.say(format!("One instruction runs on {threads}, with {values} for each, and the tile is {tile}."));
        }
    }
    working.say("(thread, value) gives a column-major index of each tile:");
    let row = |tiling: &TiledOperand| {
        let layout = tiling.thread_values()?;
        let [threads, values] = threads_and_values(&layout)?;
        let counts = format!("{threads} with {values}");
        Ok([tiling.operand().name().into(), tiling.tile_shape().to_string(), counts, layout.to_string()])
    };
    working.table(&operands.iter().map(row).collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// `32 threads` and `4 values`, for a layout from (thread, value).
fn threads_and_values(layout: &DynLayout) -> Result<[String; 2]> {
    Ok([count(layout.get(&[0])?.size(), "thread"), count(layout.get(&[1])?.size(), "value")])
}
