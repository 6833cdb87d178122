//! One call's arguments without their types, bound to a stream.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, CudaView, DevicePtr, DeviceSlice, SyncOnDrop};

use super::device_view::{Input, Placement};
use crate::cuda::run::launch::Bindings;
use crate::cuda::select::matrix::ALIGNMENT;
use crate::cuda::select::problem::{BIAS, MATRICES, NAMES, Problem, RESIDUAL, SCALES};
use crate::cuda::{DeviceAddend, DeviceView, Dtype, Element};
use crate::{Activation, Error, Gemm};

/// All of a call but C.
pub(crate) struct Inputs<'a> {
    /// A, B, the bias and the residual.
    views: [Option<(Dtype, &'a Input<'a>)>; 4],
    factors: [f64; 2],
    activation: Activation,
}

/// A call whose buffers are ready for kernels on a stream. When it is dropped, cudarc learns that those kernels use them.
pub(crate) struct Call<'a> {
    pub(crate) problem: Problem,
    pub(crate) bindings: Bindings,
    _guards: [Option<SyncOnDrop<'a>>; MATRICES + 1],
}

/// C's element type, its placement, and the address of its buffer.
pub(crate) type Output = (Dtype, Placement, u64);

/// Checks that kernels of `context` can use `buffer` on `stream`, and that cudarc will not free it before they end.
pub(crate) fn check_buffer<T>(
    context: &CudaContext,
    stream: &CudaStream,
    buffer: &impl DeviceSlice<T>,
) -> Result<(), Error> {
    let [used, own] = [stream.context(), buffer.stream().context()];
    if [used, own].iter().any(|other| other.cu_ctx() != context.cu_ctx()) {
        return Err(Error::Unsupported("the stream and every buffer must belong to the context of the `Gpu`".into()));
    }
    // Each `CudaContext` orders only its own streams, also where two of them stand for one context of the driver.
    let is_tracked = used.is_event_tracking() || own.is_event_tracking();
    if is_tracked && !Arc::ptr_eq(used, own) && stream.cu_stream() != buffer.stream().cu_stream() {
        return Err(Error::Unsupported(
            "a buffer and the stream come from two `CudaContext`s, which do not wait for each other: use one for both"
                .into(),
        ));
    }
    Ok(())
}

impl<'a> Inputs<'a> {
    pub(crate) fn new<A: Element, B: Element>(
        gemm: &'a Gemm<impl DeviceAddend, impl DeviceAddend>,
        a: &'a DeviceView<'_, A>,
        b: &'a DeviceView<'_, B>,
    ) -> Self {
        let views =
            [Some((A::DTYPE, &a.input)), Some((B::DTYPE, &b.input)), gemm.bias.erased(), gemm.residual.erased()];
        Self { views, factors: [gemm.alpha, gemm.beta], activation: gemm.activation }
    }

    /// With no `stream`, each buffer stays on its own: that is enough to learn the problem.
    pub(crate) fn bind(
        &self,
        context: &CudaContext,
        stream: Option<&'a CudaStream>,
        c: Output,
    ) -> Result<Call<'a>, Error> {
        let (mut matrices, mut addresses, mut guards) =
            ([None; MATRICES], [0; MATRICES + 1], [const { None }; MATRICES + 1]);
        let mut hold = |index: usize, (address, guard): (u64, SyncOnDrop<'a>), origin_bytes: u64| {
            (addresses[index], guards[index]) = (address.wrapping_add(origin_bytes), Some(guard));
        };
        for (index, view) in [0, 1, BIAS, RESIDUAL].into_iter().zip(self.views) {
            let Some((element, view)) = view else { continue };
            let misused = [
                (view.scales.is_some() && index > 1, "scaled"),
                (view.group_ends.is_some() && index != 0, "grouped"),
                (view.gated && index != 1, "gated"),
            ];
            if let Some((_, what)) = misused.into_iter().find(|(misused, _)| *misused) {
                return Err(Error::Unsupported(format!("{} cannot be {what}", NAMES[index])));
            }
            matrices[index] = Some((element, view.placement.layout));
            hold(index, ready(context, stream, &view.bytes)?, view.placement.origin_bytes);
            if let Some((bytes, placement)) = &view.scales {
                matrices[SCALES + index] =
                    Some((Dtype::F32, if index == 0 { placement.upright() } else { placement.layout }));
                hold(SCALES + index, ready(context, stream, bytes)?, placement.origin_bytes);
            }
            if let Some(ends) = &view.group_ends {
                hold(MATRICES, ready(context, stream, ends)?, 0);
            }
        }
        let ([a, b], (output, placement, buffer)) =
            ([0, 1].map(|index| self.views[index].expect("there are A and B").1), c);
        (matrices[2], addresses[2]) = (Some((output, placement.layout)), buffer.wrapping_add(placement.origin_bytes));
        let problem = Problem {
            matrices,
            aligned: [0, 1, 2].map(|index| addresses[index] % ALIGNMENT as u64 == 0),
            padded: [a, b].map(|view| view.placement.is_padded),
            factors: nonzero(self.factors, output)?,
            activation: self.activation,
            gated: b.gated,
            groups: a.group_ends.as_ref().map(CudaView::len),
            constant: a.placement.is_static && b.placement.is_static && placement.is_static,
        };
        Ok(Call { problem, bindings: Bindings { addresses, factors: self.factors }, _guards: guards })
    }
}

fn ready<'a, T>(
    context: &CudaContext,
    stream: Option<&'a CudaStream>,
    buffer: &'a CudaView<'a, T>,
) -> Result<(u64, SyncOnDrop<'a>), Error> {
    let stream = stream.unwrap_or(buffer.stream());
    check_buffer(context, stream, buffer)?;
    Ok(buffer.device_ptr(stream))
}

/// Whether alpha and beta are not 0 in the type that the epilogue computes in.
pub(crate) fn nonzero(factors: [f64; 2], output: Dtype) -> Result<[bool; 2], Error> {
    let [alpha, beta] = factors;
    match output.accumulator() {
        Dtype::I32 if factors.iter().any(|&factor| f64::from(factor as i32) != factor) => {
            Err(Error::Unsupported(format!("a C of i32 needs alpha and beta that are i32 too, not {alpha} and {beta}")))
        }
        Dtype::F32 => Ok(factors.map(|factor| factor as f32 != 0.0)),
        _ => Ok(factors.map(|factor| factor != 0.0)),
    }
}
