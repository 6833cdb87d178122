//! The loads that go straight to shared memory: those that only products read, and their *companions*.
//!
//! A companion is a load in the same loop, such as of a block's scales, that the user has given a layout in shared memory. It
//! runs ahead in the same stages, and the threads read it from there into their registers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::Cluster;
use super::facts::untransposed;
use super::products::{Instruction, Role, TensorCores};
use super::rings::Timing;
use super::{Context, check_values};
use crate::cuda::compile::parameters::Map;
use crate::cuda::element::{VECTOR_BYTES, per_vector};
use crate::cuda::lower::{BoxStart, Boxes, Held, Lines, MAX_BOX_EXTENT, SharedTile, WARP, WARPGROUP, gcd};
use crate::tile::ir::{Axis, Definition, Indices, Op, Place, Shape, Statement, Value, walk};
use crate::{Arch, Dtype, Error};

/// The fewest bytes that `cp.async` copies.
const MIN_COPY_BYTES: i64 = 4;
/// Global memory is read in sectors of this many bytes, however few of them are wanted.
const SECTOR_BYTES: i64 = 32;

pub(crate) struct StagedLoad {
    pub(crate) tile: SharedTile,
    pub(crate) timing: Timing,
    pub(crate) fill: Fill,
    /// The axis of the cluster along which blocks each load a part of the tile, and multicast it to the others.
    pub(crate) sharers: Option<Axis>,
    pub(crate) is_companion: bool,
}

/// How a tile gets from global to shared memory.
pub(crate) enum Fill {
    Tma(Map),
    /// `cp.async` of `width` elements at a time.
    Async {
        held: Held,
        width: i64,
    },
    /// Loads into registers, and then stores.
    ThroughRegisters(Held),
}

/// The user's layout for a tile that products read, or else the best that they all can read, with its elements
/// consecutive along `fastest` if that may be.
pub(super) fn best_tile(
    context: &Context<'_>,
    readers: &[(Role, Option<&TensorCores>)],
    fastest: Axis,
) -> Result<Option<SharedTile>, Error> {
    match readers[0].0.chosen_tile(context) {
        Some(chosen) => Ok(Some(chosen)),
        None => default_tile(context, readers, fastest),
    }
}

fn default_tile(
    context: &Context<'_>,
    readers: &[(Role, Option<&TensorCores>)],
    fastest: Axis,
) -> Result<Option<SharedTile>, Error> {
    let root = &context.program[readers[0].0.root];
    let (shape, element) = (root.shape, root.ty.dtype());
    if readers.iter().all(|(_, cores)| cores.is_none()) {
        // One more vector in each run puts the runs that neighbouring lanes read in different banks.
        return Ok(Some(SharedTile::padded(shape, element, fastest, per_vector(element))));
    }
    let is_outer =
        |cores: Option<&TensorCores>| cores.is_some_and(|cores| cores.instruction == Instruction::OuterProduct);
    if let Some((role, _)) = readers.iter().find(|(_, cores)| is_outer(*cores)) {
        // A lane loads several rows of A or B at once. If a copy must transpose, padding spreads it over the banks.
        let axis = role.depth.other();
        let agree =
            readers.iter().all(|(other, cores)| cores.is_none() || is_outer(*cores) && other.depth == role.depth);
        let padding = if axis == fastest { 0 } else { per_vector(element) };
        return Ok(agree.then(|| SharedTile::padded(shape, element, axis, padding)));
    }
    let is_readable =
        |lines: &Lines| readers.iter().all(|&(role, cores)| cores.is_none_or(|cores| cores.reads(role, *lines)));
    let best = Lines::of(shape, element).filter(is_readable).min_by_key(|lines| lines.axis != fastest);
    best.map(|lines| SharedTile::swizzled(shape, element, lines)).transpose()
}

/// The layout of each load of an input that nothing but products reads, as it is or transposed.
pub(super) fn choose_tiles(
    context: &Context<'_>,
    cores: &BTreeMap<Value, Option<TensorCores>>,
) -> Result<BTreeMap<Value, SharedTile>, Error> {
    let Context { program, facts, .. } = context;
    let mut readers: BTreeMap<Value, Vec<_>> = BTreeMap::new();
    for (&value, cores) in cores {
        let Op::Product(product) = &program[value].op else { unreachable!("only products have cores") };
        Role::both(context, product)
            .into_iter()
            .for_each(|role| readers.entry(role.root).or_default().push((role, cores.as_ref())));
    }
    for &value in &facts.defined {
        let is_a_factor = |user: Value| match &program[user].op {
            Op::Product(product) => product.addend != Some(value) && product.scale != Some(value),
            op => matches!(op, Op::Transpose(_)),
        };
        if !facts.uses(value).iter().all(|each| each.user.is_some_and(is_a_factor)) {
            readers.remove(&untransposed(program, value).0);
        }
    }
    let mut tiles = BTreeMap::new();
    for (root, readers) in readers {
        if let Op::Load { place, .. } = &program[root].op
            && !program.parameters[place.parameter].is_output()
            && program[root].shape != Shape::SCALAR
            && let Some(tile) = best_tile(context, &readers, context.form(place).fastest)?
        {
            tiles.insert(root, tile);
        }
    }
    Ok(tiles)
}

pub(super) fn choose_fills(
    context: &Context<'_>,
    tiles: BTreeMap<Value, SharedTile>,
    consumers: i64,
    has_producer: bool,
    cluster: Cluster,
) -> Result<BTreeMap<Value, StagedLoad>, Error> {
    let mut loops = Vec::new();
    walk(&context.program.body, &mut |statement| {
        if let Statement::Loop(looped) = statement {
            loops.push(looped);
        }
    });
    let timing_of = |load: Value| {
        let (facts, indices) = (&context.facts.indices, context.program[load].op.operands());
        let is_directly_in_loop = loops.iter().any(|looped| looped.body.contains(&Statement::Define(load)));
        if has_producer && facts.can_be_produced(load, &indices) {
            Timing::Produced
        } else if is_directly_in_loop && facts.can_be_prefetched(load, &indices) {
            Timing::Prefetched
        } else {
            Timing::InTurn
        }
    };
    let stager = Stager { context, consumers, cluster };
    let mut staged = BTreeMap::new();
    for (load, tile) in tiles {
        staged.insert(load, stager.stage(load, tile, timing_of(load), false)?);
    }
    for looped in loops.iter().filter(|looped| looped.is_flat()) {
        let of_factors: Vec<_> = looped.defined().filter_map(|load| Some(staged.get(&load)?.timing)).collect();
        for (load, tile) in looped.defined().filter_map(|load| Some((load, companion_tile(context, load)?))) {
            let timing = timing_of(load);
            if timing != Timing::InTurn && of_factors.contains(&timing) {
                staged.insert(load, stager.stage(load, tile, timing, true)?);
            }
        }
    }
    Ok(staged)
}

/// The user's layout for a load of an input that no product multiplies, and that decides no other load's place.
fn companion_tile(context: &Context<'_>, load: Value) -> Option<SharedTile> {
    let Context { program, facts, .. } = context;
    let Definition { op: Op::Load { place, .. }, shape, ty, .. } = &program[load] else { return None };
    let layout = facts.shared_as(load)?.clone();
    let mut other_loads = Vec::new();
    for &value in &facts.defined {
        match &program[value].op {
            Op::Product(product) if Role::both(context, product).iter().any(|role| role.root == load) => return None,
            Op::Load { .. } if value != load => other_loads.push(value),
            _ => {}
        }
    }
    let suits = !program.parameters[place.parameter].is_output()
        && *shape != Shape::SCALAR
        && !facts.dependence.needed_by(&other_loads)[load.number()];
    suits.then(|| SharedTile { layout, shape: *shape, element: ty.dtype() })
}

struct Stager<'a> {
    context: &'a Context<'a>,
    consumers: i64,
    cluster: Cluster,
}

impl Stager<'_> {
    fn stage(&self, load: Value, tile: SharedTile, timing: Timing, is_companion: bool) -> Result<StagedLoad, Error> {
        let Self { context, consumers, cluster } = *self;
        let Op::Load { place, padding } = &context.program[load].op else { unreachable!("only loads are staged") };
        // Both TMA and `cp.async` pad with zeros.
        let suits_tma = timing != Timing::InTurn && *padding == 0;
        let mut map = if suits_tma { tensor_map(context, place, &tile, 1)? } else { None };
        // Each block clears what lies outside its own window.
        let has_window = Axis::BOTH.map(|axis| matches!(place.along(axis), Indices::Range { window: Some(_), .. }));
        let mut sharers = None;
        if map.is_some()
            && timing == Timing::Produced
            && has_window == [false; 2]
            && let Some(axis) = cluster.axis_of_sharers(context, load)
            && let Ok(parts) = tensor_map(context, place, &tile, cluster.along(axis))
        {
            (map, sharers) = (parts, Some(axis));
        }
        if is_companion && suits_tma {
            map = map.or_else(|| unswizzled_map(context, place, &tile));
        }
        let threads = if timing == Timing::Produced { WARPGROUP } else { consumers };
        let fill = map.map_or_else(|| fill_by_threads(context, place, *padding, &tile, threads), Fill::Tma);
        match &fill {
            Fill::Tma(_) => {}
            Fill::Async { held, width } => check_values(&held.firsts(*width), context.program[load].line)?,
            Fill::ThroughRegisters(held) => check_values(held, context.program[load].line)?,
        }
        Ok(StagedLoad { tile, timing, fill, sharers, is_companion })
    }
}

/// Whether TMA can start a box at this place.
fn suits_boxes(context: &Context<'_>, place: &Place, element: Dtype) -> bool {
    let form = context.form(place);
    context.hardware.arch == Arch::Sm90a
        && form.suits_tma
        && context.width(place, form.alignment) == per_vector(element)
        && matches!(place.along(form.fastest.other()), Indices::Range { .. })
        && context.program[place.batch].shape == Shape::SCALAR
}

/// The map of a compact tile with no swizzle, which TMA moves as one box.
fn unswizzled_map(context: &Context<'_>, place: &Place, tile: &SharedTile) -> Option<Map> {
    let axis = context.form(place).fastest;
    let [line_length, lines] = [axis, axis.other()].map(|axis| tile.shape.along(axis) as i64);
    let compact = SharedTile::padded(tile.shape, tile.element, axis, 0);
    let suits = suits_boxes(context, place, tile.element)
        && tile.layout.swizzle().is_none()
        && tile.layout.coalesce_by((1, 1)).ok() == compact.layout.coalesce_by((1, 1)).ok()
        && line_length % per_vector(tile.element) == 0
        && line_length.max(lines) <= MAX_BOX_EXTENT;
    let starts = vec![BoxStart { offset: 0, coordinate: [0; 2] }];
    let boxes = Boxes { inner_mode: axis as usize, line_length, lines, swizzle_bytes: VECTOR_BYTES, starts };
    suits.then(|| Map { parameter: place.parameter, boxes: Arc::new(boxes) })
}

/// The map by which TMA moves `tile` from or to this place, if it can. Each of `sharers` blocks moves a part
/// of each box. It ignores a window across its lines.
pub(super) fn tensor_map(
    context: &Context<'_>,
    place: &Place,
    tile: &SharedTile,
    sharers: i64,
) -> Result<Option<Map>, Error> {
    let form = context.form(place);
    if !suits_boxes(context, place, tile.element) || tile.lines().is_none_or(|lines| lines.axis != form.fastest) {
        return Ok(None);
    }
    let boxes = Boxes::new(&tile.layout, tile.element, tile.shape.along(form.fastest.other()) as i64, sharers)?;
    Ok(Some(Map { parameter: place.parameter, boxes: Arc::new(boxes) }))
}

fn fill_by_threads(context: &Context<'_>, place: &Place, padding: u32, tile: &SharedTile, threads: i64) -> Fill {
    let form = context.form(place);
    // `cp.async` can copy the first part of a vector, so its vectors may pass the end of the operand.
    let widest = gcd(context.width(place, form.alignment), tile.vector(form.fastest));
    // A copy that transposes takes one sector of each line in turn, so that its lanes reach different banks.
    let is_transposing = tile.vector(form.fastest) == 1 && tile.vector(form.fastest.other()) > 1;
    let lanes_along = if is_transposing { SECTOR_BYTES / tile.element.bytes() } else { WARP };
    let held = Held::in_runs(tile.shape, form.fastest, widest, threads, lanes_along);
    let width = gcd(widest, held.run(form.fastest));
    if padding == 0 && width * tile.element.bytes() >= MIN_COPY_BYTES {
        Fill::Async { held, width }
    } else {
        Fill::ThroughRegisters(context.coalesced(place, tile.shape, threads))
    }
}
