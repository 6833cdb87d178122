//! The kernels of `kernel/examples/kernels/` on the CPU, each against its peer, on one thread and on all.
//!
//! Arguments choose among the tables: `gemm`, `convolution`, `softmax`, `rms-norm`, `transpose`, `prefill`, `decoding`
//! and `launch`.

mod by_hand;
mod layers;
mod products;
mod race;
mod rows;
mod transposes;

use anyhow::{Result, ensure};
use layout_benchmarks::cpu_name;
use layout_kernel::prelude::{Cpu, bf16};

type Table = fn() -> Result<()>;

/// In each table, the tiles were chosen on the sizes before the comment, and not on those after it.
const TABLES: [(&str, Table); 8] = [
    ("gemm", || {
        race::heading("Linear layer with a leaky ReLU, against the library's plain product", "GFLOP/s");
        products::gemm::<192, 256, 256>([1536, 1536, 1536])?;
        // Unseen.
        products::gemm::<192, 256, 256>([1000, 1100, 900])?;
        products::gemm::<192, 256, 256>([4096, 512, 2048])?;
        products::gemm::<192, 256, 256>([384, 3072, 768])
    }),
    ("convolution", || {
        race::heading("3x3 convolution, against the library's product of a ready im2col matrix", "GFLOP/s");
        products::convolution::<96, 128, 384>([1, 28, 28, 128], 128)?;
        products::convolution::<96, 128, 384>([8, 28, 28, 128], 128)?;
        // Unseen.
        products::convolution::<96, 128, 384>([4, 56, 56, 64], 64)?;
        products::convolution::<96, 128, 384>([8, 15, 13, 200], 240)
    }),
    ("softmax", || {
        race::heading("Softmax from memory, against a loop fused by hand", "Gelem/s");
        rows::softmax::<4, 1024>(1024)?;
        rows::softmax::<1, 1024>(1024)?;
        rows::softmax::<1, 4096>(4096)?;
        rows::softmax::<1, 32768>(32768)?;
        rows::long_softmax::<1, 2048>(32768)?;
        // Unseen.
        rows::softmax::<2, 2048>(2048)?;
        rows::softmax::<16, 256>(197)?;
        rows::softmax::<1, 3072>(3000)?;
        rows::long_softmax::<1, 2048>(50257)
    }),
    ("rms-norm", || {
        race::heading("RMSNorm from memory, against a loop fused by hand", "Gelem/s");
        rows::rms_norm::<4, 1024>(1024)?;
        rows::rms_norm::<1, 1024>(1024)?;
        rows::rms_norm::<1, 4096>(4096)?;
        rows::rms_norm::<1, 32768>(32768)?;
        rows::long_rms_norm::<1, 2048>(32768)?;
        // Unseen.
        rows::rms_norm::<1, 8192>(8192)?;
        rows::rms_norm::<8, 384>(384)?;
        rows::rms_norm::<1, 5120>(5000)
    }),
    ("transpose", || {
        race::heading("Transpose, against the tiled example with its best tile", "GB/s");
        transposes::transpose::<64, 64>(8192, 8192)?;
        // Unseen.
        transposes::transpose::<64, 64>(2048, 16384)?;
        transposes::transpose::<64, 64>(3001, 2003)?;
        transposes::transpose::<64, 64>(50_000, 384)
    }),
    ("prefill", || {
        race::heading("Linear layer of a model, against the library's product in f32", "GFLOP/s");
        layers::prefill::<f32, 192, 192, 256>([1024, 1536, 576])?;
        layers::prefill::<bf16, 192, 192, 256>([1024, 1536, 576])?;
        layers::prefill::<bf16, 192, 192, 256>([1024, 576, 1536])?;
        layers::prefill::<bf16, 192, 192, 256>([1024, 576, 576])?;
        // Unseen.
        layers::prefill::<f32, 192, 192, 256>([1024, 896, 4864])?;
        layers::prefill::<bf16, 192, 192, 256>([700, 2048, 2048])
    }),
    ("decoding", || {
        race::heading("Few rows through 256 MiB of layers, against a loop that only reads them", "GB/s");
        layers::decoding::<f32, 8, 64, 2048>([1, 1536, 576])?;
        layers::decoding::<bf16, 8, 64, 2048>([1, 1536, 576])?;
        layers::decoding::<bf16, 8, 64, 2048>([1, 576, 1536])?;
        layers::decoding::<bf16, 8, 64, 2048>([1, 576, 576])?;
        layers::decoding::<bf16, 8, 64, 2048>([4, 1536, 576])?;
        layers::decoding::<f32, 8, 64, 2048>([8, 1536, 576])?;
        layers::decoding::<bf16, 8, 64, 2048>([8, 1536, 576])?;
        // Unseen.
        layers::decoding::<bf16, 8, 64, 2048>([1, 4096, 4096])?;
        layers::decoding::<f32, 8, 64, 2048>([3, 1000, 900])
    }),
    ("launch", rows::launch),
];

fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let names = TABLES.map(|(name, _)| name);
    ensure!(chosen.iter().all(|name| names.contains(&name.as_str())), "the tables are {}", names.join(", "));
    println!("{}, {}, {} threads, f32", cpu_name()?, Cpu::try_new()?.isa(), rayon::current_num_threads());
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|each| each == name);
    TABLES.into_iter().filter(|(name, _)| is_chosen(name)).try_for_each(|(_, table)| table())
}
