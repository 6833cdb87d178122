//! Preparing a product: choosing and compiling its kernels, and laying out its workspace.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DevicePtr, DeviceSlice};
use layout_types::Layout;

use super::element::Dtype;
use super::placed::{CACHE_LINE, Placed, aligned_like, orient};
use super::plan::{Major, Plan};
use super::spec::{Spec, Variant};
use super::{DeviceView, DeviceViewMut, Element, Gpu, Multiply, cached, emit, tensor_map};
use crate::product::{Matrix, dimensions, extents};
use crate::{Error, Gemm};

/// TMA's coordinates are signed 32-bit integers, and a tile may hang over the edge.
const MAX_EXTENT: usize = (1 << 31) - 1024;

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
    pub(super) context: Arc<CudaContext>,
    pub(super) layouts: [Matrix; 3],
    pub(super) alpha: f32,
    pub(super) beta: f32,
    pub(super) work: Work,
    pub(super) workspace_bytes: usize,
    pub(super) elements: PhantomData<fn(A, B, C)>,
}

#[derive(Debug)]
pub(super) enum Work {
    Nothing,
    Scale(CudaFunction),
    Product(Product),
}

#[derive(Debug)]
pub(super) struct Product {
    pub(super) kernel: Arc<Kernel>,
    pub(super) blocks: usize,
    /// For A and for B.
    pub(super) repacks: [Option<Repack>; 2],
}

/// A product's kernel, loaded.
#[derive(Debug)]
pub(super) struct Kernel {
    pub(super) spec: Spec,
    pub(super) function: CudaFunction,
}

/// A copy of an operand in the workspace, in a layout that TMA can read.
#[derive(Debug)]
pub(super) struct Repack {
    pub(super) function: CudaFunction,
    pub(super) start: usize,
    pub(super) layout: Matrix,
}

pub(super) fn check_limits(sizes: [usize; 3]) -> Result<(), Error> {
    match sizes.into_iter().find(|&size| size > MAX_EXTENT) {
        Some(size) => {
            Err(Error::Unsupported(format!("a dimension of {size} is past the GPU kernels' limit of {MAX_EXTENT}")))
        }
        None => Ok(()),
    }
}

pub(super) fn check_context(context: &CudaContext, streams: &[&CudaStream]) -> Result<(), Error> {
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
    pub fn prepare<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        gemm: &Gemm,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<Prepared<A, B, C>, Error> {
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
                used = used.saturating_add(bytes).checked_next_multiple_of(CACHE_LINE).unwrap_or(usize::MAX);
            }
            majors[index] = if readable.is_reachable(1, input) { Major::K } else { Major::Rows };
        }
        // A TMA store clips a row only to 16 bytes, so it would write past any other end.
        let [m, n] = extents(c.layout);
        let staged = output == input
            && c.is_reachable(1, output)
            && (n as u64 * output.bytes() as u64).is_multiple_of(tensor_map::ALIGNMENT);
        let variant = Variant { plan, input, output, majors, reads_c, staged };
        let kernel = cached(&self.products, variant, || {
            let spec = Spec::new(variant)?;
            let function = self.load(&emit::product(&spec))?.load_function("product")?;
            let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            function.set_attribute(attribute, spec.shared.bytes as i32)?;
            Ok(Kernel { spec, function })
        })?;
        let blocks = plan.tile_count(m, n).min(self.multiprocessors);
        Ok((
            Work::Product(Product { kernel, blocks, repacks }),
            if used > 0 { used.saturating_add(CACHE_LINE) } else { 0 },
        ))
    }
}
