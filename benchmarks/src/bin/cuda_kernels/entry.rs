//! Our side: the examples' kernels, with the tile sizes and schedules that suit each case.

use std::ptr;
use std::sync::Arc;

use anyhow::Result;
use layout_kernel::prelude::*;
use layout_kernel::tile::Function;
use layout_kernel::{Arguments, Dtype};

use crate::case::{Activation, Case, Job};
use crate::convolution::convolution;
use crate::data::{Addresses, OPERAND_BYTES};
use crate::gemm::{leaky_relu, linear};
use crate::rms_norm::{long_rms_norm, rms_norm};
use crate::softmax::{long_softmax, softmax};
use crate::transpose::transpose;

const WARP: usize = 32;

#[derive(Clone, Copy)]
pub enum Step {
    Compile,
    Launch,
}

type Perform = dyn Fn(&Gpu, Schedule, Step) -> Result<()> + Send + Sync;

/// A kernel with its arguments.
#[derive(Clone)]
pub struct Entry {
    name: &'static str,
    /// The elements in a tile of the output.
    tile_size: usize,
    schedule: Schedule,
    perform: Arc<Perform>,
}

impl Entry {
    pub fn label(&self) -> String {
        let schedule = self.schedule.to_string();
        format!("{}{}", self.name, schedule.trim_start_matches("Schedule::new()"))
    }

    pub fn perform(&self, gpu: &Gpu, step: Step) -> Result<()> {
        (self.perform)(gpu, self.schedule, step)
    }

    fn by(&self, schedule: Schedule) -> Self {
        Self { schedule, ..self.clone() }
    }
}

fn input<E: Stored, L: Layout>(gpu: &Gpu, address: u64, layout: L) -> Result<DeviceTensor<'_, E, L>> {
    assert!(layout.size() * size_of::<E>() <= OPERAND_BYTES);
    // SAFETY: the layouts here are compact, so they lie in their inputs, which nothing writes.
    Ok(unsafe { DeviceTensor::from_raw_parts(ptr::without_provenance(address as usize), layout, gpu.stream()) }?)
}

fn output<'a, E: Stored>(gpu: &'a Gpu, case: Case, at: Addresses) -> Result<DeviceTensorMut<'a, E, impl Layout>> {
    assert!(case.output_bytes() <= OPERAND_BYTES);
    let (origin, layout) = (ptr::without_provenance_mut(at.y as usize), row_major(case.rows, case.columns));
    // SAFETY: the layout lies in the output, which only this stream uses.
    Ok(unsafe { DeviceTensorMut::from_raw_parts(origin, layout, gpu.stream()) }?)
}

fn row_major(rows: usize, columns: usize) -> impl Layout {
    layout!(({rows}, {columns}):({columns}, 1))
}

fn perform<P>(kernel: &Kernel<P>, gpu: &Gpu, step: Step, arguments: impl Arguments<P, Gpu>) -> Result<()> {
    Ok(match step {
        Step::Compile => kernel.prepare(gpu, arguments),
        Step::Launch => kernel.run(gpu, arguments),
    }?)
}

fn entry<P: 'static>(
    name: &'static str,
    tile_size: usize,
    function: impl Function<P>,
    perform: impl Fn(&Kernel<P>, &Gpu, Step) -> Result<()> + Send + Sync + 'static,
) -> Result<Entry> {
    let kernel = Kernel::new(function)?;
    let perform = move |gpu: &Gpu, schedule, step| perform(&kernel.with_schedule(schedule), gpu, step);
    Ok(Entry { name, tile_size, schedule: Schedule::new(), perform: Arc::new(perform) })
}

fn activate<S: Shape>(activation: Activation, x: Array<f32, S>) -> Array<f32, S> {
    match activation {
        Activation::LeakyRelu => leaky_relu(x),
        Activation::GeluTanh => x.gelu_tanh(),
        Activation::GeluApprox => x.gelu_approx(),
    }
}

/// The kernels that can do a case. The table has the first.
fn kernels<E: Float>(case: Case, at: Addresses) -> Result<Vec<Entry>> {
    let Case { rows, columns, .. } = case;
    // An entry for each function with each tile size. `$inputs` are the arguments after the output.
    macro_rules! entries {
        (|$gpu:ident| $inputs:tt; $($function:ident [$M:literal, $N:literal $(, $more:literal)*] $(($option:expr))?),*) => {
            vec![$(entry(
                concat!(stringify!($function), "<", $M, ",", $N, $(",", $more,)* ">"),
                $M * $N,
                $function::<E, $M, $N $(, $more)*>$(($option))?,
                move |kernel, $gpu, step| perform(kernel, $gpu, step, entries!(@all output::<E>($gpu, case, at)?, $inputs)),
            )?),*]
        };
        (@all $output:expr, ($($input:expr),*)) => { ($output, $($input),*) };
    }
    macro_rules! row_kernels {
        ($one_pass:ident, $two_pass:ident, |$gpu:ident| $inputs:tt) => {
            match columns {
                ..=1024 => entries!(|$gpu| $inputs; $one_pass[4, 1024], $one_pass[1, 1024], $one_pass[2, 1024], $one_pass[8, 1024]),
                ..=4096 => entries!(|$gpu| $inputs; $one_pass[1, 4096], $one_pass[2, 4096], $one_pass[4, 4096]),
                ..=8192 => entries!(|$gpu| $inputs; $one_pass[1, 8192]),
                // A row of f32 and its weights would take all of a multiprocessor's registers.
                ..=32768 if matches!((case.job, case.element), (Job::RmsNorm, Dtype::F32)) => entries!(|$gpu| $inputs;
                    $two_pass[1, 16384], $one_pass[1, 32768], $two_pass[1, 4096], $two_pass[1, 8192]),
                ..=32768 => entries!(|$gpu| $inputs;
                    $one_pass[1, 32768], $two_pass[1, 4096], $two_pass[1, 8192], $two_pass[1, 16384]),
                _ => entries!(|$gpu| $inputs; $two_pass[1, 8192]),
            }
        };
    }
    Ok(match case.job {
        Job::Softmax => {
            row_kernels!(softmax, long_softmax, |gpu| (input::<E, _>(gpu, at.x, row_major(rows, columns))?))
        }
        Job::RmsNorm => row_kernels!(rms_norm, long_rms_norm, |gpu| (
            input::<E, _>(gpu, at.x, row_major(rows, columns))?,
            input::<E, _>(gpu, at.weights, layout!({columns}:1))?
        )),
        Job::Transpose => entries!(|gpu| (input::<E, _>(gpu, at.x, row_major(columns, rows))?);
            transpose[64, 64], transpose[32, 32], transpose[64, 128], transpose[128, 64], transpose[128, 128]),
        Job::Linear { depth, activation } => entries!(|gpu| (
            input::<E, _>(gpu, at.x, row_major(rows, depth))?,
            input::<E, _>(gpu, at.weights, row_major(columns, depth))?,
            input::<f32, _>(gpu, at.bias, layout!({columns}:1))?
        );
            linear[128, 256, 64](|x| activate(activation, x)),
            linear[256, 128, 64](|x| activate(activation, x)),
            linear[128, 128, 64](|x| activate(activation, x))),
        Job::Convolution(images) => entries!(|gpu| (
            Masked::new(input::<E, _>(gpu, at.x, images.layout())?, images.im2col())?,
            input::<E, _>(gpu, at.weights, row_major(columns, 9 * images.channels))?
        ); convolution[128, 128, 64], convolution[256, 128, 64], convolution[192, 128, 64], convolution[128, 128, 128]),
    })
}

/// The schedules that a sweep tries. Most differ from the compiler's own in one choice.
fn schedules(case: Case, tile_size: usize) -> Vec<Schedule> {
    let own = Schedule::new();
    let warps_with = |per_thread: std::ops::RangeInclusive<usize>, counts: &'static [usize]| {
        counts
            .iter()
            .filter(move |&warps| per_thread.contains(&(tile_size / WARP / warps)))
            .map(move |&warps| own.warps(warps))
    };
    let mut all = vec![own, own.persistent(true)];
    if case.depth().is_some() {
        all.extend([own.persistent(false), own.producer(false), own.producer(true), own.blocks_per_multiprocessor(2)]);
        all.extend([3, 4, 5].map(|stages| own.stages(stages)));
        all.extend([TileOrder::Rows, TileOrder::Bands(8), TileOrder::Bands(16)].map(|order| own.order(order)));
        all.extend(warps_with(64..=128, &[4, 8, 12, 16]));
    } else {
        all.push(own.blocks_per_multiprocessor(2));
        all.extend(warps_with(8..=128, &[1, 2, 4, 8, 16, 32]));
    }
    if let Job::Transpose = case.job {
        all.extend([TileOrder::Rows, TileOrder::Columns, TileOrder::Bands(8)].map(|order| own.order(order)));
    }
    all
}

/// The entry that the table has, or for a sweep all that are worth trying.
pub fn entries(case: Case, at: Addresses, is_sweep: bool) -> Result<Vec<Entry>> {
    let mut kernels = if case.element == Dtype::Bf16 { kernels::<bf16>(case, at) } else { kernels::<f32>(case, at) }?;
    if !is_sweep {
        kernels.truncate(1);
        return Ok(kernels);
    }
    let scheduled = |kernel: &Entry| -> Vec<_> {
        schedules(case, kernel.tile_size).into_iter().map(|schedule| kernel.by(schedule)).collect()
    };
    Ok(kernels.iter().flat_map(scheduled).collect())
}
