//! The parameters of a kernel's entry point. One list gives both their declarations and their values, so the two agree.

use std::sync::Arc;

use layout_types::Leaf;

use super::specialisation::{Specialisation, base_address, moves};
use crate::call::{self, Call};
use crate::cuda::element::VECTOR_BYTES;
use crate::cuda::emit::Type;
use crate::cuda::emit::headers::hopper::tensor_map_type;
use crate::cuda::lower::Boxes;
use crate::cuda::runtime::MapShape;
use crate::tile::ir::{self, BATCH, COLUMNS, MODE_NAMES, ModeOf, Program, ROWS};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Parameter {
    /// The argument of a scalar parameter of the program.
    Scalar(usize),
    Address(usize),
    Extent(ModeOf),
    /// That of a leaf other than a mode's last.
    LeafExtent(ModeOf, usize),
    Stride(ModeOf, usize),
    /// The tiles of the grid along a mode.
    Tiles(usize),
    Map(Map),
    /// For the last box of an operand that needs no padding rows, which may have fewer lines.
    EdgeMap(Map),
}

/// The tensor map by which TMA moves boxes of an operand.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub(crate) parameter: usize,
    pub(crate) boxes: Arc<Boxes>,
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        let one_box =
            |map: &Self| (map.boxes.inner_mode, map.boxes.line_length, map.boxes.lines, map.boxes.swizzle_bytes);
        self.parameter == other.parameter && one_box(self) == one_box(other)
    }
}

#[derive(Debug)]
pub(crate) enum LaunchArgument {
    /// The parameter is the low bytes.
    Word(u64),
    Map {
        shape: MapShape,
        address: u64,
    },
}

/// What the source calls a parameter of the program. They are counted from 1, as messages count them.
pub(crate) fn name_of(program: &Program, parameter: usize) -> String {
    let kind = match program.parameters[parameter] {
        ir::Parameter::Input(_) => "in",
        ir::Parameter::Output { .. } => "out",
        ir::Parameter::Scalar(_) => "scalar",
    };
    format!("{kind}{}", parameter + 1)
}

pub(crate) fn c_type(ty: ir::Type) -> Type {
    if ty == ir::Type::Bool { Type::Bool } else { ty.dtype().into() }
}

impl Parameter {
    /// All that are needed for a program, with its tensor maps.
    pub(crate) fn list(program: &Program, specialisation: &Specialisation, maps: &[Map]) -> Vec<Self> {
        let mut list = Vec::new();
        for (parameter, kind) in program.parameters.iter().enumerate() {
            if let ir::Parameter::Scalar(_) = kind {
                list.push(Self::Scalar(parameter));
                continue;
            }
            list.push(Self::Address(parameter));
            for (mode, leaves) in specialisation.form(parameter).modes.iter().enumerate() {
                let of = ModeOf { parameter, mode };
                list.extend(leaves.iter().any(|leaf| leaf.extent.is_none()).then_some(Self::Extent(of)));
                for (number, leaf) in leaves.iter().enumerate() {
                    let is_divisor = number + 1 < leaves.len();
                    list.extend((is_divisor && leaf.extent.is_none()).then_some(Self::LeafExtent(of, number)));
                    list.extend(leaf.stride.is_none().then_some(Self::Stride(of, number)));
                }
            }
        }
        list.push(Self::Tiles(ROWS));
        list.extend((!specialisation.is_one_tile_wide).then_some(Self::Tiles(COLUMNS)));
        list.extend((!specialisation.is_one_matrix).then_some(Self::Tiles(BATCH)));
        let has_edge =
            |map: &&Map| specialisation.form(map.parameter).needs_no_padding_rows && map.boxes.inner_mode == COLUMNS;
        let edges = maps.iter().filter(has_edge).cloned().map(Self::EdgeMap);
        for map in maps.iter().cloned().map(Self::Map).chain(edges) {
            if !list.contains(&map) {
                list.push(map);
            }
        }
        list
    }

    pub(crate) fn name(&self, program: &Program) -> String {
        let of_mode = |of: &ModeOf| format!("{}_{}", name_of(program, of.parameter), MODE_NAMES[of.mode]);
        match self {
            Self::Scalar(parameter) | Self::Address(parameter) => name_of(program, *parameter),
            Self::Extent(of) => of_mode(of),
            Self::LeafExtent(of, leaf) => format!("{}_extent{leaf}", of_mode(of)),
            Self::Stride(of, leaf) => format!("{}_stride{leaf}", of_mode(of)),
            Self::Tiles(mode) => ["tiles_down", "tiles_across", "tiled_matrices"][*mode].into(),
            Self::Map(Map { parameter, boxes }) => {
                let kind = if boxes.swizzle_bytes == VECTOR_BYTES { "unswizzled_map" } else { "map" };
                format!("{}_{kind}_{}x{}", name_of(program, *parameter), boxes.lines, boxes.line_length)
            }
            Self::EdgeMap(map) => Self::Map(map.clone()).name(program) + "_edge",
        }
    }

    /// Strides are unsigned, so that the offsets of elements outside an operand wrap and do not overflow.
    pub(crate) fn ty(&self, program: &Program) -> Type {
        match *self {
            Self::Scalar(parameter) => c_type(program.parameters[parameter].ty()),
            Self::Address(parameter) => match program.parameters[parameter] {
                ir::Parameter::Output { ty, .. } => c_type(ty).pointer(),
                input => c_type(input.ty()).const_pointer(),
            },
            Self::Extent(_) | Self::LeafExtent(..) | Self::Tiles(_) => Type::U32,
            Self::Stride(..) => Type::U64,
            Self::Map(_) | Self::EdgeMap(_) => tensor_map_type(),
        }
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self, Self::Map(_) | Self::EdgeMap(_))
    }

    /// The most that it takes of a launch's room for parameters, with its alignment.
    pub(crate) fn bytes(&self) -> usize {
        if self.is_map() { 128 + 64 } else { 8 }
    }

    pub(crate) fn argument(&self, call: &Call<'_>) -> LaunchArgument {
        let mode = |of: ModeOf| &call.operand(of.parameter).modes[of.mode];
        let element = |parameter: usize| call.program().parameters[parameter].ty().dtype();
        let address = |parameter: usize| base_address(call.operand(parameter), element(parameter));
        LaunchArgument::Word(match *self {
            Self::Scalar(parameter) => call.scalar(parameter).into(),
            Self::Address(parameter) => address(parameter),
            Self::Extent(of) => mode(of).extent() as u64,
            Self::LeafExtent(of, leaf) => mode(of).leaves()[leaf].extent.value as u64,
            Self::Stride(of, leaf) => mode(of).leaves()[leaf].stride.value as u64,
            Self::Tiles(mode) => call.grid()[mode] as u64,
            Self::EdgeMap(_) => unreachable!("a call's operands are padded"),
            Self::Map(Map { parameter, ref boxes }) => {
                let plain = |leaf: &call::Leaf| Leaf { extent: leaf.extent.value, stride: leaf.stride.value };
                let modes = &call.operand(parameter).modes;
                let matrix = [ROWS, COLUMNS].map(|mode| plain(&modes[mode].leaves()[0]));
                let batch: Vec<_> = modes[BATCH].leaves().iter().filter(|leaf| moves(leaf)).map(plain).collect();
                let shape = MapShape::nested(matrix, &batch, boxes, element(parameter));
                return LaunchArgument::Map { shape, address: address(parameter) };
            }
        })
    }
}
