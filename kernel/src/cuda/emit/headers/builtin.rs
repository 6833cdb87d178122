//! What CUDA itself provides, with no header.

use super::{Expr, Name, Type, overloaded};
use crate::cuda::emit::name::Identifier;

/// Blocks and grids have one dimension.
fn along_x(variable: &str) -> Expr {
    Expr::variable(Identifier::new(variable), Type::structure(Name::new("uint3"), [("x", Type::U32)])).field("x")
}

pub fn thread_index() -> Expr {
    along_x("threadIdx")
}

pub fn block_index() -> Expr {
    along_x("blockIdx")
}

pub fn blocks_in_grid() -> Expr {
    along_x("gridDim")
}

pub fn sync_threads() -> Expr {
    Expr::call(Name::new("__syncthreads"), Vec::new(), Type::Void)
}

pub fn sync_warp() -> Expr {
    Expr::call(Name::new("__syncwarp"), Vec::new(), Type::Void)
}

declare_overloaded! {
    fn erfc(x) if Type::is_float;
}

declare! {
    fn tanhf(x: Type::F32) -> Type::F32;
    fn floorf(x: Type::F32) -> Type::F32;
    fn rintf(x: Type::F32) -> Type::F32;
}
