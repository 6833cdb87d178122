//! Designs whose width is cut to a problem, so that its tiles just fill their last wave.

use super::alignment::{ceil_div, round_up};
use super::checked::CheckedProblem;
use super::cost::is_decoding;
use super::settings::Settings;
use crate::cuda::kernel::plan::{Design, Pattern, WIDTH_UNIT};
use crate::cuda::{Arch, Dtype};
use crate::problem::Sizes;

/// With more waves than this, the last one matters too little to be worth another kernel.
const MAX_WAVES: i64 = 8;

/// At most one for each pattern. A step of decoding gets none: it waits for memory whatever its tile, and each new count of
/// tokens could need another kernel.
pub(super) fn designs(checked: &CheckedProblem, settings: &Settings) -> Vec<Design> {
    let (input, formula) = (checked.problem.a.element, checked.formula());
    let has_patterns = settings.arch == Arch::Sm90a && matches!(input, Dtype::Bf16 | Dtype::F16);
    if !has_patterns || formula.gated || formula.grouped || is_decoding(checked.sizes) {
        return Vec::new();
    }
    Pattern::all().filter_map(|pattern| pattern.cut(input, width(&pattern, checked.sizes, settings)?)).collect()
}

/// The least width that needs no more waves than the pattern's widest does.
fn width(pattern: &Pattern, Sizes { m, n, batch, .. }: Sizes<i64>, settings: &Settings) -> Option<i64> {
    let cluster = pattern.cluster;
    let cluster_size = cluster.m * cluster.n * cluster.k;
    let in_wave = settings.usable_multiprocessors(cluster_size) / cluster_size;
    let down = ceil_div(m, pattern.rows * cluster.m).checked_mul(batch)?;
    let fewest = down.checked_mul(ceil_div(n, pattern.widest * cluster.n))?;
    let waves = (1..=MAX_WAVES).find(|waves| waves * in_wave >= fewest)?;
    let across = waves * in_wave / down;
    Some(round_up(ceil_div(n, across * cluster.n), WIDTH_UNIT))
}

#[cfg(test)]
mod tests {
    use layout_kernel::cuda::lower::Mnk;

    use super::*;

    #[test]
    fn the_width_just_fills_the_last_wave() {
        let cut = |cluster: Mnk, [m, n, batch]: [i64; 3]| {
            let pattern = Pattern::all().find(|pattern| pattern.rows == 128 && pattern.cluster == cluster).unwrap();
            width(&pattern, Sizes { m, n, k: 4096, batch }, &Settings::typical(Arch::Sm90a))
        };
        let [single, four] = [Mnk::new(1, 1, 1), Mnk::new(1, 4, 1)];
        // 132 multiprocessors take 28 x 4 tiles, and in clusters of four 120 take 9 x 12.
        assert_eq!([cut(single, [3584, 276, 1]), cut(four, [1152, 1152, 1])], [Some(80), Some(96)]);
        // Two waves take 16 x 16 tiles.
        assert_eq!(cut(single, [1024, 3000, 2]), Some(192));
        assert_eq!([cut(single, [8192, 8192, 1]), cut(single, [1 << 30, 1 << 30, 1 << 30])], [None; 2]);
    }
}
