//! What users add to a product, against the same product without it: their own epilogue against the built-in one that does the
//! same, and nested operands against flat copies of them.

use anyhow::{Result, ensure};
use cudarc::driver::CudaSlice;
use layout_gemm::cuda::{DeviceAddend, DeviceMap, DeviceView, DeviceViewMut};
use layout_gemm::{Activation, CustomEpilogue, Gemm, View, ViewMut, bf16, layout, layout_types};

use crate::Bench;
use crate::method::{self, GRAPH_SECONDS, REST, ROUNDS, Replay};

/// A rough speed, to size the graphs by.
const FLOPS: f64 = 600e12;
const TARGET: f64 = 0.97;

/// One side of a race.
struct Side<'a> {
    replay: Replay<'a>,
    c: CudaSlice<bf16>,
}

fn launches([m, n, k]: [usize; 3]) -> usize {
    (GRAPH_SECONDS * FLOPS / (2 * m * n * k) as f64).ceil().min(300.0) as usize
}

impl Bench {
    /// C is row-major.
    fn side<'a>(
        &self,
        shape @ [m, n, _]: [usize; 3],
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend, impl DeviceMap<bf16>>,
        [a, b]: [&DeviceView<'_, bf16>; 2],
    ) -> Result<Side<'a>> {
        let mut c = self.stream.alloc_zeros(m * n)?;
        let mut view = DeviceViewMut::new(c.as_view_mut(), layout!(({m}, {n}):({n}, 1)))?;
        let product = self.gpu.prepare(gemm, a, b, &view)?;
        let mut workspace = self.stream.alloc_zeros(product.workspace_bytes().max(1))?;
        let mut graph = method::graph(&self.stream, launches(shape), |_| {
            Ok(product.launch_with(&self.stream, gemm, a, b, &mut view, &mut workspace.as_view_mut())?)
        })?;
        let replay = Box::new(move || {
            let _kept = (&product, &workspace);
            graph()
        });
        Ok(Side { replay, c })
    }

    /// Checks that the two agree, and prints their row.
    fn race_sides(
        &self,
        label: &str,
        shape @ [m, n, k]: [usize; 3],
        sides: [Side<'_>; 2],
        target: Option<f64>,
    ) -> Result<()> {
        let (mut replays, outputs): (Vec<_>, Vec<_>) = sides.into_iter().map(|side| (side.replay, side.c)).unzip();
        let [found, wanted] = [0, 1].map(|side| self.stream.clone_dtoh(&outputs[side]));
        self.stream.synchronize()?;
        let close = |(x, y): (&bf16, &bf16)| {
            (x.to_f32() - y.to_f32()).abs() <= y.to_f32().abs() / 64.0 + (k as f32).sqrt() / 256.0
        };
        let (found, wanted) = (found?, wanted?);
        ensure!(
            found.iter().zip(&wanted).all(close) && wanted.iter().any(|y| y.to_f32() != 0.0),
            "{label}: the results differ"
        );

        let timings = method::time(&self.stream, launches(shape), &mut replays, ROUNDS, REST)?;
        let ([own, baseline], ratio) =
            ([0, 1].map(|side| 1e6 * timings[side].median()), timings[0].speed_over(&timings[1]));
        let target =
            target.map_or(String::new(), |target| format!("{target}{}", if ratio < target { " (short)" } else { "" }));
        println!("| {m}x{n}x{k} {label} | {own:.1} | {baseline:.1} | {ratio:.3} | {target} |");
        Ok(())
    }

    fn epilogues(&self, shape @ [m, n, k]: [usize; 3]) -> Result<()> {
        let numbers = self.inputs.get::<bf16>(&self.stream, m * k + k * n + m * n)?;
        let a = DeviceView::new(numbers.as_view(), layout!(({m}, {k}):({k}, 1)))?;
        let b = DeviceView::with_origin(numbers.as_view(), m * k, layout!(({k}, {n}):(1, {k})))?;
        let whole = DeviceView::with_origin(numbers.as_view(), m * k + k * n, layout!(({m}, {n}):({n}, 1)))?;
        let row = DeviceView::new(numbers.as_view(), layout!({n}:1))?;
        let inputs = [&a, &b];
        let race = |label: &str, sides| self.race_sides(label, shape, sides, Some(TARGET));

        let relu = CustomEpilogue::new(|x, at| (x + at.operand(0)).max(0.0))?;
        let gelu = CustomEpilogue::new(|x, at| (x + at.operand(0)).gelu_approx())?;
        for (label, function, activation) in
            [("bias + ReLU", relu, Activation::Relu), ("bias + GELU", gelu, Activation::GeluTanh)]
        {
            let own = self.side(shape, &Gemm::new().epilogue(&function).operand(&row), inputs)?;
            race(label, [own, self.side(shape, &Gemm::new().bias(&row).activation(activation), inputs)?])?;
        }
        let adding = CustomEpilogue::new(|x, at| x + at.operand(0))?;
        let own = self.side(shape, &Gemm::new().epilogue(&adding).operand(&whole), inputs)?;
        race("residual", [own, self.side(shape, &Gemm::new().residual(&whole), inputs)?])
    }

    /// A 3 x 3 convolution of padded, square NHWC images, with as many filters as channels.
    fn convolution(&self, [images, side, channels]: [usize; 3]) -> Result<()> {
        let shape @ [m, n, k] = [images * side * side, channels, 9 * channels];
        let [pitch, image] = [(side + 2) * channels, (side + 2) * (side + 2) * channels];
        let patches =
            layout!((({side}, {side}, {images}), ({3 * channels}, 3)):(({channels}, {pitch}, {image}), (1, {pitch})));
        let numbers = self.inputs.get::<bf16>(&self.stream, images * image)?;
        let on_host = self.stream.clone_dtoh(&numbers.slice(..images * image))?;
        self.stream.synchronize()?;
        let (flat, mut copied) = (layout!(({m}, {k}):({k}, 1)), vec![bf16::ZERO; m * k]);
        layout_types::copy(View::new(&on_host, patches)?, ViewMut::new(&mut copied, flat)?);
        let copied = self.stream.clone_htod(&copied)?;

        let filters = DeviceView::new(numbers.as_view(), layout!(({k}, {n}):(1, {k})))?;
        let nested = self.side(shape, &Gemm::new(), [&DeviceView::new(numbers.as_view(), patches)?, &filters])?;
        let ready = self.side(shape, &Gemm::new(), [&DeviceView::new(copied.as_view(), flat)?, &filters])?;
        self.race_sides(&format!("convolution, {images} of {side}x{side}x{channels}"), shape, [nested, ready], None)
    }

    pub fn own(&self) -> Result<()> {
        println!("| Product | us | Baseline, us | Ratio | Target |\n|---|---|---|---|---|");
        let layers = [[4096, 16384, 4096], [8192, 3072, 768], [1000, 4096, 1024], [16, 14336, 4096]];
        layers.into_iter().try_for_each(|shape| self.epilogues(shape))?;
        [[64, 28, 128], [128, 14, 256], [16, 56, 64]].into_iter().try_for_each(|images| self.convolution(images))
    }
}
