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
    /// together then share their operands in the cache.
    Bands(usize),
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

    /// The buffers in shared memory for each operand that a loop loads for a product, from 1 to 16. All but one are being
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
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn call(f: &mut fmt::Formatter<'_>, method: &str, value: Option<impl fmt::Display>) -> fmt::Result {
            value.map_or(Ok(()), |value| write!(f, ".{method}({value})"))
        }
        let Self { warps, stages, blocks_per_multiprocessor, producer, persistent, order } = *self;
        f.write_str("Schedule::new()")?;
        call(f, "warps", warps)?;
        call(f, "stages", stages)?;
        call(f, "blocks_per_multiprocessor", blocks_per_multiprocessor)?;
        call(f, "producer", producer)?;
        call(f, "persistent", persistent)?;
        call(f, "order", order.map(|order| format!("TileOrder::{order:?}")))
    }
}
