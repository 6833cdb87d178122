//! The extents of a program's operands, in terms of the problem's sizes.

use std::ops::{Add, Div, Mul};

use super::spec::{LaunchSizes, SCALE_BLOCK, STEP_DEPTH};

/// An extent that follows from the problem's sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Size {
    One,
    M,
    N,
    /// The columns of a gated B.
    TwiceN,
    K,
    Batches,
    Splits,
    /// One matrix for each part of K of each product.
    AllParts,
    Fixed(i64),
    /// The blocks of scales that cover M, N, a gated B's columns, and K.
    BlocksOfM,
    BlocksOfN,
    BlocksOfTwiceN,
    BlocksOfK,
    /// The steps of K in one matrix of 4-bit weights, and in one for each product.
    Steps,
    AllSteps,
}

impl Size {
    /// N, or twice that.
    pub(super) fn columns_of_b(is_gated: bool) -> Self {
        if is_gated { Self::TwiceN } else { Self::N }
    }

    /// The blocks of scales that cover M, N or twice N.
    pub(super) fn in_blocks(self) -> Self {
        match self {
            Self::M => Self::BlocksOfM,
            Self::N => Self::BlocksOfN,
            Self::TwiceN => Self::BlocksOfTwiceN,
            _ => unreachable!("only rows and columns have blocks"),
        }
    }

    pub(super) fn of<T: Clone + From<i64> + Add<Output = T> + Mul<Output = T> + Div<Output = T>>(
        self,
        sizes: &LaunchSizes<T>,
    ) -> T {
        let covering = |size: Self, unit: i64| (size.of(sizes) + (unit - 1).into()) / unit.into();
        let LaunchSizes { m, n, k, batches, splits } = sizes.clone();
        match self {
            Self::One => 1.into(),
            Self::M => m,
            Self::N => n,
            Self::TwiceN => n * 2.into(),
            Self::K => k,
            Self::Batches => batches,
            Self::Splits => splits,
            Self::AllParts => batches * splits,
            Self::Fixed(size) => size.into(),
            Self::BlocksOfM => covering(Self::M, SCALE_BLOCK),
            Self::BlocksOfN => covering(Self::N, SCALE_BLOCK),
            Self::BlocksOfTwiceN => covering(Self::TwiceN, SCALE_BLOCK),
            Self::BlocksOfK => covering(Self::K, SCALE_BLOCK),
            Self::Steps => covering(Self::K, STEP_DEPTH),
            Self::AllSteps => covering(Self::K, STEP_DEPTH) * batches,
        }
    }
}
