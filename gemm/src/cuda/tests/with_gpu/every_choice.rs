//! One product by each way to compute it.

use std::fmt::Debug;
use std::sync::Arc;

use layout_types::Layout;

use crate::cuda::api::call::{Call, Output};
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::special::choices;
use crate::cuda::tests::check_all;
use crate::cuda::{DeviceAddend, DeviceMap, DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::{Error, Gemm};

/// C's layout, and its buffer before and after.
pub(super) struct Expected<'a, C, L> {
    pub(super) layout: L,
    pub(super) before: &'a [C],
    pub(super) after: &'a [C],
}

/// Checks every `stride`th choice, from the first.
pub(super) fn check_choices<T: Multiply<T, C>, C: Element + PartialEq + Debug>(
    gpu: &Gpu,
    stride: usize,
    gemm: &Gemm<impl DeviceAddend + Sync, impl DeviceAddend + Sync, impl DeviceMap<C> + Sync>,
    [a, b]: [&DeviceView<'_, T>; 2],
    Expected { layout, before, after }: Expected<'_, C, impl Layout + Sync>,
) -> Result<(), Error> {
    let stream = gpu.context().default_stream();
    let placement = DeviceViewMut::new(stream.clone_htod(before)?.as_view_mut(), layout)?.placement;
    let output = Output { element: C::DTYPE, placement, buffer_address: 0 };
    let Call { problem, custom, .. } = Call::new(gpu.context(), None, gemm, a, b, output)?;
    custom.into_iter().for_each(|function| gpu.kernels.add_epilogue(function));
    let chosen: Vec<_> = choices(&problem.check()?, &gpu.settings)?.into_iter().step_by(stride).collect();
    check_all(&chosen, |choice| {
        let run = || -> Result<Vec<C>, Error> {
            let gpu = gpu.with(gpu.settings);
            gpu.schedules.write().unwrap().insert(problem, Arc::new(Schedule::new(choice, &gpu.kernels)?));
            let mut c = stream.clone_htod(before)?;
            gpu.run_on(&stream, gemm, a, b, &mut DeviceViewMut::new(c.as_view_mut(), layout)?)?;
            assert_eq!(gpu.schedules.read().unwrap().len(), 1, "the choice was not used");
            Ok(stream.clone_dtoh(&c)?)
        };
        let fault = match run() {
            Ok(found) => match (0..found.len()).find(|&at| found[at] != after[at]) {
                Some(at) => format!("element {at} is {:?}, not {:?}", found[at], after[at]),
                None => return Ok(()),
            },
            Err(error) => error.to_string(),
        };
        let (design, is_transposed) = (choice.variant.design, choice.checked.problem.is_transposed);
        Err(format!("C {layout} by {design}, transposed {is_transposed}, in {} parts: {fault}", choice.splits))
    });
    Ok(())
}
