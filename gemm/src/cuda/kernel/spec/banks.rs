//! The proof that a kernel's accesses to shared memory are free of bank conflicts. Those of TMA and `wgmma` need none,
//! because their swizzles are the hardware's own.

use layout_types::access::Pattern;

use super::{GlobalStore, Mainloop, Spec};
use crate::Error;

impl Spec {
    /// Each access, with what it is for.
    pub(crate) fn accesses(&self) -> Result<Vec<(String, Pattern)>, Error> {
        let mut accesses = Vec::new();
        if let Mainloop::CpAsync(operands) = &self.mainloop {
            for (operand, matrix) in operands.iter().zip(["A", "B"]) {
                accesses.push((format!("copying {matrix}"), operand.copies.pattern(&operand.stages)?));
                accesses.push((format!("loading {matrix}"), operand.loads.pattern(&operand.stages)?));
            }
        }
        if let Some(staging) = &self.staging {
            accesses.push(("staging C".into(), staging.stores.pattern(&staging.layout)?));
            if let GlobalStore::Lanes(reads) = &staging.global_store {
                accesses.push(("reading the staged C".into(), reads.pattern(&staging.layout)?));
            }
        }
        Ok(accesses)
    }

    pub(super) fn check_banks(&self) -> Result<(), Error> {
        for (purpose, pattern) in self.accesses()? {
            let banks = pattern.banks();
            if banks.conflicts() > 0 {
                let plan = self.variant.design;
                let message =
                    format!("the plan {plan} cannot be used: {purpose} has {}-way bank conflicts", banks.ways);
                return Err(Error::Unsupported(message));
            }
        }
        Ok(())
    }
}
