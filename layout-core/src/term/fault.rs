//! Every reason for a refusal, in words. `{0}`, `{1}` and `{2}` stand for the terms that the failed check gives.

use crate::ErrorKind;

/// Which part of an expression's text to underline for a fault.
///
/// For the last three variants, the literal that equals the fault's term `{0}` is underlined. If there is not exactly
/// one such literal, the whole operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The operation as a whole.
    Call,
    /// The operand that equals the fault's term `{0}`.
    Operand,
    /// The tiler, coordinate or shape that the operation is given.
    Argument,
    /// An extent of that tiler, coordinate or shape.
    ArgumentExtent,
    /// A stride of that tiler.
    ArgumentStride,
    /// A stride of the layout that is complemented, inverted or cast. In a divide, that layout is the tiler.
    SubjectStride,
}

/// One reason for a refusal. Its message reads "cannot (operation): (reason)", and then "help: (help)".
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) kind: ErrorKind,
    #[cfg_attr(not(feature = "dynamic"), expect(dead_code, reason = "only text has positions"))]
    pub(crate) blame: Blame,
    pub(crate) reason: &'static str,
    pub(crate) help: &'static str,
}

macro_rules! faults {
    ($($name:ident: $kind:ident, $blame:ident, $reason:literal, $help:literal;)*) => {$(
        pub(crate) const $name: Fault =
            Fault { kind: ErrorKind::$kind, blame: Blame::$blame, reason: $reason, help: $help };
    )*};
}

faults! {
    TOO_MANY_LEAVES: Limit, Call, "it takes more than 64 leaves", "coalesce or slice the operands first";
    TOO_DEEP: Limit, Call, "it nests more than 16 levels deep", "flatten the operands first";
    OVERFLOW: Overflow, Call, "a size or an offset does not fit in 64 bits", "use smaller extents or strides";
    EMPTY: Operand, Call, "it would divide by an extent or a stride of 0",
        "handle empty layouts and tiles before this operation";
    NEGATIVE_EXTENT: Operand, ArgumentExtent, "the extent {0} is negative",
        "to go backwards, keep the extent positive and negate the stride";
    NOT_AN_INTEGER: Operand, Call, "it needs a plain integer, not {0}",
        "a stride that steps along a coordinate gives coordinates: use `apply`, or a layout with integer strides";
    NOT_A_LAYOUT: Operand, Operand, "{0} is not a layout", "write it as shape:stride, or pass it through `make_layout`";
    NOT_A_TILER: Operand, Operand, "{0} is not a tiler", "a tiler is a layout, an extent, `_`, or a tuple of those";
    NOT_A_SHAPE: Operand, Operand, "{0} is not a shape", "a shape is an integer or a tuple of shapes, such as (4,(2,3))";
    NOT_STRIDES: Operand, Operand, "{0} is not a stride", "a stride is an integer, a step such as 1@0, or a tuple of those";
    NOT_A_COORDINATE: Operand, Operand, "{0} is not a coordinate",
        "a coordinate is an integer or a tuple of coordinates, and only a slice can hold `_`";
    NOT_AN_ORDER: Operand, Operand, "{0} is not an order", "give LayoutLeft, LayoutRight, or a place for each mode";
    NOT_A_SWIZZLE: Operand, Operand, "{0} is not a swizzle", "write Sw<bits,base,shift>";
    NOT_A_CONSTANT: Operand, Operand, "{0} is not a static integer", "write a number";
    NOT_CONGRUENT: Operand, Argument, "the shape {0} and the stride {1} nest differently",
        "give one stride for each extent, in the same brackets";
    RANKS_DIFFER: Operand, Argument, "{0} and {1} have different numbers of modes",
        "give one item for each mode, or a single index for all of them";
    TUPLE_MEETS_LEAF: Operand, Argument, "the tuple {0} meets the single mode {1}", "give a single integer there";
    TOO_MANY_MODES: Operand, Argument, "{0} has more modes than {1}",
        "a tuple acts by mode: drop the extra items, or write shape:stride to act on the whole layout";
    NO_SUCH_MODE: Operand, ArgumentExtent, "there is no mode {0} in {1}", "modes count from 0";
    EMPTY_RANGE: Operand, Call, "the range of modes from {0} to {1} is empty", "the end is one past the last mode";
    RANK_TOO_HIGH: Operand, ArgumentExtent, "{1} already has a rank above {0}", "ask for at least its rank";
    TARGET_RANK: Operand, Argument, "the target {0} has fewer modes than the block {1}",
        "give the target an extent for each mode of the block";
    UNTILED_MODE: Operand, Argument, "`_` leaves the mode {0} without a tile to gather",
        "give that mode a tile (1 keeps it whole in the rest), or use the `logical_` form";
    MIXED_STRIDES: Operand, Argument, "the integer stride {0} stands beside strides that step along coordinates",
        "give every stride a coordinate, as in 1@0";
    MISMATCH: Operand, Call, "expected {0}, found {1}", "state the type that the layout has, with `?` for any integer";
    FORGETS_A_CONSTANT: Operand, Call, "the type has {0}, with a run-time integer where only a static one can be",
        "keep the numbers of a swizzle, and the coordinate after `@`, static";
    TAIL_IS_NO_TUPLE: Operand, Call, "a tuple ends in {0}", "the tail of a `Tuple` is another `Tuple`, or `()`";
    SHAPES_DIFFER: Operand, Call, "their extents are {0} and {1}", "give two views of one shape";
    NOT_A_MATRIX: Operand, Call, "it has fewer than two modes", "give it rows and columns, with `with_shape`";
    OUT_OF_BOUNDS: Bounds, Argument, "{0} is not below {1}", "coordinates count from 0";

    OVERHANG: Bounds, Argument, "it would reach index {0} of a mode that has {1} elements",
        "use sizes that fit, `tile` for clipped edges, or a masked copy";
    BEFORE_START: Bounds, Argument, "{0} steps back from index 0", "indices count from 0";
    SPLIT_PAST_END: Bounds, Argument, "the mode has {0} elements", "split it at an index from 0 to {0}";
    UNEVEN_SPLIT: Law, Argument, "that index lies inside a step of the last leaf of {0}",
        "split at a multiple of {1}, or `flatten` the view and split one leaf";
    REPEATS: Aliasing, Argument, "{0} can select an element twice", "use a read-only `View`";
    SHARED: Aliasing, Argument, "{0} threads would share each element", "use a read-only `View`";
    NOT_A_PERMUTATION: Bounds, Argument, "{0} does not name each mode of the view once", "use `slice` to drop a mode";
    PARTIAL_ELEMENT: Bounds, Call, "its elements do not come in whole, aligned runs of {0}",
        "give it a mode with the static stride 1 and an extent that is a multiple of {0}";
    NOT_A_THREAD: Operand, Operand, "a thread is one integer, not {0}",
        "apply the layout of the threads to a coordinate to get its thread";
    NO_SUCH_THREAD: Bounds, Call, "{1} has no thread {0}", "threads count from 0, and are the numbers that {1} gives";
    THREAD_GAPS: Operand, Call, "{0} skips or repeats a number", "use a compact layout, such as (4,8):(8,1)";
    RUN_TIME_THREAD_GAPS: Operand, Call,
        "{1} has gaps and run-time integers, so the place of thread {0} cannot be found",
        "make its extents and strides static, or use a compact layout, such as (4,8):(8,1)";
    THREADS_OVERLAP: Operand, Call, "the modes of {0} overlap or interleave, so a thread's place cannot be found",
        "use a compact layout, such as (4,8):(8,1), or a stride of 0 for a mode that all threads share";
    NOT_FLAT_COORDINATES: Operand, Call, "they are not flat coordinates", "use a shape that does not nest, or `apply`";

    NOT_AN_MMA_ATOM: Operand, Operand, "{0} is not an MMA atom", "name one, such as SM80_16x8x16_F32F16F16F32_TN";
    NOT_A_TILED_MMA: Operand, Operand, "{0} is not a tiled MMA", "make one with `make_tiled_mma`";
    NOT_A_COPY_ATOM: Operand, Operand, "{0} is not a copy atom", "name one, such as Copy_Atom<SM75_U32x4_LDSM_N, half_t>";
    NOT_A_TILED_COPY: Operand, Operand, "{0} is not a tiled copy", "make one with `make_tiled_copy`";
    NOT_STATIC: Operand, Call, "it has a run-time integer", "atoms and their tilings are static";
    BAD_MMA_ATOM: Operand, Call, "its parts are not a static shape and four static layouts",
        "give (M,N,K), the threads, and the layouts of A, B and C";
    BAD_COPY_ATOM: Operand, Call, "its parts are not four static layouts",
        "give the threads, and the layouts of the source, the destination and the reference";
    BAD_TILED_MMA: Operand, Call, "its parts are not an atom, a layout of three modes and three tiles",
        "make one with `make_tiled_mma`";
    BAD_TILED_COPY: Operand, Call, "its parts are not an atom, a layout and a tuple of tiles",
        "make one with `make_tiled_copy`";
    NOT_THREAD_VALUES: Operand, Call, "{0} is not a layout of (thread, value) for {1} threads",
        "give it two modes, the first of size {1}";
    TILE_NOT_HELD: Operand, Call, "{0} does not give each index below {1} one place",
        "threads may share an element only through a stride of 0";
    ATOMS_DO_NOT_DIVIDE: Operand, Call, "the tile's extent {0} is not a multiple of the {1} that the atoms cover",
        "use a multiple of {1}, or `_`";
    ATOM_SPLITS_ELEMENT: Operand, Call, "each thread moves {0} bits, which is no whole number of elements",
        "use a wider instruction";
    TOO_FEW_THREADS: Operand, Call, "{0} threads are not a multiple of the atom's {1}", "use a multiple of {1}";
    TOO_FEW_VALUES: Operand, Call, "{0} values for each thread are not a multiple of the atom's {1}",
        "give each thread a multiple of {1} values, or use a narrower atom";
    BAD_SHARING: Operand, Call, "it needs an atom of one thread, a block and the layout of the blocks",
        "make the atom with make_tma_atom";
    TILES_DIFFER: Operand, Call, "its first mode has {0} elements, and that of shared memory has {1}",
        "group the modes of the tile in both tensors, as group<0,2> does";
    BOX_HAS_GAPS: Operand, Call, "boxes of {0} elements do not fill the {1} that are consecutive in shared memory",
        "group the modes of the tile, and use the layout that the atom was made for";
    UNEVEN_MULTICAST: Operand, Call, "a box of {0} elements cannot be shared by the blocks {1}",
        "number the blocks from 0, as many as the atom was made for";

    UNEVEN_STRIDE: Law, ArgumentStride, "steps of {0} cross the extent {1} unevenly",
        "use a stride that divides {1} or is a multiple of it";
    UNEVEN_EXTENT: Law, ArgumentExtent, "{0} elements do not split into runs of the {1} that fit in the extent {2}",
        "use an extent that is at most {1} or a multiple of it";
    CARRY: Law, Argument, "the modes together reach position {0} of the extent {1} and carry into the next mode",
        "use modes that together stay below {1}, or that step in multiples of it";
    BORROW: Law, Argument, "positive and negative strides together borrow from one mode to the next",
        "give the strides one sign, or compose with each mode separately";
    OVERLAP: Law, SubjectStride, "the mode with stride {0} starts inside the {1} offsets that smaller strides span",
        "modes that overlap or interleave have no complement: use a stride of at least {1}";
    NEGATIVE_STRIDE: Law, SubjectStride, "the stride {0} is negative", "reverse that mode first";
    RUN_TIME_STRIDE: Law, Call, "the modes must be sorted by stride, but that of {0} is not static",
        "make the strides static, or use `DynLayout`";
    LOSES_ELEMENTS: Law, SubjectStride,
        "the stride {0} is not a multiple of the {1} offsets that smaller strides span, so no copy holds element {2}",
        "use a stride that is a multiple of {1}";
    UNEVEN_TARGET: Law, Argument, "copies that span {0} offsets fit unevenly into the modes {1} and miss the last elements",
        "use a tile that divides those modes, or tile by mode";
    COPIES_OVERLAP: Law, Call, "copies of the padded block {0} overlap at offset {1}",
        "use a block whose strides are multiples of the offsets that its smaller strides span";
    UNPROVEN: Law, Call, "its modes overlap or are padded, and it has too many elements to test its law one by one",
        "use strides that are multiples of the offsets that smaller strides span";
    STRIDES_DO_NOT_DIVIDE: Law, SubjectStride, "the stride {0} is not a multiple of the next smaller stride, {1}",
        "use strides that, in order of size, each divide the next";
    NO_LEFT_INVERSE: Law, Call, "its modes overlap", "use strides that give each index an offset of its own";
    NEITHER_DIVIDES: Law, ArgumentExtent, "neither of {0} and {1} divides the other", "use `ceil_div` to round up";
    BLOCK_DOES_NOT_DIVIDE: Law, ArgumentExtent, "the target extent {0} is not a multiple of the block's extent {1}",
        "use a multiple of {1}";
    NO_COORDINATE: Law, Argument, "the strides read {0} as the coordinate {1}, whose offset is {2}",
        "give an offset that the layout reaches, and modes that do not overlap or interleave; \
         a layout with gaps must be static";
    BAD_FACTOR: Operand, ArgumentExtent, "the factor or width {0} is not positive", "use 1 or more";
    NOT_A_POWER_OF_TWO: Law, ArgumentExtent, "a swizzle cannot be scaled by {0}", "use a power of two";
    SPLITS_ELEMENT: Law, SubjectStride, "steps of {0} land inside an element of {1}",
        "use a static stride that divides {1}, or a multiple of {1}";
    CARRY_INTO_ELEMENT: Law, Call, "steps within an element of {1} add up to {0}", "use modes that do not overlap";
    UNIT_STRIDES: Law, Call, "exactly one mode must have the static stride 1, but {0} do",
        "append the mode 1:1 if none does, or coalesce if several do";

    BAD_SWIZZLE: Operand, Call, "{0} is not a swizzle",
        "bits and base are static and at least 0, and both fields lie below bit 61";
    SWIZZLE_FIELDS_OVERLAP: Operand, Call, "the two {1}-bit fields of {0} are {2} bits apart, so they overlap",
        "use a shift of at least {1}";
    SWIZZLED: Operand, Operand, "{0} cannot be used here with its swizzle",
        "work on the layout under the swizzle, and swizzle the result";
    SWIZZLE_OFFSET: Law, Call, "the swizzle has the offset {0}", "do this before slicing, while the offset is 0";
    SWIZZLE_SPLITS_ELEMENT: Law, Call, "{1} reads bits that lie inside an element of {0}", "use a smaller factor";
    SWIZZLE_DOES_NOT_CARRY_OVER: Law, Call, "{1} does not move the bit fields of {0} whole",
        "use static extents and strides that are powers of two, with each field inside one mode";
    SWIZZLE_PASSES_COSIZE: Law, Call, "the modes give {0}, but the swizzle reaches offset {1}",
        "use `span`, which counts the swizzle";
}
