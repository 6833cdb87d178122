//! The operands of a user's own epilogue with their types erased, and their checks.

use super::{Erase, Memory, Shape};
use crate::custom::MAX_OPERANDS;
use crate::{Applied, CustomEpilogue, Error};

/// The names of the operands in messages.
pub(crate) const OPERANDS: [&str; MAX_OPERANDS] = ["the epilogue's operand 0", "the epilogue's operand 1"];

/// An entry for each operand that an epilogue can have.
pub(crate) type Operands<Matrix> = [Option<Matrix>; MAX_OPERANDS];

/// A tuple of an epilogue's operands, which lie in the memory `M`.
pub(crate) trait EraseOperands<M: Memory> {
    fn erase_each(&self) -> Result<Operands<M::Matrix<'_>>, Error>;
}

impl<M: Memory> EraseOperands<M> for () {
    #[inline(always)]
    fn erase_each(&self) -> Result<Operands<M::Matrix<'_>>, Error> {
        Ok([None, None])
    }
}

impl<M: Memory, First: Erase<M>> EraseOperands<M> for (First,) {
    #[inline(always)]
    fn erase_each(&self) -> Result<Operands<M::Matrix<'_>>, Error> {
        Ok([self.0.erase(OPERANDS[0])?, None])
    }
}

impl<M: Memory, First: Erase<M>, Second: Erase<M>> EraseOperands<M> for (First, Second) {
    #[inline(always)]
    fn erase_each(&self) -> Result<Operands<M::Matrix<'_>>, Error> {
        Ok([self.0.erase(OPERANDS[0])?, self.1.erase(OPERANDS[1])?])
    }
}

impl<Tuple> Applied<Tuple> {
    /// The operands, if they are just those that the function reads. Shapes are not checked yet.
    #[inline(always)]
    pub(crate) fn erase<M: Memory>(&self) -> Result<Operands<M::Matrix<'_>>, Error>
    where
        Tuple: EraseOperands<M>,
    {
        let operands = self.operands.erase_each()?;
        self.function.check_given([operands[0].is_some(), operands[1].is_some()])?;
        Ok(operands)
    }
}

impl CustomEpilogue {
    fn check_given(&self, is_given: [bool; MAX_OPERANDS]) -> Result<(), Error> {
        let Some(number) = (0..MAX_OPERANDS).find(|&number| is_given[number] != (number < self.operands())) else {
            return Ok(());
        };
        let name = OPERANDS[number];
        Err(Error::Shape(match is_given[number] {
            true => format!("{name} is given, but its function never calls `operand({number})`"),
            false => format!("{name} is missing: give its view with `Gemm::operand`, after `epilogue`"),
        }))
    }

    /// Checks that the operands broadcast to C, whose batch in a grouped product is the groups, and that its positions
    /// are indices of the language.
    #[inline]
    pub(crate) fn check_shapes(&self, operands: Operands<Shape>, c: Shape) -> Result<(), Error> {
        for (name, shape) in OPERANDS.into_iter().zip(operands) {
            shape.map_or(Ok(()), |shape| shape.check_addend(name, "C", c))?;
        }
        if self.reads_place() && i32::try_from(c.rows.max(c.columns).max(c.batch)).is_err() {
            return Err(Error::Unsupported(format!(
                "C is {c}, but an epilogue that reads its place takes at most {} indices in a mode",
                i32::MAX
            )));
        }
        Ok(())
    }
}
