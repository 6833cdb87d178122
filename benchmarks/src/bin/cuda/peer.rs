//! cuBLASLt and cuBLAS. They are column-major, so they are given the transposed product. Handles live until the process ends.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::cublas::{result as blas, sys as blas_sys};
use cudarc::cublaslt::sys::{
    cublasComputeType_t, cublasLtMatmulDescAttributes_t, cublasLtMatrixLayoutAttribute_t, cudaDataType,
};
use cudarc::cublaslt::{result as lt, sys};
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use layout_kernel::Dtype;

use crate::work::{Kind, Order, Work};

pub const CHOICES: usize = 8;
const WORKSPACE: usize = 32 << 20;

/// Launches one product, given the addresses of A, B and C.
pub type Launcher<'a> = Box<dyn FnMut([u64; 3]) -> Result<()> + 'a>;

pub struct Peer {
    stream: Arc<CudaStream>,
    lt: sys::cublasLtHandle_t,
    blas: blas_sys::cublasHandle_t,
    workspace: CudaSlice<u8>,
    swiglu: CudaFunction,
}

/// One product as cuBLASLt describes it, with the kernels that its heuristic offers, its favourite first.
#[derive(Clone)]
struct Described {
    operation: sys::cublasLtMatmulDesc_t,
    /// Of B, A and C.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    /// The bits of 1 in the type of alpha.
    one: u64,
    choices: Vec<sys::cublasLtMatmulHeuristicResult_t>,
}

fn pointer(address: u64) -> *mut c_void {
    ptr::without_provenance_mut(address as usize)
}

impl Peer {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        // SAFETY: these only load NVIDIA's libraries.
        let present = unsafe { sys::is_culib_present() && blas_sys::is_culib_present() };
        ensure!(
            present,
            "cuBLAS was not found: put the folder that holds libcublas and libcublasLt on LD_LIBRARY_PATH"
        );
        // cudarc times events by a function that came with CUDA 12.8, and would panic without it.
        let mut driver = 0;
        // SAFETY: there is a stream, so the driver is loaded. It only writes the number.
        unsafe { cudarc::driver::sys::cuDriverGetVersion(&mut driver) }.result()?;
        ensure!(driver >= 12_080, "the benchmark needs a driver for CUDA 12.8 or later, which is version 570");
        let module = stream.context().load_module(cudarc::nvrtc::compile_ptx_with_opts(
            include_str!("swiglu.cu"),
            cudarc::nvrtc::CompileOptions { arch: Some("compute_80"), ..Default::default() },
        )?)?;
        let (workspace, handle) = (stream.alloc_zeros(WORKSPACE)?, blas::create_handle()?);
        // SAFETY: the handle was just made, and the stream and the workspace live as long as it is used.
        unsafe {
            blas::set_stream(handle, stream.cu_stream().cast())?;
            blas_sys::cublasSetWorkspace_v2(handle, pointer(workspace.device_ptr(stream).0), WORKSPACE).result()?;
        }
        Ok(Self {
            stream: stream.clone(),
            lt: lt::create_handle()?,
            blas: handle,
            workspace,
            swiglu: module.load_function("swiglu")?,
        })
    }

    pub fn version() -> usize {
        // SAFETY: it takes no arguments.
        unsafe { sys::cublasLtGetVersion() }
    }

    /// The peer's usual way to do the work, and then its other ways. `extra` is the address of its bias or its scales.
    pub fn launchers(&self, work: Work, extra: u64) -> Result<Vec<Launcher<'_>>> {
        if let Kind::Groups(rows) = work.kind {
            return Ok(vec![self.grouped(work, rows)?, self.group_by_group(work, rows)?]);
        }
        let is_row_major_bf16 = work.input == Dtype::Bf16 && work.order() == Order::Nn;
        let batched = (matches!(work.kind, Kind::Batched(_)) && is_row_major_bf16).then(|| self.batched(work));
        Ok(batched.into_iter().chain(self.heuristic_choices(work, extra)?).collect())
    }

    /// The kernels that cuBLASLt's heuristic offers, its favourite first.
    pub fn heuristic_choices(&self, work: Work, extra: u64) -> Result<Vec<Launcher<'_>>> {
        let described = self.describe(work, extra)?;
        let both_halves = Arc::new(self.stream.alloc_zeros::<u16>(if work.kind == Kind::SwiGlu {
            2 * work.lengths()[2]
        } else {
            1
        })?);
        let choices = (0..described.choices.len()).map(|choice| -> Launcher<'_> {
            let (described, both_halves) = (described.clone(), both_halves.clone());
            Box::new(move |[a, b, c]| match work.kind {
                Kind::SwiGlu => {
                    let between = both_halves.device_ptr(&self.stream).0;
                    self.matmul(&described, choice, [a, b, between])?;
                    self.gate(work, between, c)
                }
                _ => self.matmul(&described, choice, [a, b, c]),
            })
        });
        Ok(choices.collect())
    }

    fn describe(&self, work: Work, extra: u64) -> Result<Described> {
        use {cublasComputeType_t::*, cublasLtMatmulDescAttributes_t::*, cudaDataType::*};
        let float = (CUDA_R_32F, u64::from(1.0_f32.to_bits()));
        let (input, output, compute, (scale, one)) = match work.input {
            Dtype::Bf16 => (CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, float),
            Dtype::F16 => (CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, float),
            Dtype::Tf32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, float),
            Dtype::F32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, float),
            Dtype::F64 => (CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, (CUDA_R_64F, 1.0_f64.to_bits())),
            Dtype::E4m3 => (CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLAS_COMPUTE_32F, float),
            _ => (CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, (CUDA_R_32I, 1)),
        };
        let ([m, _, k], n, operation) = (work.shape, work.wide(), lt::create_matmul_desc(compute, scale)?);
        // SAFETY: each value is given with the size of its attribute, and is little-endian.
        let set = |attribute, value: u64, bytes| unsafe {
            lt::set_matmul_desc_attribute(operation, attribute, (&raw const value).cast(), bytes)
        };
        set(CUBLASLT_MATMUL_DESC_TRANSA, (work.order() == Order::Nt).into(), 4)?;
        set(CUBLASLT_MATMUL_DESC_TRANSB, (work.order() == Order::Tn).into(), 4)?;
        if work.kind == Kind::FastSums {
            set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1, 1)?;
        }
        if work.kind == Kind::BiasGelu {
            set(CUBLASLT_MATMUL_DESC_EPILOGUE, sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS as u64, 4)?;
            set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, extra, 8)?;
        }
        if work.kind == Kind::BlockScaled {
            use sys::cublasLtMatmulMatrixScale_t::*;
            let of_b = extra + (work.scale_lengths()[0] * size_of::<f32>()) as u64;
            set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F as u64, 4)?;
            set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, of_b, 8)?;
            set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F as u64, 4)?;
            set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, extra, 8)?;
        }
        let layout = |element, rows: usize, columns: usize| {
            use cublasLtMatrixLayoutAttribute_t::*;
            let layout = lt::create_matrix_layout(element, rows as u64, columns as u64, rows as i64)?;
            let batch = [
                (CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, work.counts()[0], 4),
                (CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, rows * columns, 8),
            ];
            for (attribute, value, bytes) in batch {
                // SAFETY: as above.
                unsafe { lt::set_matrix_layout_attribute(layout, attribute, (&raw const value).cast(), bytes) }?;
            }
            anyhow::Ok(layout)
        };
        let layouts @ [b, a, c] = [
            if work.order() == Order::Nt { layout(input, k, n)? } else { layout(input, n, k)? },
            if work.order() == Order::Tn { layout(input, m, k)? } else { layout(input, k, m)? },
            layout(output, n, m)?,
        ];
        let (preference, mut choices, mut found) = (lt::create_matmul_pref()?, Vec::with_capacity(CHOICES), 0);
        // SAFETY: the handles were just made, the attribute is a `usize`, and cuBLASLt fills `found` of the choices.
        unsafe {
            let attribute = sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
            lt::set_matmul_pref_attribute(preference, attribute, ptr::from_ref(&WORKSPACE).cast(), size_of::<usize>())?;
            sys::cublasLtMatmulAlgoGetHeuristic(
                self.lt,
                operation,
                b,
                a,
                c,
                c,
                preference,
                CHOICES as i32,
                choices.as_mut_ptr(),
                &mut found,
            )
            .result()?;
            choices.set_len(found as usize);
        }
        ensure!(!choices.is_empty(), "cuBLASLt has no kernel for {}", work.label());
        Ok(Described { operation, layouts, one, choices })
    }

    fn matmul(&self, product: &Described, choice: usize, matrices: [u64; 3]) -> Result<()> {
        let ([a, b, c], [b_layout, a_layout, c_layout]) = (matrices.map(pointer), product.layouts);
        let [one, zero] = [&product.one, &0].map(|scalar| ptr::from_ref(scalar).cast());
        let (algorithm, workspace) =
            (&product.choices[choice].algo, pointer(self.workspace.device_ptr(&self.stream).0));
        let stream = self.stream.cu_stream().cast();
        // SAFETY: the buffers have the sizes that the layouts were made for.
        Ok(unsafe {
            lt::matmul(
                self.lt,
                product.operation,
                one,
                zero,
                b,
                b_layout,
                a,
                a_layout,
                c,
                c_layout,
                c,
                c_layout,
                algorithm,
                workspace,
                WORKSPACE,
                stream,
            )
        }?)
    }

    fn gate(&self, work: Work, both_halves: u64, c: u64) -> Result<()> {
        let ([m, n, _], threads) = (work.shape.map(|size| size as u32), 256);
        let vectors = n / 8;
        let config = LaunchConfig {
            grid_dim: (vectors.div_ceil(threads), m, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the arguments are those of `swiglu.cu`, and the buffers hold m x 2n and m x n.
        unsafe { self.stream.launch_builder(&self.swiglu).arg(&both_halves).arg(&c).arg(&vectors).launch(config) }?;
        Ok(())
    }

    /// For row-major bf16.
    fn batched(&self, work: Work) -> Launcher<'_> {
        use blas_sys::{cublasComputeType_t::*, cublasGemmAlgo_t::*, cublasOperation_t::*, cudaDataType::*};
        Box::new(move |matrices| {
            let ([a, b, c], [m, n, k], count) =
                (matrices.map(pointer), work.shape.map(|size| size as i32), work.counts()[0] as i32);
            let [one, zero] = [&1.0_f32, &0.0].map(|scalar| ptr::from_ref(scalar).cast());
            let (bf16, plain, [a_step, b_step, c_step]) =
                (CUDA_R_16BF, CUBLAS_OP_N, [m * k, k * n, m * n].map(i64::from));
            // SAFETY: the buffers hold `count` matrices each.
            Ok(unsafe {
                blas::gemm_strided_batched_ex(
                    self.blas,
                    plain,
                    plain,
                    n,
                    m,
                    k,
                    one,
                    b,
                    bf16,
                    n,
                    b_step,
                    a,
                    bf16,
                    k,
                    a_step,
                    zero,
                    c,
                    bf16,
                    n,
                    c_step,
                    count,
                    CUBLAS_COMPUTE_32F,
                    CUBLAS_GEMM_DFALT,
                )
            }?)
        })
    }

    /// For bf16 weights. The call takes its pointers from device memory, so they are uploaded whenever they change.
    fn grouped(&self, work: Work, rows: &'static [usize]) -> Result<Launcher<'_>> {
        use blas_sys::{cublasComputeType_t::*, cublasOperation_t::*, cudaDataType::*};
        let (count, [_, n, k]) = (rows.len(), work.shape.map(|size| size as i32));
        let (mut table, mut uploaded) = (self.stream.alloc_zeros::<u64>(3 * count)?, [0; 3]);
        let (transposed, plain, ones, zeros) =
            (vec![CUBLAS_OP_T; count], vec![CUBLAS_OP_N; count], vec![1.0_f32; count], vec![0.0_f32; count]);
        let (ms, [ns, ks, singles]) =
            (rows.iter().map(|&rows| rows as i32).collect::<Vec<_>>(), [n, k, 1].map(|size| vec![size; count]));
        Ok(Box::new(move |matrices| {
            if std::mem::replace(&mut uploaded, matrices) != matrices {
                let addresses: Vec<_> = (0..3)
                    .flat_map(|matrix| group_addresses(work, rows, matrices).map(move |group| group[matrix]))
                    .collect();
                self.stream.memcpy_htod(&addresses, &mut table)?;
            }
            let [a, b, c] =
                [0, 1, 2].map(|matrix| pointer(table.device_ptr(&self.stream).0 + (8 * count * matrix) as u64));
            // SAFETY: each array has an entry for each group, and the addresses are those of the groups' matrices.
            let status = unsafe {
                blas_sys::cublasGemmGroupedBatchedEx(
                    self.blas,
                    transposed.as_ptr(),
                    plain.as_ptr(),
                    ns.as_ptr(),
                    ms.as_ptr(),
                    ks.as_ptr(),
                    ones.as_ptr().cast(),
                    b.cast(),
                    CUDA_R_16BF,
                    ks.as_ptr(),
                    a.cast(),
                    CUDA_R_16BF,
                    ks.as_ptr(),
                    zeros.as_ptr().cast(),
                    c.cast(),
                    CUDA_R_16BF,
                    ns.as_ptr(),
                    count as i32,
                    singles.as_ptr(),
                    CUBLAS_COMPUTE_32F,
                )
            };
            Ok(status.result()?)
        }))
    }

    /// cuBLASLt's first choice for each group in turn.
    fn group_by_group(&self, work: Work, rows: &'static [usize]) -> Result<Launcher<'_>> {
        let [_, n, k] = work.shape;
        let each = rows
            .iter()
            .map(|&m| self.describe(Work { shape: [m, n, k], kind: Kind::Plain, ..work }, 0))
            .collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |matrices| {
            each.iter()
                .zip(group_addresses(work, rows, matrices))
                .try_for_each(|(product, group)| self.matmul(product, 0, group))
        }))
    }
}

/// The addresses of each group's A, B and C, in bf16.
fn group_addresses(work: Work, rows: &[usize], first: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    let [_, n, k] = work.shape;
    rows.iter().scan(first, move |next, m| {
        let after = std::array::from_fn(|matrix| next[matrix] + 2 * [m * k, n * k, m * n][matrix] as u64);
        Some(std::mem::replace(next, after))
    })
}
