//! The normally distributed inputs on the GPU, which are made once for each type and shared by all products.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{CudaSlice, CudaStream};
use layout_benchmarks::normal;
use layout_gemm::cuda::Gpu;

use crate::contest::Number;
use crate::method::{self, PERIOD};
use crate::nibbles::Weights;

/// Enough for most products, so that the inputs seldom have to be made again.
const LEAST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Inputs {
    numbers: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
    /// By K and N.
    weights: RefCell<HashMap<[usize; 2], Rc<Weights>>>,
}

impl Inputs {
    /// At least `len` numbers.
    pub fn get<T: Number>(&self, stream: &Arc<CudaStream>, len: usize) -> Result<Rc<CudaSlice<T>>> {
        let mut all = self.numbers.borrow_mut();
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

    /// 4-bit weights of K x N.
    pub fn weights(&self, gpu: &Gpu, shape: [usize; 2]) -> Result<Rc<Weights>> {
        Ok(match self.weights.borrow_mut().entry(shape) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(room) => room.insert(Rc::new(Weights::new(gpu, shape)?)).clone(),
        })
    }
}
