//! From a choice to its launches and its workspace. Only addresses and factors are left to fill in.

use std::sync::Arc;

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::Boxes;
use layout_kernel::cuda::runtime::MapShape;

use super::kernels::{Kernel, Kernels, Recipe};
use crate::cuda::Dtype;
use crate::cuda::kernel::emit::{FINISH_THREADS, Repack};
use crate::cuda::kernel::spec::{Exit, Formula, Operands, Target};
use crate::cuda::select::batch::{Batch, batch_of, extents, strides, transposed};
use crate::cuda::select::choice::Choice;
use crate::cuda::select::matrix::{CACHE_LINE, ceil_div, in_vectors, padded, round_up};
use crate::cuda::select::problem::{MATRICES, Operand, Product, SCALES};
use crate::{Error, Tiling};

/// Where a launch finds a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    /// The caller's, with this number.
    Given(usize),
    /// This many bytes into the workspace.
    Workspace(i64),
}

type Placed = (Place, Batch);

#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) blocks: i64,
    pub(crate) matrices: [Option<Placed>; MATRICES],
    /// Of the first two or three matrices, for Hopper's kernels.
    pub(crate) maps: Vec<MapShape>,
    /// M, N, K, the batch and the parts of K.
    pub(crate) sizes: [i64; 5],
    /// Alpha, where it is not the caller's.
    pub(crate) alpha: Option<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub(crate) launches: Vec<Launch>,
    /// The bytes of the workspace in use, after its start has been aligned.
    used: i64,
    /// Whether the kernels compute the transpose of C.
    transposed: bool,
    /// Whether it was found by timing.
    pub(crate) tuned: bool,
}

fn given(operand: &Operand) -> Placed {
    (Place::Given(operand.given), operand.layout)
}

fn map_of(matrices: Batch, boxes: &Boxes, element: Dtype) -> MapShape {
    MapShape::new(extents(matrices), strides(matrices), boxes, element)
}

/// A launch's matrices.
fn arguments(operands: [Option<Placed>; 3], terms: [Option<Operand>; 4]) -> [Option<Placed>; MATRICES] {
    std::array::from_fn(
        |index| if index < SCALES { operands[index] } else { terms[index - SCALES].as_ref().map(given) },
    )
}

impl Schedule {
    /// For a product with nothing to sum, or nothing to write.
    pub(crate) fn without_sums(product: &Product, kernels: &Kernels) -> Result<Self, Error> {
        let ([m, n, _, count], mut schedule) = (product.sizes, Self::default());
        if m > 0 && n > 0 && count > 0 {
            let [_, _, bias, residual] = product.terms;
            schedule.finish(&Product { terms: [None, None, bias, residual], ..*product }, None, kernels)?;
        }
        Ok(schedule)
    }

    pub(crate) fn new(choice: &Choice, kernels: &Kernels) -> Result<Self, Error> {
        let (product, design) = (&choice.product, &choice.variant.design);
        let mut schedule = Self { transposed: product.is_transposed(), ..Self::default() };
        let [a, b] = [schedule.readable(choice, 0, kernels)?, schedule.readable(choice, 1, kernels)?];
        let ([m, n, k, count], splits, output) = (choice.sizes(), choice.splits, choice.variant.formula.output);
        let (c, terms) = if splits > 1 {
            // Vectors that reach past N are stored whole, in the padding.
            let (layout, bytes) = padded([m, round_up(n, per_vector(output)), count * splits], 1, output)?;
            ((schedule.reserve(bytes), layout), [None; 4])
        } else {
            (given(&product.operands[2]), product.terms)
        };

        let kernel = kernels.get(Recipe::Product(choice.variant))?;
        let (spec, mut maps) = (kernel.spec.as_ref().expect("a product has layouts"), Vec::new());
        if let Operands::Tma(operands) = &spec.operands {
            maps.extend(
                [a, b].iter().zip(operands).map(|(matrix, operand)| map_of(matrix.1, &operand.boxes, design.input)),
            );
        }
        if let Some(Exit::Tma(boxes)) = spec.staging.as_ref().map(|staging| &staging.exit) {
            maps.push(map_of(in_vectors(c.1, boxes.inner_mode, output).expect("C is in vectors"), boxes, output));
        }
        let blocks = choice.blocks(kernel.loaded.resident_blocks());
        let (matrices, alpha) = (arguments([a, b, c].map(Some), terms), (splits > 1).then_some(1.0));
        schedule.launches.push(Launch { kernel, blocks, matrices, maps, sizes: [m, n, k, count, splits], alpha });
        if splits > 1 {
            schedule.finish(product, Some((c, splits)), kernels)?;
        }
        Ok(schedule)
    }

    pub(crate) fn workspace_bytes(&self) -> usize {
        if self.used > 0 { (self.used + CACHE_LINE) as usize } else { 0 }
    }

    pub(crate) fn tiling(&self) -> Tiling {
        let main = self.launches.iter().find_map(|launch| Some((launch.kernel.spec.as_ref()?, launch.sizes[4])));
        main.map_or(Tiling(Vec::new()), |(spec, splits)| {
            let mut tiling = spec.tiling();
            tiling.0.extend(self.transposed.then(|| ("computes", "the transpose of C".into())));
            tiling.0.extend((splits > 1).then(|| ("parts of K", splits.to_string())));
            tiling
        })
    }

    fn reserve(&mut self, bytes: i64) -> Place {
        let start = self.used;
        self.used += round_up(bytes, CACHE_LINE);
        Place::Workspace(start)
    }

    /// A or B as the main kernel reads it, after a copy if it needs one.
    fn readable(&mut self, choice: &Choice, index: usize, kernels: &Kernels) -> Result<Placed, Error> {
        let (operand, inner) = (&choice.product.operands[index], choice.variant.majors[index].mode());
        if !choice.repacked[index] {
            return Ok((Place::Given(operand.given), operand.in_vectors(inner).expect("the choice found it so")));
        }
        let shape = choice.distinct(index);
        let (layout, bytes) = padded(shape, inner, operand.element)?;
        let place = self.reserve(bytes);
        let [from, to] = [batch_of(shape, strides(operand.layout))?, layout]
            .map(|batch| if inner == 1 { batch } else { transposed(batch) });
        let repack = Repack { element_bytes: operand.element.bytes(), along_rows: strides(from)[1] == 1 };
        let ([m, n, count], [rows, columns]) = (extents(to), repack.tile());
        self.launches.push(Launch {
            kernel: kernels.get(Recipe::Repack(repack))?,
            blocks: ceil_div(m, rows) * ceil_div(n, columns) * count,
            matrices: arguments([Some((Place::Given(operand.given), from)), None, Some((place, to))], [None; 4]),
            maps: Vec::new(),
            sizes: [m, n, 0, count, 1],
            alpha: None,
        });
        Ok((place, in_vectors(layout, inner, operand.element).expect("it was padded to be so")))
    }

    /// Makes C from the parts of its sums, if there are any.
    fn finish(&mut self, product: &Product, parts: Option<(Placed, i64)>, kernels: &Kernels) -> Result<(), Error> {
        let ([m, n, _, count], [a, _, c]) = (product.sizes, &product.operands);
        let kernel =
            kernels.get(Recipe::Finish(a.element, Formula { target: Target::Strided, ..product.formula() }))?;
        self.launches.push(Launch {
            blocks: ceil_div(extents(c.layout).iter().product(), FINISH_THREADS).min(kernel.loaded.resident_blocks()),
            kernel,
            matrices: arguments([parts.map(|(matrix, _)| matrix), None, Some(given(c))], product.terms),
            maps: Vec::new(),
            sizes: [m, n, 0, count, parts.map_or(0, |(_, splits)| splits)],
            alpha: parts.is_none().then_some(0.0),
        });
        Ok(())
    }
}
