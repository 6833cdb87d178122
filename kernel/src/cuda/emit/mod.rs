//! CUDA source from layouts. Emitting is pure, and needs no GPU.
//!
//! An [`Expr`] is a tree with a [`Type`], and a [`Writer`] turns such trees into statements and functions. Neither takes C
//! as text: the only text is that of identifiers, of comments, of the fixed files in [`headers`], and of the one PTX
//! instruction that [`mma`] spells from an atom.
//!
//! Types are values, because a kernel's element types are known only at run time. So a mistake of types is found when the
//! expression is built. It is a bug in the emitter that built it, and panics.

mod expr;
mod function;
pub mod headers;
pub(crate) mod index_function;
pub mod indexing;
pub mod mma;
mod name;
mod types;
mod writer;

pub use expr::Expr;
pub use function::{Function, Signature};
pub use types::Type;
pub use writer::{Counter, Field, LaunchBounds, Writer};
