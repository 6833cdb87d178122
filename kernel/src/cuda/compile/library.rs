//! Compiling a library's kernel, whose entry point has the library's own parameters.
//!
//! The library says what the source may assume of each operand, and launches the kernel itself. So it also answers for
//! those assumptions.

use std::sync::Arc;

use layout_types::DynLayout;

use super::parameters::Parameter;
use super::plan::RESERVED_BYTES;
pub use super::plan::{BAND_ROWS, TOO_NARROW_TO_TRANSPOSE, wave_goes_by_rows};
use super::specialisation::{Form, LeafForm, Specialisation};
use super::{Hardware, compile_with};
use crate::cuda::emit::{Expr, Signature, Writer};
use crate::cuda::lower::Boxes;
use crate::cuda::runtime::Block;
pub use crate::tile::dynamic::{Input, Output, Recording, Tile, fold};
use crate::tile::ir::Axis;
use crate::{Arch, Error, Schedule};

/// What the source may assume of an operand with the modes (row, column, matrix).
#[derive(Clone, Copy, Debug)]
pub struct Assumptions {
    /// The leaves of each mode. The entry point supplies the extents of a mode that has several.
    pub leaves: [usize; 3],
    /// `None` is an integer that the entry point supplies.
    pub extents: [Option<i64>; 3],
    /// Those of each mode's first leaf.
    pub strides: [Option<i64>; 3],
    /// Whether the offsets within each nested mode fit in an `i32`.
    pub has_small_offsets: bool,
    /// The mode along which elements lie closest: 0 or 1.
    pub inner_mode: usize,
    /// From each index along it that is a multiple of this, so many elements are consecutive and aligned as one.
    pub alignment: i64,
    /// The same, for vectors that lie wholly inside or wholly outside.
    pub vector: i64,
    /// Whether the entry point can supply a tensor map.
    pub suits_tma: bool,
    /// Whether a tile's rows past the end may hold anything, in place of zeros. Tiles must then start at multiples of their
    /// height.
    pub needs_no_padding_rows: bool,
}

/// A value that the kernel needs. Parameters of the program are given by their numbers.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Scalar(usize),
    Address(usize),
    Extent {
        parameter: usize,
        mode: usize,
    },
    /// That of a leaf other than a mode's last.
    LeafExtent {
        parameter: usize,
        mode: usize,
        leaf: usize,
    },
    Stride {
        parameter: usize,
        mode: usize,
        leaf: usize,
    },
    /// A tensor map with the boxes in [`Source::maps`].
    Map(usize),
    /// The same, with boxes of only the lines that are left after the operand's last whole box, if any are.
    EdgeMap(usize),
    /// The tiles of the outputs along a mode.
    Tiles(usize),
}

/// The parameters of a kernel's entry point.
pub trait EntryPoint {
    /// Defines their types, and gives the signature, with an expression of them for each need.
    fn declare(&self, w: &mut Writer, needs: &[Need]) -> (Signature, Vec<Expr>);
}

pub struct Source {
    pub text: String,
    pub block: Block,
    /// Each need for a tensor map, with the boxes that TMA moves.
    pub maps: Vec<(Need, Arc<Boxes>)>,
    /// What has each layout, and the layout.
    pub layouts: Vec<(String, DynLayout)>,
    /// A message for each of the library's layouts that has bank conflicts.
    pub bank_conflicts: Vec<String>,
}

/// The GPU that a source is for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub arch: Arch,
    /// The compute capability, times ten.
    pub capability: u32,
    /// The most shared memory that a block can have, however many blocks the schedule asks for.
    pub shared_bytes: i64,
}

/// The fewest clusters that take `tiles` in no more waves than `most_clusters` do. That leaves more power and cache to each.
pub fn in_even_waves(tiles: i64, most_clusters: i64) -> i64 {
    let waves = (tiles + most_clusters - 1) / most_clusters;
    (tiles + waves - 1) / waves
}

impl Assumptions {
    fn form(&self) -> Form {
        let leaf = |mode: usize, number: usize| LeafForm {
            extent: self.extents[mode].filter(|_| self.leaves[mode] == 1),
            stride: self.strides[mode].filter(|_| number == 0),
            guard_steps: [0; _],
        };
        Form {
            modes: [0, 1, 2].map(|mode| (0..self.leaves[mode]).map(|number| leaf(mode, number)).collect()),
            guards: Vec::new(),
            swizzle: None,
            fastest: Axis::BOTH[self.inner_mode],
            alignment: self.alignment,
            vector: self.vector,
            suits_tma: self.suits_tma,
            has_small_offsets: self.has_small_offsets,
            needs_no_padding_rows: self.needs_no_padding_rows,
        }
    }
}

impl Parameter {
    pub(super) fn as_need(&self) -> Need {
        match *self {
            Self::Scalar(parameter) => Need::Scalar(parameter),
            Self::Address(parameter) => Need::Address(parameter),
            Self::Extent(of) => Need::Extent { parameter: of.parameter, mode: of.mode },
            Self::Stride(of, leaf) => Need::Stride { parameter: of.parameter, mode: of.mode, leaf },
            Self::Tiles(mode) => Need::Tiles(mode),
            Self::Map(ref map) => Need::Map(map.parameter),
            Self::EdgeMap(ref map) => Need::EdgeMap(map.parameter),
            Self::LeafExtent(of, leaf) => Need::LeafExtent { parameter: of.parameter, mode: of.mode, leaf },
        }
    }
}

impl Recording {
    /// `operands` has an entry for each parameter, which is `None` for a scalar.
    pub fn compile(
        &self,
        operands: &[Option<Assumptions>],
        schedule: &Schedule,
        Target { arch, capability, shared_bytes }: Target,
        entry_point: &dyn EntryPoint,
    ) -> Result<Source, Error> {
        let forms = operands.iter().map(|operand| operand.as_ref().map(Assumptions::form)).collect();
        let specialisation = Specialisation { forms, is_one_tile_wide: false, is_one_matrix: false };
        let blocks = schedule.blocks_per_multiprocessor.unwrap_or(1) as i64;
        let shared_bytes = (shared_bytes + RESERVED_BYTES) * blocks - RESERVED_BYTES;
        let hardware = Hardware { arch, capability, shared_bytes };
        let compiled = compile_with(&self.0, &specialisation, schedule, hardware, Some(entry_point))?;
        let maps = compiled.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Map(map) | Parameter::EdgeMap(map) => Some((parameter.as_need(), map.boxes.clone())),
            _ => None,
        });
        Ok(Source {
            text: compiled.source,
            block: compiled.block,
            maps: maps.collect(),
            layouts: compiled.notes.into_iter().map(|note| (note.subject, note.layout)).collect(),
            bank_conflicts: compiled.bank_conflicts,
        })
    }
}
