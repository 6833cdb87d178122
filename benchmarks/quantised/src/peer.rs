//! A peer: a shared library with four functions.
//!
//! `peer_new(job, variant)` copies a job's operands, or gives null if that variant of the peer cannot take them. `peer_run`
//! multiplies A by each copy of the weights, `peer_result` writes the last C, and `peer_free` ends the product.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::Path;

use anyhow::Result;
use libloading::Library;

use crate::case::Case;

/// No peer has more ways to hold its weights.
const VARIANTS: usize = 3;

#[repr(C)]
struct Job {
    bits: usize,
    m: usize,
    n: usize,
    k: usize,
    copies: usize,
    threads: usize,
    weights: *const u8,
    a: *const f32,
}

pub struct Peer {
    new: unsafe extern "C" fn(&Job, usize) -> *mut c_void,
    run: unsafe extern "C" fn(*mut c_void),
    result: unsafe extern "C" fn(*mut c_void, *mut f32),
    free: unsafe extern "C" fn(*mut c_void),
}

pub struct Product<'a> {
    peer: &'a Peer,
    handle: *mut c_void,
    len: usize,
}

impl Peer {
    /// The library stays loaded, because its threads never end.
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the library is one of the two beside this crate, whose functions have these types.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self {
                new: *library.get(b"peer_new")?,
                run: *library.get(b"peer_run")?,
                result: *library.get(b"peer_result")?,
                free: *library.get(b"peer_free")?,
            })
        }
    }

    /// One for each variant that can take the case.
    pub fn products(&self, case: &Case, threads: usize) -> Vec<Product<'_>> {
        let Case { bits, m, n, k, copies, .. } = *case;
        let job = Job { bits, m, n, k, copies, threads, weights: case.gguf.as_ptr(), a: case.a.as_ptr() };
        // SAFETY: the case's operands have these sizes.
        let handles = (0..VARIANTS).map(|variant| unsafe { (self.new)(&job, variant) });
        handles.filter(|handle| !handle.is_null()).map(|handle| Product { peer: self, handle, len: m * n }).collect()
    }
}

impl Product<'_> {
    pub fn run(&self) {
        // SAFETY: the handle is this peer's.
        unsafe { (self.peer.run)(self.handle) }
    }

    pub fn run_and_read(&self) -> Vec<f32> {
        self.run();
        let mut c = vec![0.0; self.len];
        // SAFETY: the handle is this peer's, and has been run. C has room for the result.
        unsafe { (self.peer.result)(self.handle, c.as_mut_ptr()) };
        c
    }
}

impl Drop for Product<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is this peer's, and is not used again.
        unsafe { (self.peer.free)(self.handle) }
    }
}
