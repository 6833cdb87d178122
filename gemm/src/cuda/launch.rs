//! Preparing a product, which decides everything, and launching it, which only fills in addresses.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaStream, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs,
    LaunchConfig, PushKernelArg,
};
use layout_types::prelude::*;
use layout_types::typenum::{U0, U1};

use super::element::Dtype;
use super::emit::{self, ELEMENTWISE_THREADS, ElementwiseTile};
use super::plan::{Major, Plan};
use super::spec::{Spec, Variant};
use super::tensor_map::{self, TensorMap};
use super::{DeviceView, DeviceViewMut, Element, Elements, Gpu, cached};
use crate::product::{Matrix, dimensions, extents, is_column_major, strides};
use crate::{Error, Gemm, Tiling};

/// TMA's coordinates are signed 32-bit integers, and a tile may hang over the edge.
const MAX_EXTENT: usize = (1 << 31) - 1024;
/// Repacked operands, and their lines, start on a cache line.
const WORKSPACE_ALIGNMENT: usize = 128;

/// A compiled product for matrices with given layouts.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu, cudarc::driver::CudaContext};
/// use layout_gemm::{Gemm, bf16, layout};
///
/// let context = CudaContext::new(0)?;
/// let (stream, gpu, square) = (context.new_stream()?, Gpu::from_context(context)?, layout!((999, 999):(999, 1)));
/// let (input, mut output) = (stream.alloc_zeros::<bf16>(999 * 999)?, stream.alloc_zeros::<bf16>(999 * 999)?);
/// let (a, mut c) = (DeviceView::new(input.as_view(), square)?, DeviceViewMut::new(output.as_view_mut(), square)?);
///
/// let product = gpu.prepare(&Gemm::new(), &a, &a, &c)?;
/// println!("{}", product.tiling());
/// let mut workspace = stream.alloc_zeros(product.workspace_bytes())?;
/// for _ in 0..100 {
///     product.launch(&stream, &a, &a, &mut c, &mut workspace.as_view_mut())?;
/// }
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Debug)]
pub struct Prepared<A, B, C> {
    context: Arc<CudaContext>,
    layouts: [Matrix; 3],
    alpha: f32,
    beta: f32,
    work: Work,
    workspace_bytes: usize,
    elements: PhantomData<fn(A, B, C)>,
}

#[derive(Debug)]
enum Work {
    Nothing,
    Scale(CudaFunction),
    Product {
        kernel: Arc<(Spec, Arc<CudaModule>)>,
        function: CudaFunction,
        blocks: usize,
        repacks: [Option<Repack>; 2],
    },
}

/// A copy of an operand in the workspace, in a layout that TMA can read.
#[derive(Debug)]
struct Repack {
    function: CudaFunction,
    start: usize,
    layout: Matrix,
}

/// A matrix at a device address.
#[derive(Clone, Copy)]
struct Placed {
    address: u64,
    layout: Matrix,
}

impl Placed {
    fn new<T>(buffer: u64, origin: usize, layout: Matrix) -> Self {
        Self { address: buffer.wrapping_add(origin.wrapping_mul(size_of::<T>()) as u64), layout }
    }

    fn transposed(self) -> Self {
        Self { layout: self.layout.select::<(U1, U0)>(), ..self }
    }

    fn is_reachable(self, inner_mode: usize, element: Dtype) -> bool {
        self.address % tensor_map::ALIGNMENT == 0 && tensor_map::pitch(self.layout, inner_mode, element).is_some()
    }
}

/// A as (M,K), B as (N,K), and C. The kernel stores rows, so a column-major C is computed as its transpose.
fn orient([a, b, c]: [Placed; 3]) -> [Placed; 3] {
    if is_column_major(c.layout) { [b.transposed(), a, c.transposed()] } else { [a, b.transposed(), c] }
}

/// The layout with the same shape and order whose lines each start on a cache line.
pub(super) fn aligned_like(matrix: Matrix, element: Dtype) -> Result<Matrix, Error> {
    let [rows, columns] = extents(matrix);
    let pitch = |line: usize| line.next_multiple_of(WORKSPACE_ALIGNMENT / element.bytes() as usize);
    Ok(if is_column_major(matrix) {
        try_layout!(({rows}, {columns}):({1}, {pitch(rows)}))?
    } else {
        try_layout!(({rows}, {columns}):({pitch(columns)}, {1}))?
    })
}

pub(super) fn check_limits(sizes: [usize; 3]) -> Result<(), Error> {
    match sizes.into_iter().find(|&size| size > MAX_EXTENT) {
        Some(size) => {
            Err(Error::Unsupported(format!("a dimension of {size} is past the GPU kernels' limit of {MAX_EXTENT}")))
        }
        None => Ok(()),
    }
}

fn check_context(context: &CudaContext, streams: &[&CudaStream]) -> Result<(), Error> {
    if streams.iter().all(|stream| stream.context().cu_ctx() == context.cu_ctx()) {
        return Ok(());
    }
    Err(Error::Unsupported("the stream and every buffer must belong to the context of the `Gpu`".into()))
}

impl Gpu {
    /// Chooses and compiles the kernels for a product of these matrices. See [`Prepared`] for an example.
    ///
    /// Any other matrices with the same layouts will do at launch, as long as they start at a multiple of 16 bytes
    /// wherever these do. An operand that TMA cannot read where it lies is first copied into the workspace.
    pub fn prepare<A: Element, B: Element, C: Element>(
        &self,
        gemm: &Gemm,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<Prepared<A, B, C>, Error>
    where
        (A, B, C): Elements,
    {
        self.prepare_with(|m, n| Plan::choose(m, n, self.multiprocessors), gemm, a, b, c)
    }

    pub(super) fn prepare_with<A: Element, B: Element, C: Element>(
        &self,
        plan: impl FnOnce(usize, usize) -> &'static Plan,
        gemm: &Gemm,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<Prepared<A, B, C>, Error> {
        let layouts = [a.layout, b.layout, c.layout];
        let sizes @ [m, n, k] = dimensions(a.layout, b.layout, c.layout)?;
        check_limits(sizes)?;
        check_context(&self.context, &[a.buffer.stream(), b.buffer.stream(), c.buffer.stream()])?;
        let (alpha, beta) = (gemm.alpha as f32, gemm.beta as f32);
        let (work, workspace_bytes) = if m == 0 || n == 0 {
            (Work::Nothing, 0)
        } else if k == 0 || alpha == 0.0 {
            (Work::Scale(self.elementwise(C::DTYPE, "scale")?), 0)
        } else {
            let placed = orient([
                Placed::new::<A>(a.buffer.device_ptr(a.buffer.stream()).0, a.origin, a.layout),
                Placed::new::<B>(b.buffer.device_ptr(b.buffer.stream()).0, b.origin, b.layout),
                Placed::new::<C>(c.buffer.device_ptr(c.buffer.stream()).0, c.origin, c.layout),
            ]);
            let [rows, columns] = extents(placed[2].layout);
            self.prepare_product(plan(rows, columns), placed, [A::DTYPE, C::DTYPE], beta != 0.0)?
        };
        Ok(Prepared {
            context: self.context.clone(),
            layouts,
            alpha,
            beta,
            work,
            workspace_bytes,
            elements: PhantomData,
        })
    }

    fn elementwise(&self, element: Dtype, name: &str) -> Result<CudaFunction, Error> {
        Ok(cached(&self.elementwise, element, || self.load(&emit::elementwise(element)))?.load_function(name)?)
    }

    fn prepare_product(
        &self,
        plan: &'static Plan,
        [a, b, c]: [Placed; 3],
        [input, output]: [Dtype; 2],
        reads_c: bool,
    ) -> Result<(Work, usize), Error> {
        let (mut majors, mut repacks, mut used) = ([Major::K; 2], [None, None], 0usize);
        for (index, operand) in [a, b].into_iter().enumerate() {
            let mut readable = operand;
            if !operand.is_reachable(0, input) && !operand.is_reachable(1, input) {
                readable = Placed { address: 0, layout: aligned_like(operand.layout, input)? };
                repacks[index] =
                    Some(Repack { function: self.elementwise(input, "repack")?, start: used, layout: readable.layout });
                let bytes = readable.layout.cosize().saturating_mul(input.bytes() as usize);
                used = used.saturating_add(bytes).checked_next_multiple_of(WORKSPACE_ALIGNMENT).unwrap_or(usize::MAX);
            }
            majors[index] = if readable.is_reachable(1, input) { Major::K } else { Major::Rows };
        }
        // A TMA store clips a row only to 16 bytes, so it would write past any other end.
        let [m, n] = extents(c.layout);
        let staged = output == input
            && c.is_reachable(1, output)
            && (n as u64 * output.bytes() as u64) % tensor_map::ALIGNMENT == 0;
        let variant = Variant { plan, input, output, majors, reads_c, staged };
        let kernel = cached(&self.products, variant, || {
            let spec = Spec::new(variant)?;
            let module = self.load(&emit::product(&spec))?;
            Ok((spec, module))
        })?;
        let function = kernel.1.load_function("product")?;
        function.set_attribute(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            kernel.0.shared.bytes as i32,
        )?;
        let blocks = plan.tile_count(m, n).min(self.multiprocessors);
        Ok((
            Work::Product { kernel, function, blocks, repacks },
            if used > 0 { used.saturating_add(WORKSPACE_ALIGNMENT) } else { 0 },
        ))
    }
}

impl<A: Element, B: Element, C: Element> Prepared<A, B, C> {
    /// The size of the workspace that a launch needs. It is 0 if TMA can read both operands where they lie.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// The layouts of the kernel. A product with nothing to sum has none.
    pub fn tiling(&self) -> Tiling {
        if let Work::Product { kernel, .. } = &self.work { kernel.0.tiling() } else { Tiling(Vec::new()) }
    }

    /// Puts the product on `stream`. It neither allocates on the device, compiles nor waits.
    pub fn launch(
        &self,
        stream: &CudaStream,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
        workspace: &mut CudaViewMut<'_, u8>,
    ) -> Result<(), Error> {
        let ([first, second, third], given) = (self.layouts, [a.layout, b.layout, c.layout]);
        if given != self.layouts {
            return Err(Error::Shape(format!(
                "the product was prepared for the layouts {first}, {second} and {third}, not {given:?}"
            )));
        }
        if workspace.len() < self.workspace_bytes {
            return Err(Error::Shape(format!(
                "the workspace has {} bytes, but the product needs {}",
                workspace.len(),
                self.workspace_bytes
            )));
        }
        check_context(
            &self.context,
            &[stream, a.buffer.stream(), b.buffer.stream(), c.buffer.stream(), workspace.stream()],
        )?;
        // The guards tell cudarc, once the kernels are on the stream, that they use these buffers.
        let ((a_buffer, _a_guard), (b_buffer, _b_guard)) = (a.buffer.device_ptr(stream), b.buffer.device_ptr(stream));
        let ((c_buffer, _c_guard), (spare, _spare_guard)) =
            (c.buffer.device_ptr_mut(stream), workspace.device_ptr_mut(stream));
        let placed = orient([
            Placed::new::<A>(a_buffer, a.origin, first),
            Placed::new::<B>(b_buffer, b.origin, second),
            Placed::new::<C>(c_buffer, c.origin, third),
        ]);
        match &self.work {
            Work::Nothing => Ok(()),
            // SAFETY: `scale` takes a float, and `DeviceViewMut` proved that C lies in its buffer.
            Work::Scale(function) => unsafe {
                launch_elementwise(stream, function, placed[2], Extra::Factor(self.beta))
            },
            Work::Product { kernel, function, blocks, repacks } => {
                let workspace = spare.next_multiple_of(WORKSPACE_ALIGNMENT as u64);
                self.launch_product(
                    stream.launch_builder(function),
                    stream,
                    (&kernel.0, *blocks, repacks),
                    placed,
                    workspace,
                )
            }
        }
    }

    fn launch_product(
        &self,
        builder: LaunchArgs<'_>,
        stream: &CudaStream,
        (spec, blocks, repacks): (&Spec, usize, &[Option<Repack>; 2]),
        placed @ [a, _, c]: [Placed; 3],
        workspace: u64,
    ) -> Result<(), Error> {
        let read = [0, 1].map(|index| {
            repacks[index].as_ref().map_or(placed[index], |repack| Placed {
                address: workspace + repack.start as u64,
                layout: repack.layout,
            })
        });
        let [map_a, map_b] = [0, 1].map(|index| {
            TensorMap::new(read[index].address, read[index].layout, &spec.operands[index].boxes, A::DTYPE)
        });
        let map_c = spec.staging.as_ref().map(|staging| TensorMap::new(c.address, c.layout, &staging.boxes, C::DTYPE));
        let maps = [Some(map_a?), Some(map_b?), map_c.transpose()?];
        for (index, repack) in repacks.iter().enumerate() {
            if let Some(repack) = repack {
                // SAFETY: `repack` takes a matrix. That lies in its buffer, and the copy in the workspace, whose size was checked.
                unsafe { launch_elementwise(stream, &repack.function, read[index], Extra::Source(placed[index]))? };
            }
        }

        let ([m, n], [_, k]) = (extents(c.layout).map(|size| size as u32), extents(a.layout).map(|size| size as u32));
        let ([row_stride, column_stride], mut builder) = (strides(c.layout), builder);
        maps.iter().flatten().for_each(|map| _ = builder.arg(map));
        builder
            .arg(&c.address)
            .arg(&row_stride)
            .arg(&column_stride)
            .arg(&m)
            .arg(&n)
            .arg(&k)
            .arg(&self.alpha)
            .arg(&self.beta);
        // SAFETY: the arguments are those of the emitted signature. TMA clips to the maps, direct accesses are masked
        // by coordinate, and the views proved that every coordinate lies in its buffer.
        unsafe { builder.launch(config(blocks, spec.threads() as usize, spec.shared.bytes as u32)) }?;
        Ok(())
    }

    pub(super) fn launch_with_new_workspace(
        &self,
        stream: &Arc<CudaStream>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        // SAFETY: the kernels read only those bytes of the workspace that they have written.
        let mut workspace = unsafe { stream.alloc(self.workspace_bytes.max(1)) }?;
        self.launch(stream, a, b, c, &mut workspace.as_view_mut())
    }
}

fn config(blocks: usize, threads: usize, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks as u32, 1, 1), block_dim: (threads as u32, 1, 1), shared_mem_bytes }
}

/// What an elementwise kernel takes after its target.
enum Extra {
    Factor(f32),
    Source(Placed),
}

/// # Safety
///
/// `function` must take `extra`, and the matrices must lie in device memory and have its element type.
unsafe fn launch_elementwise(
    stream: &CudaStream,
    function: &CudaFunction,
    target: Placed,
    extra: Extra,
) -> Result<(), Error> {
    // Threads lie along rows.
    let by_row = |matrix: Placed| if is_column_major(target.layout) { matrix.transposed() } else { matrix };
    let (to, from) = (by_row(target), by_row(if let Extra::Source(source) = extra { source } else { target }));
    let blocks = size(ceil_div(to.layout.shape(), ElementwiseTile::default())).0 as usize;
    let ([rows, columns], to_strides, from_strides) =
        (extents(to.layout).map(|size| size as u32), strides(to.layout), strides(from.layout));
    let mut builder = stream.launch_builder(function);
    builder.arg(&rows).arg(&columns).arg(&to.address).arg(&to_strides[0]).arg(&to_strides[1]);
    match &extra {
        Extra::Factor(factor) => builder.arg(factor),
        Extra::Source(_) => builder.arg(&from.address).arg(&from_strides[0]).arg(&from_strides[1]),
    };
    // SAFETY: the arguments are those of the emitted signature, and accesses are masked by coordinate.
    unsafe { builder.launch(config(blocks, ELEMENTWISE_THREADS, 0)) }?;
    Ok(())
}
