//! The normally distributed inputs on the GPU, which are made once for each type and shared by all products.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{CudaSlice, CudaStream};
use layout_benchmarks::normal;

use crate::contest::Number;
use crate::method::{self, PERIOD};

/// Enough for most products, so that the inputs seldom have to be made again.
const LEAST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Inputs(RefCell<HashMap<TypeId, Rc<dyn Any>>>);

impl Inputs {
    /// At least `len` numbers.
    pub fn get<T: Number>(&self, stream: &Arc<CudaStream>, len: usize) -> Result<Rc<CudaSlice<T>>> {
        let mut all = self.0.borrow_mut();
        let known = all.get(&TypeId::of::<T>()).and_then(|numbers| numbers.clone().downcast::<CudaSlice<T>>().ok());
        if let Some(numbers) = known.filter(|numbers| numbers.len() >= len) {
            return Ok(numbers);
        }
        let period: Vec<_> = normal(PERIOD, 1).map(T::from_normal).collect();
        let len = len.next_power_of_two().max(LEAST_BYTES / size_of::<T>());
        let numbers = Rc::new(method::repeated(stream, &period, len)?);
        all.insert(TypeId::of::<T>(), numbers.clone());
        Ok(numbers)
    }
}
