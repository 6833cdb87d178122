//! One thread's copies of A or B to shared memory, and its loads of their fragments.
//!
//! A thread keeps only the addresses of its first copy and its first load. Every other one lies at a distance that is the
//! same for all threads, which the compiler folds into the instruction.

use layout_kernel::cuda::emit::headers::builtin::thread_index;
use layout_kernel::cuda::emit::headers::functions::{Ring, address_of, shared_memory};
use layout_kernel::cuda::emit::headers::warps::{
    copy_async, ldmatrix, ldmatrix_transposed, load_vector, round_to_tf32,
};
use layout_kernel::cuda::emit::indexing::{Coordinate, SwizzledOffset, dot, offset, swizzled_offset};
use layout_kernel::cuda::emit::mma::{fragment_register, fragment_registers};
use layout_kernel::cuda::emit::{Expr, Type, Writer};
use layout_kernel::cuda::lower::{MmaInput, WarpCopy};
use layout_types::DynLayout;

use crate::cuda::kernel::emit::argument::{Argument, Position, Tile};
use crate::cuda::kernel::spec::{CpAsyncOperand, Spec, Stride};
use crate::cuda::{Dtype, Major};

/// One step's fragments load while those of the step before it are multiplied.
pub(super) const FRAGMENT_BUFFERS: i64 = 2;

pub(super) struct OperandVariables<'a> {
    spec: &'a Spec,
    input: MmaInput,
    layouts: &'a CpAsyncOperand,
    p: &'a Argument,
    /// The addresses in shared memory of this thread's first copy, and of its first load.
    copy_to: Expr,
    load_from: Expr,
    /// A pointer to the source of that copy.
    copy_from: Expr,
    /// The rows and the depth of the matrix from that source on. Each is there only if its dimension has a mask.
    rows_left: Option<Expr>,
    k_left: Option<Expr>,
    /// `[buffer][register]`.
    fragments: Expr,
}

/// Where in the matrix a copy comes from, counted from the first element of the tile's slice.
struct CopySource {
    row: Expr,
    /// The first row of the half of a gated B that the copy reads, and otherwise 0.
    half_start: Expr,
    k: Expr,
}

impl CopySource {
    fn new(layouts: &CpAsyncOperand, p: &Argument, thread: &Expr, call: &Expr) -> Self {
        let of = |layout: &DynLayout| offset(layout, (thread, 0, call));
        Self {
            row: of(&layouts.source.row),
            half_start: of(&layouts.source.half) * &p.sizes.n,
            k: of(&layouts.source_k),
        }
    }
}

impl<'a> OperandVariables<'a> {
    pub(super) fn declare(
        w: &mut Writer,
        spec: &'a Spec,
        input: MmaInput,
        layouts: &'a CpAsyncOperand,
        p: &'a Argument,
        tile: &Tile,
        [lane, warp]: [&Expr; 2],
    ) -> Self {
        let element = spec.variant.design.input;
        let masks = spec.variant.masks();
        let matrix = ["a", "b"][input];
        let named = |part: &str| format!("{matrix}_{part}");
        let CpAsyncOperand { stages, copies, loads, .. } = layouts;

        w.blank_line();
        w.comment(format_args!(
            "Where this thread's first copy of {input:?} goes to and comes from, and where its first load is."
        ));
        let in_shared =
            |offset: Expr| address_of(shared_memory()) + spec.shared.stages[input] + offset * element.bytes();
        let first_copy = swizzled_offset(stages, &copies.offsets, (thread_index(), 0, 0));
        let first_load = swizzled_offset(stages, &loads.offsets, (lane, 0, 0, warp, 0));
        let copy_to = w.variable(&named("copy_to"), &Type::U32, in_shared(first_copy));
        let load_from = w.variable(&named("load_from"), &Type::U32, in_shared(first_load));

        let source = CopySource::new(layouts, p, &thread_index(), &0.into());
        let row = w.constant(&named("row"), &Type::S32, tile.first_row(input) + source.row);
        let k = w.constant(&named("k"), &Type::S32, &tile.k + source.k);
        let strides = match spec.variant.majors[input] {
            Major::K => [Stride::Any, Stride::One],
            Major::Mn => [Stride::One, Stride::Any],
        };
        let position = Position { row: &row + source.half_start, column: k.clone() };
        let address = p.inputs[input].address(&element.into(), strides, &position, &tile.batch);
        let copy_from = w.variable(&named("copy_from"), &Type::from(element).const_pointer(), address);
        let rows_left =
            masks.rows_of(input).then(|| w.constant(&named("rows_left"), &Type::S32, p.row_end(input, tile) - row));
        let k_left = masks.k.then(|| w.variable(&named("k_left"), &Type::S32, p.sizes.k.cast(&Type::S32) - k));

        let registers = fragment_registers(element, loads.elements_per_call() * loads.calls());
        let fragments = w.uninitialised(matrix, &fragment_register(element).array(registers).array(FRAGMENT_BUFFERS));
        Self { spec, input, layouts, p, copy_to, load_from, copy_from, rows_left, k_left, fragments }
    }

    fn element(&self) -> Dtype {
        self.spec.variant.design.input
    }

    fn major(&self) -> Major {
        self.spec.variant.majors[self.input]
    }

    /// The steps of K in a stage.
    pub(super) fn steps(&self) -> i64 {
        self.layouts.loads.steps()
    }

    /// The strides of the matrix between rows, and along K. They fit in 32 bits, and saying so saves instructions.
    fn strides(&self) -> [Expr; 2] {
        let matrix = &self.p.inputs[self.input];
        let narrowed = |stride: &Expr| stride.cast(&Type::U32).cast(&Type::U64);
        match self.major() {
            Major::K => [narrowed(&matrix.row_stride), 1.into()],
            Major::Mn => [1.into(), narrowed(&matrix.column_stride)],
        }
    }

    /// The address of a thread's later access to a stage, from that of its `first`. The distance between the two is what
    /// `offsets` gives thread 0 at `coordinate`. It has no bit in common with the first offset, and a swizzle is linear in
    /// bits, so their swizzled parts combine by exclusive or.
    fn moved(&self, first: &Expr, offsets: &DynLayout, coordinate: impl Coordinate) -> Expr {
        let distance = SwizzledOffset::new(&self.layouts.stages, offsets, coordinate);
        let bytes = self.element().bytes();
        (first ^ (distance.within_period * bytes)) + distance.whole_periods * bytes
    }

    /// Starts some of this thread's copies to the current stage. `is_chosen` picks them by their numbers.
    pub(super) fn start_copies(&self, w: &mut Writer, is_chosen: impl FnOnce(&Expr) -> Expr) {
        let copies = &self.layouts.copies;
        w.unrolled("call", copies.calls(), |w, call| {
            let source = CopySource::new(self.layouts, self.p, &0.into(), &call);
            let to = self.moved(&self.copy_to, &copies.offsets, (0, 0, &call));
            let from = &self.copy_from + dot([&source.row + &source.half_start, source.k.clone()], self.strides());
            let bytes = copies.elements_per_call() * self.element().bytes();
            w.when(is_chosen(&call), |w| w.run(copy_async(bytes, to, from, self.bytes_present(&source))));
        });
    }

    /// The bytes of a copy that lie in the matrix. `source` is counted from that of the thread's first copy.
    fn bytes_present(&self, source: &CopySource) -> Expr {
        let left = |from_first: &Option<Expr>, distance: &Expr| {
            from_first.as_ref().map(|left| left - distance.cast(&Type::S32))
        };
        let rows_left = left(&self.rows_left, &source.row);
        let k_left = left(&self.k_left, &source.k);
        // The matrix may end within the copy along one dimension. Along the other, the copy is wholly in or out.
        let (along, across) = if self.major() == Major::K { (k_left, rows_left) } else { (rows_left, k_left) };
        let width = self.layouts.copies.elements_per_call();
        let elements = along.map_or(width.into(), |left| Expr::from(0).max(left.min(width)));
        let is_inside = across.map_or(true.into(), |left| left.greater_than(0));
        is_inside.select(elements * self.element().bytes(), 0)
    }

    /// Moves `address` from the stage that `ring` was at to the one that it has just advanced to.
    fn follow_ring(&self, w: &mut Writer, address: &Expr, ring: &Ring) {
        let start_of = |stage: i64| offset(&self.layouts.stages, (0, 0, stage)) * self.element().bytes();
        let back_to_first = start_of(0) - start_of(self.spec.variant.design.stages - 1);
        w.run(address.increase(ring.stage().equals(0).select(back_to_first, start_of(1))));
    }

    pub(super) fn copy_to_next_stage(&self, w: &mut Writer, ring: &Ring) {
        self.follow_ring(w, &self.copy_to, ring);
    }

    pub(super) fn load_from_next_stage(&self, w: &mut Writer, ring: &Ring) {
        self.follow_ring(w, &self.load_from, ring);
    }

    pub(super) fn copy_from_next_slice(&self, w: &mut Writer) {
        let depth = self.spec.variant.design.tile.k;
        let [_, k_stride] = self.strides();
        w.run(self.copy_from.increase(k_stride * depth));
        if let Some(k_left) = &self.k_left {
            w.run(k_left.decrease(depth));
        }
    }

    /// Loads this warp's fragments for one step of the current stage, into the buffer for that step.
    pub(super) fn load_fragments(&self, w: &mut Writer, step: &Expr) {
        let loads = &self.layouts.loads;
        let registers_per_call = fragment_registers(self.element(), loads.elements_per_call());
        w.unrolled("call", loads.calls(), |w, call| {
            let from = self.moved(&self.load_from, &loads.offsets, (0, 0, &call, 0, step));
            let to = self.fragments.at(step % FRAGMENT_BUFFERS) + call * registers_per_call;
            w.run(match loads.instruction {
                WarpCopy::Matrices { transposed: false } => ldmatrix(to, from),
                WarpCopy::Matrices { transposed: true } => ldmatrix_transposed(to, from),
                WarpCopy::Vector { .. } => load_vector(to, from),
            });
        });
    }

    pub(super) fn round_to_tf32(&self, w: &mut Writer, buffer: &Expr) {
        let loads = &self.layouts.loads;
        w.unrolled("i", loads.elements_per_call() * loads.calls(), |w, i| {
            w.run(round_to_tf32(self.fragments.at(buffer).at(i)));
        });
    }

    /// A pointer to the registers that one instruction takes. `repeat` numbers the instruction along this operand's rows.
    pub(super) fn fragment(&self, buffer: &Expr, repeat: &Expr) -> Expr {
        self.fragments.at(buffer) + repeat * fragment_registers(self.element(), self.spec.mma.fragment_size(self.input))
    }
}
