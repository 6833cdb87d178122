//! The parts that matrices play in a product.

use std::fmt;
use std::ops::{Index, IndexMut};

use crate::problem::{A_SCALE, B_SCALE, BIAS, OPERANDS, RESIDUAL};

/// What a matrix is to a product. The order is that of the matrices in a kernel's argument, which `run/launch.rs` fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    A,
    B,
    C,
    AScale,
    BScale,
    Bias,
    Residual,
    /// Those of a B of 4-bit weights.
    WeightScales,
    /// The operands of a custom epilogue.
    FirstOperand,
    SecondOperand,
}

impl Role {
    pub(crate) const ALL: [Self; 10] = [
        Self::A,
        Self::B,
        Self::C,
        Self::AScale,
        Self::BScale,
        Self::Bias,
        Self::Residual,
        Self::WeightScales,
        Self::FirstOperand,
        Self::SecondOperand,
    ];
    pub(crate) const OPERANDS: [Self; 2] = [Self::FirstOperand, Self::SecondOperand];
    /// Every kernel's argument has the first so many. The others follow its sizes, in the kernels that read any of them.
    pub(crate) const USUAL: usize = 7;
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::A => "A",
            Self::B => "B",
            Self::C => "C",
            Self::AScale => A_SCALE,
            Self::BScale => B_SCALE,
            Self::Bias => BIAS,
            Self::Residual => RESIDUAL,
            Self::WeightScales => "the weights' scales",
            Self::FirstOperand => OPERANDS[0],
            Self::SecondOperand => OPERANDS[1],
        })
    }
}

/// One value for each [`Role`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ByRole<T>([T; Role::ALL.len()]);

impl<T> ByRole<T> {
    pub(crate) fn from_fn(value: impl FnMut(Role) -> T) -> Self {
        Self(Role::ALL.map(value))
    }
}

impl<T> Index<Role> for ByRole<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        &self.0[role as usize]
    }
}

impl<T> IndexMut<Role> for ByRole<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        &mut self.0[role as usize]
    }
}
