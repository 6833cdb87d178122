//! One product set up for both sides: its buffers, its graphs, the check that the results agree, and their times.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use layout_benchmarks::{Timing, normal};
use layout_gemm::cuda::{DeviceQuantised, DeviceView, DeviceViewMut, Dtype, Element, F8E4M3, Gpu, Multiply, Prepared};
use layout_gemm::{Activation, Gemm, bf16, f16, layout};

use crate::Bench;
use crate::method::{self, GRAPH_SECONDS, Replay};
use crate::nibbles::Weights;
use crate::peer::{Launcher, Peer};
use crate::work::{Kind, Order, SCALE_BLOCK, Work};

/// Products with at most this many rows take turns over this many bytes of inputs, which keeps those out of the L2 cache.
const SKINNY_ROWS: usize = 128;
pub const ROTATED_BYTES: usize = 300 << 20;
/// The elements from each end of C that are checked when there are many products.
const SAMPLE: usize = 1 << 15;

pub trait Number: Element + Send + Sync + 'static {
    fn from_normal(value: f32) -> Self;
    fn widen(self) -> f64;

    /// The weights as a B of this type, if they can be one.
    fn view_of(_: &DeviceQuantised<bf16>) -> Option<DeviceView<'_, Self>> {
        None
    }
}

macro_rules! numbers {
    ($($type:ty: $from:expr, $widen:expr;)*) => {$(
        impl Number for $type {
            fn from_normal(value: f32) -> Self {
                $from(value)
            }

            fn widen(self) -> f64 {
                $widen(self)
            }
        }
    )*};
}

impl Number for bf16 {
    fn from_normal(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn widen(self) -> f64 {
        self.into()
    }

    fn view_of(weights: &DeviceQuantised<bf16>) -> Option<DeviceView<'_, Self>> {
        Some(weights.view())
    }
}

numbers! {
    f16: f16::from_f32, f64::from;
    f32: f32::from, f64::from;
    f64: f64::from, f64::from;
    F8E4M3: F8E4M3::from_f32, |value: F8E4M3| value.to_f64();
    i8: |value| (32.0_f32 * value) as i8, f64::from;
    i32: |value| value as i32, f64::from;
}

/// A product's description, its A and its B.
type Operands<'a, T> = (Gemm<Option<DeviceView<'a, T>>>, [DeviceView<'a, T>; 2]);

pub struct Contest<T, C> {
    pub work: Work,
    stream: Arc<CudaStream>,
    /// Sets of A and B, one after another.
    inputs: Rc<CudaSlice<T>>,
    sets: usize,
    /// The elements from one set to the next.
    set: usize,
    group_ends: CudaSlice<u32>,
    /// Block scales: A's, which are column-major, and then B's.
    scales: CudaSlice<f32>,
    /// Copies of the 4-bit weights that each set's B has as floats.
    weights: Option<Rc<Weights>>,
    launches: usize,
    output: std::marker::PhantomData<C>,
}

impl<T: Number + Multiply<T, C>, C: Number> Contest<T, C> {
    pub fn new(bench: &Bench, work: Work) -> Result<Self> {
        let stream = &bench.stream;
        let set = work.lengths()[..2].iter().map(|len| len.next_multiple_of(256)).sum::<usize>();
        let skinny = work.shape[0] <= SKINNY_ROWS
            && matches!(work.kind, Kind::Plain | Kind::Gradients(1) | Kind::BlockScaled | Kind::Nibbles);
        let sets = if skinny { ROTATED_BYTES.div_ceil(set * size_of::<T>()) } else { 1 };
        let rows = if let Kind::Groups(rows) = work.kind { rows } else { &[0] };
        let ends: Vec<_> = (1..=rows.len()).map(|count| rows[..count].iter().sum::<usize>() as u32).collect();
        let [_, n, k] = work.shape;
        let weights = (work.kind == Kind::Nibbles).then(|| bench.inputs.weights(&bench.gpu, [k, n])).transpose()?;
        let inputs = match &weights {
            Some(weights) => {
                let mut one_set: Vec<_> =
                    normal(work.lengths()[0].next_multiple_of(256), 1).map(T::from_normal).collect();
                one_set.extend(weights.floats.iter().map(|weight| T::from_normal(weight.to_f32())));
                one_set.resize(set, T::default());
                Rc::new(method::repeated(stream, &one_set, sets * set)?)
            }
            None => bench.inputs.get(stream, sets * set)?,
        };
        let [a_scales, b_pitch] = work.scale_lengths();
        let scales = if work.kind == Kind::BlockScaled { a_scales + b_pitch * n.div_ceil(SCALE_BLOCK) } else { 1 };
        let contest = Self {
            work,
            stream: stream.clone(),
            inputs,
            scales: stream.clone_htod(&Vec::from_iter(normal(scales, 4).map(|number| 1.0 + 0.1 * number)))?,
            weights,
            sets,
            set,
            group_ends: stream.clone_htod(&ends)?,
            launches: 0,
            output: std::marker::PhantomData,
        };
        Ok(contest.with_graphs_of(GRAPH_SECONDS))
    }

    pub fn with_graphs_of(self, seconds: f64) -> Self {
        let turns = self.sets * self.weights.as_ref().map_or(1, |weights| weights.copies.len());
        Self { launches: ((seconds / self.work.rough_seconds()).ceil() as usize).next_multiple_of(turns), ..self }
    }

    pub fn rough_graph_seconds(&self) -> f64 {
        self.launches as f64 * self.work.rough_seconds()
    }

    pub fn new_output(&self) -> Result<CudaSlice<C>> {
        Ok(self.stream.alloc_zeros(self.work.lengths()[2])?)
    }

    /// Where the A and the B of a launch start.
    fn starts(&self, launch: usize) -> [usize; 2] {
        let first = launch % self.sets * self.set;
        [first, first + self.work.lengths()[0].next_multiple_of(256)]
    }

    pub fn addresses(&self, launch: usize, c: &CudaSlice<C>) -> [u64; 3] {
        let [a, b] =
            self.starts(launch).map(|start| self.inputs.device_ptr(&self.stream).0 + (start * size_of::<T>()) as u64);
        [a, b, c.device_ptr(&self.stream).0]
    }

    /// The address of the scales, or else of the bias.
    fn extra(&self) -> u64 {
        match self.work.kind {
            Kind::BlockScaled => self.scales.device_ptr(&self.stream).0,
            _ => self.inputs.device_ptr(&self.stream).0,
        }
    }

    /// The bias is the first of the inputs.
    pub fn operands(&self, launch: usize) -> Result<Operands<'_, T>> {
        let (work, [a, b]) = (self.work, self.starts(launch));
        let ([m, _, k], n, [count, b_count]) = (work.shape, work.wide(), work.counts());
        let (down, across) = if work.order() == Order::Tn { (1, m) } else { (k, 1) };
        let a = DeviceView::with_origin(
            self.inputs.as_view(),
            a,
            layout!(({m}, {k}, {count}):({down}, {across}, {m * k})),
        )?;
        let (down, across) = if work.order() == Order::Nt { (1, k) } else { (n, 1) };
        let b = DeviceView::with_origin(
            self.inputs.as_view(),
            b,
            layout!(({k}, {n}, {b_count}):({down}, {across}, {n * k})),
        )?;
        let plain = Gemm::new().bias(None);
        Ok(match work.kind {
            Kind::BiasGelu => {
                let bias = DeviceView::new(self.inputs.as_view(), layout!({n}:1))?;
                (plain.bias(Some(bias)).activation(Activation::GeluTanh), [a, b])
            }
            Kind::SwiGlu => (plain.activation(Activation::Silu), [a, b.gated()]),
            Kind::BlockScaled => {
                let ([depth, width], [a_scales, b_pitch]) =
                    ([k, n].map(|size| size.div_ceil(SCALE_BLOCK)), work.scale_lengths());
                let of_a = DeviceView::new(self.scales.as_view(), layout!(({m}, {depth}):(1, {m})))?;
                let of_b = DeviceView::with_origin(
                    self.scales.as_view(),
                    a_scales,
                    layout!(({depth}, {width}):(1, {b_pitch})),
                )?;
                (plain, [a.scaled(of_a), b.scaled(of_b)])
            }
            Kind::Nibbles => {
                let copies = &self.weights.as_ref().expect("it has weights").copies;
                (plain, [a, T::view_of(&copies[launch % copies.len()]).context("4-bit weights need bf16")?])
            }
            Kind::Groups(_) => (plain, [a.grouped(self.group_ends.as_view()), b]),
            _ => (plain, [a, b]),
        })
    }

    pub fn result<'a>(&self, c: &'a mut CudaSlice<C>) -> Result<DeviceViewMut<'a, C>> {
        let ([m, n, _], [count, _]) = (self.work.shape, self.work.counts());
        Ok(DeviceViewMut::new(c.as_view_mut(), layout!(({m}, {n}, {count}):({n}, 1, {m * n})))?)
    }

    pub fn prepare(&self, gpu: &Gpu, c: &DeviceViewMut<'_, C>) -> Result<Prepared<T, T, C>> {
        let (gemm, [a, b]) = self.operands(0)?;
        Ok(gpu.prepare(&gemm, &a, &b, c)?)
    }

    fn graph<'a>(&self, launch: impl FnMut(usize) -> Result<()>) -> Result<Replay<'a>> {
        method::graph(&self.stream, self.launches, launch)
    }

    /// The graph must not outlive `c`.
    pub fn ours(&self, product: Prepared<T, T, C>, c: &mut DeviceViewMut<'_, C>) -> Result<Replay<'static>> {
        let mut workspace = self.stream.alloc_zeros(product.workspace_bytes().max(1))?;
        let mut graph = self.graph(|launch| {
            let (gemm, [a, b]) = self.operands(launch)?;
            Ok(product.launch_with(&self.stream, &gemm, &a, &b, c, &mut workspace.as_view_mut())?)
        })?;
        Ok(Box::new(move || {
            let _kept = (&product, &workspace);
            graph()
        }))
    }

    /// The peer's usual way, and then its others.
    pub fn theirs<'a>(&'a self, peer: &'a Peer, c: &'a CudaSlice<C>) -> Result<Vec<Replay<'a>>> {
        let replay = |(index, mut launcher): (usize, Launcher<'a>)| -> Result<Replay<'a>> {
            // The grouped call reads host arrays, so it is not captured. It is long enough to hide its launches.
            if index == 0 && matches!(self.work.kind, Kind::Groups(_)) {
                return Ok(Box::new(move || {
                    (0..self.launches).try_for_each(|launch| launcher(self.addresses(launch, c)))
                }));
            }
            self.graph_of_peer(launcher, c)
        };
        peer.launchers(self.work, self.extra())?.into_iter().enumerate().map(replay).collect()
    }

    /// Up to `count` of the kernels that cuBLASLt's heuristic offers, its favourite first. The graphs must not outlive `c`.
    pub fn heuristic_choices<'a>(&self, peer: &'a Peer, c: &CudaSlice<C>, count: usize) -> Result<Vec<Replay<'a>>> {
        let launchers = peer.heuristic_choices(self.work, self.extra())?;
        launchers.into_iter().take(count).map(|launcher| self.graph_of_peer(launcher, c)).collect()
    }

    fn graph_of_peer<'a>(&self, mut launcher: Launcher<'a>, c: &CudaSlice<C>) -> Result<Replay<'a>> {
        let mut graph = self.graph(|launch| launcher(self.addresses(launch, c)))?;
        Ok(Box::new(move || {
            let _kept = &launcher;
            graph()
        }))
    }

    /// The two ends of what a contestant leaves in a zeroed C.
    pub fn sample(&self, replay: &mut Replay<'_>, c: &CudaSlice<C>) -> Result<Vec<C>> {
        self.outcome(replay, c, SAMPLE)
    }

    /// What a contestant leaves in a zeroed C: all of it, or `limit` elements from each end.
    pub fn outcome(&self, replay: &mut Replay<'_>, c: &CudaSlice<C>, limit: usize) -> Result<Vec<C>> {
        // SAFETY: the bytes are those of `c`, and nothing else uses it meanwhile.
        unsafe {
            cudarc::driver::result::memset_d8_async(
                c.device_ptr(&self.stream).0,
                0,
                c.num_bytes(),
                self.stream.cu_stream(),
            )
        }?;
        replay()?;
        let ends = [0..limit.min(c.len() / 2), c.len().saturating_sub(limit).max(c.len() / 2)..c.len()];
        let [first, last] = ends.map(|range| self.stream.clone_dtoh(&c.slice(range)));
        self.stream.synchronize()?;
        Ok([first?, last?].concat())
    }

    /// The results may differ by the rounding of C, and by the order of a sum of K terms that are near 1.
    pub fn check(&self, found: &[C], wanted: &[C]) -> Result<()> {
        let (k, gated) = (self.work.shape[2] as f64, self.work.kind == Kind::SwiGlu);
        let (relative, absolute) = match self.work.input {
            Dtype::I8 => (0.0, 0.0),
            Dtype::F64 => (0.0, 64.0 * k * f64::EPSILON),
            Dtype::F32 | Dtype::Tf32 => (0.0, 64.0 * k * f64::from(f32::EPSILON)),
            // FP8's sums keep about 14 bits. The peer rounds both halves of SwiGLU before it multiplies them.
            Dtype::E4m3 => (1.0 / 64.0, k.sqrt() / 64.0),
            _ if gated => (1.0 / 16.0, k.sqrt() / 64.0),
            // cuBLASLt may split K many ways, and round each partial sum to C's type.
            _ => (1.0 / 128.0, k.sqrt() / 32.0),
        };
        let close = |(x, y): (&C, &C)| (x.widen() - y.widen()).abs() <= relative * y.widen().abs() + absolute;
        let wrong = found.iter().zip(wanted).filter(|&pair| !close(pair)).count();
        ensure!(wrong == 0 && wanted.iter().any(|y| y.widen() != 0.0), "{}: {wrong} results differ", self.work.label());
        Ok(())
    }

    /// The time of one product for each contestant.
    pub fn time(&self, contestants: &mut [Replay<'_>], rounds: usize, rest: Duration) -> Result<Vec<Timing>> {
        method::time(&self.stream, self.launches, contestants, rounds, rest)
    }
}
