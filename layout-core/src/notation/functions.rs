//! The names of the notation's functions, and how each is called.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::names::near;
use super::{LocatedError, atoms, tma};
use crate::dynamic::copy::REFERENCE_PART;
use crate::dynamic::mma::SHAPE_PART;
use crate::evaluation::op::Op;
use crate::rules::validate::Param;
use crate::{CopySide, MmaOperand};

/// A name that the notation can call.
#[derive(Clone, Copy)]
pub(super) struct FunctionName {
    pub(super) name: &'static str,
    pub(super) op: Op,
    /// A constant operand that the name itself gives: which operand of an MMA, side of a copy or part of an atom.
    pub(super) selector: Option<i64>,
}

/// The operations that are not called by their rules' names. Each has syntax of its own, or CuTe's names in `ALIASES`.
const UNNAMED: &[Op] = {
    use Op::*;
    &[
        Check,
        WithStride,
        MakeSwizzle,
        Swizzled,
        MakeLayoutOfPair,
        LocalTileBy,
        LocalPartitionBy,
        RegisterTile,
        MmaPart,
        AtomThreads,
        MmaLayoutTv,
        MmaPartition,
        MmaFragment,
        MmaPartitionShape,
        RecastAtom,
        CopyPart,
        CopyForMma,
        CopyLayoutTv,
        CopyPartition,
    ]
};

/// CuTe's names for operations, where they are not those of the rules.
const ALIASES: &[FunctionName] = {
    use CopySide::{Destination, Source};
    use MmaOperand::{A, B, C};

    const fn plain(name: &'static str, op: Op) -> FunctionName {
        FunctionName { name, op, selector: None }
    }
    const fn selecting(name: &'static str, op: Op, selector: i64) -> FunctionName {
        FunctionName { name, op, selector: Some(selector) }
    }
    &[
        plain("local_tile", Op::InnerPartition),
        plain("as_position_independent_swizzle_layout", Op::Check),
        plain("retile_S", Op::Retile),
        plain("retile_D", Op::Retile),
        plain("ThrID", Op::AtomThreads),
        selecting("Shape_MNK", Op::MmaPart, SHAPE_PART),
        selecting("ALayout", Op::MmaPart, A.atom_part()),
        selecting("BLayout", Op::MmaPart, B.atom_part()),
        selecting("CLayout", Op::MmaPart, C.atom_part()),
        selecting("get_layoutA_TV", Op::MmaLayoutTv, A.number()),
        selecting("get_layoutB_TV", Op::MmaLayoutTv, B.number()),
        selecting("get_layoutC_TV", Op::MmaLayoutTv, C.number()),
        selecting("partition_A", Op::MmaPartition, A.number()),
        selecting("partition_B", Op::MmaPartition, B.number()),
        selecting("partition_C", Op::MmaPartition, C.number()),
        selecting("partition_fragment_A", Op::MmaFragment, A.number()),
        selecting("partition_fragment_B", Op::MmaFragment, B.number()),
        selecting("partition_fragment_C", Op::MmaFragment, C.number()),
        selecting("partition_shape_A", Op::MmaPartitionShape, A.number()),
        selecting("partition_shape_B", Op::MmaPartitionShape, B.number()),
        selecting("partition_shape_C", Op::MmaPartitionShape, C.number()),
        selecting("make_tiled_copy_A", Op::CopyForMma, A.number()),
        selecting("make_tiled_copy_B", Op::CopyForMma, B.number()),
        selecting("make_tiled_copy_C", Op::CopyForMma, C.number()),
        selecting("SrcLayout", Op::CopyPart, Source.number()),
        selecting("DstLayout", Op::CopyPart, Destination.number()),
        selecting("RefLayout", Op::CopyPart, REFERENCE_PART),
        selecting("ValLayoutSrc", Op::CopyPart, Source.number()),
        selecting("ValLayoutDst", Op::CopyPart, Destination.number()),
        selecting("ValLayoutRef", Op::CopyPart, REFERENCE_PART),
        selecting("get_layoutS_TV", Op::CopyLayoutTv, Source.number()),
        selecting("get_layoutD_TV", Op::CopyLayoutTv, Destination.number()),
        selecting("partition_S", Op::CopyPartition, Source.number()),
        selecting("partition_D", Op::CopyPartition, Destination.number()),
    ]
};

fn all() -> impl Iterator<Item = FunctionName> {
    let by_rule = Op::ALL.iter().filter(|op| op.is_in_notation() && !UNNAMED.contains(op));
    by_rule.map(|&op| FunctionName { name: op.name(), op, selector: None }).chain(ALIASES.iter().copied())
}

/// The names of the plain notation, with one atom from each family. They are suggested in place of an unknown name.
pub(super) fn known_names() -> impl Iterator<Item = &'static str> {
    let others = [
        "values",
        "tile_size",
        "Sw",
        "LayoutLeft",
        "LayoutRight",
        "RegisterTile",
        "MMA_Atom",
        "Copy_Atom",
        "get_slice",
    ];
    all().map(|function| function.name).chain(others).chain(tma::FUNCTIONS).chain(atoms::EXAMPLES)
}

impl FunctionName {
    pub(super) fn find(name: &str) -> Option<Self> {
        all().find(|function| function.name == name)
    }

    /// The function `name`, or a refusal at `position` that suggests a near name.
    pub(super) fn require(name: &str, position: &Range<usize>) -> Result<Self, LocatedError> {
        Self::find(name).ok_or_else(|| match atoms::is_named_like_one(name) {
            true => atoms::unknown_in_text(name, position),
            false => LocatedError::unknown_name(name, near(name, known_names()), position),
        })
    }

    /// Whether it is called as `name(tiling, thread, tensor)`, which is not the order of the rule's operands.
    pub(super) fn is_partition(self) -> bool {
        matches!(self.op, Op::MmaPartition | Op::MmaFragment | Op::CopyPartition)
    }

    /// How to call it, for the help of a refusal.
    pub(super) fn usage(self) -> String {
        let name = self.name;
        if self.is_partition() {
            return alloc::format!("{name}(tiling, thread, tensor)");
        }
        if self.op == Op::Retile {
            return alloc::format!("{name}(tiling, fragment)");
        }
        let mut constants = Vec::new();
        let mut arguments = Vec::new();
        for slot in self.op.slots() {
            let (list, word) = match slot.param {
                Param::Constant if self.selector.is_some() => continue,
                Param::Constant => (&mut constants, "n"),
                Param::Constants => (&mut constants, "i, ..."),
                Param::Tiler | Param::Inner => (&mut arguments, "tiler"),
                Param::Shape | Param::Parts | Param::Any => (&mut arguments, "shape"),
                Param::Strides => (&mut arguments, "stride"),
                Param::Coordinate | Param::Slicer | Param::Integer => (&mut arguments, "coordinate"),
                Param::Order => (&mut arguments, "order"),
                Param::Layout | Param::Function | Param::Applicable | Param::Swizzle => (&mut arguments, "layout"),
                Param::Tensor => (&mut arguments, "tensor"),
                Param::MmaAtom | Param::Mma | Param::CopyAtom | Param::Copy | Param::Atom => (&mut arguments, "atom"),
                Param::TiledMma | Param::TiledCopy | Param::Tiling => (&mut arguments, "tiling"),
                Param::Sized => (&mut arguments, "layout or shape"),
            };
            list.push(if slot.optional { alloc::format!("[{word}]") } else { word.into() });
        }
        let constants = if constants.is_empty() { String::new() } else { alloc::format!("<{}>", constants.join(", ")) };
        alloc::format!("{name}{constants}({})", arguments.join(", "))
    }
}
