//! One call's arguments, made into a [`Problem`] and the addresses of its buffers.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, CudaView, DevicePtr, DeviceSlice};
use layout_kernel::cuda::element::VECTOR_BYTES;
use layout_kernel::cuda::runtime::ReadGuard;

use super::custom::ErasedCustom;
use super::device_view::{DeviceMatrix, DeviceMemory, Placement, Scales, WeightScales};
use super::options::{EndsOnDevice, OptionsOnDevice};
use crate::cuda::kernel::spec::{CustomId, Nibbles};
use crate::cuda::run::launch::Bindings;
use crate::cuda::select::batch::{COLUMNS, ROWS, extents};
use crate::cuda::select::problem::{Extras, Factor, Operand, Problem, epilogue_for};
use crate::cuda::select::role::{ByRole, Role};
use crate::cuda::{DeviceAddend, DeviceMap, DeviceOptions, DeviceView, Dtype, Element};
use crate::problem::Epilogue;
use crate::{CustomEpilogue, Error, Gemm};

/// A call whose buffers are ready for kernels on a stream.
///
/// It must live until those kernels are on the stream. Dropping its guards records events there, by which cudarc makes later
/// writes to the buffers, and freeing them, wait for the kernels.
pub(crate) struct Call<'a> {
    pub(crate) problem: Problem,
    pub(crate) bindings: Bindings,
    pub(crate) custom: Option<&'a CustomEpilogue>,
    _guards: Guards<'a>,
}

#[derive(Default)]
struct Guards<'a> {
    matrices: ByRole<Option<ReadGuard<'a>>>,
    group_ends: Option<ReadGuard<'a>>,
}

/// The matrix C. A [`Call`] holds no guard for its buffer, because only the call's maker knows whether C will be written.
pub(crate) struct Output {
    pub(crate) element: Dtype,
    pub(crate) placement: Placement,
    pub(crate) buffer_address: u64,
}

/// Checks that kernels of `context` can use `buffer` on `stream`, and that cudarc will not free it before they end.
pub(crate) fn check_buffer<T>(
    context: &CudaContext,
    stream: &CudaStream,
    buffer: &impl DeviceSlice<T>,
) -> Result<(), Error> {
    let stream_context = stream.context();
    let buffer_context = buffer.stream().context();
    if [stream_context, buffer_context].iter().any(|other| other.cu_ctx() != context.cu_ctx()) {
        return Err(Error::Unsupported("the stream and every buffer must belong to the context of the `Gpu`".into()));
    }
    // Two `CudaContext`s can stand for one context of the driver, but each makes only its own streams wait for each other.
    let is_tracked = stream_context.is_event_tracking() || buffer_context.is_event_tracking();
    if is_tracked && !Arc::ptr_eq(stream_context, buffer_context) && stream.cu_stream() != buffer.stream().cu_stream() {
        return Err(Error::Unsupported(
            "a buffer and the stream come from two `CudaContext`s, which do not wait for each other: use one for both"
                .into(),
        ));
    }
    Ok(())
}

impl<'a> Call<'a> {
    /// Makes `stream` wait for earlier writes to the buffers that are read.
    ///
    /// With no `stream`, each buffer's own stream is used. Such a call gives its problem, and must not be launched.
    pub(crate) fn new<A: Element, B: Element, C>(
        context: &CudaContext,
        stream: Option<&'a CudaStream>,
        gemm: &'a Gemm<impl DeviceAddend, impl DeviceAddend, impl DeviceMap<C>, impl DeviceOptions<C>>,
        a: &'a DeviceView<'_, A>,
        b: &'a DeviceView<'_, B>,
        c: Output,
    ) -> Result<Self, Error> {
        let epilogue = epilogue_for::<DeviceMemory, _, _>(gemm, c.element)?;
        let options = gemm.options.erase();
        check_given_once(&options, a.erased(), b.erased())?;
        let bindings = Bindings { matrices: ByRole::default(), group_ends: 0, alpha: gemm.alpha, beta: gemm.beta };
        Binder { context, stream, bindings, guards: Guards::default() }.bind(
            a.erased(),
            b.erased(),
            c,
            &epilogue,
            &options,
            gemm.map.erase()?,
        )
    }
}

/// Refuses an option that is set both in the description and on the view of A or B.
fn check_given_once(options: &OptionsOnDevice<'_>, a: DeviceMatrix<'_>, b: DeviceMatrix<'_>) -> Result<(), Error> {
    let repeats = [
        (options.a_scale.is_some() && a.view.scales.is_some(), Role::A, "scaled", "a_scales"),
        (options.b_scale.is_some() && b.view.scales.is_some(), Role::B, "scaled", "b_scales"),
        (options.is_gated && b.view.is_gated, Role::B, "gated", "gated"),
        (options.group_ends.is_some() && a.view.group_ends.is_some(), Role::A, "grouped", "grouped"),
    ];
    let Some((_, role, of_view, of_gemm)) = repeats.into_iter().find(|(is_repeated, ..)| *is_repeated) else {
        return Ok(());
    };
    Err(Error::Unsupported(format!(
        "{role} is {of_view} twice, by `Gemm::{of_gemm}` and by `DeviceView::{of_view}`: keep one"
    )))
}

/// Collects the addresses of a call's buffers, and their guards.
struct Binder<'a, 'context> {
    context: &'context CudaContext,
    stream: Option<&'a CudaStream>,
    bindings: Bindings,
    guards: Guards<'a>,
}

impl<'a> Binder<'a, '_> {
    fn bind(
        mut self,
        a: DeviceMatrix<'a>,
        b: DeviceMatrix<'a>,
        c: Output,
        epilogue: &Epilogue<DeviceMatrix<'a>, Factor>,
        options: &OptionsOnDevice<'a>,
        custom: Option<ErasedCustom<'a, DeviceMatrix<'a>>>,
    ) -> Result<Call<'a>, Error> {
        self.bindings.matrices[Role::C] = c.buffer_address.wrapping_add(c.placement.origin_bytes);
        let mut operands = [None; 2];
        for (number, operand) in custom.iter().flat_map(|custom| custom.operands).flatten().enumerate() {
            operands[number] = Some(self.matrix(Role::OPERANDS[number], operand)?);
        }
        let custom = custom.map(|custom| custom.function);
        let problem = Problem {
            a: self.input(Role::A, a)?,
            b: self.input(Role::B, b)?,
            c: Operand { is_aligned: self.is_aligned(Role::C), ..c.placement.operand(Role::C, c.element) },
            epilogue: epilogue.with_operands(|role, addend| self.matrix(role, *addend))?,
            extras: Extras {
                a_scale: self.scale(Role::AScale, a, options.a_scale)?,
                b_scale: self.scale(Role::BScale, b, options.b_scale)?,
                custom: custom.map(CustomId::of),
                operands,
                block_scales: None,
                nibbles: self.weight_scales(b)?,
                is_gated: options.is_gated || b.view.is_gated,
                groups: self.groups(options.group_ends.or(a.view.group_ends.as_ref().map(EndsOnDevice::View)))?,
                is_static: a.view.placement.is_static && b.view.placement.is_static && c.placement.is_static,
            },
            is_transposed: false,
        };
        Ok(Call { problem, bindings: self.bindings, custom, _guards: self.guards })
    }

    /// Binds A or B, whose alignment decides how kernels can read it.
    fn input(&mut self, role: Role, matrix: DeviceMatrix<'a>) -> Result<Operand, Error> {
        let operand = self.matrix(role, matrix)?;
        Ok(Operand { is_aligned: self.is_aligned(role), is_padded: matrix.view.placement.is_padded, ..operand })
    }

    /// Binds A, B, a scale or an addend, and refuses the options of its view that its role does not allow.
    fn matrix(&mut self, role: Role, DeviceMatrix { element, view }: DeviceMatrix<'a>) -> Result<Operand, Error> {
        let misuses = [
            (view.scales.is_some() && role != Role::A && role != Role::B, "scaled"),
            (view.group_ends.is_some() && role != Role::A, "grouped"),
            (view.is_gated && role != Role::B, "gated"),
            (view.weight_scales.is_some() && role != Role::B, "4-bit weights"),
        ];
        if let Some((_, option)) = misuses.into_iter().find(|(is_misused, _)| *is_misused) {
            return Err(Error::Unsupported(format!("{role} cannot be {option}")));
        }
        self.hold(role, &view.bytes, &view.placement)?;
        Ok(view.placement.operand(role, element))
    }

    /// Binds the scales of `scaled`, if its view or the description has any.
    fn scale(
        &mut self,
        role: Role,
        scaled: DeviceMatrix<'a>,
        described: Option<DeviceMatrix<'a>>,
    ) -> Result<Option<Operand>, Error> {
        let placement = match (described, &scaled.view.scales) {
            (Some(scales), _) => self.matrix(role, scales).map(|_| scales.view.placement)?,
            (None, Some(Scales { bytes, placement })) => self.hold(role, bytes, placement).map(|()| *placement)?,
            (None, None) => return Ok(None),
        };
        let layout = if role == Role::AScale { placement.with_vector_as_column() } else { placement.layout };
        // Only scales that vary along K are loaded in vectors.
        let depth = if role == Role::AScale { COLUMNS } else { ROWS };
        let is_aligned = extents(layout)[depth] > 1 && self.is_aligned(role);
        Ok(Some(Operand { is_aligned, layout, ..placement.operand(role, Dtype::F32) }))
    }

    /// Binds the scales of a B of 4-bit weights.
    fn weight_scales(&mut self, b: DeviceMatrix<'a>) -> Result<Option<Nibbles>, Error> {
        let Some(WeightScales { bytes, nibbles }) = &b.view.weight_scales else { return Ok(None) };
        self.hold(Role::WeightScales, bytes, &b.view.placement)?;
        Ok(Some(*nibbles))
    }

    /// Binds the ends of the groups, if there are any, and counts them.
    fn groups(&mut self, ends: Option<EndsOnDevice<'a>>) -> Result<Option<usize>, Error> {
        let ((address, guard), count) = match ends {
            Some(EndsOnDevice::View(ends)) => (self.wait_for(ends)?, ends.len()),
            Some(EndsOnDevice::Slice(ends)) => (self.wait_for(ends)?, ends.len()),
            None => return Ok(None),
        };
        self.bindings.group_ends = address;
        self.guards.group_ends = Some(guard);
        Ok(Some(count))
    }

    /// Records the address of a matrix, and keeps the guard of its buffer.
    fn hold(&mut self, role: Role, buffer: &'a CudaView<'a, u8>, placement: &Placement) -> Result<(), Error> {
        let (address, guard) = self.wait_for(buffer)?;
        self.bindings.matrices[role] = address.wrapping_add(placement.origin_bytes);
        self.guards.matrices[role] = Some(guard);
        Ok(())
    }

    /// Makes the stream wait for earlier writes to `buffer`, and gives the buffer's address and guard.
    fn wait_for<T>(&self, buffer: &'a impl DevicePtr<T>) -> Result<(u64, ReadGuard<'a>), Error> {
        let stream = self.stream.unwrap_or(buffer.stream());
        check_buffer(self.context, stream, buffer)?;
        Ok(ReadGuard::begin(buffer, stream))
    }

    fn is_aligned(&self, role: Role) -> bool {
        self.bindings.matrices[role].is_multiple_of(VECTOR_BYTES as u64)
    }
}
