//! The instruction set and the number of threads that the environment asks for. It is read at the first product.

use std::num::NonZero;
use std::sync::LazyLock;

use layout_gemm::cpu::{Cpu, Isa};

use crate::xerbla;

/// The variables that OpenBLAS reads. The first that holds a positive number counts.
const OPENBLAS_VARIABLES: [&str; 4] =
    ["OPENBLAS_NUM_THREADS", "OPENBLAS_DEFAULT_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS"];

/// BLAS cannot return an error, so a wrong `LAYOUT_ISA` is reported and ignored.
pub(crate) static CPU: LazyLock<Cpu> = LazyLock::new(|| {
    let cpu = Cpu::try_new().unwrap_or_else(|error| {
        xerbla::warn(format_args!("{error}"));
        Isa::available().find_map(|isa| Cpu::with_isa(isa).ok()).expect("the portable kernel runs everywhere")
    });
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    cpu.own_threads(thread_count(cores, |name| Some(std::env::var_os(name)?.to_string_lossy().into_owned())))
});

/// OpenBLAS's variables can only lower the count. `RAYON_NUM_THREADS` stands in for the number of cores, as in rayon.
fn thread_count(cores: usize, variable: impl Fn(&str) -> Option<String>) -> usize {
    let count_in = |name: &str| leading_count(&variable(name)?);
    let most = count_in("RAYON_NUM_THREADS").unwrap_or(cores);
    OPENBLAS_VARIABLES.into_iter().find_map(count_in).map_or(most, |count| count.min(most))
}

/// The positive number that C's `atoi` reads. It stops at any other character, so OpenMP's list `4,2` gives 4.
fn leading_count(text: &str) -> Option<usize> {
    let text = text.trim_ascii_start();
    let digits = text.strip_prefix('+').unwrap_or(text).split(|each: char| !each.is_ascii_digit()).next()?;
    digits.parse().ok().map(NonZero::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_eight_cores(variables: &[(&str, &str)]) -> usize {
        thread_count(8, |wanted| variables.iter().find(|(name, _)| *name == wanted).map(|&(_, value)| value.into()))
    }

    #[test]
    fn a_count_is_read_as_atoi_reads_it() {
        for (text, count) in [("1", 1), (" 2\r", 2), ("+3", 3), ("4,2", 4), ("05", 5), ("2.9", 2), ("64", 8)] {
            assert_eq!(on_eight_cores(&[("OMP_NUM_THREADS", text)]), count, "{text:?}");
        }
        for text in ["", "0", "-1", "all", "99999999999999999999999"] {
            assert_eq!(on_eight_cores(&[("OPENBLAS_NUM_THREADS", text), ("OMP_NUM_THREADS", "3")]), 3, "{text:?}");
        }
    }

    #[test]
    fn the_variables_rank_as_in_openblas() {
        let all = [
            ("OPENBLAS_NUM_THREADS", "5"),
            ("OPENBLAS_DEFAULT_NUM_THREADS", "4"),
            ("GOTO_NUM_THREADS", "3"),
            ("OMP_NUM_THREADS", "2"),
        ];
        assert_eq!([0, 1, 2, 3, 4].map(|first| on_eight_cores(&all[first..])), [5, 4, 3, 2, 8]);
    }

    #[test]
    fn the_variable_of_rayon_stands_for_the_cores() {
        assert_eq!(on_eight_cores(&[("RAYON_NUM_THREADS", "64")]), 64);
        assert_eq!(on_eight_cores(&[("RAYON_NUM_THREADS", "64"), ("OMP_NUM_THREADS", "1")]), 1);
        assert_eq!(on_eight_cores(&[("RAYON_NUM_THREADS", "2"), ("OMP_NUM_THREADS", "4")]), 2);
    }
}
