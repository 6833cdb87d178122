//! The rows of the table, and what their results must be.

use layout_kernel::Dtype;

use crate::convolution::Images;
use crate::data::{Data, Input};
use crate::{gemm, rms_norm};

/// The size of the input of a kernel that is bound by memory. It is five times an H100's L2 cache.
const STREAMED_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub enum Job {
    Softmax,
    RmsNorm,
    Transpose,
    /// With a bias.
    Linear {
        depth: usize,
        activation: Activation,
    },
    Convolution(Images),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    LeakyRelu,
    GeluTanh,
    GeluApprox,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub job: Job,
    pub element: Dtype,
    /// The extents of the output, which is row-major.
    pub rows: usize,
    pub columns: usize,
    /// The ratio that it should reach. A case without one is kept from all tuning.
    pub target: Option<f64>,
}

pub fn all() -> Vec<Case> {
    let mut all = Vec::new();
    let streamed = |job, element: Dtype, columns, target| Case {
        job,
        element,
        rows: STREAMED_BYTES / element.bytes() as usize / columns,
        columns,
        target,
    };
    let bf16 = |job, [rows, columns]: [usize; 2], target| Case { job, element: Dtype::Bf16, rows, columns, target };
    let convolution = |count, side, channels, target| {
        let images = Images { count, height: side, width: side, channels };
        bf16(Job::Convolution(images), [images.pixels(), channels], target)
    };

    for job in [Job::Softmax, Job::RmsNorm] {
        for element in [Dtype::Bf16, Dtype::F32] {
            let longest = if matches!(job, Job::Softmax) { 0.7 } else { 0.9 };
            let lengths = [(1024, 0.9), (4096, 0.9), (32768, longest)];
            all.extend(lengths.map(|(columns, target)| streamed(job, element, columns, Some(target))));
        }
    }
    let square = bf16(Job::Transpose, [8192; 2], Some(0.9));
    all.extend([square, Case { element: Dtype::F32, ..square }]);
    for activation in [Activation::LeakyRelu, Activation::GeluTanh, Activation::GeluApprox] {
        all.push(bf16(Job::Linear { depth: 4096, activation }, [4096; 2], Some(0.97)));
    }
    all.push(convolution(256, 28, 128, Some(0.7)));

    all.extend([
        streamed(Job::Softmax, Dtype::Bf16, 3000, None),
        streamed(Job::Softmax, Dtype::F32, 50257, None),
        streamed(Job::RmsNorm, Dtype::Bf16, 5120, None),
        streamed(Job::RmsNorm, Dtype::F32, 768, None),
        bf16(Job::Transpose, [5000, 24008], None),
        Case { element: Dtype::F32, ..bf16(Job::Transpose, [9001, 7001], None) },
        bf16(Job::Linear { depth: 8192, activation: Activation::LeakyRelu }, [8192; 2], None),
        bf16(Job::Linear { depth: 768, activation: Activation::GeluTanh }, [8192, 3072], None),
        bf16(Job::Linear { depth: 768, activation: Activation::GeluApprox }, [8192, 3072], None),
        bf16(Job::Linear { depth: 2504, activation: Activation::LeakyRelu }, [3000, 5000], None),
        convolution(256, 14, 256, None),
        convolution(64, 56, 128, None),
    ]);
    all
}

/// A result may be off by `relative` times its value, plus `absolute`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Case {
    pub fn label(&self) -> String {
        let Self { element, rows, columns, .. } = self;
        let label = match self.job {
            Job::Softmax => format!("softmax {element} {rows}x{columns}"),
            Job::RmsNorm => format!("rmsnorm {element} {rows}x{columns}"),
            Job::Transpose => format!("transpose {element} {columns}x{rows}"),
            Job::Linear { depth, activation } => {
                format!("gemm {element} {rows}x{columns}x{depth} {}", activation.name())
            }
            Job::Convolution(Images { count, height, width, channels }) => {
                format!("convolution {element} {count}x{height}x{width}x{channels}")
            }
        };
        if self.target.is_some() { label } else { label + " untuned" }
    }

    /// The number of terms in each result, if the job is a product.
    pub fn depth(&self) -> Option<usize> {
        match self.job {
            Job::Linear { depth, .. } => Some(depth),
            Job::Convolution(images) => Some(9 * images.channels),
            Job::Softmax | Job::RmsNorm | Job::Transpose => None,
        }
    }

    pub fn output_bytes(&self) -> usize {
        self.rows * self.columns * self.element.bytes() as usize
    }

    /// The work of one launch, and the unit of that per second.
    pub fn work(&self) -> (f64, &'static str) {
        match self.depth() {
            Some(depth) => (2e-12 * (self.rows * self.columns * depth) as f64, "TFLOP/s"),
            None => (2e-9 * self.output_bytes() as f64, "GB/s"),
        }
    }

    /// A guess that is good enough to size a graph by.
    pub fn rough_seconds(&self) -> f64 {
        self.work().0 / if self.depth().is_some() { 750.0 } else { 3000.0 }
    }

    pub fn tolerance(&self) -> Tolerance {
        let rounding = if self.element == Dtype::Bf16 { 1.0 / 240.0 } else { 1e-4 };
        match (self.job, self.depth()) {
            (Job::Transpose, _) => Tolerance { relative: 0.0, absolute: 0.0 },
            (_, None) => Tolerance { relative: rounding, absolute: 0.0 },
            // The sums are near the root of the depth, and the tensor cores truncate as they add.
            (_, Some(depth)) => Tolerance { relative: rounding, absolute: (depth as f64).sqrt() / 2048.0 },
        }
    }

    /// The results in `columns` of a row. Without `epilogue` they are those of the peer's plain product.
    pub fn expected(&self, data: &Data, row: usize, columns: &[usize], epilogue: bool) -> Vec<f64> {
        let line = |input, first: usize, len: usize| data.values(self.element, input, first).take(len);
        let at = |input, index: usize| data.value(self.element, input, index);
        let x = |column: usize| at(Input::X, row * self.columns + column);
        let row_sum = |term: fn(f64) -> f64| line(Input::X, row * self.columns, self.columns).map(term).sum::<f64>();
        let dot = |terms: &[f64], column: usize| -> f64 {
            terms
                .iter()
                .zip(line(Input::Weights, column * terms.len(), terms.len()))
                .map(|(x, weight)| x * weight)
                .sum()
        };
        let each = |result: &dyn Fn(usize) -> f64| columns.iter().map(|&column| result(column)).collect();
        match self.job {
            Job::Softmax => {
                let total = row_sum(f64::exp);
                each(&|column| x(column).exp() / total)
            }
            Job::RmsNorm => {
                let root = (row_sum(|x| x * x) / self.columns as f64 + f64::from(rms_norm::EPSILON)).sqrt();
                each(&|column| x(column) / root * at(Input::Weights, column))
            }
            Job::Transpose => each(&|column| at(Input::X, column * self.rows + row)),
            Job::Linear { depth, activation } => {
                let terms: Vec<_> = line(Input::X, row * depth, depth).collect();
                let finish = |sum: f64, column| activation.of(sum + data.value(Dtype::F32, Input::Bias, column));
                each(&|column| if epilogue { finish(dot(&terms, column), column) } else { dot(&terms, column) })
            }
            Job::Convolution(Images { height, width, channels, .. }) => {
                let (x, y, image) = (row % width, row / width % height, row / width / height);
                let neighbour =
                    |at: usize, step: usize, extent: usize| (at + step).checked_sub(1).filter(|&at| at < extent);
                let term = |index: usize| {
                    let (channel, tap) = (index % channels, index / channels);
                    let pixel =
                        (image * height + neighbour(y, tap / 3, height)?) * width + neighbour(x, tap % 3, width)?;
                    Some(at(Input::X, pixel * channels + channel))
                };
                let patch: Vec<_> = (0..9 * channels).map(|index| term(index).unwrap_or(0.0)).collect();
                each(&|column| dot(&patch, column))
            }
        }
    }
}

impl Activation {
    fn name(self) -> &'static str {
        match self {
            Self::LeakyRelu => "leaky_relu",
            Self::GeluTanh => "gelu_tanh",
            Self::GeluApprox => "gelu_approx",
        }
    }

    fn of(self, x: f64) -> f64 {
        match self {
            Self::LeakyRelu => x.max(f64::from(gemm::LEAK) * x),
            Self::GeluTanh | Self::GeluApprox => {
                x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh()) / 2.0
            }
        }
    }
}
