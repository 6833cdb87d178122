//! `layout show`: which picture an expression gets.

mod elements;
mod picked;
pub(crate) mod threads;

use std::io::Write;

use anyhow::{Result, ensure};
use layout_core::ValueKind;

use crate::input::{self, Numbers};
use crate::partition::Target;
use crate::picture::{Crop, Format, Picture};
use crate::screen::Screen;

const EXAMPLES: &str = "Examples:
  layout show 'zipped_divide((8,12):(1,8), <4,4>)'
  layout show 'Sw<2,0,3> o (8,8):(8,1)'
  layout show 'local_partition((4,6):(1,4), (2,3):(1,2), threadIdx.x)'
  layout show SM80_16x8x16_F32F16F16F32_TN --format svg > atom.svg";

/// Draw a layout's offsets and tiles, or the threads and values of an atom or a partition.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The expression, or C++ or Python as it was written or printed. Without it, standard input is read.
    expression: Option<String>,
    /// How to write the picture.
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The same as `--format json`.
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Colour the result by tiles of this shape, as in 4,8.
    #[arg(long, value_name = "SHAPE", conflicts_with_all = ["tensor", "operand", "thread"])]
    tile: Option<Numbers>,
    /// Pick out this thread's elements.
    #[arg(long)]
    thread: Option<i64>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    crop: Crop,
}

pub(crate) fn run(arguments: &Arguments, screen: Screen, out: &mut impl Write) -> Result<()> {
    let (step, crop) = (input::expression(arguments.expression.as_deref())?, &arguments.crop);
    let drawing = if let Some(Numbers(shape)) = &arguments.tile {
        elements::tiled(&step, shape, crop)?
    } else if let partitions @ [_, ..] = &arguments.target.partitions(&step)?[..] {
        let (mut notes, panels) = threads::draw(partitions, arguments.thread, crop)?;
        if step.value.kind() == ValueKind::CopyAtom && step.storage.bits.is_none() {
            notes.push("The elements are bits. Copy_Atom<instruction, type> counts elements of a type.".into());
        }
        (notes, panels)
    } else {
        ensure!(
            arguments.thread.is_none(),
            "this expression has no threads\nhelp: to read a layout as (thread, value), give its tile with --tensor"
        );
        elements::draw(&step, crop)?
    };
    let format = if arguments.json { Format::Json } else { arguments.format };
    Picture::new(&step, drawing).write(format, crop, screen, out)
}
