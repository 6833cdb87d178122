//! The kernels that have been recorded.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{PoisonError, RwLock};

use layout_kernel::Error;
use layout_kernel::erased::Kernel;

/// A kernel for each variant of an operation. A variant holds no length of a sequence, so there are few.
pub(crate) struct Cache<Variant>(RwLock<HashMap<Variant, Kernel, BuildHasherDefault<DefaultHasher>>>);

impl<Variant: Copy + Eq + Hash> Cache<Variant> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(HashMap::with_hasher(BuildHasherDefault::new())))
    }

    pub(crate) fn get(
        &self,
        variant: Variant,
        record: impl FnOnce() -> Result<Kernel, Error>,
    ) -> Result<Kernel, Error> {
        if let Some(kernel) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&variant) {
            return Ok(kernel.clone());
        }
        // Recording may call a user's function, so no lock is held.
        let kernel = record()?;
        Ok(self.0.write().unwrap_or_else(PoisonError::into_inner).entry(variant).or_insert(kernel).clone())
    }
}
