//! The picture of an expression that has no threads: its offsets, and its tiles.

use anyhow::{Result, bail, ensure};
use layout_core::trace::{Function, Trace};
use layout_core::{DynLayout, DynSwizzle, Value};

use super::picked;
use crate::cover::Cover;
use crate::picture::{Crop, Drawing, Mark, Panel, flattening};
use crate::tensor::{Tensor, modes};
use crate::words::{count, joined, shortened};

pub(super) fn draw(step: &Trace, crop: &Crop) -> Result<Drawing> {
    use Function::*;

    if let Some(swizzle) = step.value.as_swizzle() {
        return plain(&swizzled_rows(swizzle)?, crop);
    }
    let is_numbers = step.name == "values" || step.value.as_integer().is_some() || step.value.items().is_some();
    if is_numbers && !step.name.is_empty() {
        bail!("this is {}, not a layout\nhelp: `layout eval` prints numbers", shortened(&step.value.to_string(), 100));
    }
    let result = match (Tensor::of(&step.value), step.value.items()) {
        (Ok(result), _) => result,
        (Err(_), Some(items)) => return tiler(&items, crop),
        (Err(error), None) => return Err(error),
    };
    let operand = |index: usize| &step.operands[index].value;
    let drawing = match step.function {
        Some(LogicalDivide | ZippedDivide | TiledDivide | FlatDivide)
            if ZippedDivide.apply(&[operand(0), operand(1)]).is_ok() =>
        {
            Some(divided(&Tensor::of(operand(0))?, operand(1), crop)?)
        }
        Some(LogicalProduct | ZippedProduct | TiledProduct | FlatProduct | BlockedProduct | RakedProduct) => {
            ZippedProduct
                .apply(&[operand(0), operand(1)])
                .ok()
                .map(|copies| repeated(&result, &copies, crop))
                .transpose()?
        }
        _ => picked::draw(step, &result, crop)?,
    };
    let Some((mut notes, panels)) = drawing else { return plain(&result, crop) };
    notes.insert(0, format!("The result is {}.", step.value));
    Ok((notes, panels))
}

/// The result, in tiles of a shape that the user chose.
pub(super) fn tiled(step: &Trace, shape: &[i64], crop: &Crop) -> Result<Drawing> {
    ensure!(!shape.contains(&0), "a tile of {} is empty\nhelp: give extents from 1 up", joined(shape, " x "));
    let tiler = if let [only] = *shape { only.into() } else { shape.iter().copied().collect() };
    let tensor = Tensor::of(&step.value)?;
    // A refusal should speak of the user's tensor, not of the stand-in.
    tensor.layout.zipped_divide(&tiler)?;
    divided(&tensor, &tiler, crop)
}

/// A layout alone: coloured by its swizzle, by the tiles that its nesting makes, or by offset.
fn plain(tensor: &Tensor, crop: &Crop) -> Result<Drawing> {
    let inner = |mode: &DynLayout| if mode.rank() > 1 { Ok(mode.get(&[0])?.size()) } else { Ok(mode.size()) };
    let tile = modes(&tensor.layout)?.iter().map(inner).collect::<Result<Vec<_>>>()?;
    let mut notes =
        vec![format!("Each element shows its {}.", if tensor.start.is_some() { "offset" } else { "coordinate" })];
    let panel = if let Some((swizzle, _)) = tensor.layout.swizzle().filter(|(swizzle, _)| swizzle.bits() > 0) {
        let (changed, units) = (swizzle.base() + swizzle.shift().min(0).unsigned_abs(), 1i64 << swizzle.bits());
        let unit = |index| Ok(Mark::Unit(tensor.layout.at(index)? >> changed & (units - 1)));
        let shifted = if changed > 0 { format!(" / {}", 1i64 << changed) } else { String::new() };
        let legend = format!("Its colour is the bits that the swizzle changes, offset{shifted} % {units}.");
        Panel { legend: Some(legend), ..Panel::new("", tensor, crop, 0, unit)? }
    } else if tile != tensor.extents && tile.iter().any(|extent| *extent > 1) {
        notes.push(format!("The first parts of the modes make tiles of {}.", joined(&tile, " x ")));
        Panel::new("", tensor, crop, 0, |index| {
            let places = tensor.coordinate(index).into_iter().zip(&tile).zip(&tensor.extents);
            Ok(Mark::Tile(places.rev().fold(0, |number, ((at, tile), extent)| number * (extent / tile) + at / tile)))
        })?
    } else {
        let span = tensor.layout.span().unwrap_or(0..0);
        let depth = |offset: i64| offset.abs_diff(span.start) as f32 / span.end.abs_diff(span.start).max(1) as f32;
        Panel::new("", tensor, crop, 0, |index| Ok(Mark::Depth(tensor.layout.at(index).map_or(0.0, depth))))?
    };
    notes.extend(flattening(tensor));
    Ok((notes, vec![panel]))
}

/// One period of a swizzle, with a row for each value of the bits that it reads.
fn swizzled_rows(swizzle: DynSwizzle) -> Result<Tensor> {
    ensure!(swizzle.bits() > 0, "{swizzle} changes nothing");
    let rows = 1 << swizzle.bits();
    let columns = 1 << (swizzle.base() + swizzle.shift().unsigned_abs());
    Tensor::of(&DynLayout::with_stride((rows, columns), (columns, 1))?.swizzled(swizzle, 0)?.into())
}

/// The positions that a tiler takes of each mode.
fn tiler(items: &[Value], crop: &Crop) -> Result<Drawing> {
    let tiled = items.iter().enumerate().filter(|(_, item)| **item != Value::KEEP);
    let panel =
        |(mode, item)| Panel::new(&format!("mode {mode}"), &Tensor::of(item)?, crop, 0, |_| Ok(Mark::Picked(true)));
    let note = "A tiler: these are the positions that a tile takes of each mode. `_` leaves a mode whole.";
    Ok((vec![note.into()], tiled.map(panel).collect::<Result<_>>()?))
}

/// A tensor, with the tile that each element falls in.
fn divided(tensor: &Tensor, tiler: &Value, crop: &Crop) -> Result<Drawing> {
    let cover = Cover::new(tensor, 1, |stand_in, _| Ok(stand_in.zipped_divide(tiler)?.into()))?;
    let (size, tiles) = (cover.parts[0].extents[0], cover.parts[0].extents[1]);
    let tile = |index| Ok(Mark::Tile(cover.places(index)?.first().map_or(-1, |(_, place)| place / size)));
    let mut notes = vec![format!("The offsets of {} fall in {} of {size}.", tensor.value, count(tiles, "tile"))];
    if cover.overhangs() {
        notes.push("The last tiles overhang the edge, and must be masked by their coordinates.".into());
    }
    notes.extend(flattening(tensor));
    Ok((notes, vec![Panel::new("", tensor, crop, 0, tile)?]))
}

/// A product, with the copy that each element belongs to. `copies` has the same offsets as (block, copy).
fn repeated(result: &Tensor, copies: &Value, crop: &Crop) -> Result<Drawing> {
    let copies = Tensor::of(copies)?;
    let copy =
        |index| Ok(Mark::Tile(copies.find(result.layout.at(index)?)?.map_or(-1, |place| place / copies.extents[0])));
    let note =
        format!("Each element shows its offset, and each of the {} copies of the block is a tile.", copies.extents[1]);
    Ok(([note].into_iter().chain(flattening(result)).collect(), vec![Panel::new("", result, crop, 0, copy)?]))
}
