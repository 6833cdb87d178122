//! Grids of elements, and the three ways to print them.

mod json;
mod svg;
mod terminal;

use std::io::Write;
use std::ops::Range;

use anstyle::RgbColor;
use anyhow::{Result, ensure};
use layout_core::Value;
use layout_core::trace::Trace;

use crate::screen::Screen;
use crate::tensor::Tensor;
use crate::words::{shortened, tuple};

/// The rows and columns shown unless others are asked for, and the most cells that can be.
const DEFAULT_EXTENT: i64 = 64;
const MAX_CELLS: i64 = 1 << 16;

pub(crate) use json::element as element_json;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Svg,
    Json,
}

pub(crate) struct Picture {
    pub(crate) title: String,
    /// How to read it.
    pub(crate) notes: Vec<String>,
    pub(crate) panels: Vec<Panel>,
}

/// A picture's notes and panels.
pub(crate) type Drawing = (Vec<String>, Vec<Panel>);

/// A tensor as a grid: its first mode runs down and the others across, but a single mode runs across.
pub(crate) struct Panel {
    pub(crate) name: String,
    pub(crate) layout: Value,
    /// What the rows and the columns count, if they have names.
    pub(crate) axes: Option<[&'static str; 2]>,
    /// Whether a drawing has the first mode across, as the B of a product does.
    pub(crate) turned: bool,
    /// What the colours mean, where the notes do not say.
    pub(crate) legend: Option<String>,
    pub(crate) size: [i64; 2],
    pub(crate) window: [Range<i64>; 2],
    /// The window's rows.
    pub(crate) cells: Vec<Vec<Cell>>,
}

pub(crate) struct Cell {
    /// An offset or a coordinate.
    pub(crate) element: Value,
    pub(crate) mark: Mark,
}

/// What a cell's colour says.
pub(crate) enum Mark {
    /// How far into the layout's span it lies, from 0 to 1.
    Depth(f32),
    /// Which of a swizzle's units it went to.
    Unit(i64),
    Tile(i64),
    /// Whether the result has it.
    Picked(bool),
    /// The pairs (thread, value), with the thread to label it by first. Runs of `per_hue` threads share a hue.
    /// It is `faded` if another thread is asked about.
    Held {
        holders: Vec<(i64, i64)>,
        per_hue: i64,
        faded: bool,
    },
}

/// The rows and columns to show.
#[derive(clap::Args)]
pub(crate) struct Crop {
    /// The rows to show, as in 64..96. At most 64 are shown otherwise.
    #[arg(long, value_name = "FROM..TO", value_parser = range)]
    rows: Option<Range<i64>>,
    /// The columns to show. Otherwise at most 64 are, and no more than fit the terminal.
    #[arg(long, value_name = "FROM..TO", value_parser = range)]
    columns: Option<Range<i64>>,
}

impl Crop {
    /// As many rows and columns, from the first.
    pub(crate) fn at_origin(&self) -> Self {
        let moved = |range: &Option<Range<i64>>| range.as_ref().map(|range| 0..range.end - range.start);
        Self { rows: moved(&self.rows), columns: moved(&self.columns) }
    }
}

fn range(text: &str) -> Result<Range<i64>, &'static str> {
    let (from, to) = text.split_once("..").or(text.split_once(':')).unwrap_or(("", text));
    let end = |text: &str, open: i64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    let range = end(from, 0).zip(end(to, i64::MAX)).map(|(from, to)| from..to);
    range.filter(|range| range.start >= 0 && !range.is_empty()).ok_or("write FROM..TO with FROM below TO, or a count")
}

impl Panel {
    /// `mark` is given each index that is shown. Unless told otherwise, the window holds the index `focus`.
    pub(crate) fn new(
        name: &str,
        tensor: &Tensor,
        crop: &Crop,
        focus: i64,
        mark: impl Fn(i64) -> Result<Mark>,
    ) -> Result<Self> {
        ensure!(tensor.size() > 0, "{} has no elements to draw", tensor.value);
        let rows = if let [rows, _, ..] = tensor.extents[..] { rows } else { 1 };
        let size = [rows, tensor.size() / rows];
        let side = |asked: &Option<Range<i64>>, what: &str, extent: i64, focus: i64| match asked {
            Some(asked) => {
                ensure!(asked.start < extent, "there is no {what} {}, as there are only {extent}", asked.start);
                Ok(asked.start..asked.end.min(extent))
            }
            None => {
                let start = if focus < DEFAULT_EXTENT { 0 } else { focus.min(extent - DEFAULT_EXTENT) };
                Ok(start..extent.min(start + DEFAULT_EXTENT))
            }
        };
        let window =
            [side(&crop.rows, "row", size[0], focus % rows)?, side(&crop.columns, "column", size[1], focus / rows)?];
        let [down, across] = window.clone().map(|range| range.end - range.start);
        ensure!(
            down.saturating_mul(across) <= MAX_CELLS,
            "{down} rows of {across} are more than the {MAX_CELLS} cells that can be shown\nhelp: narrow --rows or --columns"
        );
        let cell = |index| Ok(Cell { element: tensor.element(index)?, mark: mark(index)? });
        let row = |row: i64| window[1].clone().map(|column| cell(row + rows * column)).collect();
        let cells = window[0].clone().map(row).collect::<Result<_>>()?;
        Ok(Self {
            name: name.into(),
            layout: tensor.value.clone(),
            axes: None,
            turned: false,
            legend: None,
            size,
            window,
            cells,
        })
    }

    /// The name and the extents, as in `A: 16 x 8 (M x K)`.
    fn heading(&self) -> String {
        let [down, across] = if self.turned { [1, 0] } else { [0, 1] };
        let axes = self.axes.map(|axes| format!(" ({} x {})", axes[down], axes[across])).unwrap_or_default();
        format!(
            "{}{}{} x {}{axes}",
            self.name,
            if self.name.is_empty() { "" } else { ": " },
            self.size[down],
            self.size[across]
        )
    }

    /// What is left out, if anything.
    fn crop_note(&self) -> Option<String> {
        let side = |(what, side): (&str, usize)| {
            let (Range { start, end }, extent) = (&self.window[side], self.size[side]);
            (end - start < extent).then(|| format!("{what} {start}..{end} of {extent}"))
        };
        let sides: Vec<_> = [("rows", 0), ("columns", 1)].into_iter().filter_map(side).collect();
        (!sides.is_empty()).then(|| format!("Cropped to {}; --rows and --columns choose others.", sides.join(" and ")))
    }
}

/// The note that a panel of a tensor with more than two modes needs.
pub(crate) fn flattening(tensor: &Tensor) -> Option<String> {
    let across = tensor.extents.get(1..).filter(|across| across.len() > 1)?;
    Some(format!("The columns count through the modes {}, the first fastest.", tuple(across)))
}

/// One of eight hues, paler with each step of `tint`, from 0 to 3. Black text can be read on all of them.
pub(crate) fn colour(hue: i64, tint: i64) -> RgbColor {
    const HUES: [u32; 8] = [0x7fb8f0, 0xffb866, 0x7fd494, 0xf58f98, 0xbba0f2, 0xf0da5a, 0x66d4d4, 0xf2a0d8];
    blend(HUES[hue.rem_euclid(8) as usize], 0xffffff, 0.2 * tint as f32)
}

fn blend(from: u32, to: u32, fraction: f32) -> RgbColor {
    let channel = |shift: u32| {
        let (from, to) = (f32::from((from >> shift) as u8), f32::from((to >> shift) as u8));
        (from + (to - from) * fraction).round() as u8
    };
    RgbColor(channel(16), channel(8), channel(0))
}

impl Cell {
    /// The cell's text: one part, or a thread and a value.
    fn label(&self) -> Vec<String> {
        match &self.mark {
            Mark::Held { holders, .. } => match holders.first() {
                Some((thread, value)) => vec![format!("T{thread}"), format!("V{value}")],
                None => vec!["-".into()],
            },
            _ => vec![self.element.to_string()],
        }
    }

    /// `None` for a cell that is in the background.
    fn fill(&self) -> Option<RgbColor> {
        Some(match self.mark {
            Mark::Depth(depth) => blend(0xf2f8ff, 0x6aaaec, depth),
            Mark::Unit(unit) => colour(unit, (1 + unit / 8) % 4),
            // The sum of the digits in base 8 differs between neighbours in a grid of any power of two.
            Mark::Tile(tile) => colour((0..21).map(|digit| tile >> (3 * digit) & 7).sum(), 1 + tile / 8 % 2),
            Mark::Picked(true) => colour(1, 1),
            Mark::Picked(false) | Mark::Held { faded: true, .. } => return None,
            Mark::Held { ref holders, per_hue, .. } => {
                let (thread, _) = *holders.first()?;
                colour(thread / per_hue, if per_hue == 1 { 1 } else { thread % 4 })
            }
        })
    }

    /// Cells with different regions have a line between them.
    fn region(&self) -> i64 {
        match &self.mark {
            Mark::Depth(_) | Mark::Unit(_) => 0,
            Mark::Tile(tile) => *tile,
            Mark::Picked(picked) => i64::from(*picked),
            Mark::Held { holders, faded: false, .. } => holders.first().map_or(-1, |(thread, _)| thread / 32),
            Mark::Held { .. } => -1,
        }
    }
}

impl Picture {
    pub(crate) fn new(step: &Trace, (notes, panels): Drawing) -> Self {
        Self { title: shortened(&step.text, 200), notes, panels }
    }

    pub(crate) fn write(mut self, format: Format, crop: &Crop, screen: Screen, out: &mut impl Write) -> Result<()> {
        if format == Format::Svg || (format == Format::Text && screen.colour) {
            self.notes.extend(self.panels.iter().find_map(|panel| panel.legend.clone()));
        }
        match format {
            Format::Text => terminal::write(self, screen.width.filter(|_| crop.columns.is_none()), screen.colour, out)?,
            Format::Svg => svg::write(self, out)?,
            Format::Json => writeln!(out, "{}", json::of(&self))?,
        }
        Ok(())
    }
}
