//! What each operation is for, and what the modes of its result count.

use layout_core::Value;
use layout_core::trace::{Function, Trace};

use super::threads::projected;
use crate::tensor::Tensor;
use crate::tiling::Operand;

pub(super) fn of_operation(function: Function) -> Option<&'static str> {
    use Function::*;
    Some(match function {
        Composition => "The second operand picks positions, and the first turns them into offsets: R(i) = A(B(i)).",
        WithShape => "The same offsets in the same order, under another shape.",
        Complement => "The offsets at which copies of the layout must start to fill its gaps and cover the target.",
        Coalesce => "The same offsets in the same order, with the fewest modes.",
        Filter | FilterZeros => "The layout without the repeats that strides of 0 make.",
        RightInverse => "The indices at which the layout gives the offsets 0, 1, 2 and so on: A(R(i)) = i.",
        LeftInverse => "A layout that takes each offset back to its index: R(A(i)) = i.",
        LogicalDivide | ZippedDivide | TiledDivide | FlatDivide => {
            "A divide cuts a layout into tiles. The tile's complement says where the tiles start, and composition turns both into offsets."
        }
        LogicalProduct | ZippedProduct | TiledProduct | FlatProduct => {
            "A product repeats a block. The block's complement says where copies fit, and composition arranges them as the second operand does."
        }
        BlockedProduct => "The block is repeated over a grid, and each copy stays together.",
        RakedProduct => "The block is repeated over a grid, and the copies are interleaved.",
        TileToShape => "The block is repeated until it fills the shape, and each copy stays together.",
        Apply => "Each part of the coordinate steps along its mode. `_` keeps the mode instead.",
        Slice | SliceAndOffset => "The modes under a `_` are kept. The others only move the start.",
        Dice => "The modes under a `_` are dropped.",
        LocalTile | LocalTileBy => "The tensor is cut into tiles, and one whole tile is taken.",
        OuterPartition => "The tensor is cut into tiles, and the same element is taken of each.",
        LocalPartition | LocalPartitionBy => {
            "The tensor is cut into tiles of the threads' shape, and each thread takes the element at its own place in every tile. \
             So its elements are spread out, and its part has the shape of the count of tiles."
        }
        Window => "A part of the given shape, from the given corner.",
        MmaPartition(_) => {
            "The elements that a thread must give to, or gets from, the MMA instruction. The instruction fixes which they are, \
             where local_partition deals them out in turn."
        }
        MmaFragment(_) => "The layout of the registers that hold a thread's part of an MMA's operand.",
        CopyPartition(_) => "The elements that a thread names when the copy runs.",
        MakeTiledMma => "Copies of an MMA atom, each on threads of its own, which together cover a larger tile.",
        MakeTiledCopy => {
            "Each thread gets a block of neighbouring values, and the blocks are laid out as the threads are."
        }
        MakeTiledCopyFor(_) => "A copy whose threads end with just the values that they hold of the MMA's operand.",
        MmaLayoutTv(_) | CopyLayoutTv(_) => {
            "For each thread and each of its values, the column-major index of an element of the tile."
        }
        GetThrLayoutVmnk => "The number of the thread at each lane of each atom.",
        Upcast | Downcast | Recast => "The same memory, counted in elements of another width.",
        MaxCommonVector | MaxCommonLayout => {
            "The run of offsets 0, 1, 2 and so on that both layouts give at the same indices."
        }
        ShapeMnk | MmaAtomLayout(_) => {
            "An atom's shape (M,N,K), or for each thread and value the column-major index of an element of an operand."
        }
        CopyAtomLayout(_) | RefLayout => {
            "For each thread and each of its values, which of the bits or elements that the atom moves it is."
        }
        ThrId => "The number, within a warp or a block, of each of the atom's threads.",
        TileShape => "The extents that the threads cover together.",
        Rank => "The number of modes.",
        Depth => "How deeply the modes nest.",
        ShapeDiv | CeilDiv => "The divisor is taken out of the extents, from the first on.",
        Congruent => "1 if both nest alike.",
        WeaklyCongruent => "1 if the second nests wherever the first does.",
        Compatible => "1 if every coordinate of the first is one of the second.",
        Size => "The number of indices.",
        Cosize => "One more than the furthest offset.",
        Idx2crd => "The coordinate of an index, with the first mode counting fastest.",
        Crd2idx => "The index of a coordinate, with the first mode counting fastest.",
        MakeLayout | MakeOrderedLayout | MakeLayoutLike | MakeFragmentLike => {
            "A shape gets compact strides, each the product of the extents that count faster. Layouts are joined as modes."
        }
        MakeIdentityLayout | MakeIdentityTensor => {
            "Each element is its own coordinate, so a tile of it says what is in bounds."
        }
        Get | Select | Take | Group | Flatten | Replace | Append | Prepend => {
            "The modes are rearranged, and keep their strides."
        }
        ProductEach => "The size of each mode.",
        SizeInBytes => "The bytes that the cosize takes.",
        GetNonswizzlePortion => "The layout that is left without the swizzle.",
        DomainOffset => "The same layout, starting at the element that the coordinate names.",
        MmaPartitionShape(_) => "The shape of each thread's part of an MMA's operand.",
        MakeLayoutTv => {
            "The tile in which each thread gets a block of neighbouring values, and where each value lies in it."
        }
        TmaPart => "A tile's elements in the order of shared memory, split into the boxes that TMA moves.",
        Retile => "The same registers, grouped as the copy takes them.",
        _ => return None,
    })
}

/// A meaning for each of the `rank` modes of a step's result, or none.
pub(super) fn of_modes(step: &Trace, rank: usize) -> Vec<String> {
    use Function::*;

    let operand = |index: usize| step.operands.get(index).map(|operand| &operand.value);
    let tiles = operand(1).and_then(Value::items);
    let fixed = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
    let along =
        |what: &str, modes: usize| (0..modes).map(|mode| format!("{what}, along mode {mode}")).collect::<Vec<_>>();
    let tensor_rank = operand(0).and_then(|tensor| Tensor::of(tensor).ok()).map_or(0, |tensor| tensor.extents.len());
    let untouched =
        |from: usize| (from..tensor_rank).map(|mode| format!("mode {mode} of the operand, whole")).collect::<Vec<_>>();
    let is_product = matches!(step.function, Some(LogicalProduct | ZippedProduct | TiledProduct | FlatProduct));
    let (inner, outer) = if is_product { ("in the block", "which copy") } else { ("in a tile", "which tile") };
    // Only `local_tile` and `local_partition` can have a fourth operand.
    let projection = operand(3);

    let meanings = match (step.function, tiles) {
        (Some(LogicalDivide | LogicalProduct), Some(tiles)) => {
            let pair = |tile: &Value| if *tile == Value::KEEP { "whole".into() } else { format!("({inner}, {outer})") };
            [tiles.iter().map(pair).collect(), untouched(tiles.len())].concat()
        }
        (Some(LogicalDivide | ZippedDivide | LogicalProduct | ZippedProduct), _) => fixed(&[inner, outer]),
        (Some(TiledDivide | TiledProduct), Some(tiles)) => {
            [fixed(&[inner]), along(outer, tiles.len()), untouched(tiles.len())].concat()
        }
        (Some(FlatDivide | FlatProduct), Some(tiles)) => {
            [along(inner, tiles.len()), along(outer, tiles.len()), untouched(tiles.len())].concat()
        }
        (Some(TiledDivide | TiledProduct), None) => [fixed(&[inner]), vec![outer.into(); rank - 1]].concat(),
        (Some(FlatDivide | FlatProduct), None) => {
            let first =
                operand(usize::from(!is_product)).and_then(|it| Tensor::of(it).ok()).map_or(1, |it| it.extents.len());
            [vec![inner.into(); first], vec![outer.into(); rank.saturating_sub(first)]].concat()
        }
        (Some(BlockedProduct | TileToShape), _) => vec!["(in the block, which copy)".into(); rank],
        (Some(RakedProduct), _) => vec!["(which copy, in the block)".into(); rank],
        (Some(Composition), Some(tiles)) => along("what the tiler picks", tiles.len()),
        (Some(Composition), None) => {
            (0..rank).map(|mode| format!("mode {mode} of the second operand, in offsets of the first")).collect()
        }
        (Some(Complement), _) => vec!["where copies start".into(); rank],
        (Some(Apply | Slice), _) => {
            let coordinate =
                operand(usize::from(step.function == Some(Apply))).and_then(Value::items).unwrap_or_default();
            let kept = |(mode, part): (usize, &Value)| {
                vec![format!("kept from mode {mode}"); part.to_string().matches('_').count()]
            };
            coordinate.iter().enumerate().flat_map(kept).collect()
        }
        (Some(LocalTile | LocalTileBy), Some(tiles)) => {
            let coordinate = &step.operands[2];
            let tiled = projected(&tiles.into_iter().collect(), projection).items().unwrap_or_default().len();
            // An index stands for all the tiles' modes, and a tuple leaves open those that it lacks.
            let given = projected(&coordinate.value, projection).items();
            let is_open = |mode: usize| {
                given.as_ref().is_some_and(|given| given.get(mode).is_none_or(|part| *part == Value::KEEP))
            };
            let rest = [along(outer, tiled), untouched(tiled)].concat().into_iter().enumerate();
            [along("in the tile", tiled), rest.filter(|(mode, _)| is_open(*mode)).map(|(_, meaning)| meaning).collect()]
                .concat()
        }
        (Some(OuterPartition), Some(tiles)) => [along(outer, tiles.len()), untouched(tiles.len())].concat(),
        (Some(LocalPartition | LocalPartitionBy), _) => {
            let counts: Value =
                operand(1).and_then(|it| Tensor::of(it).ok()).map_or(Vec::new(), |it| it.extents).into_iter().collect();
            let counts = projected(&counts, projection).items().unwrap_or_default();
            let spread =
                |(mode, count): (usize, &Value)| format!("which tile, along mode {mode}: one element in every {count}");
            [counts.iter().enumerate().map(spread).collect(), untouched(counts.len())].concat()
        }
        (Some(MmaPartition(operand) | MmaFragment(operand)), _) => {
            let axes = Operand::from(operand).axes();
            let repeats = axes.map(|axis| format!("MMA_{axis}: which instruction, along {axis}"));
            [fixed(&["MMA: the thread's values for one instruction"]), repeats.into(), untouched(2)].concat()
        }
        (Some(CopyPartition(_)), _) => {
            let first = "CPY: (the thread's values for one instruction, its instructions in one tile)";
            [fixed(&[first]), along(outer, rank.saturating_sub(1))].concat()
        }
        (Some(TmaPart), _) => {
            let rest = (1..rank).map(|mode| format!("the tensor's mode {mode}, unchanged"));
            [fixed(&["TMA: (an element of a box, which box)"]), rest.collect()].concat()
        }
        (Some(MmaLayoutTv(_) | CopyLayoutTv(_) | MmaAtomLayout(_) | CopyAtomLayout(_) | RefLayout), _) => {
            fixed(&["which thread", "which of its values"])
        }
        (Some(GetThrLayoutVmnk), _) => {
            fixed(&["the lane in an atom", "which atom, along M", "which atom, along N", "which atom, along K"])
        }
        _ => Vec::new(),
    };
    if meanings.len() == rank { meanings } else { Vec::new() }
}
