//! A call of attention: choosing its kernels, grouping the modes of its tensors for them, and launching them.

use layout_kernel::erased::{AnyTarget, Argument, Grouping, Kernel, Processor, Tensor};
use layout_kernel::{Dtype, Error};

use super::problem::{MAX_EXTENT, Operands, Problem};
use super::{AttentionTile, Options, Scaling, Variant, WORKSPACE_LEN, combine};
use crate::cache::Cache;
use crate::shapes::{self, MATRIX, VECTOR};
use crate::tuning;

static KERNELS: Cache<Variant> = Cache::new();
static COMBINING_KERNELS: Cache<combine::Variant> = Cache::new();

const HEAD: usize = 1;

// Of (batch, head, position, feature), and of the same without features.
const BY_HEAD: Grouping<'static> = [&[2], &[3], &[1, 0]];
const TOTALS_BY_HEAD: Grouping<'static> = [&[2], &[], &[1, 0]];
const ACROSS_PAGES: Grouping<'static> = [&[2, 0], &[3], &[1]];

// Of (batch, head in the group, key head, position, feature), and of the same without features.
const BY_GROUP: Grouping<'static> = [&[1, 3], &[4], &[2, 0]];
const TOTALS_BY_GROUP: Grouping<'static> = [&[1, 3], &[], &[2, 0]];
const BY_QUERY: Grouping<'static> = [&[], &[4], &[1, 3, 2, 0]];
const TOTALS_BY_QUERY: Grouping<'static> = [&[], &[], &[1, 3, 2, 0]];

// Of the partial results' (feature, split, row, matrix), and of the same without features. Attention writes a matrix for each
// split. The combining kernel reads a matrix for each query, with a row for each split.
const AVERAGES_BY_SPLIT: Grouping<'static> = [&[2], &[0], &[1, 3]];
const TOTALS_BY_SPLIT: Grouping<'static> = [&[1], &[], &[0, 2]];
const AVERAGES_TO_COMBINE: Grouping<'static> = [&[1], &[0], &[2, 3]];
const TOTALS_TO_COMBINE: Grouping<'static> = [&[0], &[], &[1, 2]];

/// The choices for a call.
struct Plan {
    tile: AttentionTile,
    variant: Variant,
    /// The rows of a matrix of queries, and the number of matrices.
    rows: i64,
    matrices: i64,
    splits: i64,
}

impl Plan {
    fn new(processor: Processor, element: Dtype, problem: &Problem, options: &Options<'_>) -> Result<Self, Error> {
        let has_packed_queries = options.query_starts.is_some();
        let is_decoding = !has_packed_queries
            && problem.queries <= tuning::FEW_QUERIES
            && problem.queries * problem.group <= MAX_EXTENT;
        let (rows, matrices) = match is_decoding {
            true => (problem.group * problem.queries, problem.key_heads * problem.batch),
            false => (problem.queries, problem.group * problem.key_heads * problem.batch),
        };
        let head_size = problem.head_size.max(problem.value_size);
        let chosen = || tuning::attention_tile(processor, element, rows, head_size);
        let tile = options.tile.unwrap_or_else(chosen);
        if tile.rows == 0 || tile.keys == 0 || head_size > tile.head_size as i64 {
            return Err(Error::Unsupported(format!(
                "tiles of {} queries, {} keys and {} features cannot hold heads of size {head_size}",
                tile.rows, tile.keys, tile.head_size
            )));
        }
        if options.scores.is_some() && !tuning::has_score_tile(tile.rows, tile.keys) {
            return Err(Error::Unsupported(
                "a score function is compiled only for the library's own tiles\nhelp: leave out `tiles`".into(),
            ));
        }

        let tiles = (rows as usize).div_ceil(tile.rows) as i64 * matrices;
        // The most keys that a sequence's queries see between them.
        let window =
            options.before.zip(options.after).map_or(i64::MAX, |(before, after)| before + after + problem.queries);
        let keys = problem.capacity.min(window);
        let splits_in_workspace = WORKSPACE_LEN as i64 / (rows * matrices).max(1) / (problem.value_size + 1);
        let splits =
            if is_decoding { tuning::splits(processor, tiles, keys).min(splits_in_workspace).max(1) } else { 1 };

        let mask = options.mask.as_ref().map(Tensor::dtype);
        let scaling = match element {
            _ if options.scores.is_some() => Scaling::Products,
            Dtype::F32 => Scaling::Queries,
            _ if processor == Processor::Cpu || mask.is_some_and(|dtype| dtype != Dtype::U8) => Scaling::Products,
            // A GPU may take a subnormal scale for 0, which would turn a masked score into NaN.
            _ if problem.scale < f32::MIN_POSITIVE => Scaling::Products,
            _ => Scaling::Exponents,
        };
        let variant = Variant {
            element,
            tile_rows: tile.rows,
            tile_keys: tile.keys,
            tile_head_size: tile.head_size,
            limits_before: options.before.is_some(),
            limits_after: options.after.is_some(),
            alignment: options.alignment,
            mask,
            scaling,
            has_packed_queries,
            key_bounds: options.key_bounds(),
            page_size: problem.page_size.map(|size| size as usize),
            is_decoding,
            is_split: splits > 1,
            has_log_sum_exp: splits > 1 || options.log_sum_exp.is_some(),
        };
        Ok(Self { tile, variant, rows, matrices, splits })
    }

    fn kernel(&self, processor: Processor, options: &Options<'_>) -> Result<Kernel, Error> {
        let cache = options.scores.map_or(&KERNELS, |scores| &scores.kernels);
        let record = || self.tile.record(&self.variant, options.scores.map(|scores| &*scores.function));
        let schedule = options.schedule.unwrap_or_else(|| tuning::attention_schedule(processor, &self.variant));
        Ok(cache.get(self.variant, record)?.with_schedule(schedule))
    }

    fn combining_kernel(&self, processor: Processor, has_log_sum_exp: bool) -> Result<Kernel, Error> {
        let variant =
            combine::Variant { element: self.variant.element, tile_head_size: self.tile.head_size, has_log_sum_exp };
        let kernel = COMBINING_KERNELS.get(variant, || self.tile.record_combining(variant))?;
        Ok(kernel.with_schedule(tuning::combining_schedule(processor)))
    }
}

pub(super) fn run<'a>(
    target: AnyTarget<'_>,
    mut operands: Operands<'a>,
    mut options: Options<'a>,
) -> Result<(), Error> {
    let problem = Problem::new(&mut operands, &mut options)?;
    let mut workspace = options.workspace.take();
    if let Some(workspace) = &mut workspace
        && let [len] = shapes::extents("workspace", workspace, ["element"])?
        && len < WORKSPACE_LEN as i64
    {
        return Err(Error::Shape(format!("`workspace` has {len} elements, but needs {WORKSPACE_LEN}")));
    }
    if [problem.batch, problem.group, problem.queries].contains(&0) {
        return Ok(());
    }
    let plan = Plan::new(target.processor(), operands.q.dtype(), &problem, &options)?;
    let kernel = plan.kernel(target.processor(), &options)?;

    let Operands { mut out, mut q, k, v } = operands;
    let mut log_sum_exp = options.log_sum_exp.take();
    let (mut queries, mut totals) = (BY_HEAD, TOTALS_BY_HEAD);
    if plan.variant.is_decoding {
        for tensor in [Some(&mut out), Some(&mut q), log_sum_exp.as_mut(), options.mask.as_mut()].into_iter().flatten()
        {
            tensor.divide(HEAD, problem.group)?;
        }
        (queries, totals) = (BY_GROUP, TOTALS_BY_GROUP);
    }
    let keys = if plan.variant.gathers_keys() { ACROSS_PAGES } else { BY_HEAD };
    let attend = |out: Argument<'_>, log_sum_exp: Option<Argument<'_>>| {
        let mut arguments = vec![out];
        arguments.extend(log_sum_exp);
        arguments.extend([q.input(queries), k.input(keys), v.input(keys)]);
        arguments.extend(options.mask.as_ref().map(|mask| mask.input(queries)));
        arguments.push(problem.scale.into());
        push_places(&mut arguments, &problem, &options, plan.splits);
        kernel.run(target, arguments)
    };
    if !plan.variant.is_split {
        return attend(out.output(queries), log_sum_exp.as_mut().map(|tensor| tensor.output(totals)));
    }

    let combine = plan.combining_kernel(target.processor(), log_sum_exp.is_some())?;
    with_partial_results(target, workspace, &plan, problem.value_size, |mut averages, mut log2_totals| {
        attend(averages.output(AVERAGES_BY_SPLIT), Some(log2_totals.output(TOTALS_BY_SPLIT)))?;
        let mut arguments = vec![out.output(BY_QUERY)];
        arguments.extend(log_sum_exp.as_mut().map(|tensor| tensor.output(TOTALS_BY_QUERY)));
        arguments.extend([averages.input(AVERAGES_TO_COMBINE), log2_totals.input(TOTALS_TO_COMBINE)]);
        combine.run(target, arguments)
    })
}

/// The arguments for what `Places::declare` declares.
fn push_places<'a>(arguments: &mut Vec<Argument<'a>>, problem: &Problem, options: &'a Options<'_>, splits: i64) {
    let vectors = [&options.query_starts, &options.key_lengths, &options.key_starts];
    arguments.extend(vectors.into_iter().flatten().map(|vector| vector.input(VECTOR)));
    arguments.extend(options.page_table.as_ref().map(|table| table.input(MATRIX)));
    let Problem { queries, capacity, pages, key_heads, group, sequences, .. } = *problem;
    let [before, after] = [options.before, options.after].map(Option::unwrap_or_default);
    let search_steps = (sequences as u64).next_power_of_two().ilog2().into();
    let integers = [queries, capacity, pages, key_heads, group, before, after, splits, search_steps];
    arguments.extend(integers.map(|integer| Argument::from(integer as i32)));
}

/// Lends `work` room for the averages, with the modes (feature, split, row, matrix), and for the totals, with the last three.
fn with_partial_results(
    target: AnyTarget<'_>,
    workspace: Option<Tensor<'_>>,
    plan: &Plan,
    value_size: i64,
    work: impl FnOnce(Tensor<'_>, Tensor<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let results = plan.splits * plan.rows * plan.matrices;
    let len = results * (value_size + 1);
    let mut scratch;
    let mut workspace = match workspace {
        Some(workspace) => workspace,
        None => {
            scratch = target.scratch(len as usize)?;
            scratch.tensor()?
        }
    };
    let [mut used, _] = workspace.split_at(0, len)?;
    let [mut averages, mut totals] = used.split_at(0, results * value_size)?;
    for (mode, extent) in [value_size, plan.splits, plan.rows].into_iter().enumerate() {
        averages.divide(mode, extent)?;
    }
    for (mode, extent) in [plan.splits, plan.rows].into_iter().enumerate() {
        totals.divide(mode, extent)?;
    }
    work(averages, totals)
}
