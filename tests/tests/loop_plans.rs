//! The loops that copies run, against a reference that goes index by index.
//!
//! `copies.rs` can try only as many layout types as it can compile. Here the planners, which are `const fn`s, are called
//! at run time on thousands of random types, in which each integer is static or not.

use layout_core::__private::{Block, Direction, Kind, Loop, MAX_RANK, MaskedCopy, Nest, Node, Outline, Placement};
use layout_core::__private::{Rectangle, RunTimeLeaves, Starts, for_each_block};
use layout_core::{DynSwizzle, Leaf};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const CASES: usize = 4000;
const NIL: &Node = &Node::Symbol(Kind::Nil);
const ZEROS: Starts = Starts { from: 0, to: 0 };

/// An offset in the source, and the offset in the target that it is copied to.
type Move = (i64, i64);

fn cell(kind: Kind, first: &'static Node, second: &'static Node) -> &'static Node {
    Box::leak(Box::new(Node::Cell(kind, first, second)))
}

fn known(value: i64) -> &'static Node {
    Box::leak(Box::new(Node::Known(value.into())))
}

fn list(items: &[&'static Node]) -> &'static Node {
    items.iter().rfold(NIL, |rest, item| cell(Kind::List, item, rest))
}

/// A layout's value, and a type that it can have.
#[derive(Debug)]
struct Sample {
    leaves: Vec<Leaf>,
    /// For each leaf, its top-level mode.
    modes: Vec<usize>,
    /// For each leaf, the coordinate that it steps along.
    axes: Vec<usize>,
    node: &'static Node,
}

impl Sample {
    /// A layout with modes of these sizes. If `axes` is above 1, its strides step along that many coordinates.
    fn new(sizes: &[i64], axes: usize, rng: &mut SmallRng) -> Self {
        let static_share = *[0.0, 0.5, 0.8, 1.0, 1.0].choose(rng).unwrap();
        let integer = |value, rng: &mut SmallRng| {
            if rng.random_bool(static_share) { known(value) } else { &Node::Symbol(Kind::RunTime) }
        };
        let mut sample = Self { leaves: Vec::new(), modes: Vec::new(), axes: Vec::new(), node: NIL };
        let mut compact_strides = vec![1; axes];
        let mut mode_nodes = Vec::new();
        for (mode, &size) in sizes.iter().enumerate() {
            let mut leaf_nodes = Vec::new();
            for extent in factors(size, *[1, 1, 2, 3].choose(rng).unwrap(), rng) {
                let axis = if rng.random_ratio(4, 5) { mode % axes } else { rng.random_range(0..axes) };
                let stride = if rng.random_ratio(3, 4) { compact_strides[axis] } else { rng.random_range(-3..9) };
                compact_strides[axis] = (stride * extent).abs().max(1);
                let mut stride_node = integer(stride, rng);
                if axes > 1 {
                    stride_node = cell(Kind::Basis, stride_node, known(axis as i64));
                }
                leaf_nodes.push(cell(Kind::Mode, integer(extent, rng), stride_node));
                sample.leaves.push(Leaf { extent, stride });
                sample.modes.push(mode);
                sample.axes.push(axis);
            }
            mode_nodes.push(list(&leaf_nodes));
        }
        Self { node: cell(Kind::Layout, list(&mode_nodes), NIL), ..sample }
    }

    /// A layout of this size, with any modes.
    fn of_size(size: i64, rng: &mut SmallRng) -> Self {
        Self::new(&factors(size, rng.random_range(1..4), rng), 1, rng)
    }

    fn outline(&self, place: u8) -> Outline {
        Outline::new(self.node, Some(DynSwizzle::NONE), place).unwrap()
    }

    /// The coordinate at an index. Integer strides step along the first part.
    fn coordinate(&self, mut index: i64, mut coordinate: [i64; MAX_RANK]) -> [i64; MAX_RANK] {
        for (leaf, &axis) in self.leaves.iter().zip(&self.axes) {
            coordinate[axis] += index % leaf.extent * leaf.stride;
            index /= leaf.extent;
        }
        coordinate
    }

    fn offset(&self, index: i64) -> i64 {
        self.coordinate(index, [0; MAX_RANK])[0]
    }

    /// The offset of a coordinate with one part for each mode, if that is within the shape.
    fn find(&self, mut coordinate: [i64; MAX_RANK]) -> Option<i64> {
        if coordinate.iter().any(|part| *part < 0) {
            return None;
        }
        let mut offset = 0;
        for (leaf, &mode) in self.leaves.iter().zip(&self.modes) {
            offset += coordinate[mode] % leaf.extent * leaf.stride;
            coordinate[mode] /= leaf.extent;
        }
        (coordinate == [0; MAX_RANK]).then_some(offset)
    }
}

/// `count` extents whose product is `size`.
fn factors(size: i64, count: usize, rng: &mut SmallRng) -> Vec<i64> {
    let mut extents = vec![1; count];
    let mut rest = size;
    for prime in 2..=size {
        while rest % prime == 0 {
            extents[rng.random_range(0..count)] *= prime;
            rest /= prime;
        }
    }
    extents
}

/// Adds the moves of nested loops, of which the innermost is first.
fn run_loops(starts: Starts, loops: &[Loop], moves: &mut Vec<Move>) {
    match loops.split_last() {
        None => moves.push((starts.from, starts.to)),
        Some((&outer, inner)) => (0..outer.count).for_each(|step| run_loops(starts.after(step, outer), inner, moves)),
    }
}

fn run_block(block: &Block, moves: &mut Vec<Move>) {
    match block {
        Block::Even { starts, loops } => run_loops(*starts, loops, moves),
        Block::Uneven(block) => {
            for step in 0..block.outer.count {
                let starts = block.starts.after(step, block.outer);
                block.for_each_stretch(starts, |starts, stretch| run_loops(starts, &[block.inner, stretch], moves));
            }
        }
    }
}

/// The moves of a nest, if it exists and its assumptions hold.
fn run_nest(nest: &Nest, leaves: &RunTimeLeaves<'_>, starts: Starts) -> Option<Vec<Move>> {
    if !nest.exists || !(0..nest.assumptions).all(|index| nest.assumption_holds(index, leaves)) {
        return None;
    }
    let loops: Vec<_> = (0..nest.len).map(|index| nest.loop_at(index, leaves)).collect();
    if nest.inner_is_run == Some(true) {
        assert_eq!((loops[0].from, loops[0].to), (1, 1));
    }
    let mut moves = Vec::new();
    run_loops(starts, nest.known.as_ref().map_or(&loops[..], |known| &known[..]), &mut moves);
    Some(moves)
}

fn sorted(mut moves: Vec<Move>) -> Vec<Move> {
    moves.sort_unstable();
    moves
}

#[test]
fn every_plan_pairs_each_index_once() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let mut nests = 0;
    for _ in 0..CASES {
        let sizes: Vec<_> = (0..rng.random_range(1..4)).map(|_| *[1, 2, 3, 4, 6, 10].choose(rng).unwrap()).collect();
        let size = sizes.iter().product();
        let from = Sample::new(&sizes, 1, rng);
        let to = if rng.random() { Sample::new(&sizes, 1, rng) } else { Sample::of_size(size, rng) };
        let expected = sorted((0..size).map(|index| (from.offset(index), to.offset(index))).collect());

        let nest = Nest::new(from.outline(0), to.outline(1));
        if let Some(moves) = run_nest(&nest, &[&from.leaves, &to.leaves, &[]], ZEROS) {
            assert_eq!(sorted(moves), expected, "the nest of {from:?} and {to:?}");
            nests += 1;
        }
        let mut moves = Vec::new();
        for_each_block(&from.leaves, &to.leaves, ZEROS, &mut |block| run_block(block, &mut moves));
        assert_eq!(sorted(moves), expected, "the blocks of {from:?} and {to:?}");
    }
    assert!(nests > CASES / 4, "only {nests} pairs had a nest");
}

#[test]
fn every_masked_plan_has_just_the_indices_that_are_inside() {
    let rng = &mut SmallRng::seed_from_u64(2);
    let mut whole_tiles = 0;
    let mut rectangles = 0;
    for _ in 0..CASES {
        let [rows, columns] = [(); 2].map(|()| *[1, 4, 12, 24, 36, 48].choose(rng).unwrap());
        let view = Sample::new(&[rows, columns], 1, rng);
        let tile_sizes = [(); 2].map(|()| *[1, 2, 3, 4, 6, 8, 12].choose(rng).unwrap());
        let size = tile_sizes.iter().product();
        let tile = Sample::new(&tile_sizes, 2, rng);
        let buffer = if rng.random() { Sample::new(&tile_sizes, 1, rng) } else { Sample::of_size(size, rng) };
        let mut origin = [0; MAX_RANK];
        origin[..2].fill_with(|| rng.random_range(-1..4) * rng.random_range(0..5));
        let case = || format!("{tile:?} at {origin:?} of {view:?}, with {buffer:?}");

        let load = |index| Some((view.find(tile.coordinate(index, origin))?, buffer.offset(index)));
        let loads: Vec<_> = (0..size).filter_map(load).collect();
        let expected = sorted(loads.clone());
        let placement = Placement::new(&view.outline(0), &tile.outline(1));

        let run_clipped = |direction| {
            let copy = MaskedCopy {
                direction,
                placement: &placement,
                view: &view.leaves,
                view_offset: 0,
                tile: &tile.leaves,
                origin,
                buffer: &buffer.leaves,
                buffer_offset: 0,
            };
            let mut moves = Vec::new();
            copy.for_each_block(&mut |block| run_block(block, &mut moves));
            moves
        };
        assert_eq!(sorted(run_clipped(Direction::Load)), expected, "loading {}", case());
        let stores = run_clipped(Direction::Store).into_iter().map(|(in_buffer, in_view)| (in_view, in_buffer));
        assert_eq!(sorted(stores.collect()), expected, "storing {}", case());

        if placement.never_repeats {
            let mut coordinates: Vec<_> = (0..size).map(|index| tile.coordinate(index, origin)).collect();
            coordinates.sort_unstable();
            assert!(coordinates.windows(2).all(|pair| pair[0] != pair[1]), "{}", case());
        }

        if loads.len() as i64 == size && placement.is_layout && !placement.has_carry(&view.leaves, origin) {
            let nest = Nest::new(Placement::outline(&view.outline(0), &tile.outline(1)), buffer.outline(2));
            let starts = Starts { from: view.find(origin).unwrap(), to: 0 };
            if let Some(moves) = run_nest(&nest, &[&view.leaves, &tile.leaves, &buffer.leaves], starts) {
                assert_eq!(sorted(moves), expected, "the whole of {}", case());
                whole_tiles += 1;
            }
        }

        if let Some(rectangle) = Rectangle::new(&view.outline(0), &tile.outline(1), 1, buffer.outline(2)) {
            let mut sizes = [0; MAX_RANK];
            sizes[..2].copy_from_slice(&[rows as usize, columns as usize]);
            let mut clipped = tile.leaves.clone();
            let mut corner = origin;
            let starts = Rectangle::clip(&mut clipped, &placement.tile_axes, &mut corner, sizes)
                .and_then(|index| Some(Starts { from: view.find(corner)?, to: buffer.offset(index) }));
            let nest = Nest::new(rectangle.in_view, rectangle.in_buffer);
            let moves =
                starts.map(|starts| run_nest(&nest, &[&view.leaves, &clipped, &buffer.leaves], starts).unwrap());
            assert_eq!(sorted(moves.unwrap_or_default()), expected, "the rectangle of {}", case());
            rectangles += 1;
        }
    }
    assert!(whole_tiles.min(rectangles) > CASES / 100, "only {whole_tiles} whole tiles and {rectangles} rectangles");
}
