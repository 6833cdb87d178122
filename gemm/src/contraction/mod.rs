//! A contraction of two tensors, given as text, as one batch of products.
//!
//! `text.rs` reads the text, `indices.rs` matches it with the tensors' extents, `loops.rs` gives each index its strides,
//! and `groups.rs` sorts the loops into M, N, K and the batch. No element is moved.

mod groups;
mod indices;
mod loops;
mod text;

use std::fmt;

use layout_types::{DynView, DynViewMut};

pub(crate) use groups::Groups;
pub(crate) use loops::{Layouts, Loop, Role};

use crate::cpu::{ContractionAddend, Cpu, Multiply};
use crate::{Error, Gemm};
use indices::Indices;

impl<Bias, Residual> Gemm<Bias, Residual> {
    /// Computes a contraction in the notation of NumPy's `einsum`, such as `"aebf,dfce->abcd"`, in place of `A * B`.
    ///
    /// The text has a letter for each mode of A, of B and of C. Indices that C lacks are summed over. The tensors are
    /// [`View`](crate::View)s or [`DynView`]s with any strides, and none is copied to reorder its modes. It runs as
    /// [`Cpu::contract`] does, with the best instruction set and the caller's rayon pool.
    ///
    /// | Text | Means |
    /// |---|---|
    /// | `bij,bjk->bik` | An index of all three tensors is a batch |
    /// | `ij,jk` | Without an arrow, C has the indices that occur once, in alphabetical order with capitals first |
    /// | `...ij,...jk->...ik` | `...` stands for the modes that have no letter, matched from the last |
    /// | `ii,i->i` | An index that is repeated in A or B takes a diagonal |
    /// | `i,i->` | A tensor without indices has one element |
    ///
    /// A mode of size 1 in A or B is repeated to the index's extent. A bias or a residual has C's modes, of which any
    /// may have the size 1, or it has one mode, for C's last index. A `Gemm` with a [`map`](Self::map) cannot contract,
    /// because a contraction has no rows and columns to tell the closure.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let x = View::new(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], layout!((2, 2, 2):(4, 2, 1)))?;
    /// let (y, mut c) = (View::new(&[1.0_f32, 10.0], layout!(2:1))?, [0.0_f32; 4]);
    /// Gemm::new().contract("ijk,j->ki", x, y, ViewMut::new(&mut c, layout!((2, 2):(2, 1)))?)?;
    /// assert_eq!(c, [31.0, 75.0, 42.0, 86.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[doc(alias = "einsum", alias = "tensordot")]
    pub fn contract<'a, 'b, 'c, A: Multiply<B, C>, B: 'b, C: 'c>(
        &self,
        text: &str,
        a: impl Into<DynView<'a, A>>,
        b: impl Into<DynView<'b, B>>,
        c: impl Into<DynViewMut<'c, C>>,
    ) -> Result<(), Error>
    where
        Bias: ContractionAddend<A::Sum>,
        Residual: ContractionAddend<A::Sum>,
    {
        Cpu::try_new()?.contract(self, text, a, b, c)
    }
}

/// The extents that C must have when [`Gemm::contract`] is given this text, and an A and a B with these extents.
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
