//! The table of operations: each one's rule, operands and wording.

use crate::rules;
use crate::rules::validate::{Param, check_result};
use crate::term::Term;
use crate::term::context::{Borrow, Context};

/// One of an operation's operands.
pub(crate) struct Slot {
    /// The kinds of value that it takes.
    pub(crate) param: Param,
    /// Whether it may be left out. The rule then gets `NIL`.
    pub(crate) optional: bool,
}

/// Each row has the operation, its rule, the rule's operands (`= NIL` marks an optional one), and the phrase for its
/// refusals, in which `{0}` stands for the first operand.
macro_rules! operations {
    ($($variant:ident = $rule:ident($($operand:ident: $param:ident $(= $optional:ident)?),*), $phrase:literal;)*) => {
        /// An operation. Most are called by their rules' names in the notation; `notation/functions.rs` lists the others.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Op {
            $($variant,)*
        }

        impl Op {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of the rule.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($rule),)*
                }
            }

            /// What follows "cannot" in a refusal.
            pub(crate) const fn phrase(self) -> &'static str {
                match self {
                    $(Self::$variant => $phrase,)*
                }
            }

            pub(crate) const fn slots(self) -> &'static [Slot] {
                match self {
                    $(Self::$variant => &[$(Slot { param: Param::$param, optional: operations!(@optional $($optional)?) }),*],)*
                }
            }

            const fn rule(self, operands: &[Term; 3], cx: &mut Context) -> Term {
                match self {
                    $(Self::$variant => {
                        let [$($operand,)* ..] = *operands;
                        rules::$rule($($operand,)* cx)
                    })*
                }
            }
        }
    };
    (@optional) => { false };
    (@optional NIL) => { true };
}

operations! {
    Check = check(a: Any), "use {0}";
    Cast = cast(a: Layout), "use {0}";
    WithStride = with_stride(a: Shape, b: Strides), "make the layout {0}:{1}";
    MakeSwizzle = make_swizzle(a: Constant, b: Constant, c: Constant), "make a swizzle";
    Swizzled = swizzled(a: Swizzle, b: Integer, c: Layout), "swizzle {2} by {0}";
    At = at(a: Layout, b: Coordinate), "index {0} with {1}";
    AtWithin = at_within(a: Layout, b: Coordinate), "index a view of {0} with {1}";

    // These serve only the methods of views and tensors.
    Transpose = transpose(a: Layout), "transpose {0}";
    SplitAt = split_at(a: Layout, b: Constant, c: Integer), "split mode {1} of {0} at {2}";
    SliceWithin = slice_within(a: Tensor, b: Slicer), "slice a view of {0} at {1}";
    ClippedPartition = clipped_partition(a: Layout, b: Layout, c: Slicer), "partition {0} among the threads {1}";
    ThreadCount = thread_count(a: Layout), "count the threads of {0}";
    FlatCoordinates = flat_coordinates(a: Tensor), "list the elements of {0}";
    TileGrid = tile_grid(a: Layout, b: Shape), "tile {0} by {1}";
    CommonGrid = common_grid(a: Layout, b: Shape, c: Layout), "tile {0} and {2} together by {1}";
    TileInGrid = tile_in_grid(a: Layout, b: Shape, c: Coordinate), "take tile {2} of {0} tiled by {1}";
    TileAt = tile_at(a: Layout, b: Shape, c: Coordinate), "take tile {2} of {0} tiled by {1}";

    Size = size(a: Sized), "take the size of {0}";
    Cosize = cosize(a: Layout), "take the cosize of {0}";
    Rank = rank(a: Sized), "take the rank of {0}";
    Depth = depth(a: Sized), "take the depth of {0}";
    Shape = shape(a: Sized), "take the shape of {0}";
    Stride = stride(a: Layout), "take the stride of {0}";
    ProductEach = product_each(a: Sized), "take the size of each mode of {0}";
    SizeInBytes = size_in_bytes(a: Layout, b: Constant), "count the bytes of {0}";
    Unswizzled = get_nonswizzle_portion(a: Layout), "remove the swizzle of {0}";

    Apply = apply(a: Applicable, b: Slicer), "apply {0} to {1}";
    Idx2crd = idx2crd(a: Coordinate, b: Shape, c: Strides = NIL), "find the coordinate of {0} in {1}";
    Crd2idx = crd2idx(a: Coordinate, b: Shape, c: Strides = NIL), "find the index of {0} in {1}";
    Slice = slice(a: Slicer, b: Layout), "slice {1} at {0}";
    SliceAndOffset = slice_and_offset(a: Slicer, b: Layout), "slice {1} at {0}";
    Dice = dice(a: Slicer, b: Layout), "dice {1} at {0}";

    Congruent = congruent(a: Any, b: Any), "compare {0} with {1}";
    WeaklyCongruent = weakly_congruent(a: Any, b: Any), "compare {0} with {1}";
    Compatible = compatible(a: Sized, b: Sized), "compare {0} with {1}";
    ShapeDiv = shape_div(a: Shape, b: Shape), "divide the shape {0} by {1}";
    CeilDiv = ceil_div(a: Shape, b: Sized), "divide the shape {0} by {1}";

    MakeLayout = make_layout(a: Parts), "make a layout of {0}";
    MakeLayoutOfPair = make_layout_of_pair(a: Any), "make a layout of {0}";
    MakeOrderedLayout = make_ordered_layout(a: Shape, b: Order), "lay out {0} in the order {1}";
    MakeLayoutLike = make_layout_like(a: Layout), "make a layout like {0}";
    MakeFragmentLike = make_fragment_like(a: Layout), "make a fragment like {0}";
    MakeIdentityLayout = make_identity_layout(a: Shape), "make the identity layout of {0}";

    Get = get(a: Sized, b: Constants), "get the mode {1} of {0}";
    Select = select(a: Layout, b: Constants), "select the modes {1} of {0}";
    Take = take(a: Layout, b: Constant, c: Constant), "take the modes {1}..{2} of {0}";
    Group = group(a: Layout, b: Constant, c: Constant), "group the modes {1}..{2} of {0}";
    Flatten = flatten(a: Layout), "flatten {0}";
    Replace = replace(a: Layout, b: Layout, c: Constant), "replace mode {2} of {0} with {1}";
    Append = append(a: Layout, b: Layout = NIL, c: Constant = NIL), "append to {0}";
    Prepend = prepend(a: Layout, b: Layout = NIL, c: Constant = NIL), "prepend to {0}";

    Coalesce = coalesce(a: Layout, b: Coordinate = NIL), "coalesce {0}";
    Filter = filter(a: Layout, b: Coordinate = NIL), "filter {0}";
    FilterZeros = filter_zeros(a: Layout), "filter {0}";

    Composition = composition(a: Function, b: Inner), "compose {0} with {1}";
    WithShape = with_shape(a: Layout, b: Shape), "give {0} the shape {1}";
    Complement = complement(a: Layout, b: Shape = NIL), "complement {0}";
    RightInverse = right_inverse(a: Layout), "find a right inverse of {0}";
    LeftInverse = left_inverse(a: Layout), "find a left inverse of {0}";
    MaxCommonVector = max_common_vector(a: Layout, b: Layout), "find the common vector of {0} and {1}";
    MaxCommonLayout = max_common_layout(a: Layout, b: Layout), "find the common layout of {0} and {1}";

    LogicalDivide = logical_divide(a: Layout, b: Tiler), "divide {0} by {1}";
    ZippedDivide = zipped_divide(a: Layout, b: Tiler), "divide {0} by {1}";
    TiledDivide = tiled_divide(a: Layout, b: Tiler), "divide {0} by {1}";
    FlatDivide = flat_divide(a: Layout, b: Tiler), "divide {0} by {1}";
    LogicalProduct = logical_product(a: Layout, b: Tiler), "multiply {0} by {1}";
    ZippedProduct = zipped_product(a: Layout, b: Tiler), "multiply {0} by {1}";
    TiledProduct = tiled_product(a: Layout, b: Tiler), "multiply {0} by {1}";
    FlatProduct = flat_product(a: Layout, b: Tiler), "multiply {0} by {1}";
    BlockedProduct = blocked_product(a: Layout, b: Layout), "multiply {0} by {1}";
    RakedProduct = raked_product(a: Layout, b: Layout), "multiply {0} by {1}";
    TileToShape = tile_to_shape(a: Layout, b: Shape, c: Order = NIL), "tile {0} to the shape {1}";

    Upcast = upcast(a: Layout, b: Constant), "upcast {0} by {1}";
    Downcast = downcast(a: Layout, b: Constant), "downcast {0} by {1}";
    Recast = recast(a: Layout, b: Constant, c: Constant), "recast {0} from {1} to {2} bits";

    MakeTensor = make_tensor(a: Layout, b: Coordinate = NIL), "make a tensor of {0}";
    MakeIdentityTensor = make_identity_tensor(a: Shape), "make the identity tensor of {0}";
    InnerPartition = inner_partition(a: Tensor, b: Tiler, c: Slicer), "take tile {2} of {0} tiled by {1}";
    OuterPartition = outer_partition(a: Tensor, b: Tiler, c: Slicer), "take element {2} of each tile {1} of {0}";
    LocalTileBy = local_tile_by(a: Tensor, b: Tiler, c: Slicer), "take a tile of {0} tiled by a projection of {1}";
    LocalPartition = local_partition(a: Tensor, b: Layout, c: Slicer), "partition {0} among the threads {1}";
    LocalPartitionBy = local_partition_by(a: Tensor, b: Layout, c: Slicer), "partition {0} among the threads {1}";
    Window = window(a: Tensor, b: Shape, c: Coordinate), "take a window of {1} at {2} in {0}";
    DomainOffset = domain_offset(a: Coordinate, b: Tensor), "move {1} to {0}";

    MakeMmaAtom = make_mma_atom(a: Any), "make an MMA atom";
    RegisterTile = register_tile(a: Constant, b: Constant, c: Constant), "make a {0}x{1} register tile of {2} lanes";
    MmaPart = mma_part(a: Mma, b: Constant), "read an MMA atom";
    AtomThreads = atom_threads(a: Atom), "read an atom's threads";
    MakeTiledMma = make_tiled_mma(a: MmaAtom, b: Sized = NIL, c: Tiler = NIL), "tile an MMA atom by {1}";
    TileShape = tile_shape(a: Tiling), "read a tiling's shape";
    GetThrLayoutVmnk = get_thr_layout_vmnk(a: TiledMma), "number the threads of an MMA";
    MmaLayoutTv = mma_layout_tv(a: TiledMma, b: Constant), "lay out the threads and values of an MMA";
    MmaPartition = mma_partition(a: Tensor, b: TiledMma, c: Coordinate), "partition {0} among the threads of an MMA";
    MmaFragment = mma_fragment(a: Tensor, b: TiledMma, c: Coordinate), "make an MMA's fragment of {0}";
    MmaPartitionShape = mma_partition_shape(a: TiledMma, b: Sized, c: Constant), "partition {1} among the threads of an MMA";

    MakeCopyAtom = make_copy_atom(a: Any), "make a copy atom";
    RecastAtom = recast_atom(a: CopyAtom, b: Constant), "make a copy atom for elements of {1} bits";
    CopyPart = copy_part(a: Copy, b: Constant), "read a copy atom";
    MakeLayoutTv = make_layout_tv(a: Layout, b: Layout), "give the values {1} to the threads {0}";
    MakeTiledCopy = make_tiled_copy(a: CopyAtom, b: Layout, c: Layout = NIL), "tile a copy over the threads {1}";
    MakeTiledCopyTv = make_tiled_copy_impl(a: CopyAtom, b: Layout, c: Tiler), "tile a copy of {2} by {1}";
    CopyForMma = copy_for_mma(a: CopyAtom, b: TiledMma, c: Constant), "tile a copy to match an MMA";
    CopyLayoutTv = copy_layout_tv(a: TiledCopy, b: Constant), "lay out the threads and values of a copy";
    CopyPartition = copy_partition(a: Tensor, b: TiledCopy, c: Coordinate), "partition {0} among the threads of a copy";
    Retile = retile(a: Layout, b: TiledCopy), "retile {0} for a copy";
    TmaPart = tma_part(a: Tensor, b: Tensor, c: Any), "split {0} into the boxes of TMA";
}

impl Op {
    /// How many operands the rule takes.
    pub const fn arity(self) -> usize {
        self.slots().len()
    }

    /// Whether the notation can ask for the operation. The others serve typed methods, which meet their preconditions.
    pub const fn is_in_notation(self) -> bool {
        use Op::*;
        !(matches!(self, Cast | At | AtWithin | Transpose | SliceWithin | ClippedPartition | ThreadCount)
            || matches!(self, FlatCoordinates | TileGrid | CommonGrid | TileInGrid | TileAt | SplitAt))
    }

    /// Whether the result is a layout whenever its subject is one, and not a tensor or a bare shape.
    pub const fn gives_layout(self) -> bool {
        use Op::*;
        self.keeps_origin()
            || matches!(self, Check | Cast | WithStride | Swizzled | Unswizzled | Transpose)
            || matches!(self, Slice | Dice | Get | Select | Take | Replace)
            || matches!(self, MakeLayout | MakeLayoutOfPair | MakeOrderedLayout)
            || matches!(self, MakeLayoutLike | MakeFragmentLike | MakeIdentityLayout)
            || matches!(self, Append | Prepend | Complement | RightInverse | LeftInverse | MaxCommonLayout)
            || matches!(
                self,
                LogicalProduct | ZippedProduct | TiledProduct | FlatProduct | BlockedProduct | RakedProduct
            )
            || matches!(self, TileToShape | Upcast | Downcast | Recast)
            || matches!(self, AtomThreads | GetThrLayoutVmnk | MmaLayoutTv | MmaFragment | CopyPart | CopyLayoutTv)
    }

    /// Whether, given a tensor, this acts on its layout and leaves its origin.
    pub(crate) const fn keeps_origin(self) -> bool {
        use Op::*;
        matches!(self, Composition | WithShape | LogicalDivide | ZippedDivide | TiledDivide | FlatDivide)
            || matches!(self, Group | Flatten | Coalesce | Filter | FilterZeros | Retile)
    }

    /// Whether the rule's arithmetic cannot overflow once its checks have passed, because every number that it computes
    /// is an index or an offset of its operand.
    pub(crate) const fn stays_in_range(self, borrow: Borrow) -> bool {
        matches!((self, borrow), (Op::TileInGrid, _) | (Op::SliceWithin, Borrow::Read | Borrow::Write))
    }

    /// Whether the result's leaves are an operand's own or parts of them, each used once. Its size and offsets then cannot
    /// overflow, and are not checked again.
    const fn only_rearranges(self, operands: &[Term; 3], cx: &mut Context) -> bool {
        use Op::*;
        matches!(self, Cast | Transpose | Get | Take | Group | Flatten | Coalesce | Filter | FilterZeros)
            || matches!(self, Unswizzled)
            || matches!(self, Slice | SliceAndOffset | Dice | SliceWithin | Window | TileAt | TileInGrid | SplitAt)
            || matches!(self, Select) && rules::are_distinct(operands[1], cx)
    }

    /// Checks the operands, applies the rule and checks the result.
    pub(crate) const fn run(self, operands: &[Term; 3], cx: &mut Context) -> Term {
        let mut slots = self.slots();
        let mut index = 0;
        while let [Slot { param, optional }, rest @ ..] = slots {
            if !(*optional && operands[index].is_nil()) {
                param.check(operands[index], cx);
            }
            slots = rest;
            index += 1;
        }
        if cx.refusal.is_some() {
            return crate::term::NIL;
        }
        let result = self.rule(operands, cx);
        check_result(result, self.only_rearranges(operands, cx), cx);
        result
    }
}
