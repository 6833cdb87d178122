//! The choices of how a GPU runs a kernel.

use std::fmt;

/// How a GPU runs a kernel. It changes the speed, and may change the order in which sums are rounded. The CPU ignores it.
///
/// The compiler chooses what is not set, from the kernel's tiles and the GPU. A choice that the GPU cannot follow is
/// refused when the kernel is compiled.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn fill(y: Out<f32, 64, 64>) {
///     y.store(1.0);
/// }
///
/// let schedule = Schedule::new().warps(8).blocks_per_multiprocessor(4).persistent(true).order(TileOrder::Columns);
/// let kernel = Kernel::new(fill)?.with_schedule(schedule);
///
/// // A schedule displays as the code that makes it, so a tuned one can be pasted into a program.
/// let pipeline = Schedule::new().stages(4).producer(true);
/// assert_eq!(pipeline.to_string(), "Schedule::new().stages(4).producer(true)");
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Schedule {
    pub(crate) warps: Option<usize>,
    pub(crate) stages: Option<usize>,
    pub(crate) blocks_per_multiprocessor: Option<usize>,
    pub(crate) producer: Option<bool>,
    pub(crate) persistent: Option<bool>,
    pub(crate) order: Option<TileOrder>,
    pub(crate) rotated: Option<bool>,
    pub(crate) lazy_scaling: Option<bool>,
    pub(crate) cluster: Option<[usize; 2]>,
    pub(crate) split_k: Option<usize>,
    pub(crate) ping_pong: Option<bool>,
    pub(crate) fast_fp8_sums: Option<bool>,
}

/// The order in which a GPU starts the tiles of each matrix. See [`Schedule`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TileOrder {
    /// Along each row of tiles in turn.
    Rows,
    /// Down each column of tiles in turn.
    Columns,
    /// Down each column of a band with this many rows of tiles, and then the next band. The tiles of a product that run
    /// together then share their operands in the cache. If all tiles run at once, it may take them by rows.
    Bands(usize),
    /// From the last row of tiles to the first, through this many matrices together. If lower tiles take longer, as under a
    /// causal mask, the short ones then fill the gaps at the end.
    Upwards(usize),
    /// The last row of tiles and the first, then the next row from each end, and so on. A persistent block takes two tiles
    /// at a time, so the blocks get equal work if a tile's work grows evenly with its row.
    Folded,
}

impl Schedule {
    /// Leaves every choice to the compiler. See [`Schedule`] for an example, also of the other methods.
    pub fn new() -> Self {
        Self::default()
    }

    /// The warps that compute a tile, from 1 to 32, without the producer. `wgmma` needs a multiple of 4.
    pub fn warps(self, warps: usize) -> Self {
        Self { warps: Some(warps), ..self }
    }

    /// The buffers in shared memory for each operand that a loop loads for a product, from 1 to 128. All but one are being
    /// filled for later iterations.
    pub fn stages(self, stages: usize) -> Self {
        Self { stages: Some(stages), ..self }
    }

    /// The blocks that must fit on a multiprocessor, from 1 to 32. That limits the registers and the shared memory of each.
    pub fn blocks_per_multiprocessor(self, blocks: usize) -> Self {
        Self { blocks_per_multiprocessor: Some(blocks), ..self }
    }

    /// Whether a further warp or warpgroup loads the operands of products. GPUs other than Hopper ignore it.
    pub fn producer(self, producer: bool) -> Self {
        Self { producer: Some(producer), ..self }
    }

    /// Whether only as many blocks start as the GPU holds at once, each of which then takes many tiles.
    pub fn persistent(self, persistent: bool) -> Self {
        Self { persistent: Some(persistent), ..self }
    }

    /// The order of the tiles.
    pub fn order(self, order: TileOrder) -> Self {
        Self { order: Some(order), ..self }
    }

    /// Whether a loop with two products, the second of which adds to its state, leaves that product to the next iteration.
    /// The tensor cores then run it while the threads do the arithmetic between the two. It takes registers, and is ignored
    /// without `wgmma` and a producer.
    ///
    /// The first iteration multiplies zeros, unless the loop has none inside it and its bounds show that it runs, as in
    /// `range(0, steps.max(1))`.
    pub fn rotated(self, rotated: bool) -> Self {
        Self { rotated: Some(rotated), ..self }
    }

    /// Whether a warp skips multiplying a loop's accumulators by a `Col` when its factors are all 1. That pays if they mostly
    /// are, as in the later steps of a running softmax.
    pub fn lazy_scaling(self, lazy_scaling: bool) -> Self {
        Self { lazy_scaling: Some(lazy_scaling), ..self }
    }

    /// The blocks of a cluster, which take neighbouring tiles. If several need the same operand of a product, each loads
    /// a part and multicasts it to the others. With [`split_k`](Self::split_k), a cluster has at most 8 blocks. It is
    /// ignored without a producer.
    pub fn cluster(self, down: usize, across: usize) -> Self {
        Self { cluster: Some([down, across]), ..self }
    }

    /// The blocks that share each tile. Each takes a part of the kernel's loop, and they then add up their accumulators.
    /// That fills the GPU when there are few tiles and K is deep. It is ignored without a producer.
    ///
    /// The loop must only add products to zeros, and have all the kernel's products in it. Each warp finishes its part of the
    /// tile alone, so no tile may pass between warps. The blocks are not persistent.
    pub fn split_k(self, parts: usize) -> Self {
        Self { split_k: Some(parts), ..self }
    }

    /// Whether a block has two teams of [`warps`](Self::warps), which take tiles in turn. One multiplies while the other
    /// runs its epilogue, which pays if K is short or the epilogue is long. It is ignored without a producer.
    ///
    /// The producer must load all that products read from memory, and no tile may pass between warps. The blocks are
    /// persistent.
    pub fn ping_pong(self, ping_pong: bool) -> Self {
        Self { ping_pong: Some(ping_pong), ..self }
    }

    /// Whether the tensor cores add up all the products of FP8 by themselves. That is faster, but they keep only 13 or 14
    /// bits of a sum. Otherwise their partial sums are added in `f32`. Tuning never changes this choice.
    pub fn fast_fp8_sums(self, fast_fp8_sums: bool) -> Self {
        Self { fast_fp8_sums: Some(fast_fp8_sums), ..self }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn call(f: &mut fmt::Formatter<'_>, method: &str, value: Option<impl fmt::Display>) -> fmt::Result {
            value.map_or(Ok(()), |value| write!(f, ".{method}({value})"))
        }
        f.write_str("Schedule::new()")?;
        call(f, "warps", self.warps)?;
        call(f, "stages", self.stages)?;
        call(f, "blocks_per_multiprocessor", self.blocks_per_multiprocessor)?;
        call(f, "producer", self.producer)?;
        call(f, "persistent", self.persistent)?;
        call(f, "order", self.order.map(|order| format!("TileOrder::{order:?}")))?;
        call(f, "rotated", self.rotated)?;
        call(f, "lazy_scaling", self.lazy_scaling)?;
        call(f, "cluster", self.cluster.map(|[down, across]| format!("{down}, {across}")))?;
        call(f, "split_k", self.split_k)?;
        call(f, "ping_pong", self.ping_pong)?;
        call(f, "fast_fp8_sums", self.fast_fp8_sums)
    }
}
