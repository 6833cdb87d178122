//! Each product's instruction and tiling, and how it reads its operands.

use std::collections::BTreeMap;

use layout_types::{DynLayout, DynTiledMma, MmaOperand};

use super::facts::untransposed;
use super::registers::most_wgmma_accumulators;
use super::staging::{StagedLoad, best_tile};
use super::{Context, unsupported};
use crate::cuda::element::per_vector;
use crate::cuda::emit::mma::fragment_registers;
use crate::cuda::lower::{
    Boxes, Descriptors, FragmentLoads, Held, Lines, MMA_COLUMNS, Mma, MmaInput, Mn, SharedTile, WARP, WARPGROUP,
    WGMMA_ROWS, WarpCopy, extent, from_modes, modes,
};
use crate::tile::ir::{Axis, Op, Product, Shape, Type, Value};
use crate::{Arch, Dtype, Error, Major};

/// The least rows that a warp of `mma.sync` has, which is what one `ldmatrix` loads.
const MMA_ROWS: i64 = 16;
/// The lanes of a warp that multiplies by outer products, down and across.
const OUTER_LANES: Mn = Mn::new(4, 8);
/// Each of those lanes computes squares with this side, so that it loads A and B in vectors of 16 bytes.
const OUTER_SIDE: i64 = 4;
const MAX_OUTER_STEPS: usize = 32;
/// Above this N, `wgmma` of bytes has only the multiples of [`COLUMN_STEP`].
const MAX_ODD_INTEGER_COLUMNS: i64 = 24;
/// The columns of B that one `ldmatrix` loads. Every N of `wgmma` that is a multiple of it exists for every type.
const COLUMN_STEP: i64 = 16;
pub(super) const MAX_WGMMA_COLUMNS: i64 = 256;
/// Every instruction takes this many bytes of K.
const DEPTH_BYTES: i64 = 32;
/// The first compute capability, times ten, whose `mma.sync` takes FP8.
const FP8_CAPABILITY: u32 = 89;

pub(crate) struct ProductPlan {
    /// Without tensor cores, each thread multiplies and adds its own elements of the result.
    pub(crate) cores: Option<TensorCores>,
    /// `None` if A stays in registers.
    pub(crate) a: Option<Factor>,
    pub(crate) b: Factor,
    /// Whether the tensor cores start each sum from 0, and ordinary additions do the rest. They keep too few bits of a long
    /// sum of FP8 products, and cannot apply a scale.
    pub(crate) is_promoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Instruction {
    Wgmma,
    MmaSync,
    /// Multiply-adds of `f32`, in which each lane takes a few rows of A and a few columns of B.
    OuterProduct,
}

pub(crate) struct TensorCores {
    pub(crate) instruction: Instruction,
    pub(crate) mma: Mma,
    pub(crate) tiling: DynTiledMma,
    /// The same for the instruction that takes A from registers.
    tiling_on_fragment: DynTiledMma,
    /// The threads of the tiling. Any further ones repeat their work.
    pub(crate) threads: i64,
    pub(crate) c: Held,
    /// The layout of an A in registers.
    pub(crate) a: Held,
    /// (value of one instruction, repeat down, repeat across) -> accumulator.
    pub(crate) accumulators: DynLayout,
    /// (value of one instruction, repeat down, step of K) -> value of `a`.
    pub(crate) fragments_of_a: DynLayout,
}

/// An operand in shared memory.
pub(crate) struct Factor {
    pub(crate) source: Source,
    /// With the modes (M,K) or (N,K).
    pub(crate) tile: SharedTile,
    pub(crate) reading: Reading,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// This load has put it there.
    Staged(Value),
    /// The product first writes it there, from registers.
    FromRegisters,
}

pub(crate) enum Reading {
    Descriptors(Descriptors, Major),
    Fragments(FragmentLoads),
    Elements,
}

/// One operand of one product, in terms of the tile that it is transposed from.
#[derive(Clone, Copy)]
pub(super) struct Role {
    pub(super) input: MmaInput,
    pub(super) root: Value,
    /// The axis of the root along which the product sums.
    pub(super) depth: Axis,
}

impl Role {
    pub(super) fn both(context: &Context<'_>, product: &Product) -> [Self; 2] {
        [(MmaInput::A, product.a, Axis::Columns), (MmaInput::B, product.b, Axis::Rows)].map(
            |(input, operand, depth)| {
                let (root, is_transposed) = untransposed(context.program, operand);
                Self { input, root, depth: if is_transposed { depth.other() } else { depth } }
            },
        )
    }

    /// The user's layout for the root.
    pub(super) fn chosen_tile(self, context: &Context<'_>) -> Option<SharedTile> {
        let root = &context.program[self.root];
        let layout = context.facts.shared_as(self.root)?.clone();
        Some(SharedTile { layout, shape: root.shape, element: root.ty.dtype() })
    }

    /// The root's tile, with K as its second mode.
    fn oriented(self, tile: &SharedTile) -> SharedTile {
        if self.depth == Axis::Columns { tile.clone() } else { tile.transposed() }
    }
}

impl ProductPlan {
    pub(crate) fn is_wgmma(&self) -> bool {
        self.cores.as_ref().is_some_and(TensorCores::is_wgmma)
    }

    /// Whether it is a `wgmma` whose threads first load A from shared memory into their registers.
    pub(crate) fn loads_fragments_for_wgmma(&self) -> bool {
        self.is_wgmma() && self.a.as_ref().is_some_and(|a| matches!(a.reading, Reading::Fragments(_)))
    }

    /// The registers that those fragments take, if it has any.
    pub(super) fn registers_of_loaded_a(&self) -> i64 {
        let cores = self.cores.as_ref().filter(|_| self.loads_fragments_for_wgmma());
        cores.map_or(0, TensorCores::registers_of_a)
    }

    /// Whether its instructions use registers beside the accumulators, which each iteration must wait for and reuse.
    pub(super) fn has_own_registers(&self) -> bool {
        self.is_promoted || self.loads_fragments_for_wgmma()
    }

    /// The staged loads that it reads.
    pub(super) fn staged_loads(&self) -> impl Iterator<Item = Value> {
        self.a.iter().chain([&self.b]).filter_map(|factor| match factor.source {
            Source::Staged(load) => Some(load),
            Source::FromRegisters => None,
        })
    }
}

impl TensorCores {
    pub(crate) fn is_wgmma(&self) -> bool {
        self.instruction == Instruction::Wgmma
    }

    /// Whether threads can load this operand's fragments element by element, which lets tf32 be MN-major. `wgmma` takes
    /// only A from registers.
    fn loads_elements_of(&self, input: MmaInput) -> bool {
        self.mma.input == Dtype::Tf32 && (!self.is_wgmma() || input == MmaInput::A)
    }

    /// Whether these cores can read an operand whose root has such lines. `ldmatrix` and `wgmma` transpose only 16 bits.
    pub(super) fn reads(&self, role: Role, lines: Lines) -> bool {
        if self.instruction == Instruction::OuterProduct {
            return false;
        }
        let element_bytes = self.mma.input.bytes();
        let instruction_bytes = self.mma.shape().rows_of(role.input) * element_bytes;
        let transposes = element_bytes == 2 && (!self.is_wgmma() || instruction_bytes % lines.bytes == 0);
        lines.axis == role.depth || transposes || self.loads_elements_of(role.input)
    }

    /// The registers that a thread's part of A takes, for all steps of K.
    pub(crate) fn registers_of_a(&self) -> i64 {
        fragment_registers(self.mma.input, self.a.values())
    }

    /// The repeats of the instruction in each warp or warpgroup.
    pub(crate) fn repeats(&self) -> Mn {
        Mn::new(extent(&self.accumulators, 1), extent(&self.accumulators, 2))
    }

    pub(crate) fn steps(&self) -> i64 {
        extent(&self.fragments_of_a, 2)
    }

    /// `numbers` is (down, across) -> warp, or for `wgmma` -> warpgroup.
    fn new(
        context: &Context<'_>,
        value: Value,
        instruction: Instruction,
        numbers: &DynLayout,
        threads: i64,
    ) -> Result<Self, Error> {
        let Op::Product(product) = &context.program[value].op else { unreachable!("it is a product") };
        let (shape, a) = (context.program[value].shape, &context.program[product.a]);
        let tile = Mn::new(shape.rows as i64, shape.columns as i64);
        let (input, is_wgmma) = (a.ty.dtype(), instruction == Instruction::Wgmma);
        let (mma, on_fragment) = if is_wgmma {
            let columns = tile.n / extent(numbers, 1);
            let room = most_wgmma_accumulators(context, threads) * WARPGROUP / WGMMA_ROWS;
            let exists = |n: &i64| n % COLUMN_STEP == 0 || a.ty.wide() == Type::F32 || *n <= MAX_ODD_INTEGER_COLUMNS;
            let widths =
                (1..=room.clamp(COLUMN_STEP, MAX_WGMMA_COLUMNS) / MMA_COLUMNS).map(|steps| steps * MMA_COLUMNS);
            let n = widths
                .rev()
                .filter(exists)
                .find(|n| columns % n == 0)
                .expect("the columns are a multiple of the least");
            (Mma::wgmma(input, n)?, Mma::wgmma_on_fragment(input, n)?)
        } else {
            let mma = || match instruction {
                Instruction::OuterProduct => Mma::outer_product(OUTER_LANES, OUTER_SIDE),
                _ => Mma::mma_sync(input, context.hardware.capability),
            };
            (mma()?, mma()?)
        };
        let tiling = mma.tiled_by(tile, numbers)?;
        // The operand's layout in registers, and the registers of each instruction.
        let partition = |tiling: &DynTiledMma, operand: MmaOperand, shape: Shape| -> Result<_, Error> {
            let indices = DynLayout::make_layout((shape.rows as i64, shape.columns as i64))?;
            let [own_threads, values, down, across] = modes(&tiling.partition_layout(operand, &indices)?);
            let layout = from_modes([&own_threads, &from_modes([&values, &down, &across])?])?;
            let registers = DynLayout::make_layout((values.size(), down.size(), across.size()))?;
            Ok((Held::replicated(shape, &layout, threads)?, registers))
        };
        let (c, accumulators) = partition(&tiling, MmaOperand::C, shape)?;
        let tiling_on_fragment = on_fragment.tiled_by(tile, numbers)?;
        let (a, fragments_of_a) = partition(&tiling_on_fragment, MmaOperand::A, a.shape)?;
        let threads = numbers.size() * if is_wgmma { WARPGROUP } else { WARP };
        Ok(Self { instruction, mma, tiling, tiling_on_fragment, threads, c, a, accumulators, fragments_of_a })
    }
}

fn products<'a>(context: &'a Context<'_>) -> impl Iterator<Item = (Value, &'a Product)> {
    context.facts.defined.iter().filter_map(|&value| match &context.program[value].op {
        Op::Product(product) => Some((value, product)),
        _ => None,
    })
}

/// The tensor cores of each product that can have them.
pub(super) fn choose_cores(context: &Context<'_>, threads: i64) -> Result<BTreeMap<Value, Option<TensorCores>>, Error> {
    // With warps side by side, rows would be reduced, and handed to the next product, through shared memory.
    let reduces_rows = |value: &Value| matches!(context.program[*value].op, Op::Reduce { axis: Axis::Columns, .. });
    let is_a_result = |(_, product): (Value, &Product)| {
        let [a, _] = Role::both(context, product);
        !matches!(context.program[a.root].op, Op::Load { .. })
    };
    let keeps_rows_whole = context.facts.defined.iter().any(reduces_rows) || products(context).any(is_a_result);
    products(context)
        .map(|(value, product)| Ok((value, cores(context, value, product, threads, keeps_rows_whole)?)))
        .collect()
}

fn cores(
    context: &Context<'_>,
    value: Value,
    product: &Product,
    threads: i64,
    keeps_rows_whole: bool,
) -> Result<Option<TensorCores>, Error> {
    let (shape, a) = (context.program[value].shape, &context.program[product.a]);
    if a.ty == Type::F32 {
        return outer_products(context, value, product, threads, keeps_rows_whole);
    }
    if a.shape.columns as i64 * a.ty.bytes() % DEPTH_BYTES != 0 {
        return Ok(None);
    }

    if context.hardware.arch == Arch::Sm90a && threads % WARPGROUP == 0 && a.ty != Type::F64 {
        let warpgroups = match &product.warps {
            Some(warps) => in_warpgroups(warps),
            None => best_grid(shape, threads / WARPGROUP, Mn::new(WGMMA_ROWS, COLUMN_STEP), true),
        };
        if let Some(warpgroups) = warpgroups.filter(|numbers| fits(shape, numbers, Mn::new(WGMMA_ROWS, MMA_COLUMNS))) {
            let cores = TensorCores::new(context, value, Instruction::Wgmma, &warpgroups, threads)?;
            let suits_user = |role: Role| {
                role.chosen_tile(context).is_none_or(|tile| tile.lines().is_some_and(|lines| cores.reads(role, lines)))
            };
            if Role::both(context, product).into_iter().all(suits_user) {
                return Ok(Some(cores));
            }
        }
    }

    if a.ty == Type::E4m3 && context.hardware.capability < FP8_CAPABILITY {
        return Ok(None);
    }
    let unit = Mn::new(MMA_ROWS, COLUMN_STEP);
    let warps = match &product.warps {
        Some(warps) if !fits(shape, warps, unit) => {
            let problem = format_args!("with the warps {warps}, each part of {shape} is not a multiple of 16 x 16");
            return Err(unsupported(context.program[value].line, problem));
        }
        Some(warps) => Some(warps.clone()),
        None => best_grid(shape, threads / WARP, unit, keeps_rows_whole),
    };
    warps.map(|warps| TensorCores::new(context, value, Instruction::MmaSync, &warps, threads)).transpose()
}

/// Outer products for `f32`, if both operands are loaded, and can lie in shared memory with whole vectors along M and N.
fn outer_products(
    context: &Context<'_>,
    value: Value,
    product: &Product,
    threads: i64,
    keeps_rows_whole: bool,
) -> Result<Option<TensorCores>, Error> {
    let shape = context.program[value].shape;
    let unit = Mn::new(OUTER_LANES.m * OUTER_SIDE, OUTER_LANES.n * OUTER_SIDE);
    let suits = |role: Role| {
        let has_vectors = |tile: SharedTile| tile.vector(role.depth.other()) == OUTER_SIDE;
        matches!(context.program[role.root].op, Op::Load { .. }) && role.chosen_tile(context).is_none_or(has_vectors)
    };
    // Every step of K is unrolled.
    let is_shallow = context.program[product.a].shape.columns <= MAX_OUTER_STEPS;
    let warps = match &product.warps {
        Some(warps) => Some(warps.clone()).filter(|warps| fits(shape, warps, unit)),
        None if keeps_rows_whole || !is_shallow => None,
        None => best_grid(shape, threads / WARP, unit, false).filter(|warps| warps.size() * WARP == threads),
    };
    let warps = warps.filter(|_| Role::both(context, product).into_iter().all(suits));
    warps.map(|warps| TensorCores::new(context, value, Instruction::OuterProduct, &warps, threads)).transpose()
}

/// Whether each part of `shape`, in the grid `numbers`, is a multiple of `unit`.
fn fits(shape: Shape, numbers: &DynLayout, unit: Mn) -> bool {
    shape.rows as i64 % (unit.m * extent(numbers, 0)) == 0 && shape.columns as i64 % (unit.n * extent(numbers, 1)) == 0
}

/// (down, across) -> warpgroup, if the warps of each lie one below another.
fn in_warpgroups(warps: &DynLayout) -> Option<DynLayout> {
    let per_group = WARPGROUP / WARP;
    let first = *warps.get(&[0]).ok()?.coalesce().ok()?.leaves().ok()?.first()?;
    (first.stride == 1 && first.extent % per_group == 0).then(|| warps.upcast(per_group as usize).ok())?
}

/// The grid of the most of these `units` that covers `shape` in multiples of `unit`, and of those, the tallest or the one that reads least.
fn best_grid(shape: Shape, units: i64, unit: Mn, is_tall: bool) -> Option<DynLayout> {
    let (rows, columns) = (shape.rows as i64, shape.columns as i64);
    let grids = (1..=units).flat_map(|down| (1..=units).map(move |across| Mn::new(down, across)));
    let even = grids.filter(|grid| {
        units % (grid.m * grid.n) == 0 && rows % (unit.m * grid.m) == 0 && columns % (unit.n * grid.n) == 0
    });
    let cost = |grid: &Mn| if is_tall { grid.n } else { rows / grid.m + columns / grid.n };
    let best = even.min_by_key(|grid| (-grid.m * grid.n, cost(grid), grid.n))?;
    DynLayout::make_layout((best.m, best.n)).ok()
}

pub(super) fn plan(
    context: &Context<'_>,
    mut cores: BTreeMap<Value, Option<TensorCores>>,
    staged: &BTreeMap<Value, StagedLoad>,
) -> Result<BTreeMap<Value, ProductPlan>, Error> {
    let plan_one = |(value, product): (Value, &Product)| {
        let cores = cores.remove(&value).flatten();
        let factor = |role: Role| -> Result<Factor, Error> {
            let (source, tile) = match staged.get(&role.root) {
                Some(load) => (Source::Staged(role.root), load.tile.clone()),
                None => {
                    let tile = best_tile(context, &[(role, cores.as_ref())], Axis::Columns)?;
                    (Source::FromRegisters, tile.expect("one product can read some tile"))
                }
            };
            let tile = role.oriented(&tile);
            let reading = reading(&tile, role.input, cores.as_ref()).map_err(|_| {
                let layout = role.oriented(&tile).layout;
                let problem = format_args!(
                    "tensor cores cannot read {layout} from shared memory\n\
                     help: keep each aligned run of 16 bytes whole; for 8-bit types, those along K"
                );
                unsupported(context.program[value].line, problem)
            })?;
            Ok(Factor { source, tile, reading })
        };
        let [a, b] = Role::both(context, product);
        let takes_words = cores.as_ref().is_some_and(|cores| cores.instruction != Instruction::OuterProduct);
        let stays_in_registers = takes_words && !staged.contains_key(&a.root);
        let (a, b) = (if stays_in_registers { None } else { Some(factor(a)?) }, factor(b)?);
        let is_fp8 = context.program[product.a].ty == Type::E4m3;
        let loses_bits = cores.is_some() && is_fp8 && context.schedule.fast_fp8_sums != Some(true);
        let is_promoted = loses_bits || product.scale.is_some() && cores.as_ref().is_some_and(TensorCores::is_wgmma);
        Ok((value, ProductPlan { cores, a, b, is_promoted }))
    };
    products(context).map(plan_one).collect()
}

fn reading(tile: &SharedTile, input: MmaInput, cores: Option<&TensorCores>) -> Result<Reading, Error> {
    let Some(cores) = cores else { return Ok(Reading::Elements) };
    let element = tile.element;
    let is_k_major = tile.vector(Axis::Columns) == per_vector(element);
    let fragments = |instruction: WarpCopy| {
        FragmentLoads::new(&tile.layout, element, instruction, &cores.tiling_on_fragment, input).map(Reading::Fragments)
    };
    if cores.instruction == Instruction::OuterProduct {
        return fragments(WarpCopy::Vector { elements: OUTER_SIDE });
    }
    // No `ldmatrix` takes f64, or transposes tf32.
    if element == Dtype::F64 || !is_k_major && cores.loads_elements_of(input) {
        return fragments(WarpCopy::Vector { elements: 1 });
    }
    if !is_k_major && (tile.vector(Axis::Rows) != per_vector(element) || element.bytes() != 2) {
        return Err(Error::Unsupported("the tile has no whole vectors".into()));
    }
    if cores.is_wgmma() {
        let lines = tile.shape.along(if is_k_major { Axis::Rows } else { Axis::Columns });
        // Kernels give `wgmma` only swizzled tiles that TMA could fill.
        Boxes::new(&tile.layout, element, lines as i64, 1)?;
        let one_stage = tile.layout.append(&DynLayout::with_stride(1, 0)?)?;
        let descriptors = Descriptors::new(&one_stage, element, &cores.tiling, input)?;
        return Ok(Reading::Descriptors(descriptors, if is_k_major { Major::K } else { Major::Mn }));
    }
    fragments(WarpCopy::Matrices { transposed: !is_k_major })
}
