//! What a kernel needs of the CPU besides its vectors: the sizes of its caches, scratch memory and threads.

mod caches;
mod float_environment;
mod pool;
mod scratch;
mod share;

pub use caches::Caches;
pub use pool::Pool;
pub use scratch::{Buffers, CacheLine, OutOfMemory, ThreadScratch, elements, make_room};
pub use share::share;
