//! What a kernel needs of the CPU besides its vectors: the sizes of its caches, scratch memory and threads. On
//! those stands the back end of the kernel language: `plan/` turns a program into steps, and `run/` takes them.

mod caches;
mod float_environment;
mod helpers;
mod plan;
mod pool;
mod run;
mod scratch;
mod share;

pub use caches::Caches;
pub(crate) use plan::Plan;
pub use plan::{Elementwise, RowForm};
pub use pool::Pool;
pub use run::Rows;
pub(crate) use run::{AmxRoutines, run};
pub use scratch::{Buffers, CacheLine, OutOfMemory, ThreadScratch, elements, make_room};
pub use share::share;
