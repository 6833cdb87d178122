//! How a CPU comes by AMX: from the system, or in a test from a model.

use super::Amx;
use crate::Isa;
use crate::simd::raw::Present;

/// A table of functions that are compiled for one unit. Whoever makes a reference to one has a proof that the process may
/// use that unit.
pub trait ForUnit: 'static {
    fn of<Unit: Amx>(proof: Unit) -> &'static Self;
}

/// The way to a table of functions: those of the hardware, unless a model takes its place.
#[derive(Debug)]
pub struct Access<Table: 'static> {
    model: Option<&'static Table>,
}

impl<Table> Clone for Access<Table> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Table> Copy for Access<Table> {}

impl<Table: ForUnit> Access<Table> {
    pub const HARDWARE: Self = Self { model: None };

    pub fn to_model(model: impl Amx) -> Self {
        Self { model: Some(Table::of(model)) }
    }

    #[inline]
    pub fn is_model(self) -> bool {
        self.model.is_some()
    }

    /// Whether [`request`](Self::request) gives the table if the system agrees. This does not ask the system.
    #[inline]
    pub fn is_chosen(self, isa: Present) -> bool {
        self.is_model() || isa.isa() == Isa::Amx
    }

    /// The table, if AMX is in use. The first call asks the system for it, and the grant changes the whole process.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn request(self, isa: Present) -> Option<&'static Table> {
        #[cfg(target_arch = "x86_64")]
        if !self.is_model() {
            return super::Hardware::request(isa).map(Table::of);
        }
        self.model
    }
}
