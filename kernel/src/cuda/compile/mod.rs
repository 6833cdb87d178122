//! The interface of the compiler from a tile program to CUDA. It refuses every program so far.

#![allow(dead_code)]

use layout_types::DynLayout;

use super::runtime::{Block, MapShape};
use crate::call::Call;
use crate::tile::Verified;
use crate::tile::ir::Line;
use crate::{Arch, Error, Schedule};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Specialisation;

impl Specialisation {
    pub(crate) fn of(_: &Call<'_>) -> Self {
        Self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hardware {
    pub(crate) arch: Arch,
    pub(crate) capability: u32,
    pub(crate) shared_bytes: i64,
}

impl Hardware {
    pub(crate) fn typical(arch: Arch) -> Self {
        match arch {
            Arch::Sm80 => Self { arch, capability: 80, shared_bytes: 163 * 1024 },
            Arch::Sm90a => Self { arch, capability: 90, shared_bytes: 227 * 1024 },
        }
    }
}

pub(crate) struct Note {
    pub(crate) line: Line,
    pub(crate) subject: String,
    pub(crate) layout: DynLayout,
}

pub(crate) enum LaunchArgument {
    Word(u64),
    Map { shape: MapShape, address: u64 },
}

pub(crate) struct Compiled {
    pub(crate) name: String,
    pub(crate) source: String,
    pub(crate) block: Block,
    pub(crate) schedule: Schedule,
    pub(crate) notes: Vec<Note>,
    pub(crate) exchanges: usize,
    pub(crate) bank_conflicts: Vec<String>,
}

impl Compiled {
    pub(crate) fn blocks(&self, call: &Call<'_>, _resident_blocks: i64) -> u32 {
        call.tiles() as u32
    }

    pub(crate) fn arguments(&self, _: &Call<'_>) -> Vec<LaunchArgument> {
        Vec::new()
    }
}

pub(crate) fn compile(_: &Verified, _: &Specialisation, _: &Schedule, _: Hardware) -> Result<Compiled, Error> {
    Err(Error::Unsupported("kernels are not compiled for a GPU yet".into()))
}
