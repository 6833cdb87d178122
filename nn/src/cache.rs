//! The kernels that have been recorded.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{PoisonError, RwLock};

use layout_kernel::Error;
use layout_kernel::erased::Kernel;

/// A program uses few variants. But one has a size of pages, which a caller could change at every call.
const MAX_KERNELS: usize = 1024;

/// A kernel for each variant of an operation. A full cache starts afresh.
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
        let mut kernels = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if kernels.len() >= MAX_KERNELS {
            kernels.clear();
        }
        Ok(kernels.entry(variant).or_insert(kernel).clone())
    }
}

#[cfg(test)]
mod tests {
    use layout_kernel::prelude::Out;

    use super::*;

    #[test]
    fn kernels_are_kept_up_to_a_limit() {
        let kernel = Kernel::new("one", &|parameters| parameters.declare::<Out<i32, 1, 1>>().store(1)).unwrap();
        let cache = Cache::new();
        for variant in 0..3 * MAX_KERNELS {
            cache.get(variant, || Ok(kernel.clone())).unwrap();
            cache.get(variant, || panic!("it was not kept")).unwrap();
            assert!(cache.0.read().unwrap().len() <= MAX_KERNELS);
        }
    }
}
