//! Scales, gates and groups from one description, on the GPU and on the CPU.
//!
//! The inputs are small integers and the scales powers of two, so the two agree exactly, but for smooth activations.

use half::bf16;
use layout_types::prelude::*;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::GPU;
use crate::cuda::{DeviceView, DeviceViewMut};
use crate::{Activation, CustomEpilogue, Error, Gemm};

const M: usize = 150;
const N: usize = 72;
const K: usize = 96;
/// One group is empty, and the last rows are in none.
const ENDS: [u32; 4] = [1, 70, 70, 141];

pub(super) type Batch = Layout!((?, ?, ?):(?, ?, ?));

/// Row-major matrices.
pub(super) struct Stored<T> {
    pub(super) data: Vec<T>,
    pub(super) layout: Batch,
}

impl<T: Copy> Stored<T> {
    fn new(seed: u64, [rows, columns, batch]: [usize; 3], choices: &[T]) -> Self {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let layout: Batch = layout!(({rows}, {columns}, {batch}):({columns}, 1, {rows * columns})).cast();
        Self { data: (0..layout.size()).map(|_| *choices.choose(rng).unwrap()).collect(), layout }
    }

    pub(super) fn view(&self) -> View<'_, T, Batch> {
        View::new(&self.data, self.layout).unwrap()
    }
}

pub(super) fn integers<T: Copy>(seed: u64, extents: [usize; 3], from: fn(f32) -> T) -> Stored<T> {
    Stored::new(seed, extents, &[-2.0, -1.0, 0.0, 1.0, 2.0].map(from))
}

fn scales(seed: u64, extents: [usize; 3]) -> Stored<f32> {
    Stored::new(seed, extents, &[0.25, 0.5, 1.0, -2.0])
}

fn assert_close<T: Copy + Into<f64>>(on_gpu: &[T], on_cpu: &[T], tolerance: f64, name: &str) {
    for (index, (&gpu, &cpu)) in on_gpu.iter().zip(on_cpu).enumerate() {
        let (gpu, cpu): (f64, f64) = (gpu.into(), cpu.into());
        assert!((gpu - cpu).abs() <= tolerance * (cpu.abs() + 1.0), "{name}: element {index} is {gpu}, not {cpu}");
    }
}

/// Runs the description on both targets, from the same old C, and compares the results.
macro_rules! compare {
    ($gemm:expr, $a:expr, $b:expr, $c:expr) => {
        compare!($gemm, $a, $b, $c, 0.0)
    };
    ($gemm:expr, $a:expr, $b:expr, $c:expr, $tolerance:expr) => {{
        let (gemm, c) = ($gemm, &$c);
        let (mut on_cpu, mut on_gpu) = (c.data.clone(), c.data.clone());
        gemm.run($a.view(), $b.view(), ViewMut::new(&mut on_cpu, c.layout)?)?;
        GPU.run(&gemm, $a.view(), $b.view(), ViewMut::new(&mut on_gpu, c.layout)?)?;
        assert_ne!(on_cpu, c.data);
        assert_close(&on_gpu, &on_cpu, $tolerance, stringify!($gemm));
    }};
}

#[test]
#[ignore = "needs a GPU"]
fn scales_mean_the_same_on_both_targets() -> Result<(), Error> {
    let (a, b) = (integers(1, [M, K, 2], |x| x as i8), integers(2, [K, N, 2], |x| x as i8));
    let (c, bias) = (integers(3, [M, N, 2], f32::from), integers(4, [1, N, 1], f32::from));
    let (of_rows, of_columns) = (scales(5, [M, 1, 2]), scales(6, [1, N, 2]));
    let (per_row, per_column) =
        (View::new(&of_rows.data, layout!({M}:1))?, View::new(&of_columns.data, layout!({N}:1))?);
    let per_tensor = View::new(&[0.5_f32], layout!(1:0))?;
    compare!(Gemm::new().b_scales(per_tensor), a, b, c);
    compare!(Gemm::new().a_scales(per_row).b_scales(per_tensor), a, b, c);
    compare!(Gemm::new().b_scales(per_column), a, b, integers(3, [M, N, 2], bf16::from_f32));
    let layer = Gemm::new().alpha(0.5).beta(2).bias(bias.view()).activation(Activation::Relu);
    compare!(layer.a_scales(of_rows.view()).b_scales(of_columns.view()), a, b, c);
    let (a, b) = (integers(1, [M, K, 1], f64::from), integers(2, [K, N, 1], f64::from));
    compare!(Gemm::new().a_scales(per_row).b_scales(per_column), a, b, integers(3, [M, N, 1], f64::from));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gates_mean_the_same_on_both_targets() -> Result<(), Error> {
    let (a, b) = (integers(1, [M, K, 2], bf16::from_f32), integers(2, [K, 2 * N, 1], bf16::from_f32));
    let (c, bias) = (integers(3, [M, N, 2], f32::from), integers(4, [1, 2 * N, 1], f32::from));
    let relu = Gemm::new().gated().activation(Activation::Relu);
    compare!(relu.clone(), a, b, integers(3, [M, N, 2], bf16::from_f32));
    compare!(relu.clone().bias(bias.view()).residual(c.view()), a, b, c);
    compare!(Gemm::new().alpha(0.125).gated().activation(Activation::Silu), a, b, c, 1e-4);
    let (a, b) = (integers(1, [M, K, 1], |x| x as i8), integers(2, [K, 2 * N, 1], |x| x as i8));
    compare!(relu, a, b, integers(3, [M, N, 1], |x| x as i32));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn groups_mean_the_same_on_both_targets() -> Result<(), Error> {
    let (a, b) = (integers(1, [M, K, 1], bf16::from_f32), integers(2, [K, N, 4], bf16::from_f32));
    let (c, bias) = (integers(3, [M, N, 1], f32::from), integers(4, [1, N, 4], f32::from));
    compare!(Gemm::new().grouped(ENDS), a, b, c);
    compare!(Gemm::new().beta(1).bias(bias.view()).grouped(ENDS), a, b, c);
    compare!(Gemm::new().alpha(0).bias(bias.view()).grouped(ENDS), a, b, c);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn every_call_takes_all_options_at_once() -> Result<(), Error> {
    let (a, b) = (integers(1, [M, K, 1], |x| x as i8), integers(2, [K, 2 * N, 4], |x| x as i8));
    let (c, bias) = (integers(3, [M, N, 1], f32::from), integers(4, [1, 2 * N, 4], f32::from));
    let (of_rows, of_columns) = (scales(5, [M, 1, 1]), scales(6, [1, 2 * N, 4]));
    let relu = Gemm::new().gated().activation(Activation::Relu);
    let on_host = relu.clone().bias(bias.view()).a_scales(of_rows.view()).b_scales(of_columns.view()).grouped(ENDS);
    compare!(on_host.clone().residual(c.view()), a, b, c);
    let mut wanted = c.data.clone();
    on_host.run(a.view(), b.view(), ViewMut::new(&mut wanted, c.layout)?)?;

    let stream = GPU.context().default_stream();
    let bytes = [stream.clone_htod(&a.data)?, stream.clone_htod(&b.data)?];
    let floats = [&bias, &of_rows, &of_columns].map(|stored| stream.clone_htod(&stored.data).unwrap());
    let ends = stream.clone_htod(&ENDS)?;
    let (a, b) = (DeviceView::new(bytes[0].as_view(), a.layout)?, DeviceView::new(bytes[1].as_view(), b.layout)?);
    let on_device = relu
        .bias(DeviceView::new(floats[0].as_view(), bias.layout)?)
        .a_scales(DeviceView::new(floats[1].as_view(), layout!({M}:1))?)
        .b_scales(DeviceView::new(floats[2].as_view(), of_columns.layout)?)
        .grouped(ends.as_view());
    for call in ["run_on", "launch_with", "tune"] {
        let mut result = stream.clone_htod(&c.data)?;
        let mut view = DeviceViewMut::new(result.as_view_mut(), c.layout)?;
        if call == "tune" {
            GPU.tune(&stream, &on_device, &a, &b, &view)?;
        }
        if call == "launch_with" {
            let product = GPU.prepare(&on_device, &a, &b, &view)?;
            let mut workspace = stream.alloc_zeros(product.workspace_bytes() + 1)?;
            product.launch_with(&stream, &on_device, &a, &b, &mut view, &mut workspace.as_view_mut())?;
        } else {
            GPU.run_on(&stream, &on_device, &a, &b, &mut view)?;
        }
        assert_close(&stream.clone_dtoh(&result)?, &wanted, 0.0, call);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_prepared_product_keeps_its_gate() -> Result<(), Error> {
    let (a, b) = (integers(1, [M, K, 1], f32::from), integers(2, [K, 2 * N, 1], f32::from));
    let (gemm, c_layout, mut wanted) = (Gemm::new().gated(), layout!(({M}, {N}):({N}, 1)), vec![0.0_f32; M * N]);
    gemm.run(a.view(), b.view(), ViewMut::new(&mut wanted, c_layout)?)?;

    let stream = GPU.context().default_stream();
    let (left, right, mut result) =
        (stream.clone_htod(&a.data)?, stream.clone_htod(&b.data)?, stream.alloc_zeros::<f32>(M * N)?);
    let (a, b) = (DeviceView::new(left.as_view(), a.layout)?, DeviceView::new(right.as_view(), b.layout)?);
    let mut c = DeviceViewMut::new(result.as_view_mut(), c_layout)?;
    let product = GPU.prepare(&gemm, &a, &b, &c)?;
    let mut workspace = stream.alloc_zeros(product.workspace_bytes() + 1)?;
    product.launch(&stream, &a, &b, &mut c, &mut workspace.as_view_mut())?;
    assert_close(&stream.clone_dtoh(&result)?, &wanted, 0.0, "launch");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_custom_epilogue_means_the_same_on_both_targets() -> Result<(), Error> {
    let (a, b) = (integers(1, [M, K, 2], bf16::from_f32), integers(2, [K, N, 1], bf16::from_f32));
    let (c, of_rows) = (integers(3, [M, N, 2], f32::from), integers(4, [M, 1, 2], bf16::from_f32));
    let place = CustomEpilogue::new(|x, at| x + (at.row() * 1000 + at.column() - at.matrix() * 7).cast::<f32>())?;
    let mixed = CustomEpilogue::new(|x, at| x.max(at.operand(1)) * at.operand(0))?;
    let smooth = CustomEpilogue::new(|x, _| (x / 32.0).gelu() + (x / 8.0).tanh() + (x.abs() + 1.0).ln())?;
    let ignoring = CustomEpilogue::new(|_, at| at.operand(0) + 1.0)?;
    compare!(Gemm::new().beta(2).epilogue(&place), a, b, c);
    compare!(Gemm::new().alpha(0).epilogue(&place), a, b, c);
    compare!(
        Gemm::new().activation(Activation::Relu).epilogue(&mixed).operand(c.view()).operand(of_rows.view()),
        a,
        b,
        c
    );
    compare!(Gemm::new().epilogue(&smooth), a, b, c, 1e-5);
    compare!(Gemm::new().epilogue(&ignoring).operand(of_rows.view()), a, b, c);

    let (a, b) = (integers(1, [M, K, 1], |x| x as i8), integers(2, [K, 2 * N, 4], |x| x as i8));
    let (c, of_groups) = (integers(3, [M, N, 1], f32::from), scales(5, [1, N, 4]));
    let experts = Gemm::new().a_scales(View::new(&[0.5_f32], layout!(1:0))?).gated().grouped(ENDS);
    compare!(experts.clone().epilogue(&place), a, b, c);
    compare!(experts.epilogue(&mixed).operand(of_groups.view()).operand(c.view()), a, b, c);
    Ok(())
}
