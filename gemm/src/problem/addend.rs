//! The one trait behind a bias or a residual, whatever memory it lies in.

use crate::Error;

/// Where the matrices of a call lie: in host memory for the CPU, in host memory to be uploaded, or in device memory.
pub(crate) trait Memory {
    /// A matrix in that memory, with its types erased.
    type Matrix<'a>;
}

/// A bias or a residual in the memory `M`. It is the private supertrait of each public trait of addends.
pub(crate) trait Erase<M: Memory> {
    /// False if the type alone shows that nothing is added. A constant would rule out `dyn Addend`.
    #[inline(always)]
    fn may_be_some(&self) -> bool {
        true
    }

    /// The matrix, if there is one. A layout with one mode makes a row. `name` is for the message of a refusal.
    fn erase(&self, name: &str) -> Result<Option<M::Matrix<'_>>, Error>;
}

impl<M: Memory> Erase<M> for () {
    #[inline(always)]
    fn may_be_some(&self) -> bool {
        false
    }

    #[inline(always)]
    fn erase(&self, _: &str) -> Result<Option<M::Matrix<'_>>, Error> {
        Ok(None)
    }
}
