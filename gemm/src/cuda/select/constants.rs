//! The constants of the cost model, as a value that the fit can vary. `fitted.rs` has their numbers.
//!
//! Each is positive. They make the order of the choices come out right, and are only roughly the hardware's figures.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(super) struct Constants {
            $($(#[$doc])* pub(super) $name: f64,)*
        }

        #[cfg(test)]
        impl Constants {
            pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// In the order of `NAMES`.
            pub(super) fn each_mut(&mut self) -> [&mut f64; Self::NAMES.len()] {
                [$(&mut self.$name),*]
            }
        }
    };
}

constants! {
    // Rates, in bytes a cycle.

    /// All multiprocessors' loads from the L2 cache.
    l2_rate,
    /// One multiprocessor's loads.
    load_rate,
    /// All that reaches one multiprocessor, with what the other blocks of its cluster send.
    arrival_rate,
    /// The zeros with which TMA fills the last line of an M- or N-major input.
    zero_rate,
    /// The first reading of A and B, if they are likely to be in the L2 cache, and if they are not.
    warm_read_rate,
    cold_read_rate,
    /// Writing a C that is too large to stay there.
    write_rate,
    /// One multiprocessor's stores to C.
    store_rate,
    /// The copy of an input into the workspace.
    repack_rate,
    /// Writing the parts of a split K, and reading them to add them.
    split_k_rate,

    // Delays, in cycles.

    /// Each tile's epilogue, whatever its size.
    epilogue_delay,
    /// Going from one tile to the next, during which the tensor cores stand still.
    tile_delay,
    /// Each chunk that a warp of `wgmma` stores.
    chunk_delay,
    /// Each of a thread's stores, if C is not stored in vectors.
    element_store_delay,
    /// An activation other than ReLU, for each element.
    activation_delay,
    /// A load from global memory.
    load_delay,
    /// The least time for a tile of K.
    stage_delay,
    /// A warpgroup's loads of an M-major A of tf32 into its registers: for each tile of K, and for each word of a thread.
    fragments_delay,
    fragment_word_delay,
    /// Starting and ending a kernel, whatever its blocks do.
    start_delay,
    /// One more kernel in the stream.
    kernel_delay,
    /// Starting a cluster.
    cluster_delay,
    /// Adding up the accumulators of a cluster that splits K: for each tile, and for each element.
    cluster_reduction_delay,
    cluster_reduction_element_delay,
    /// For each element, if the kernel that adds the parts of a split K reads along rows and C is not consecutive there.
    transposed_split_delay,
    /// Blocks that leave no room for those of the next kernel keep that kernel from starting early.
    late_start_delay,

    // What a `wgmma` main loop loses, as a fraction of its time at the peak.

    /// For each element that is read from shared memory in one multiply-add.
    shared_read_loss,
    /// For each element of A that the instructions read in one multiply-add.
    narrow_instruction_loss,
    /// For each element that is loaded from global memory in one multiply-add. That draws power, which limits a long product.
    global_read_loss,
    /// An M- or N-major input whose extent allows only a swizzle of 32 bytes.
    swizzle_32_loss,
    /// Power limits FP8, and the widest instruction reads the least from shared memory.
    narrow_fp8_loss,
    /// Promoting the FP8 accumulators of more than one instruction's rows.
    tall_promotion_loss,

    // The same for a main loop of f64.

    /// For each element that is read in one multiply-add. The loss is the cube of that.
    f64_read_loss,
    /// A multiprocessor with one warp. With more, the loss falls in proportion.
    f64_waiting_loss,

    // The same for a main loop of multiply-adds.

    /// For each element that is read from global memory in one multiply-add, and from shared memory.
    simt_read_loss,
    simt_shared_read_loss,
    /// For each element of a K-major input, which is copied by itself, and for each 8 of a stage's depth.
    simt_transposing_loss,
    /// The same again if both inputs are K-major.
    simt_both_transposed_loss,
    /// A scheduler with one warp. With more, the loss falls as their square.
    simt_waiting_loss,
    /// For each warp and tile of K, in cycles.
    simt_stage_delay,
    /// The turns that blocks lose if the last of them come two to some multiprocessors and none to others.
    simt_straggling,

    // How many times as long something takes.

    /// A main loop whose only warpgroup must also promote FP8 accumulators.
    lone_promotion_factor,
    /// A main loop in a ping-pong.
    ping_pong_factor,
    /// Multiply-adds draw less power, so the clock is faster.
    simt_clock_factor,
    /// Adding the parts of a split K by elements, against adding them in vectors.
    scalar_finish_factor,
    /// A main loop of `wgmma` beside another block.
    crowded_factor,
    /// The arrival of an M- or N-major input whose extent allows no lines of 128 bytes.
    short_lines_factor,
    /// The loads of a kernel without multicast.
    unshared_load_factor,
    /// A load's delay, if the inputs are not in that cache.
    cold_load_factor,
    /// The loads of an M- or N-major input.
    mn_major_factor,
    /// The loads of an input whose lines do not start on sectors, so that neighbouring tiles share some.
    straddling_factor,
    /// Stores of vectors along columns, and of scattered elements, against stores along rows.
    column_vectors_factor,
    strided_factor,
    /// An epilogue whose last stores are deferred into the next tile's main loop.
    deferred_factor,

    // The L2 cache serves clusters that load the same lines at once. If `r` clusters do, each load costs `r` to the power of
    // minus this.

    /// For the input that neighbouring clusters share, and for the other.
    neighbours_exponent,
    strangers_exponent,
    /// How many times as large both are without multicast.
    unshared_exponent_factor,
}
