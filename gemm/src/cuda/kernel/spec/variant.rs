//! What tells one compiled kernel from another.

use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::{BackEnd, Design};

/// The dimension of A or B whose elements are consecutive. See [`Source`](crate::cuda::Source) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Major {
    /// A is row-major, or B is column-major.
    K,
    /// M for A, and N for B.
    Mn,
}

/// What a kernel knows of a stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Zero,
    One,
    Any,
}

/// A matrix that the epilogue reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub(crate) element: Dtype,
    /// Between rows, and between columns.
    pub(crate) steps: [Step; 2],
}

/// What a kernel knows of C's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    /// Each row is made of whole, aligned vectors of 16 bytes.
    Vectors,
    /// The elements of a row are consecutive.
    Rows,
    /// Each column is made of such vectors.
    Columns,
    Strided,
}

/// How a sum becomes an element of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Formula {
    pub(crate) output: Dtype,
    pub(crate) target: Target,
    /// Whether beta is not 0.
    pub(crate) reads_c: bool,
    /// Of A and of B.
    pub(crate) scales: [Option<Term>; 2],
    pub(crate) bias: Option<Term>,
    pub(crate) activation: Activation,
    /// Whether B has twice C's columns: gates, and then the values that they multiply.
    pub(crate) gated: bool,
    pub(crate) residual: Option<Term>,
    /// Whether C's rows fall into groups, each with its own B.
    pub(crate) grouped: bool,
}

impl Formula {
    /// `C = alpha * sum`.
    pub(crate) fn plain(output: Dtype, target: Target) -> Self {
        let (scales, activation) = ([None; 2], Activation::Identity);
        let (reads_c, gated, grouped) = (false, false, false);
        Self { output, target, reads_c, scales, bias: None, activation, gated, residual: None, grouped }
    }

    /// Whether the epilogue loads anything.
    pub(crate) fn reads_terms(&self) -> bool {
        self.reads_c || self.scales.into_iter().chain([self.bias, self.residual]).any(|term| term.is_some())
    }

    fn is_in_vectors(&self) -> bool {
        matches!(self.target, Target::Vectors | Target::Columns)
    }

    /// Whether each result takes a few instructions and no address of its own.
    pub(crate) fn is_short(&self) -> bool {
        let matrix = [self.bias, self.residual].into_iter().flatten().any(|term| !term.steps.contains(&Step::Zero));
        self.is_in_vectors() && !self.reads_c && !matrix && self.activation != Activation::Gelu
    }

    /// The columns of B for each column of C.
    pub(crate) fn halves(&self) -> i64 {
        1 + i64::from(self.gated)
    }
}

/// What a kernel knows of the sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sizes {
    Any,
    /// They are multiples of the tile's.
    Whole,
    /// M, N, K, the batch, and the parts that K is split into.
    Fixed([i64; 5]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) design: Design,
    /// The compute capability that the source needs, times ten.
    pub(crate) capability: u32,
    /// Of A and of B.
    pub(crate) majors: [Major; 2],
    pub(crate) formula: Formula,
    /// Whether the tensor cores sum only one stage (`wgmma`) or one instruction (`mma.sync`) at a time, and those sums are
    /// added in f32. Their own accumulators keep too few bits of a sum of FP8 products.
    pub(crate) promoted: bool,
    pub(crate) sizes: Sizes,
}

impl Variant {
    /// The rows and columns of C that a cluster computes, and the depth that it takes at a time.
    pub(crate) fn reach(&self) -> [i64; 3] {
        let [rows, columns, depth] = self.design.cluster_tile();
        [rows, columns / self.formula.halves(), depth]
    }

    /// TMA clips a store at the matrix's edge, to 16 bytes, but knows nothing of groups.
    pub(crate) fn stores_by_tma(&self) -> bool {
        self.design.back_end == BackEnd::Wgmma && self.formula.is_in_vectors() && !self.formula.grouped
    }

    /// The registers in which a thread can keep results until the next tile is under way. Without a second team, the tensor
    /// cores would stand still while its warp waited for staging buffers to empty.
    pub(crate) fn registers_for_deferring(&self) -> i64 {
        let (design, formula) = (&self.design, &self.formula);
        let pauses = self.stores_by_tma() && design.teams == 1 && design.cluster[2] == 1 && design.consumers() == 2;
        let has_room = formula.is_short() && !formula.reads_terms() && !self.promoted;
        if pauses && has_room { design.max_sums() - design.sums_per_thread() } else { 0 }
    }

    /// Whether tiles may hang over the edge in M, N and K.
    pub(crate) fn masks(&self) -> [bool; 3] {
        let [rows, columns, depth] = self.reach();
        let [down, across, deep] = match self.sizes {
            Sizes::Any => [true; 3],
            Sizes::Whole => [false; 3],
            Sizes::Fixed([m, n, k, _, splits]) => [m % rows != 0, n % columns != 0, k % (depth * splits) != 0],
        };
        [down || self.formula.grouped, across, deep]
    }
}

impl Design {
    /// The rows of operand 0 (A) or 1 (B) that follow one another both in the tile and in the matrix.
    pub(crate) fn run(&self, operand: usize, gated: bool) -> i64 {
        match (operand, self.back_end) {
            (1, _) if gated => self.part()[1] / 2,
            (1, BackEnd::Wgmma) => self.part()[1],
            _ => self.tile[operand],
        }
    }

    /// Whether the kernel can read an operand whose rows are consecutive. It can always read one that is K-major.
    pub(crate) fn reads_rows(&self, operand: usize, gated: bool) -> bool {
        match (self.back_end, self.input.bytes()) {
            (BackEnd::Simt, _) | (BackEnd::Mma, 2 | 8) => true,
            // A line must fill the narrowest swizzle, and each block that shares the operand must load eight of them.
            (BackEnd::Wgmma, 2) => {
                self.run(operand, gated) % 16 == 0 && self.tile[2] % (8 * self.cluster[1 - operand]) == 0
            }
            // Only 16-bit elements can be transposed on their way to the tensor cores.
            _ => false,
        }
    }

    /// Whether the kernel can transpose results on their way out, as `stmatrix` does for 16 bits. Narrow tiles gain nothing.
    pub(crate) fn stores_columns(&self, formula: &Formula) -> bool {
        let columns = self.part()[1] / formula.halves();
        self.back_end == BackEnd::Wgmma
            && formula.output.bytes() == 2
            && !formula.grouped
            && columns > 64
            && columns % 16 == 0
    }

    /// Whether a thread has room beside its sums for any epilogue.
    pub(crate) fn has_spare_registers(&self) -> bool {
        self.sums_per_thread() <= if self.back_end == BackEnd::Wgmma && self.consumers() == 3 { 64 } else { 128 }
    }

    /// Whether the epilogue fits in the registers. The largest tiles have room only for a short one, and a bias at most.
    pub(crate) fn has_room_for(&self, formula: &Formula) -> bool {
        let terms = formula.scales != [None; 2]
            || formula.residual.is_some()
            || formula.bias.is_some() && (self.input == Dtype::I8 || formula.target == Target::Columns);
        self.has_spare_registers() || formula.is_short() && !terms
    }

    /// Whether `mma.sync`'s partial sums of FP8 fit in the registers. `wgmma`'s are an [`obstacle`](Self::obstacle) if not.
    pub(crate) fn has_room_to_promote(&self) -> bool {
        self.back_end != BackEnd::Mma || 2 * self.sums_per_thread() <= self.max_sums()
    }

    /// Why the plan cannot serve a product with these two features, if it cannot.
    pub(crate) fn obstacle(&self, gated: bool, promoted: bool) -> Option<String> {
        let [_, width] = self.part();
        let least = match self.back_end {
            BackEnd::Wgmma => 16 * self.cluster[0],
            BackEnd::Mma => 16,
            BackEnd::Simt => 64,
        };
        let (sums, most) = (self.sums_per_thread() + width / 2, self.max_sums());
        if gated && width % least != 0 {
            Some(format!("a gated product needs a multiple of {least} columns a warp or warpgroup, not {width}"))
        } else if promoted && self.back_end == BackEnd::Wgmma && sums > most {
            Some(format!("summing FP8 in f32 needs {sums} sums a thread, past the limit of {most}"))
        } else {
            None
        }
    }
}
