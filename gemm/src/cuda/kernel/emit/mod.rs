//! The CUDA source of a product's kernels. Emitting is pure, and needs no GPU.

mod epilogue;
mod finish;
mod formula;
mod header;
mod hopper;
mod instruction;
mod repack;
mod tiles;
mod warps;

pub(crate) use finish::{FINISH_THREADS, finish};
pub(crate) use repack::{REPACK_THREADS, Repack};

use layout_kernel::cuda::emit::{FUNCTIONS, HOPPER, TYPES, WARPS, Writer};

use super::spec::{Operands, Spec};

/// The argument that each of these kernels takes.
pub(crate) const PROBLEM: &str = include_str!("problem.cuh");

/// What each of these kernels starts with.
fn prelude(w: &mut Writer) {
    [TYPES, PROBLEM, FUNCTIONS].into_iter().for_each(|part| w.line(part));
}

/// The source of the kernel `product`.
pub(crate) fn product(spec: &Spec) -> String {
    let mut source = Writer::default();
    let (w, variant) = (&mut source, &spec.variant);
    header::describe(w, spec);
    prelude(w);
    w.line(if let Operands::Tma(_) = spec.operands { HOPPER } else { WARPS });
    formula::define(w, variant.design.input, &variant.formula, tiles::Edges::of(variant));
    tiles::define(w, variant);
    instruction::define(w, spec);
    match &spec.operands {
        Operands::Tma(operands) => hopper::kernel(w, spec, operands),
        Operands::Warps(operands) => warps::kernel(w, spec, operands),
    }
    source.finish()
}
