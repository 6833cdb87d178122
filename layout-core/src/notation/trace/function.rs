//! The notation's functions as public values, and how their operands map to those of the rules.

use alloc::vec::Vec;

use super::Counterexample;
use crate::dynamic::copy::REFERENCE_PART;
use crate::dynamic::datum::Datum;
use crate::dynamic::mma::SHAPE_PART;
use crate::evaluation::op::Op;
use crate::notation::{Expr, Form, Invocation};
use crate::{CopySide, Error, ErrorKind, MmaOperand, Value};

/// Each row has a variant, what selects among its forms, its rule's operation, and its name and operands.
macro_rules! functions {
    ($($(#[$doc:meta])* $variant:ident $(($Selector:ident))? = $op:ident, $name:ident($($operand:ident),*);)*) => {
        /// A function of the notation. Each variant lists its operands, in the order in which a [`Trace`](super::Trace)
        /// holds them and [`apply`](Self::apply) takes them.
        ///
        /// ```
        /// use layout_core::trace::{Function, Trace};
        /// use layout_core::MmaOperand;
        ///
        /// let trace = Trace::of("partition_C(make_tiled_mma(UniversalFMA, (2,2)), 3, (4,4):(1,4))")?;
        /// assert_eq!(trace.function, Some(Function::MmaPartition(MmaOperand::C)));
        /// assert_eq!(trace.operands[2].value.as_integer(), Some(3));
        /// # Ok::<(), layout_core::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Function {
            $(
                #[doc = concat!("`", stringify!($name), stringify!(($($operand),*)), "`.")]
                $(#[$doc])*
                $variant $(($Selector))?,
            )*
        }

        impl Function {
            /// The name in the variant's documentation. The notation uses it too, unless the variant says "Written".
            ///
            /// ```
            /// assert_eq!(layout_core::trace::Function::ZippedDivide.name(), "zipped_divide");
            /// ```
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => stringify!($name),)*
                }
            }

            const fn op(self) -> Op {
                match self {
                    $(Self::$variant { .. } => Op::$op,)*
                }
            }

            const fn operand_names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant { .. } => &[$(stringify!($operand)),*],)*
                }
            }

            /// For the Python package, which calls the functions by name. Not part of the API.
            #[doc(hidden)]
            pub fn all() -> Vec<Self> {
                [$(&functions!(@forms $variant $($Selector)?)[..]),*].concat()
            }
        }
    };
    (@forms $variant:ident) => { [Self::$variant] };
    (@forms $variant:ident $Selector:ident) => { $Selector::ALL.map(Self::$variant) };
}

functions! {
    /// It checks its operand and changes nothing. An atom's name and `MMA_Atom<..>` are traced as this.
    Identity = Check, identity(value);
    /// Written `shape:stride`.
    WithStride = WithStride, with_stride(shape, stride);
    /// Written `Sw<bits,base,shift>`.
    MakeSwizzle = MakeSwizzle, make_swizzle(bits, base, shift);
    /// Written `swizzle o offset o layout`.
    Swizzled = Swizzled, swizzled(swizzle, offset, layout);

    Size = Size, size(layout);
    Cosize = Cosize, cosize(layout);
    Rank = Rank, rank(layout);
    Depth = Depth, depth(layout);
    Shape = Shape, shape(layout);
    Stride = Stride, stride(layout);
    ProductEach = ProductEach, product_each(layout);
    /// Written `size_in_bytes<type>(layout)`.
    SizeInBytes = SizeInBytes, size_in_bytes(layout, element_bits);
    GetNonswizzlePortion = Unswizzled, get_nonswizzle_portion(layout);

    Apply = Apply, apply(layout, coordinate);
    Idx2crd = Idx2crd, idx2crd(index, shape, stride);
    Crd2idx = Crd2idx, crd2idx(coordinate, shape, stride);
    Slice = Slice, slice(coordinate, layout);
    SliceAndOffset = SliceAndOffset, slice_and_offset(coordinate, layout);
    Dice = Dice, dice(coordinate, layout);

    Congruent = Congruent, congruent(first, second);
    WeaklyCongruent = WeaklyCongruent, weakly_congruent(first, second);
    Compatible = Compatible, compatible(first, second);
    ShapeDiv = ShapeDiv, shape_div(shape, divisor);
    CeilDiv = CeilDiv, ceil_div(shape, divisor);

    /// The operand is a shape, or a tuple of layouts.
    MakeLayout = MakeLayout, make_layout(parts);
    MakeOrderedLayout = MakeOrderedLayout, make_ordered_layout(shape, order);
    MakeLayoutLike = MakeLayoutLike, make_layout_like(layout);
    MakeFragmentLike = MakeFragmentLike, make_fragment_like(layout);
    MakeIdentityLayout = MakeIdentityLayout, make_identity_layout(shape);

    Get = Get, get(layout, path);
    Select = Select, select(layout, modes);
    Take = Take, take(layout, begin, end);
    Group = Group, group(layout, begin, end);
    Flatten = Flatten, flatten(layout);
    Replace = Replace, replace(layout, mode, index);
    Append = Append, append(layout, mode, rank);
    Prepend = Prepend, prepend(layout, mode, rank);

    Coalesce = Coalesce, coalesce(layout, profile);
    Filter = Filter, filter(layout, profile);
    FilterZeros = FilterZeros, filter_zeros(layout);

    Composition = Composition, composition(layout, tiler);
    WithShape = WithShape, with_shape(layout, shape);
    Complement = Complement, complement(layout, cotarget);
    RightInverse = RightInverse, right_inverse(layout);
    LeftInverse = LeftInverse, left_inverse(layout);
    MaxCommonVector = MaxCommonVector, max_common_vector(first, second);
    MaxCommonLayout = MaxCommonLayout, max_common_layout(first, second);

    LogicalDivide = LogicalDivide, logical_divide(layout, tiler);
    ZippedDivide = ZippedDivide, zipped_divide(layout, tiler);
    TiledDivide = TiledDivide, tiled_divide(layout, tiler);
    FlatDivide = FlatDivide, flat_divide(layout, tiler);
    LogicalProduct = LogicalProduct, logical_product(block, tiler);
    ZippedProduct = ZippedProduct, zipped_product(block, tiler);
    TiledProduct = TiledProduct, tiled_product(block, tiler);
    FlatProduct = FlatProduct, flat_product(block, tiler);
    BlockedProduct = BlockedProduct, blocked_product(block, grid);
    RakedProduct = RakedProduct, raked_product(block, grid);
    TileToShape = TileToShape, tile_to_shape(block, shape, order);

    Upcast = Upcast, upcast(layout, factor);
    Downcast = Downcast, downcast(layout, factor);
    Recast = Recast, recast(layout, old_bits, new_bits);

    /// Also written `origin o layout`.
    MakeTensor = MakeTensor, make_tensor(layout, origin);
    MakeIdentityTensor = MakeIdentityTensor, make_identity_tensor(shape);
    /// Also called `inner_partition`.
    LocalTile = InnerPartition, local_tile(tensor, tiler, coordinate);
    /// Written `local_tile`.
    LocalTileBy = LocalTileBy, local_tile_by(tensor, tiler, coordinate, projection);
    OuterPartition = OuterPartition, outer_partition(tensor, tiler, coordinate);
    LocalPartition = LocalPartition, local_partition(tensor, threads, thread);
    /// Written `local_partition`.
    LocalPartitionBy = LocalPartitionBy, local_partition_by(tensor, threads, thread, projection);
    Window = Window, window(tensor, shape, corner);
    DomainOffset = DomainOffset, domain_offset(coordinate, tensor);

    /// The operand is the tuple (shape, threads, A, B, C).
    MakeMmaAtom = MakeMmaAtom, make_mma_atom(parts);
    /// Written `RegisterTile<rows,columns,lanes>`.
    RegisterTile = RegisterTile, register_tile(rows, columns, lanes);
    /// Written `ThrID`, for either kind of atom.
    ThrId = AtomThreads, thr_id(atom);
    /// Written `Shape_MNK`.
    ShapeMnk = MmaPart, shape_mnk(atom);
    /// Written `ALayout`, `BLayout` or `CLayout`.
    MmaAtomLayout(MmaOperand) = MmaPart, mma_atom_layout(atom);
    MakeTiledMma = MakeTiledMma, make_tiled_mma(atom, atoms, tiles);
    TileShape = TileShape, tile_shape(tiling);
    GetThrLayoutVmnk = GetThrLayoutVmnk, get_thr_layout_vmnk(mma);
    /// Written `get_layoutA_TV` and so on.
    MmaLayoutTv(MmaOperand) = MmaLayoutTv, mma_layout_tv(mma);
    /// Written `partition_A(mma, thread, tensor)` and so on.
    MmaPartition(MmaOperand) = MmaPartition, mma_partition(tensor, mma, thread);
    /// Written `partition_fragment_A(mma, thread, tensor)` and so on.
    MmaFragment(MmaOperand) = MmaFragment, mma_fragment(tensor, mma, thread);
    /// Written `partition_shape_A` and so on.
    MmaPartitionShape(MmaOperand) = MmaPartitionShape, mma_partition_shape(mma, shape);

    /// The operand is the tuple (threads, source, destination, reference).
    MakeCopyAtom = MakeCopyAtom, make_copy_atom(parts);
    /// Written `Copy_Atom<atom,type>`.
    RecastAtom = RecastAtom, recast_atom(atom, element_bits);
    /// Written `SrcLayout` or `DstLayout`.
    CopyAtomLayout(CopySide) = CopyPart, copy_atom_layout(atom);
    /// Written `RefLayout`.
    RefLayout = CopyPart, ref_layout(atom);
    MakeLayoutTv = MakeLayoutTv, make_layout_tv(threads, values);
    MakeTiledCopy = MakeTiledCopy, make_tiled_copy(atom, threads, values);
    MakeTiledCopyImpl = MakeTiledCopyTv, make_tiled_copy_impl(atom, layout, tile);
    /// Written `make_tiled_copy_A` and so on.
    MakeTiledCopyFor(MmaOperand) = CopyForMma, make_tiled_copy_for(atom, mma);
    /// Written `get_layoutS_TV` or `get_layoutD_TV`.
    CopyLayoutTv(CopySide) = CopyLayoutTv, copy_layout_tv(copy);
    /// Written `partition_S(copy, thread, tensor)` or `partition_D`.
    CopyPartition(CopySide) = CopyPartition, copy_partition(tensor, copy, thread);
    /// Written `retile(copy, fragment)`, `retile_S` or `retile_D`.
    Retile = Retile, retile(fragment, copy);
    /// Written `tma_part(atom, block, blocks, shared, tensor)`. The last operand is (the atom's `SrcLayout`, block, blocks).
    TmaPart = TmaPart, tma_part(tensor, shared, sharing);
}

/// A rule takes three operands at most. If there would be four, those from this index on are given to it as one pair.
const PAIR_START: usize = 2;

impl Function {
    /// Applies the function to values, as a tool does to repeat a step on other operands. The notation's optional
    /// operands may be `()`, or missing from the end. **Refused** if any other operand is missing.
    ///
    /// ```
    /// use layout_core::trace::{Function, Trace};
    ///
    /// let step = Trace::of("zipped_divide((8,24):(1,8), <4,8>)")?;
    /// let row_major = layout_core::eval("(8,24):(24,1)")?;
    /// let again = Function::ZippedDivide.apply(&[&row_major, &step.operands[1].value])?;
    /// assert_eq!(again.to_string(), "((4,8),(2,3)):((24,1),(96,8))");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn apply(self, operands: &[&Value]) -> Result<Value, Error> {
        self.check_count(operands)?;
        crate::dynamic::value::run(self.op(), &self.rule_operands(operands).iter().collect::<Vec<_>>())
    }

    /// Where [`apply`](Self::apply) would break the function's law, if it is refused and one index shows why. See
    /// [`Counterexample`] for an example.
    pub fn counterexample(self, operands: &[&Value]) -> Option<Counterexample> {
        self.check_count(operands).ok()?;
        let refused = Datum::run(self.op(), &self.rule_operands(operands).iter().collect::<Vec<_>>()).err()?;
        Some(*refused.counterexample?)
    }

    /// Refuses too few or too many operands.
    fn check_count(self, operands: &[&Value]) -> Result<(), Error> {
        let names = self.operand_names();
        // The rule would read a missing operand as `()`, which is a valid shape, tiler and coordinate.
        let optional = self.op().slots().iter().filter(|slot| slot.optional).count();
        if !(names.len() - optional..=names.len()).contains(&operands.len()) {
            let message = format_args!("wrong operands for `{}`\nhelp: give {}", self.name(), names.join(", "));
            return Err(Error::new(ErrorKind::Operand, message));
        }
        Ok(())
    }

    /// The rule's last operand, if the function itself gives it: which operand of an MMA, side of a copy or part of an
    /// atom.
    fn selector(self) -> Option<i64> {
        use Function::*;
        match self {
            ShapeMnk => Some(SHAPE_PART),
            RefLayout => Some(REFERENCE_PART),
            MmaAtomLayout(operand) => Some(operand.atom_part()),
            MmaLayoutTv(operand) | MmaPartition(operand) | MmaFragment(operand) => Some(operand.number()),
            MmaPartitionShape(operand) | MakeTiledCopyFor(operand) => Some(operand.number()),
            CopyAtomLayout(side) | CopyLayoutTv(side) | CopyPartition(side) => Some(side.number()),
            _ => None,
        }
    }

    /// Whether the operand at `index` is given to the rule within a pair.
    pub(super) fn is_paired(self, index: usize) -> bool {
        let with_selector = self.operand_names().len() + usize::from(self.selector().is_some());
        index >= PAIR_START && with_selector == PAIR_START + 2
    }

    /// The operands as the rule takes them.
    pub(super) fn rule_operands(self, operands: &[&Value]) -> Vec<Datum> {
        let mut all: Vec<_> = operands.iter().map(|operand| operand.0.clone()).collect();
        all.extend(self.selector().map(Datum::Integer));
        if self.is_paired(PAIR_START) {
            let pair = all.split_off(PAIR_START);
            all.push(Datum::Tuple(pair));
        }
        all
    }

    /// The function that is invoked, and the expressions of its operands. It undoes `rule_operands`.
    pub(super) fn of<'e, 'a>(invocation: &'e Invocation<'a>) -> (Self, Vec<Option<&'e Expr<'a>>>) {
        // The reader has turned `make_layout(shape, stride)` into `shape:stride`, so a pair here holds layouts.
        let op = if invocation.op == Op::MakeLayoutOfPair { Op::MakeLayout } else { invocation.op };
        let forms: Vec<_> = Self::all().into_iter().filter(|function| function.op() == op).collect();
        let mut operands: Vec<_> = invocation.operands.iter().map(Option::as_ref).collect();
        if let Some(Some(Expr { form: Form::Tuple(pair), .. })) = operands.get(PAIR_START).copied()
            && forms.iter().any(|function| function.is_paired(PAIR_START))
        {
            operands.splice(PAIR_START.., pair.iter().map(Some));
        }
        let mut selector = None;
        if forms.iter().any(|function| function.selector().is_some())
            && let Some(Some(Expr { form: Form::Integer(number), .. })) = operands.pop()
        {
            selector = Some(*number);
        }
        let invoked = forms.into_iter().find(|form| form.selector() == selector);
        (invoked.expect("the table has every operation of the notation"), operands)
    }
}
