//! Our CPU products as a C library, for `race_products.py`.

#![allow(unsafe_code)]

use std::slice;

use layout_gemm::cpu::Multiply;
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Error, Gemm, Matrix, bf16};

/// A compact matrix, in either order.
#[repr(C)]
pub struct Tensor {
    address: *mut u8,
    extents: [usize; 2],
    strides: [usize; 2],
}

impl Tensor {
    fn layout(&self) -> Matrix {
        let Self { extents: [rows, columns], strides: [down, across], .. } = *self;
        layout!(({rows}, {columns}):({down}, {across}))
    }
}

/// `c = a * b`.
#[repr(C)]
pub struct Request {
    /// Of an element of A and B, which tells their type.
    element_bytes: usize,
    a: Tensor,
    b: Tensor,
    c: Tensor,
}

/// Whether it worked. If not, the reason is printed.
///
/// # Safety
///
/// The tensors are valid, and C lies apart from the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn multiply(request: &Request) -> bool {
    // SAFETY: the caller's promise.
    let outcome = unsafe {
        match request.element_bytes {
            1 => run::<i8, i32>(request),
            2 => run::<bf16, bf16>(request),
            4 => run::<f32, f32>(request),
            _ => run::<f64, f64>(request),
        }
    };
    outcome.inspect_err(|error| eprintln!("{error}")).is_ok()
}

unsafe fn run<T: Multiply<T, C>, C>(Request { a, b, c, .. }: &Request) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    let (a, b, c) = unsafe {
        (
            View::new(slice::from_raw_parts(a.address.cast::<T>(), a.layout().size()), a.layout())?,
            View::new(slice::from_raw_parts(b.address.cast::<T>(), b.layout().size()), b.layout())?,
            ViewMut::new(slice::from_raw_parts_mut(c.address.cast::<C>(), c.layout().size()), c.layout())?,
        )
    };
    Gemm::new().run(a, b, c)
}
