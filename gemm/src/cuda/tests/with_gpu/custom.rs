//! A user's own epilogue, by every choice of kernel and through every call.

use layout_types::prelude::*;

use super::GPU;
use super::description::integers;
use super::every_choice::{Expected, check_choices};
use crate::cuda::{Arch, DeviceView, DeviceViewMut};
use crate::{CustomEpilogue, Error, Gemm, bf16};

#[test]
#[ignore = "needs a Hopper GPU"]
fn every_kernel_gives_a_custom_epilogue_its_place_and_its_operands() -> Result<(), Error> {
    let function = CustomEpilogue::new(|x, at| (x * at.operand(0)).keep(at.column().le(at.row() + 40), at.operand(1)))?;
    let stream = GPU.context().default_stream();
    let ampere = GPU.with_arch(Arch::Sm80)?;
    for (gpu, [m, n, k], stride) in [
        (&*GPU, [150, 200, 600], 7),
        (&*GPU, [264, 252, 600], 11),
        (&*GPU, [256, 264, 600], 11),
        (&*GPU, [1, 77, 2001], 20),
        (&ampere, [70, 90, 300], 2),
    ] {
        let [a, b] = [[m, k, 1], [k, n, 1]].map(|extents| integers(k as u64, extents, bf16::from_f32));
        let (c, row) = (integers(3, [m, n, 1], bf16::from_f32), integers(4, [1, n, 1], bf16::from_f32));
        let mut after = c.data.clone();
        let on_host = Gemm::new().epilogue(&function).operand(c.view()).operand(row.view());
        on_host.run(a.view(), b.view(), ViewMut::new(&mut after, c.layout)?)?;

        let all = [&a, &b, &c, &row];
        let buffers = all.map(|stored| stream.clone_htod(&stored.data).unwrap());
        let views: [_; 4] = std::array::from_fn(|at| DeviceView::new(buffers[at].as_view(), all[at].layout).unwrap());
        let gemm = Gemm::new().epilogue(&function).operand(&views[2]).operand(&views[3]);
        let expected = Expected { layout: c.layout, before: &c.data, after: &after };
        check_choices(gpu, stride, &gemm, [&views[0], &views[1]], expected)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_prepared_product_takes_only_the_epilogue_that_it_was_prepared_with() -> Result<(), Error> {
    let (square, stream) = (layout!((2, 2):(2, 1)), GPU.context().default_stream());
    let (numbers, mut result) = (stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0])?, stream.alloc_zeros::<f32>(4)?);
    let (a, mut c) = (DeviceView::new(numbers.as_view(), square)?, DeviceViewMut::new(result.as_view_mut(), square)?);
    let adding = |number: f32| CustomEpilogue::new(|x, _| x + number).map(|function| Gemm::new().epilogue(&function));
    GPU.tune(&stream, &adding(1.0)?, &a, &a, &c)?;
    let product = GPU.prepare(&adding(1.0)?, &a, &a, &c)?;
    let mut workspace = stream.alloc_zeros(product.workspace_bytes() + 1)?;
    product.launch_with(&stream, &adding(1.0)?, &a, &a, &mut c, &mut workspace.as_view_mut())?;

    let other = product.launch_with(&stream, &adding(2.0)?, &a, &a, &mut c, &mut workspace.as_view_mut());
    let none = product.launch(&stream, &a, &a, &mut c, &mut workspace.as_view_mut());
    assert!([other, none].iter().all(|refused| refused.as_ref().unwrap_err().to_string().contains("custom epilogue")));
    let reading = CustomEpilogue::new(|x, at| x * at.operand(0))?;
    let missing = GPU.run_on(&stream, &Gemm::new().epilogue(&reading), &a, &a, &mut c).unwrap_err();
    assert!(missing.to_string().starts_with("the epilogue's operand 0 is missing"));
    let too_long = Gemm::new().epilogue(&reading).operand(DeviceView::new(numbers.as_view(), layout!(4:1))?);
    let misfit = GPU.run_on(&stream, &too_long, &a, &a, &mut c).unwrap_err();
    assert!(misfit.to_string().starts_with("the epilogue's operand 0 is 1x4"));
    assert_eq!(stream.clone_dtoh(&result)?, [8.0, 11.0, 16.0, 23.0]);
    Ok(())
}
