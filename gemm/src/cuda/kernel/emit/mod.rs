//! The CUDA source of a product's kernels. Emitting is pure, and needs no GPU.
//!
//! [`product`] reads as the source does, from top to bottom. `tests/golden/` has three examples of the result.

mod argument;
mod cp_async;
mod description;
mod epilogue;
mod finish;
mod formula;
mod hopper;
mod repack;
mod tiles;

pub(crate) use finish::{FINISH_THREADS, finish};
use layout_kernel::cuda::emit::headers::Header;
use layout_kernel::cuda::emit::{Function, Writer, mma};
pub(crate) use repack::{REPACK_THREADS, Repack};

use super::plan::BackEnd;
use super::spec::{Mainloop, Spec};
use argument::Structs;
use formula::FormulaFunctions;
use tiles::TileFinder;

/// The layouts of the kernel `product`, and all that its source has defined before it.
struct Definitions<'a> {
    spec: &'a Spec,
    structs: Structs,
    formula: FormulaFunctions,
    tile_finder: TileFinder,
    /// Issues one MMA instruction.
    multiply: Function,
}

/// The source of the kernel `product`.
pub(crate) fn product(spec: &Spec) -> String {
    let variant = &spec.variant;
    let mut source = Writer::default();
    let w = &mut source;
    description::write(w, spec);
    w.include(Header::Types);
    w.include(Header::Functions);
    w.include(if let Mainloop::Tma(_) = spec.mainloop { Header::Hopper } else { Header::Warps });

    let structs = Structs::define(w, variant.sizes, variant.masks());
    let formula = FormulaFunctions::define(w, &structs, variant.design.input, &variant.formula);
    let tile_finder = TileFinder::define(w, &structs, variant);
    let multiply = match variant.design.back_end {
        BackEnd::Wgmma => mma::define_wgmma(w, &spec.mma, variant.majors),
        BackEnd::Mma => mma::define_mma_sync(w, &spec.mma, variant.promoted),
        BackEnd::Simt => mma::define_outer_product(w, &spec.mma),
    };
    let definitions = Definitions { spec, structs, formula, tile_finder, multiply };
    match &spec.mainloop {
        Mainloop::Tma(operands) => hopper::kernel(w, &definitions, operands),
        Mainloop::CpAsync(operands) => cp_async::kernel(w, &definitions, operands),
    }
    source.finish()
}
