//! candle's product of floats and quantised weights, behind the interface that `../../src/peer.rs` describes.

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{Device, Module, Tensor};

#[repr(C)]
struct Job {
    bits: usize,
    m: usize,
    n: usize,
    k: usize,
    copies: usize,
    /// candle reads `RAYON_NUM_THREADS` instead.
    _threads: usize,
    weights: *const u8,
    a: *const f32,
}

struct Product {
    weights: Vec<QMatMul>,
    a: Tensor,
    c: Option<Tensor>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn peer_new(job: &Job, variant: usize) -> Option<Box<Product>> {
    if variant > 0 {
        return None;
    }
    let dtype = if job.bits == 8 { GgmlDType::Q8_0 } else { GgmlDType::Q4_0 };
    let len = job.k * job.n / dtype.block_size() * dtype.type_size();
    // SAFETY: the job has that many bytes of weights, and M x K floats.
    let (bytes, a) =
        unsafe { (std::slice::from_raw_parts(job.weights, len), std::slice::from_raw_parts(job.a, job.m * job.k)) };
    let copy = |_| QMatMul::from_qtensor(qtensor_from_ggml(dtype, bytes, vec![job.n, job.k], &Device::Cpu)?);
    let weights = (0..job.copies).map(copy).collect::<Result<_, _>>().unwrap();
    Some(Box::new(Product { weights, a: Tensor::from_slice(a, (job.m, job.k), &Device::Cpu).unwrap(), c: None }))
}

#[unsafe(no_mangle)]
extern "C" fn peer_run(product: &mut Product) {
    for weights in &product.weights {
        product.c = Some(weights.forward(&product.a).unwrap());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn peer_result(product: &Product, c: *mut f32) {
    let values = product.c.as_ref().unwrap().flatten_all().and_then(|c| c.to_vec1::<f32>()).unwrap();
    // SAFETY: `c` has room for M x N floats.
    unsafe { c.copy_from(values.as_ptr(), values.len()) };
}

#[unsafe(no_mangle)]
extern "C" fn peer_free(_: Box<Product>) {}
