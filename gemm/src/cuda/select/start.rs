//! When a kernel should wait for an empty GPU. As a rule it starts while the kernel before it ends, which saves about 0.5 us.
//! But its blocks then go wherever there is room first.

use std::ops::Range;

use layout_kernel::cuda::lower::MmaInput;

use super::choice::Choice;
use super::cost::{H100_L2_BYTES, distinct_bytes, is_decoding};
use crate::cuda::kernel::plan::BackEnd;
use crate::problem::Sizes;

/// The shares of the L2 cache in which inputs stay only if each half keeps its own part of them.
const SHARES_OF_BOTH_HALVES: Range<f64> = 0.64..0.84;
/// With fewer multiply-adds than this for each byte of A and B, a product that misses the cache waits for memory.
const MEMORY_BOUND_INTENSITY: f64 = 110.0;

pub(crate) fn must_be_late(choice: &Choice) -> bool {
    let design = &choice.variant.design;
    match design.back_end {
        // Several blocks would crowd onto some multiprocessors, and take up to twice as long.
        BackEnd::Mma | BackEnd::Simt => !design.is_persistent() && design.blocks_by_registers() > 1,
        BackEnd::Wgmma => needs_both_halves_of_cache(choice),
        BackEnd::Row => false,
    }
}

/// Each half of the L2 cache keeps what its own multiprocessors read. So a repeated product that needs both halves finds
/// its inputs there only if its blocks go to the same multiprocessors again, as they do on an empty GPU. That saves
/// up to a quarter of its time.
fn needs_both_halves_of_cache(choice: &Choice) -> bool {
    let sizes @ Sizes { m, n, k, batch } = choice.sizes();
    let bytes: f64 = MmaInput::BOTH.map(|input| distinct_bytes(choice, input)).iter().sum();
    let multiply_adds: f64 = [m, n, k, batch].map(|size| size as f64).iter().product();
    // A model's weights come from memory in any case, and a copy is read by other blocks than those that wrote it.
    let is_cold = is_decoding(sizes) || choice.variant.formula.grouped || choice.variant.design.dequantises;
    !is_cold
        && choice.repacked == [false; 2]
        && SHARES_OF_BOTH_HALVES.contains(&(bytes / H100_L2_BYTES))
        && multiply_adds < MEMORY_BOUND_INTENSITY * bytes
}

#[cfg(test)]
mod tests {
    use crate::cuda::select::batch::batch_of;
    use crate::cuda::select::choice::ranked;
    use crate::cuda::select::problem::Problem;
    use crate::cuda::select::settings::Settings;
    use crate::cuda::{Arch, Dtype};

    fn starts_late(input: Dtype, [m, n, k, batch]: [i64; 4]) -> bool {
        let row_major = |rows, columns| batch_of([rows, columns, batch], [columns, 1, rows * columns]).unwrap();
        let problem = Problem::plain(input, input, [row_major(m, k), row_major(k, n), row_major(m, n)]);
        super::must_be_late(&ranked(&problem.check().unwrap(), &Settings::typical(Arch::Sm90a)).unwrap()[0])
    }

    #[test]
    fn only_thin_products_that_just_fit_in_the_cache_start_late() {
        assert!(starts_late(Dtype::Bf16, [17, 768, 768, 32]));
        // Half the cache holds the first, and all of it cannot hold the second. The others decode, or wait for arithmetic.
        for sizes in [[17, 768, 768, 16], [17, 768, 768, 64], [16, 4608, 4096, 1], [3072, 3072, 3072, 1]] {
            assert!(!starts_late(Dtype::Bf16, sizes), "{sizes:?}");
        }
    }

    #[test]
    fn blocks_that_could_share_a_multiprocessor_start_late() {
        assert!(starts_late(Dtype::F32, [1001, 1001, 1001, 1]) && starts_late(Dtype::F64, [4096, 4096, 4096, 1]));
    }
}
