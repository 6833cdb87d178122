//! cuDNN's convolution, by its graph API, which has all of its engines. Descriptors live until the process ends.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::cudnn::result;
use cudarc::cudnn::sys::cudnnBackendAttributeName_t::{self as Name, *};
use cudarc::cudnn::sys::cudnnBackendAttributeType_t::{self as Type, *};
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::{self as Kind, *};
use cudarc::cudnn::sys::{self, cudnnBackendDescriptor_t, cudnnDataType_t, cudnnHandle_t};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use crate::convolution::Images;
use crate::data::Addresses;

/// The engines that are tried, from the top of the heuristic's list. PyTorch's autotuning tries 10.
const CHOICES: usize = 20;
const WORKSPACE: usize = 1 << 30;
/// The names of X, W and Y.
const IDS: [i64; 3] = [1, 2, 3];

pub type Launcher<'a> = Box<dyn Fn() -> Result<()> + 'a>;

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Descriptor(cudnnBackendDescriptor_t);

impl Descriptor {
    fn new(kind: Kind) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: it only writes the handle.
        unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut raw) }.result()?;
        Ok(Self(raw))
    }

    /// `T` must be what `ty` stands for.
    unsafe fn set<T>(self, name: Name, ty: Type, values: &[T]) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { sys::cudnnBackendSetAttribute(self.0, name, ty, values.len() as i64, values.as_ptr().cast()) }
            .result()?;
        Ok(self)
    }

    /// Fills the first of `values`, and counts them. `T` must be what `ty` stands for.
    unsafe fn get<T>(self, name: Name, ty: Type, values: &mut [T]) -> Result<usize> {
        let (room, mut count) = (values.len() as i64, 0);
        // SAFETY: the caller's promise.
        unsafe { sys::cudnnBackendGetAttribute(self.0, name, ty, room, &mut count, values.as_mut_ptr().cast()) }
            .result()?;
        Ok(count.min(room) as usize)
    }

    fn integers(self, name: Name, values: &[i64]) -> Result<Self> {
        // SAFETY: the type is that of the values.
        unsafe { self.set(name, CUDNN_TYPE_INT64, values) }
    }

    fn part(self, name: Name, part: Self) -> Result<Self> {
        // SAFETY: the type is that of the value.
        unsafe { self.set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &[part]) }
    }

    fn finish(self) -> Result<Self> {
        // SAFETY: the descriptor is alive.
        unsafe { sys::cudnnBackendFinalize(self.0) }.result()?;
        Ok(self)
    }
}

/// A compact bf16 tensor whose channels are consecutive.
fn tensor(id: i64, extents: [usize; 4]) -> Result<Descriptor> {
    let extents @ [_, channels, height, width] = extents.map(|extent| extent as i64);
    let tensor = Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
        .integers(CUDNN_ATTR_TENSOR_UNIQUE_ID, &[id])?
        .integers(CUDNN_ATTR_TENSOR_DIMENSIONS, &extents)?
        .integers(CUDNN_ATTR_TENSOR_STRIDES, &[height * width * channels, 1, width * channels, channels])?
        .integers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &[32])?;
    // SAFETY: the type is that of the value.
    unsafe { tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &[cudnnDataType_t::CUDNN_DATA_BFLOAT16]) }?
        .finish()
}

/// The padded 3x3 convolution of `images` by `filters` filters.
fn operation(Images { count, height, width, channels }: Images, filters: usize) -> Result<Descriptor> {
    let correlation = sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
    // SAFETY: each type is that of its values.
    unsafe {
        let convolution = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &[cudnnDataType_t::CUDNN_DATA_FLOAT])?
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &[correlation])?
            .integers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &[2])?
            .integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &[1, 1])?
            .integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &[1, 1])?
            .integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, &[1, 1])?
            .integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &[1, 1])?
            .finish()?;
        let [x, w, y] = IDS;
        Descriptor::new(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)?
            .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(x, [count, channels, height, width])?)?
            .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(w, [filters, channels, 3, 3])?)?
            .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensor(y, [count, filters, height, width])?)?
            .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, convolution)?
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, &[1.0_f32])?
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, &[0.0_f32])?
            .finish()
    }
}

pub struct Cudnn {
    handle: cudnnHandle_t,
    workspace_address: u64,
    _workspace: CudaSlice<u8>,
}

impl Cudnn {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        // SAFETY: this only loads NVIDIA's library.
        let is_present = unsafe { sys::is_culib_present() };
        ensure!(is_present, "cuDNN was not found: put the folder that holds libcudnn on LD_LIBRARY_PATH");
        let (workspace, handle) = (stream.alloc_zeros(WORKSPACE)?, result::create_handle()?);
        // SAFETY: the handle was just made, and the stream lives as long as it is used.
        unsafe { result::set_stream(handle, stream.cu_stream().cast()) }?;
        let workspace_address = workspace.device_ptr(stream).0;
        Ok(Self { handle, workspace_address, _workspace: workspace })
    }

    pub fn version(&self) -> usize {
        result::get_version()
    }

    /// A launcher for each engine that the heuristic offers and that fits the workspace.
    pub fn launchers(&self, images: Images, filters: usize, at: Addresses) -> Result<Vec<Launcher<'_>>> {
        let pointer = |address: u64| ptr::without_provenance_mut::<c_void>(address as usize);
        let mut engines =
            (0..CHOICES).map(|_| Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).collect::<Result<Vec<_>>>()?;
        // SAFETY: each type is that of its values.
        let (found, operands) = unsafe {
            let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
                .part(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation(images, filters)?)?
                .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &[self.handle])?
                .finish()?;
            let found = Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)?
                .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)?
                .set(
                    CUDNN_ATTR_ENGINEHEUR_MODE,
                    CUDNN_TYPE_HEUR_MODE,
                    &[sys::cudnnBackendHeurMode_t::CUDNN_HEUR_MODE_A],
                )?
                .finish()?
                .get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, &mut engines)?;
            let operands = Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?
                .set(
                    CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS,
                    CUDNN_TYPE_VOID_PTR,
                    &[at.x, at.weights, at.y].map(pointer),
                )?
                .integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &IDS)?
                .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &[pointer(self.workspace_address)])?
                .finish()?;
            (found, operands)
        };
        let launcher = |plan: Descriptor| -> Launcher<'_> {
            // SAFETY: the buffers have the sizes that the plan was made for.
            Box::new(move || Ok(unsafe { sys::cudnnBackendExecute(self.handle, plan.0, operands.0) }.result()?))
        };
        // The heuristic also lists engines that then refuse the problem.
        Ok(engines[..found].iter().filter_map(|&engine| self.plan(engine).ok()).map(launcher).collect())
    }

    fn plan(&self, engine: Descriptor) -> Result<Descriptor> {
        let mut workspace = [0_i64];
        // SAFETY: each type is that of its values.
        let plan = unsafe {
            let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
                .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &[self.handle])?
                .part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine)?
                .finish()?;
            plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &mut workspace)?;
            plan
        };
        ensure!(workspace[0] as usize <= WORKSPACE, "the workspace is too small");
        Ok(plan)
    }
}
