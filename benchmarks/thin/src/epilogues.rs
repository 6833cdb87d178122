//! A user's own epilogues, against the built-in ones that do the same. Two that are not built in race against `map`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use layout_benchmarks::interleave;
use layout_gemm::cpu::{Addend, Cpu, Element, Map, Multiply};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, CustomEpilogue, Gemm, Matrix, bf16};

use crate::{integers, matrix};

/// A few percent are to be told apart.
const ROUNDS: usize = 41;
/// A short product is repeated for about this long in each round.
const ROUND: Duration = Duration::from_millis(2);

/// M, N and K.
const TUNED_ON: [[usize; 3]; 8] = [
    [512, 3072, 768],
    [1024, 1024, 128],
    [512, 512, 64],
    [16, 4096, 1024],
    [1, 4096, 1024],
    [1, 256, 256],
    [64, 100, 64],
    [2000, 40, 128],
];
/// Layers of other models, which the tuning never saw. The last are the scores and the values of one head of attention.
const UNSEEN: [[usize; 3]; 8] = [
    [197, 1536, 384],
    [300, 896, 4864],
    [77, 2048, 512],
    [3136, 384, 96],
    [4, 1536, 576],
    [1, 2304, 768],
    [729, 729, 72],
    [729, 72, 729],
];

/// Computes a product into a row-major C.
type Contestant<'a, T> = Box<dyn Fn(&mut [T]) -> Result<()> + 'a>;

/// An element type of A, B, C and the residual.
trait Number: Multiply + Element<Sum = f32> + From<i8> + Into<f32> {
    const NAME: &str;
    /// By how much of its magnitude a result may differ from the built-in one.
    const TOLERANCE: f32;
}

impl Number for f32 {
    const NAME: &str = "f32";
    const TOLERANCE: f32 = 1e-6;
}

impl Number for bf16 {
    const NAME: &str = "bf16";
    const TOLERANCE: f32 = 8e-3;
}

struct Layer<'a, T: Element> {
    cpu: &'a Cpu,
    a: View<'a, T, Matrix>,
    weights: &'a layout_gemm::cpu::Packed<T>,
    c: Matrix,
}

impl<T: Number> Layer<'_, T> {
    fn with<'a>(
        &'a self,
        gemm: Gemm<impl Addend<f32> + 'a, impl Addend<f32> + 'a, impl Map<f32> + 'a>,
    ) -> Contestant<'a, T> {
        Box::new(move |c| Ok(self.cpu.run(&gemm, self.a, self.weights, ViewMut::new(c, self.c)?)?))
    }

    /// The speed of the first contestant over that of the second. Both write the same memory.
    fn race(&self, contestants: [Contestant<'_, T>; 2]) -> Result<f64> {
        let [mut c, mut wanted] = [(); 2].map(|()| vec![T::default(); self.c.size()]);
        contestants[0](&mut c)?;
        contestants[1](&mut wanted)?;
        let is_near = |found: f32, wanted: f32| (found - wanted).abs() <= T::TOLERANCE * wanted.abs().max(1.0);
        ensure!(
            c.iter().zip(&wanted).all(|(&found, &wanted)| is_near(found.into(), wanted.into())),
            "a result is wrong"
        );

        let mut time = |contestant: usize, repeats: u32| {
            let start = Instant::now();
            (0..repeats).try_for_each(|_| contestants[contestant](&mut c))?;
            Ok(start.elapsed().as_secs_f64())
        };
        let repeats = (ROUND.as_secs_f64() / time(1, 1)?).ceil() as u32;
        let timings = interleave(2, ROUNDS, |contestant| time(contestant, repeats))?;
        Ok(timings[0].speed_over(&timings[1]))
    }
}

fn print_row<T: Number>(cpu: &Cpu, [m, n, k]: [usize; 3]) -> Result<()> {
    let (a, b) = (integers(m * k, 1, T::from), integers(k * n, 2, T::from));
    let (bias, residual) = (integers(n, 3, f32::from), integers(m * n, 4, T::from));
    let (bias, residual) = (View::new(&bias, layout!({n}:1))?, View::new(&residual, matrix(m, n, true))?);
    let weights = &cpu.pack(View::new(&b, matrix(k, n, false))?)?;
    let layer = Layer { cpu, a: View::new(&a, matrix(m, k, true))?, weights, c: matrix(m, n, true) };

    // The sums then have a deviation of about 1, as in a real layer.
    let plain = || Gemm::new().alpha(1.5 / (k as f64).sqrt());
    let biased = || plain().bias(bias);
    let relu = CustomEpilogue::new(|x, _| x.max(0.0))?;
    let gelu = CustomEpilogue::new(|x, _| x.gelu_tanh())?;
    let sum = CustomEpilogue::new(|x, at| x + at.operand(0))?;
    let all = CustomEpilogue::new(|x, at| (x + at.operand(0)).silu() + at.operand(1))?;
    let leaky = CustomEpilogue::new(|x, _| x.max(x * 0.1))?;
    let causal = CustomEpilogue::new(|x, at| x.keep(at.column().le(at.row()), 0.0))?;
    let races = [
        [layer.with(biased().epilogue(&relu)), layer.with(biased().activation(Activation::Relu))],
        [layer.with(biased().epilogue(&gelu)), layer.with(biased().activation(Activation::GeluTanh))],
        [layer.with(plain().epilogue(&sum).operand(residual)), layer.with(plain().residual(residual))],
        [
            layer.with(plain().epilogue(&all).operand(bias).operand(residual)),
            layer.with(biased().activation(Activation::Silu).residual(residual)),
        ],
        [layer.with(plain().epilogue(&leaky)), layer.with(plain().map(|x: f32, _| x.max(x * 0.1)))],
        [
            layer.with(plain().epilogue(&causal)),
            layer.with(plain().map(|x: f32, [row, column, _]| if column <= row { x } else { 0.0 })),
        ],
    ];
    print!("| {} {m}x{n}x{k} |", T::NAME);
    for contestants in races {
        print!(" {:.3} |", layer.race(contestants)?);
    }
    println!();
    Ok(())
}

pub fn measure(cpu: &Cpu) -> Result<()> {
    for (title, layers) in [("Tuned on", TUNED_ON), ("Unseen", UNSEEN)] {
        println!(
            "| {title} | Bias, ReLU | Bias, GELU | Residual | Bias, SiLU, residual | Leaky, over `map` | Causal, over `map` |"
        );
        println!("|---|---|---|---|---|---|---|");
        for sizes in layers {
            print_row::<f32>(cpu, sizes)?;
            print_row::<bf16>(cpu, sizes)?;
        }
        println!();
    }
    Ok(())
}
