//! From a choice to its launches and its workspace. Only addresses, alpha and beta are left to fill in.

use std::sync::Arc;

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::MmaInput;
use layout_kernel::cuda::major::consecutive_mode;
use layout_kernel::cuda::runtime::MapShape;

use super::kernels::{Kernel, KernelKey, Kernels};
use crate::cuda::Dtype;
use crate::cuda::kernel::entry::LeafUse;
use crate::cuda::kernel::repack::Repack;
use crate::cuda::kernel::source::Map;
use crate::cuda::kernel::spec::{Access, BlockScale, Finish};
use crate::cuda::select::alignment::{CACHE_LINE, Padded, ceil_div, in_vectors, padded, round_up};
use crate::cuda::select::batch::{Batch, COLUMNS, ROWS, batch_of, extents, strides, transposed};
use crate::cuda::select::checked::CheckedProblem;
use crate::cuda::select::choice::{Choice, MAX_BLOCKS};
use crate::cuda::select::nest::Nest;
use crate::cuda::select::problem::{Operand, Problem};
use crate::cuda::select::role::{ByRole, Role};
use crate::cuda::select::start;
use crate::problem::Sizes;
use crate::{Error, Tiling};

/// Where a launch finds the first element of a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    /// In the caller's matrix with this role.
    Caller(Role),
    /// This many bytes into the workspace.
    Workspace(i64),
}

/// A matrix that a kernel is given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MatrixArgument {
    pub(crate) address: Address,
    pub(crate) layout: Batch,
    pub(crate) nest: Option<Nest>,
}

impl From<Operand> for MatrixArgument {
    fn from(operand: Operand) -> Self {
        Self { address: Address::Caller(operand.role), layout: operand.layout, nest: operand.nest }
    }
}

/// A tensor map that a kernel is given.
#[derive(Debug)]
pub(crate) struct MapArgument {
    /// The role that the mapped matrix has for the kernel.
    pub(crate) role: Role,
    pub(crate) shape: MapShape,
}

/// One kernel with its arguments.
#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) blocks: i64,
    /// By the role that each has for this kernel.
    pub(crate) matrices: ByRole<Option<MatrixArgument>>,
    /// In the order of the kernel's parameters.
    pub(crate) maps: Vec<MapArgument>,
    /// The integers of its nested operands.
    pub(crate) leaves: Vec<i64>,
    pub(crate) sizes: Sizes<i64>,
    /// The number of parts of K. It is 0 for an epilogue that has no product to read.
    pub(crate) splits: i64,
    /// Replaces the caller's alpha: 1 for the parts of a split K, and 0 if nothing is multiplied.
    pub(crate) alpha: Option<f64>,
}

/// The launches that compute one problem, in their order.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub(crate) launches: Vec<Launch>,
    /// The bytes of the workspace in use, after its start has been aligned.
    reserved_bytes: i64,
    /// Whether the kernels compute the transpose of C.
    is_transposed: bool,
    /// Whether it was found by timing.
    pub(crate) is_tuned: bool,
}

/// The results of the parts of a split K, as one batch in the workspace.
#[derive(Clone, Copy)]
struct PartialResults {
    matrices: MatrixArgument,
    splits: i64,
}

/// C and the matrices that the epilogue reads.
fn epilogue_matrices(problem: &Problem) -> ByRole<Option<MatrixArgument>> {
    ByRole::from_fn(|role| match role {
        Role::A | Role::B => None,
        _ => problem.matrix(role).map(MatrixArgument::from),
    })
}

/// The tensor map of a matrix with this layout.
fn tensor_map(Map { purpose, boxes }: &Map, layout: Batch) -> MapArgument {
    let layout =
        in_vectors(layout, boxes.inner_mode, purpose.element).expect("TMA moves only matrices that are in vectors");
    let shape = MapShape::new(extents(layout), strides(layout), boxes, purpose.element);
    MapArgument { role: purpose.role, shape: if purpose.is_edge { shape.for_last_box() } else { shape } }
}

fn leaves(kernel: &Kernel, matrices: &ByRole<Option<MatrixArgument>>) -> Vec<i64> {
    let integer = |&LeafUse { role, mode, leaf, is_extent }: &LeafUse| {
        let leaf = matrices[role].and_then(|matrix| matrix.nest).expect("the operand is nested").mode(mode)[leaf];
        if is_extent { leaf.extent } else { leaf.stride }
    };
    kernel.leaves.iter().map(integer).collect()
}

impl Schedule {
    /// For a problem with nothing to multiply. Only its epilogue runs, if C has any elements.
    pub(crate) fn without_product(checked: &CheckedProblem, kernels: &Kernels) -> Result<Self, Error> {
        let mut schedule = Self::default();
        if !checked.is_empty() {
            // Scales are part of A and B, so they are not read either.
            let mut unscaled = *checked;
            unscaled.problem.extras.a_scale = None;
            unscaled.problem.extras.b_scale = None;
            schedule.push_finish(&unscaled, None, kernels)?;
        }
        Ok(schedule)
    }

    /// Compiles the kernels of a choice: the copies of A and B if it has any, the product, and the sum of a split K.
    pub(crate) fn new(choice: &Choice, kernels: &Kernels) -> Result<Self, Error> {
        let problem = &choice.checked.problem;
        let mut schedule = Self { is_transposed: problem.is_transposed, ..Self::default() };
        let a = schedule.readable_input(choice, MmaInput::A, kernels)?;
        let b = schedule.readable_input(choice, MmaInput::B, kernels)?;
        let partial = (choice.splits > 1).then(|| schedule.reserve_partial_results(choice)).transpose()?;

        // With a split K, the main kernel stores plain accumulators, and the kernel that adds them runs the epilogue.
        let c = partial.map_or(problem.c.into(), |partial| partial.matrices);
        let mut matrices = if partial.is_some() { ByRole::default() } else { epilogue_matrices(problem) };
        matrices[Role::A] = Some(a);
        matrices[Role::B] = Some(b);
        matrices[Role::C] = Some(c);
        matrices[Role::WeightScales] = problem.matrix(Role::WeightScales).map(MatrixArgument::from);
        for (input, role) in [(MmaInput::A, Role::AScale), (MmaInput::B, Role::BScale)] {
            if let Some(scale) = choice.checked.block_scale(input) {
                let is_in_lines = choice.variant.block_scales[input] == Some(BlockScale::OfRows(Access::Lines));
                let layout = scale.in_vectors(ROWS).filter(|_| is_in_lines).unwrap_or(scale.layout);
                matrices[role] = Some(MatrixArgument { layout, ..scale.into() });
            }
        }
        let kernel =
            kernels.get(KernelKey::Product { variant: choice.variant, starts_late: start::must_be_late(choice) })?;
        schedule.launches.push(Launch {
            blocks: choice.blocks(kernel.loaded.resident_blocks()),
            maps: kernel
                .maps
                .iter()
                .map(|map| tensor_map(map, matrices[map.purpose.role].expect("the kernel has it").layout))
                .collect(),
            leaves: leaves(&kernel, &matrices),
            kernel,
            matrices,
            sizes: choice.sizes(),
            splits: choice.splits,
            alpha: partial.is_some().then_some(1.0),
        });
        if partial.is_some() {
            schedule.push_finish(&choice.checked, partial, kernels)?;
        }
        Ok(schedule)
    }

    /// The size of the workspace, with room to align its start.
    pub(crate) fn workspace_bytes(&self) -> usize {
        if self.reserved_bytes > 0 { (self.reserved_bytes + CACHE_LINE) as usize } else { 0 }
    }

    pub(crate) fn tiling(&self) -> Tiling {
        let main = self.launches.iter().find_map(|launch| Some((launch.kernel.tiling.clone()?, launch.splits)));
        main.map_or(Tiling(Vec::new()), |(mut tiling, splits)| {
            tiling.0.extend(self.is_transposed.then(|| ("computes", "the transpose of C".into())));
            tiling.0.extend((splits > 1).then(|| ("parts of K", splits.to_string())));
            tiling
        })
    }

    /// Takes room in the workspace, from the start of a cache line.
    fn reserve(&mut self, Padded { layout, bytes }: Padded) -> MatrixArgument {
        let address = Address::Workspace(self.reserved_bytes);
        self.reserved_bytes += round_up(bytes, CACHE_LINE);
        MatrixArgument { address, layout, nest: None }
    }

    /// Takes room for one matrix of accumulators for each part of K and each product of the batch.
    fn reserve_partial_results(&mut self, choice: &Choice) -> Result<PartialResults, Error> {
        let Sizes { m, n, batch, .. } = choice.sizes();
        let element = choice.variant.formula.output;
        // Vectors that reach past N are stored whole, in the padding.
        let extents = [m, round_up(n, per_vector(element)), batch * choice.splits];
        Ok(PartialResults { matrices: self.reserve(padded(extents, COLUMNS, element)?), splits: choice.splits })
    }

    /// A or B as the main kernel reads it. If it needs a copy, this adds the launch that makes it.
    fn readable_input(&mut self, choice: &Choice, input: MmaInput, kernels: &Kernels) -> Result<MatrixArgument, Error> {
        let operand = choice.checked.inputs()[input];
        let inner = consecutive_mode(choice.variant.majors[input]);
        if let (MmaInput::B, Some(nibbles)) = (input, choice.variant.nibbles) {
            let layout = nibbles.words_layout(extents(choice.checked.problem.b.layout));
            return Ok(MatrixArgument { layout, ..operand.into() });
        }
        if choice.variant.accesses[input] != Access::Lines {
            return Ok(operand.into());
        }
        if !choice.repacked[input] {
            let layout = operand.in_vectors(inner).expect("the choice found it readable");
            return Ok(MatrixArgument { layout, ..operand.into() });
        }
        let extents = choice.stored_extents(input);
        let source = MatrixArgument { layout: batch_of(extents, strides(operand.layout))?, ..operand.into() };
        let copy = self.reserve(padded(extents, inner, operand.element)?);
        // The copying kernel writes a row-major matrix, so for a column-major copy it is given both transposes.
        let [from, to] = [source, copy].map(|matrix| match inner {
            COLUMNS => matrix,
            _ => MatrixArgument { layout: transposed(matrix.layout), ..matrix },
        });
        self.push_repack(from, to, operand.element, kernels)?;
        let layout = in_vectors(copy.layout, inner, operand.element).expect("it was padded to be so");
        Ok(MatrixArgument { layout, ..copy })
    }

    /// Adds the launch that copies `from` to the row-major `to`. The kernel takes them as its A and its C.
    fn push_repack(
        &mut self,
        from: MatrixArgument,
        to: MatrixArgument,
        element: Dtype,
        kernels: &Kernels,
    ) -> Result<(), Error> {
        let repack = Repack { element_bytes: element.bytes(), along_rows: strides(from.layout)[COLUMNS] == 1 };
        let [m, n, batch] = extents(to.layout);
        let tile = repack.tile();
        let mut matrices = ByRole::default();
        matrices[Role::A] = Some(from);
        matrices[Role::C] = Some(to);
        self.launches.push(Launch {
            kernel: kernels.get(KernelKey::Repack(repack))?,
            blocks: ceil_div(m, tile.m) * ceil_div(n, tile.n) * batch,
            matrices,
            maps: Vec::new(),
            leaves: Vec::new(),
            sizes: Sizes { m, n, k: 0, batch },
            splits: 1,
            alpha: None,
        });
        Ok(())
    }

    /// Adds the launch that sums the partial results, if there are any, and runs the epilogue. It takes them as its A.
    fn push_finish(
        &mut self,
        checked: &CheckedProblem,
        partial: Option<PartialResults>,
        kernels: &Kernels,
    ) -> Result<(), Error> {
        let problem = &checked.problem;
        let finish = Finish::new(problem.a.element, checked.formula(), checked.sizes);
        let kernel = kernels.get(KernelKey::Finish(finish))?;
        let [m, n, batch] = extents(problem.c.layout);
        let tiles = (ceil_div(m, finish.tile().m) * ceil_div(n, finish.tile().n)).saturating_mul(batch);
        if tiles > MAX_BLOCKS {
            return Err(Error::Unsupported(format!("the product has more tiles than the limit of {MAX_BLOCKS}")));
        }
        let mut matrices = epilogue_matrices(problem);
        matrices[Role::A] = partial.map(|partial| partial.matrices);
        self.launches.push(Launch {
            blocks: tiles.min(kernel.loaded.resident_blocks()),
            leaves: leaves(&kernel, &matrices),
            kernel,
            matrices,
            maps: Vec::new(),
            sizes: Sizes { k: 0, ..checked.sizes },
            splits: partial.map_or(0, |partial| partial.splits),
            alpha: partial.is_none().then_some(0.0),
        });
        Ok(())
    }
}
