//! The dimensions M, N and K of a product, and the two operands that it multiplies.

use std::ops::{Index, IndexMut};

use layout_types::MmaOperand;

/// A or B: one of the two operands that an MMA multiplies. It indexes a pair that has one item for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MmaInput {
    A,
    B,
}

impl MmaInput {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    pub const fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }
}

impl From<MmaInput> for MmaOperand {
    fn from(input: MmaInput) -> Self {
        [Self::A, Self::B][input]
    }
}

impl<T> Index<MmaInput> for [T; 2] {
    type Output = T;

    fn index(&self, input: MmaInput) -> &T {
        &self[input as usize]
    }
}

impl<T> IndexMut<MmaInput> for [T; 2] {
    fn index_mut(&mut self, input: MmaInput) -> &mut T {
        &mut self[input as usize]
    }
}

/// One value for each of M, N and K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mnk<T = i64> {
    pub m: T,
    pub n: T,
    pub k: T,
}

impl<T> Mnk<T> {
    pub const fn new(m: T, n: T, k: T) -> Self {
        Self { m, n, k }
    }

    /// The value for an operand's rows: M for A, and N for B.
    pub fn rows_of(self, input: MmaInput) -> T {
        Mn::new(self.m, self.n).rows_of(input)
    }
}

impl<T> From<Mnk<T>> for [T; 3] {
    fn from(Mnk { m, n, k }: Mnk<T>) -> Self {
        [m, n, k]
    }
}

/// One value for each of M and N, which are the rows and the columns of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mn<T = i64> {
    pub m: T,
    pub n: T,
}

impl<T> Mn<T> {
    pub const fn new(m: T, n: T) -> Self {
        Self { m, n }
    }

    /// The value for an operand's rows: M for A, and N for B.
    pub fn rows_of(self, input: MmaInput) -> T {
        match input {
            MmaInput::A => self.m,
            MmaInput::B => self.n,
        }
    }
}
