//! The rules on tensors, views and atoms.

mod mma;
mod partitions;
mod tma;
mod transfer;
mod views;

use super::*;

rule_files!(mma, partitions, tma, transfer, views);
