//! The buffers that all cases share, and the check of an output against values that the host computes in f64.

use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use layout_benchmarks::normal;
use layout_kernel::Dtype;
use layout_kernel::prelude::bf16;

use crate::case::{Case, Tolerance};
use crate::method::{PERIOD, Replay, repeated};

/// The most bytes of any operand.
pub const OPERAND_BYTES: usize = 256 << 20;
/// The rows of an output whose values are checked, and of a product also the columns in each.
const SAMPLED_ROWS: usize = 24;
const SAMPLED_COLUMNS: usize = 64;
/// Bytes of this value make a NaN in both types.
const POISON: u8 = 0xff;

#[derive(Clone, Copy)]
pub enum Input {
    X,
    Weights,
    Bias,
}

/// The device addresses of a case's operands.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub y: u64,
    pub x: u64,
    pub weights: u64,
    /// It holds `f32`.
    pub bias: u64,
}

pub struct Data {
    stream: Arc<CudaStream>,
    /// One period of the inputs. Those of bf16 are these, rounded.
    period: Vec<f32>,
    /// Each has all the [`Input`]s, one after another.
    singles: CudaSlice<f32>,
    halves: CudaSlice<bf16>,
    output: CudaSlice<u8>,
}

/// Some results of each of some rows, as (row, columns, values).
pub struct Samples(Vec<(usize, Vec<usize>, Vec<f64>)>);

fn start(element: Dtype, input: Input) -> usize {
    input as usize * OPERAND_BYTES / element.bytes() as usize
}

fn decode(element: Dtype, bytes: &[u8]) -> f32 {
    match *bytes {
        [low, high] if element == Dtype::Bf16 => bf16::from_le_bytes([low, high]).into(),
        _ => f32::from_le_bytes(bytes.try_into().expect("the other type is f32")),
    }
}

impl Data {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let period: Vec<_> = normal(PERIOD, 1).collect();
        let rounded: Vec<_> = period.iter().copied().map(bf16::from_f32).collect();
        Ok(Self {
            stream: stream.clone(),
            singles: repeated(stream, &period, 3 * OPERAND_BYTES / size_of::<f32>())?,
            halves: repeated(stream, &rounded, 3 * OPERAND_BYTES / size_of::<bf16>())?,
            output: stream.alloc_zeros(OPERAND_BYTES)?,
            period,
        })
    }

    pub fn addresses(&self, element: Dtype) -> Addresses {
        let address = |element: Dtype, input: Input| {
            let (singles, halves) = (self.singles.device_ptr(&self.stream).0, self.halves.device_ptr(&self.stream).0);
            (if element == Dtype::Bf16 { halves } else { singles }) + (input as usize * OPERAND_BYTES) as u64
        };
        Addresses {
            y: self.output.device_ptr(&self.stream).0,
            x: address(element, Input::X),
            weights: address(element, Input::Weights),
            bias: address(Dtype::F32, Input::Bias),
        }
    }

    pub fn value(&self, element: Dtype, input: Input, index: usize) -> f64 {
        let value = self.period[(start(element, input) + index) % PERIOD];
        if element == Dtype::Bf16 { bf16::from_f32(value).into() } else { value.into() }
    }

    /// An input's elements, from the one with the index `first` on.
    pub fn values(&self, element: Dtype, input: Input, first: usize) -> impl Iterator<Item = f64> {
        (first..).map(move |index| self.value(element, input, index))
    }

    /// The samples are spread evenly, and include the first and the last row and column.
    pub fn samples(&self, case: &Case, epilogue: bool) -> Samples {
        let spread = |count: usize, extent: usize| (0..count).map(move |number| number * (extent - 1) / (count - 1));
        let sampled_columns = if case.depth().is_some() { SAMPLED_COLUMNS } else { case.columns };
        let sample = |(number, row): (usize, usize)| {
            let columns: Vec<_> =
                spread(sampled_columns, case.columns).map(|column| (column + number) % case.columns).collect();
            let values = case.expected(self, row, &columns, epilogue);
            (row, columns, values)
        };
        Samples(spread(SAMPLED_ROWS, case.rows).enumerate().map(sample).collect())
    }

    /// Runs `replay` on an output of NaNs, and compares the samples.
    pub fn verify(&self, case: &Case, replay: &mut Replay<'_>, samples: &Samples, tolerance: Tolerance) -> Result<()> {
        let y = self.addresses(case.element).y;
        // SAFETY: the bytes are those of the output, which only this stream uses.
        unsafe { cudarc::driver::result::memset_d8_async(y, POISON, OPERAND_BYTES, self.stream.cu_stream()) }?;
        replay()?;
        let bytes = case.element.bytes() as usize;
        for (row, columns, values) in &samples.0 {
            let found = self.download(row * case.columns * bytes, case.columns * bytes)?;
            for (column, expected) in columns.iter().zip(values) {
                let found = f64::from(decode(case.element, &found[column * bytes..][..bytes]));
                ensure!(
                    (found - expected).abs() <= tolerance.relative * expected.abs() + tolerance.absolute,
                    "WRONG: ({row}, {column}) is {found}, and should be {expected}"
                );
            }
        }
        Ok(())
    }

    /// After [`verify`](Self::verify), checks that every result was written, and is a number.
    pub fn check_whole(&self, case: &Case) -> Result<()> {
        let found = self.download(0, case.output_bytes())?;
        let results = found.chunks_exact(case.element.bytes() as usize);
        let missing = results.filter(|bytes| !decode(case.element, bytes).is_finite()).count();
        ensure!(missing == 0, "WRONG: {missing} results are missing or not finite");
        Ok(())
    }

    fn download(&self, first: usize, bytes: usize) -> Result<Vec<u8>> {
        let found = self.stream.clone_dtoh(&self.output.slice(first..first + bytes))?;
        self.stream.synchronize()?;
        Ok(found)
    }
}
