//! The rules on tensors, views and atoms.

mod mma;
mod partitions;
mod transfer;
mod views;

use super::*;

rule_files!(mma, partitions, transfer, views);
