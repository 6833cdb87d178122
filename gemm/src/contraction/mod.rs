//! A contraction of two tensors, given as text, as one batch of products.
//!
//! `text.rs` reads the text, `indices.rs` matches it with the tensors' extents, `loops.rs` gives each index its strides,
//! and `groups.rs` sorts the loops into M, N, K and the batch. No element is moved.

mod groups;
mod indices;
mod loops;
mod text;

use std::fmt;

pub(crate) use groups::Groups;
pub(crate) use loops::{Layouts, Loop, Role};

use crate::Error;
use indices::Indices;

/// The extents that C must have when [`Gemm::contract`](crate::Gemm::contract) is given this text, and an A and a B with
/// these extents.
///
/// ```
/// assert_eq!(layout_gemm::contracted_extents("...ij,jk", &[5, 2, 3], &[3, 4])?, [5, 2, 4]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
pub fn contracted_extents(text: &str, a: &[usize], b: &[usize]) -> Result<Vec<usize>, Error> {
    let widened = |extents: &[usize]| Vec::from_iter(extents.iter().map(|&extent| extent as u64));
    let indices = Indices::new(text, &widened(a), &widened(b)).map_err(|refusal| refusal.into_error(text))?;
    Ok(indices.extents_of_c().into_iter().map(|extent| extent as usize).collect())
}

/// Checks the contraction, and sorts its loops into those of a batch of products.
pub(crate) fn plan(text: &str, layouts: &Layouts<'_>) -> Result<Groups, Error> {
    loops::loops_of(text, layouts).and_then(Groups::new).map_err(|refusal| refusal.into_error(text))
}

/// Why a contraction is refused. Its message is completed with the text.
struct Refusal {
    kind: fn(String) -> Error,
    reason: String,
    help: &'static str,
}

impl Refusal {
    /// The text is not a contraction, or not one of these tensors.
    fn mistake(reason: impl fmt::Display, help: &'static str) -> Self {
        Self { kind: Error::Shape, reason: reason.to_string(), help }
    }

    /// The contraction may be valid, but is past a limit.
    fn limit(reason: impl fmt::Display, help: &'static str) -> Self {
        Self { kind: Error::Unsupported, ..Self::mistake(reason, help) }
    }

    fn into_error(self, text: &str) -> Error {
        /// A longer text is cut short in a message.
        const QUOTED_CHARACTERS: usize = 80;
        let Self { kind, reason, help } = self;
        let quoted: String = text.chars().take(QUOTED_CHARACTERS).collect();
        let cut = if quoted.len() < text.len() { " and so on" } else { "" };
        kind(format!("cannot contract {quoted:?}{cut}: {reason}\nhelp: {help}"))
    }
}
