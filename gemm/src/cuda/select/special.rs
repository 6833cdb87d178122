//! When a product takes a design for tiny matrices or for single rows, which the cost model does not rank.

use layout_kernel::cuda::element::on_tensor_cores;
use layout_kernel::cuda::lower::MmaInput;
use layout_kernel::cuda::major::consecutive_mode;

use super::alignment::in_vectors;
use super::checked::CheckedProblem;
use super::choice::{Choice, ranked};
use super::problem::Extras;
use super::settings::Settings;
use crate::Error;
use crate::cuda::kernel::plan::{Design, TINY_SIDE};
use crate::cuda::{Dtype, Major};
use crate::problem::Sizes;

/// One warp takes all of a tiny product's K, which it can do quickly up to this.
const TINY_DEPTH: i64 = 128;
/// A shorter column of B would leave most lanes of its warp idle.
const LONG_COLUMN: i64 = 256;
/// A single row's K is split until each multiprocessor has about this many blocks.
const ROW_BLOCKS: i64 = 4;

/// Every way to compute a problem that reads its inputs, the likeliest first. There is at least one.
pub(crate) fn choices(checked: &CheckedProblem, settings: &Settings) -> Result<Vec<Choice>, Error> {
    let mut choices = ranked(checked, settings)?;
    let has_own_plan = settings.plan == Some(choices[0].variant.design);
    let Extras { groups, block_scales, nibbles, .. } = checked.problem.extras;
    if has_own_plan || groups.is_some() || block_scales.is_some() || nibbles.is_some() {
        return Ok(choices);
    }
    if let Some(choice) = tiny(checked, settings) {
        choices.insert(0, choice);
    } else if let Some(choice) = single_row(checked, settings) {
        // Tensor cores keep up with memory if they can read B where it lies. Tuning may still find this quicker.
        let best = &choices[0];
        let is_transposed = |choice: &Choice| choice.checked.problem.is_transposed;
        let matrix = if is_transposed(best) == is_transposed(&choice) { MmaInput::B } else { MmaInput::A };
        let is_better = best.repacked[matrix] || matches!(best.variant.design.input, Dtype::F32 | Dtype::F64);
        choices.insert(usize::from(!is_better), choice);
    }
    Ok(choices)
}

fn tiny(checked: &CheckedProblem, settings: &Settings) -> Option<Choice> {
    let Sizes { m, n, k, .. } = checked.sizes;
    let columns_of_b = n * checked.formula().halves();
    let input = checked.problem.a.element;
    let design = Design::tiny(if settings.tf32 { on_tensor_cores(input) } else { input }, m, columns_of_b);
    let is_tiny = m.max(columns_of_b) <= TINY_SIDE && k <= TINY_DEPTH;
    is_tiny.then(|| Choice::new(*checked, design, 1, settings).ok())?
}

fn single_row(checked: &CheckedProblem, settings: &Settings) -> Option<Choice> {
    let oriented = [Some(*checked), checked.transposed()].into_iter().flatten().find(|each| each.sizes.m == 1)?;
    let b = oriented.inputs()[MmaInput::B];
    let inner = b.inner_mode();
    let is_in_vectors = b.nest.is_none() && in_vectors(b.layout, inner, b.element).is_some();
    let has_long_columns = inner == consecutive_mode(Major::K) && oriented.sizes.k >= LONG_COLUMN;
    let design = Design::single_row(b.element, has_long_columns, is_in_vectors);
    let unsplit = Choice::new(oriented, design, 1, settings).ok()?;
    // The second kernel is worth its time only if most of the GPU would be idle.
    let splits = (ROW_BLOCKS * settings.multiprocessors / unsplit.tiles()).min(unsplit.k_tiles() / 2);
    if splits > 2 { Choice::new(oriented, design, splits, settings).ok() } else { Some(unsplit) }
}
