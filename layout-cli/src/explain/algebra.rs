//! The derivations of the algebra's operations. Every line is computed by the library itself.

use anyhow::Result;
use layout_core::trace::Function;
use layout_core::{DynLayout, Leaf, Value, ValueKind};

use super::Working;
use crate::cover::Cover;
use crate::tensor::{Tensor, modes};
use crate::words::{count, joined};

/// The indices listed up to one that goes wrong.
const FEW_INDICES: i64 = 8;

/// The layout of a tensor, a layout or a shape, without its swizzle.
pub(super) fn plain(value: &Value) -> Result<DynLayout> {
    Ok(Tensor::of(value)?.layout.unswizzled())
}

pub(super) fn derive(working: &mut Working, function: Function, operands: &[&Value]) -> Result<()> {
    use Function::*;

    match (function, operands) {
        (Composition, [outer, tiler]) if Tensor::of(outer).is_ok() => {
            keep_swizzle(working, outer)?;
            by_mode(working, &plain(outer)?, tiler, "mode ", &compose)
        }
        (LogicalDivide | ZippedDivide | TiledDivide | FlatDivide, [whole, tiler]) => divide(working, whole, tiler),
        (LogicalProduct | ZippedProduct | TiledProduct | FlatProduct, [block, tiler]) => {
            keep_swizzle(working, block)?;
            by_mode(working, &plain(block)?, tiler, "mode ", &multiply)
        }
        (BlockedProduct | RakedProduct, [block, grid]) => {
            keep_swizzle(working, block)?;
            multiply(working, &plain(block)?, &plain(grid)?)
        }
        (TileToShape, [block, target, order]) => {
            let (block, target) = (Tensor::of(block)?, Tensor::of(target)?);
            let extents = block.extents.iter().copied().chain(std::iter::repeat(1));
            let counts: Value = target.extents.iter().zip(extents).map(|(all, one)| tiles_in(*all, one)).collect();
            let order = if is_absent(order) { &Value::LAYOUT_LEFT } else { *order };
            let grid = working.apply(MakeOrderedLayout, &[&counts, order], "how many blocks fit, and in what order")?;
            multiply(working, &block.layout.unswizzled(), &plain(&grid)?)
        }
        (Complement, [layout, _]) => fill_gaps(working, &plain(layout)?),
        (Coalesce | Filter, [layout, profile]) if is_absent(profile) => {
            merge(working, &plain(layout)?, function == Filter)
        }
        (RightInverse | LeftInverse, [layout]) => {
            let sorted = by_stride(&plain(layout)?)?;
            let row = |(leaf, weight): &(Leaf, i64)| {
                [named(*leaf), format!("moves the offset by {} and the index by {weight}", leaf.stride)]
            };
            working.say("The leaves in order of stride, which the inverse reads the other way:");
            working.table(&sorted.iter().map(row).collect::<Vec<_>>());
            Ok(())
        }
        (Apply, [subject, coordinate]) | (Slice | SliceAndOffset, [coordinate, subject])
            if Tensor::of(subject).is_ok() =>
        {
            index(working, &plain(subject)?, coordinate)
        }
        _ => Ok(()),
    }
}

/// The number of tiles that cover an extent.
pub(super) fn tiles_in(extent: i64, tile: i64) -> i64 {
    extent.unsigned_abs().div_ceil(tile.unsigned_abs().max(1)) as i64
}

fn is_absent(operand: &Value) -> bool {
    operand.items().is_some_and(|items| items.is_empty())
}

fn named(leaf: Leaf) -> String {
    format!("{}:{}", leaf.extent, leaf.stride)
}

fn keep_swizzle(working: &mut Working, subject: &Value) -> Result<()> {
    if Tensor::of(subject)?.layout.swizzle().is_some() {
        working.say("The swizzle stays on the outside, and the work is on the layout under it.");
    }
    Ok(())
}

type Work = dyn Fn(&mut Working, &DynLayout, &DynLayout) -> Result<()>;

/// Does `work` on each mode that lies under a leaf of `tiler`.
fn by_mode(working: &mut Working, layout: &DynLayout, tiler: &Value, path: &str, work: &Work) -> Result<()> {
    let Some(tiles) = tiler.items() else { return work(working, layout, &Tensor::of(tiler)?.layout) };
    let modes = modes(layout)?;
    for (number, (mode, tile)) in modes.iter().zip(tiles.iter().chain(std::iter::repeat(&Value::KEEP))).enumerate() {
        if number >= tiles.len() || *tile == Value::KEEP {
            working.say(format!("In {path}{number}, {mode} has no tile."));
        } else {
            working.say(format!("In {path}{number}, {mode} meets the tile {tile}:"));
            by_mode(working, mode, tile, &format!("{path}{number}."), work)?;
        }
    }
    Ok(())
}

fn compose(working: &mut Working, outer: &DynLayout, inner: &DynLayout) -> Result<()> {
    let (whole, leaves) = (Value::from(outer), modes(&inner.flatten()?)?);
    if leaves.len() > 1 && inner.swizzle().is_none() {
        working.indented(|working| working.say("Each leaf of the second layout is followed through the first:"));
        for leaf in leaves {
            working.indented(|working| working.apply(Function::Composition, &[&whole, &leaf.into()], ""))?;
        }
    }
    working.apply(Function::Composition, &[&whole, &inner.into()], "").map(drop)
}

/// The derivation that every tiling and partition starts with.
pub(super) fn divide(working: &mut Working, whole: &Value, tiler: &Value) -> Result<()> {
    keep_swizzle(working, whole)?;
    by_mode(working, &plain(whole)?, tiler, "mode ", &|working, mode, tile| {
        let (tile, cotarget) = (Value::from(tile), mode.coalesce()?.shape());
        let starts = working.apply(Function::Complement, &[&tile, &cotarget], "where the tiles start")?;
        let both = DynLayout::make_layout((tile, starts))?;
        working.apply(Function::Composition, &[&mode.into(), &both.into()], "(in a tile, which tile)").map(drop)
    })?;
    let tensor = Tensor::of(whole)?;
    if let Ok(cover) = Cover::new(&tensor, 1, |stand_in, _| Ok(stand_in.logical_divide(tiler)?.into()))
        && cover.overhangs()
    {
        working.say(format!(
            "The tiles have {} places for {}, so the last overhang the edge. Mask them by coordinate: their offsets may be those of other elements.",
            cover.parts[0].size(),
            count(tensor.size(), "element")
        ));
    }
    Ok(())
}

fn multiply(working: &mut Working, block: &DynLayout, grid: &DynLayout) -> Result<()> {
    let room = block.size().saturating_mul(grid.cosize()?);
    let slots = working.apply(Function::Complement, &[&block.into(), &room.into()], "where copies of the block fit")?;
    working.apply(Function::Composition, &[&slots, &grid.into()], "where each copy goes").map(drop)
}

/// The leaves that move, in order of stride, each with what a step of it adds to the index.
pub(super) fn by_stride(layout: &DynLayout) -> Result<Vec<(Leaf, i64)>> {
    let weighted = layout
        .leaves()?
        .iter()
        .scan(1i64, |next, leaf| Some((*leaf, std::mem::replace(next, next.saturating_mul(leaf.extent)))));
    let mut leaves: Vec<_> = weighted.filter(|(leaf, _)| leaf.extent > 1 && leaf.stride != 0).collect();
    leaves.sort_by_key(|(leaf, _)| leaf.stride.unsigned_abs());
    Ok(leaves)
}

fn fill_gaps(working: &mut Working, layout: &DynLayout) -> Result<()> {
    let (mut rows, mut spanned) = (Vec::new(), 1i64);
    for (leaf, _) in by_stride(layout)? {
        let remark = match leaf.stride / spanned {
            ..=0 => format!("starts inside the {} spanned so far, so no copy fits", count(spanned, "offset")),
            1 => "leaves no room below it".into(),
            copies => format!("leaves room below it for {copies} copies, {spanned} apart: the mode {copies}:{spanned}"),
        };
        rows.push([named(leaf), remark]);
        if leaf.stride < spanned {
            break;
        }
        spanned = leaf.extent.saturating_mul(leaf.stride);
    }
    working.say("The leaves in order of stride:");
    working.table(&rows);
    if layout.complement().is_ok() {
        working.say(format!("Further copies lie {spanned} apart, until the target is covered."));
    }
    Ok(())
}

fn merge(working: &mut Working, layout: &DynLayout, drops_zeros: bool) -> Result<()> {
    let (mut rows, mut last) = (Vec::new(), None::<Leaf>);
    for &leaf in layout.leaves()? {
        let remark = match &mut last {
            _ if leaf.extent == 1 => "has one element, and goes".into(),
            _ if leaf.stride == 0 && drops_zeros => "does not move, and goes".into(),
            Some(last) if last.extent.checked_mul(last.stride) == Some(leaf.stride) => {
                let before = named(*last);
                last.extent = last.extent.saturating_mul(leaf.extent);
                format!("goes on where {before} ends, making {}", named(*last))
            }
            _ => {
                last = Some(leaf);
                "starts a mode".into()
            }
        };
        rows.push([named(leaf), remark]);
    }
    working.table(&rows);
    Ok(())
}

/// What each part of a coordinate adds to the offset, or keeps.
fn index(working: &mut Working, layout: &DynLayout, coordinate: &Value) -> Result<()> {
    let Some(parts) = coordinate.items() else {
        if coordinate.as_integer().is_some() && layout.rank() > 1 {
            working.apply(Function::Idx2crd, &[coordinate, &layout.shape()], "the first mode counts fastest")?;
        }
        return Ok(());
    };
    let row = |(number, (mode, part)): (usize, (&DynLayout, &Value))| {
        let remark = match mode.apply(part)? {
            _ if *part == Value::KEEP => "is kept".into(),
            kept if kept.kind() == ValueKind::Layout => format!("at {part} keeps {kept}"),
            offset => format!("at {part} gives {offset}"),
        };
        Ok([format!("mode {number}"), mode.to_string(), remark])
    };
    working.table(&modes(layout)?.iter().zip(&parts).enumerate().map(row).collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// The offsets that a refused composition would need, up to the index at which a layout cannot give them.
pub(super) fn counterexample(working: &mut Working, outer: &Value, inner: &Value) -> Result<()> {
    let Some(wrong) = Function::Composition.counterexample(&[outer, inner]) else { return Ok(()) };
    let (outer, of) = (Tensor::of(outer)?.layout, &wrong.layout);
    let indices = (wrong.index - FEW_INDICES + 1).max(0)..=wrong.index;
    let mut columns = vec![["index".into(), format!("position in {of}"), format!("offset in {outer}")]];
    for index in indices {
        columns.push([index, of.at(index)?, outer.at(of.at(index)?)?].map(|number| number.to_string()));
    }
    let width = columns[1..].iter().flatten().map(String::len).max().unwrap_or(0);
    let row = |line: usize| {
        [columns[0][line].clone(), joined(columns[1..].iter().map(|column| format!("{:>width$}", column[line])), " ")]
    };
    working.table(&[0, 1, 2].map(row));
    working.indented(|working| {
        let (index, wanted, found) = (wrong.index, wrong.wanted, wrong.found);
        working.say(format!("Index {index} goes wrong: it must give {wanted}, but the layout that composing leaf by leaf builds would give {found}."));
    });
    Ok(())
}
