//! Designs whose width is cut to a problem, so that its tiles just fill their last wave.

use layout_kernel::cuda::lower::{MMA_COLUMNS, MmaInput};
use layout_kernel::cuda::major::consecutive_mode;

use super::alignment::{ceil_div, round_up};
use super::checked::CheckedProblem;
use super::cost::is_decoding;
use super::settings::Settings;
use crate::cuda::kernel::plan::{Design, Pattern};
use crate::cuda::kernel::spec::CLayout;
use crate::cuda::{Arch, Dtype, Major};
use crate::problem::Sizes;

/// With more waves than this, the last one matters too little to be worth another kernel.
const MAX_WAVES: i64 = 8;
/// The same for the last tile across.
const MAX_TILES_ACROSS: i64 = 8;
/// The multiples that a width is rounded up to, if lines of B or C run along it: those of the two narrowest swizzles.
const LINE_UNITS: [i64; 2] = [16, 32];

/// A few for each pattern. In a step of decoding only the weights' side is cut, or each new count of tokens could need
/// another kernel.
pub(super) fn designs(checked: &CheckedProblem, settings: &Settings) -> Vec<Design> {
    let (input, formula, sizes) = (checked.problem.a.element, checked.formula(), checked.sizes);
    let has_patterns = settings.arch == Arch::Sm90a && matches!(input, Dtype::Bf16 | Dtype::F16);
    if !has_patterns || formula.gated || formula.grouped || is_decoding(sizes) && sizes.n <= sizes.m {
        return Vec::new();
    }
    // A step of decoding has so small a C that its stores need no whole lines.
    let has_lines_along_width = checked.inputs()[MmaInput::B].inner_mode() == consecutive_mode(Major::Mn)
        || formula.c_layout != CLayout::ColumnVectors && !is_decoding(sizes);
    let units: &[i64] = if has_lines_along_width { &LINE_UNITS } else { &[MMA_COLUMNS] };
    let mut designs = Vec::new();
    for pattern in Pattern::all() {
        for least in widths(&pattern, sizes, settings) {
            designs.extend(units.iter().filter_map(|&unit| pattern.cut(input, round_up(least, unit))));
        }
    }
    designs
}

/// The least width that needs no more waves than the pattern's widest does, if the waves are few. If they are many, or if a
/// split K could fill the only one, the list has the least width that needs no more tiles across.
fn widths(pattern: &Pattern, sizes @ Sizes { m, n, batch, .. }: Sizes<i64>, settings: &Settings) -> Vec<i64> {
    let cluster = pattern.cluster;
    let cluster_size = cluster.m * cluster.n * cluster.k;
    let in_wave = settings.usable_multiprocessors(cluster_size) / cluster_size;
    let down = ceil_div(m, pattern.rows * cluster.m).saturating_mul(batch);
    let fewest_across = ceil_div(n, pattern.widest * cluster.n);
    let fewest = down.saturating_mul(fewest_across);

    let waves = (1..=MAX_WAVES).find(|waves| waves * in_wave >= fewest);
    let may_split = fewest <= in_wave / 2 && !is_decoding(sizes);
    let keeps_tiles = (waves.is_none() || may_split) && fewest_across * cluster.n <= MAX_TILES_ACROSS;
    let across = [waves.map(|waves| waves * in_wave / down), keeps_tiles.then_some(fewest_across)];
    across.into_iter().flatten().map(|across| ceil_div(n, across * cluster.n)).collect()
}

#[cfg(test)]
mod tests {
    use layout_kernel::cuda::lower::Mnk;

    use super::*;

    #[test]
    fn the_width_just_fills_the_last_wave() {
        let cut = |cluster: Mnk, [m, n, batch]: [i64; 3]| {
            let pattern = Pattern::all().find(|pattern| pattern.rows == 128 && pattern.cluster == cluster).unwrap();
            widths(&pattern, Sizes { m, n, k: 4096, batch }, &Settings::typical(Arch::Sm90a))
        };
        let [single, four] = [Mnk::new(1, 1, 1), Mnk::new(1, 4, 1)];
        // 132 multiprocessors take 28 x 4 tiles, and in clusters of four 120 take 9 x 12. The first could split K.
        assert_eq!([cut(single, [3584, 276, 1]), cut(four, [1152, 1152, 1])], [vec![69, 138], vec![96]]);
        // Two waves take 16 x 16 tiles.
        assert_eq!(cut(single, [1024, 3000, 2]), [188]);
        // With many waves, 385 columns take two tiles.
        assert_eq!(cut(single, [151_936, 385, 1]), [193]);
        assert_eq!([cut(single, [8192, 8192, 1]), cut(single, [1 << 30, 1 << 30, 1 << 30])], [[]; 2]);
    }
}
