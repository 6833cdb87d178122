//! The derivations of a block's tile and of a thread's part.

use anyhow::{Context, Result};
use layout_core::Value;
use layout_core::trace::{Function, Trace};

use super::Working;
use super::algebra::{divide, plain, tiles_in};
use crate::partition::Partition;
use crate::tensor::Tensor;
use crate::tiling::TiledOperand;
use crate::words::{self, count, joined, tuple};

pub(super) fn derive(working: &mut Working, function: Function, step: &Trace) -> Result<()> {
    let [tensor, second, third, projection @ ..] = &step.operands[..] else { return Ok(()) };
    let (tensor, second) = (&tensor.value, &second.value);
    let projection = projection.first().map(|projection| &projection.value);
    match function {
        Function::OuterPartition => take_from_each_tile(working, tensor, second, &third.value),
        Function::LocalTile | Function::LocalTileBy => {
            let [tiler, coordinate] = project(working, projection, [second, &third.value], "tiler");
            take_tile(working, tensor, &tiler, &coordinate)
        }
        Function::LocalPartition | Function::LocalPartitionBy => {
            let thread = third;
            let threads = Tensor::of(second)?;
            let place = place_of(&threads, thread)?;
            working.say(format!(
                "{} is at {} of the {} threads, which {second} numbers.",
                name(thread),
                tuple(&place),
                joined(&threads.extents, " x ")
            ));
            let [counts, place] = [&threads.extents, &place].map(|numbers| numbers.iter().copied().collect::<Value>());
            let [counts, place] = project(working, projection, [&counts, &place], "threads' shape");
            take_from_each_tile(working, tensor, &counts, &place)?;
            share(working, step)
        }
        Function::MmaPartition(_) | Function::MmaFragment(_) | Function::CopyPartition(_) => {
            let tiling = TiledOperand::partitioned_by(step)?;
            deal(working, tensor, &tiling, third)?;
            if let Function::MmaFragment(_) = function {
                let part = tiling.partition(tensor, third.value.as_integer().context("there is no such thread")?)?;
                working.say(format!("The thread's part, a view of the tensor, is {part}. Its registers have that shape, and lie together."));
            }
            share(working, step)
        }
        _ => Ok(()),
    }
}

fn name(thread: &Trace) -> String {
    if thread.any_thread { "Thread 0, for example,".into() } else { format!("Thread {}", thread.value) }
}

/// The coordinate that a layout of threads gives this thread.
fn place_of(threads: &Tensor, thread: &Trace) -> Result<Vec<i64>> {
    let index = thread.value.as_integer().map(|number| threads.find(number)).transpose()?.flatten();
    Ok(threads.coordinate(index.context("there is no such thread")?))
}

/// The items of a tuple that a projection keeps.
pub(super) fn projected(tuple: &Value, projection: Option<&Value>) -> Value {
    match (tuple.items(), projection.and_then(Value::items)) {
        (Some(items), Some(steps)) => {
            items.into_iter().zip(steps).filter(|(_, step)| *step != Value::KEEP).map(|(item, _)| item).collect()
        }
        _ => tuple.clone(),
    }
}

fn project(working: &mut Working, projection: Option<&Value>, [tiler, place]: [&Value; 2], what: &str) -> [Value; 2] {
    let kept = [tiler, place].map(|tuple| projected(tuple, projection));
    if let Some(projection) = projection {
        let written = projection.to_string().replace('_', "X");
        working.say(format!(
            "The projection {written} keeps the modes under a 1 and drops those under an X: the {what} {tiler} becomes {}, \
             and the coordinate {place} becomes {}. What is kept meets the tensor's modes in order, from mode 0.",
            kept[0], kept[1]
        ));
    }
    kept
}

fn cut(working: &mut Working, tensor: &Value, tiler: &Value) -> Result<()> {
    divide(working, tensor, tiler)?;
    working.say("Together:");
    working.apply(Function::ZippedDivide, &[&plain(tensor)?.into(), tiler], "(in a tile, which tile)").map(drop)
}

fn take_tile(working: &mut Working, tensor: &Value, tiler: &Value, coordinate: &Value) -> Result<()> {
    cut(working, tensor, tiler)?;
    working.say(format!("All of the first mode is kept, and {coordinate} picks from the second."));
    Ok(())
}

fn take_from_each_tile(working: &mut Working, tensor: &Value, tiler: &Value, place: &Value) -> Result<()> {
    cut(working, tensor, tiler)?;
    working.say(format!("{place} picks from the first mode, and all of the second is kept: one element of each tile."));
    Ok(())
}

fn deal(working: &mut Working, tensor: &Value, tiling: &TiledOperand, thread: &Trace) -> Result<()> {
    let operand = tiling.operand();
    let layout = tiling.thread_values()?;
    let extents = Tensor::of(&tiling.tile_shape())?.extents;
    let axes = joined(operand.axes(), " x ");
    let of = if operand.is_mma() { format!("{} ({axes})", operand.name()) } else { format!("the {}", operand.name()) };
    working.say(format!(
        "The threads together cover a tile of {} of {of}, which is repeated over the tensor.",
        joined(&extents, " x ")
    ));
    working.say(format!("In that tile, (thread, value) gives the column-major index {layout}."));
    if operand.is_mma() {
        let threads = Tensor::of(&tiling.threads()?.into())?;
        let place = place_of(&threads, thread)?;
        working.say(format!("{} is lane {} of the atom at {} of (M,N,K).", name(thread), place[0], tuple(&place[1..])));
    }
    let tiles: Vec<_> =
        Tensor::of(tensor)?.extents.iter().zip(&extents).map(|(all, one)| tiles_in(*all, *one)).collect();
    working.say(format!("The tensor has {} such tiles.", joined(tiles, " x ")));
    Ok(())
}

/// Says who else has this thread's elements.
fn share(working: &mut Working, step: &Trace) -> Result<()> {
    let Ok(partition) = Partition::of_call(step) else { return Ok(()) };
    let sharers = partition.sharers(partition.part_of(partition.chosen.unwrap_or(0))?);
    let values = count(partition.values(), "element");
    working.say(match sharers.len() {
        1 => format!("The thread has {values} of its own."),
        _ => format!(
            "The same {values} go to {}, so they can be read but not written without a race.",
            words::threads(&sharers)
        ),
    });
    Ok(())
}
