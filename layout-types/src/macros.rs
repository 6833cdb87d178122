//! The macros, and the functions that they expand to.

/// A value in the layout notation.
///
/// | Write | For |
/// |---|---|
/// | `4`, `-1`, `_4` | a static integer; CuTe's output pastes in |
/// | `{rows}` | a run-time integer; as a whole argument of a function, any operand |
/// | `BM`, `const { BM * 2 }` | a static integer from a constant, which cannot be a generic parameter |
/// | `type T` | the value of a static type, generic or not: an integer, or as an operand also a layout |
/// | `(4, (2, 3))`, `<4:2, _>` | a tuple: a shape, a coordinate, or a tiler that acts by mode |
/// | `(4, 6):(6, 1)` | a layout |
/// | `1@0` | a stride along a coordinate |
/// | `Sw<3, 3, 3> o 0 o layout` | a swizzled layout |
/// | `composition(a, b)` | any function of the algebra, by CuTe's name |
///
/// What is written out in numbers is evaluated by the macro: a mistake is an error on the guilty token, and the value
/// is a constant. Run-time integers are checked when the value is made, and a negative extent or an overflow panics;
/// [`try_layout!`](crate::try_layout!) returns the error instead.
///
/// ```
/// use layout_types::prelude::*;
///
/// const BM: usize = 128;
/// let (columns, stride) = (100, 104);
/// assert_eq!(format!("{:#}", layout!((BM, {columns}):({stride}, 1))), "(_128,100):(104,_1)");
/// assert_eq!(layout!(composition((6, 2):(8, 2), (4, 3):(3, 1))), layout!(((2, 2), 3):((24, 2), 8)));
/// ```
#[macro_export]
macro_rules! layout {
    ($($notation:tt)*) => { $crate::__private::layout_value!($crate $($notation)*) };
}

/// Like [`layout!`], but returns an [`Error`](crate::Error) where that would panic.
///
/// ```
/// use layout_types::prelude::*;
///
/// let rows = -3;
/// assert!(try_layout!(({rows}, 4):(4, 1)).unwrap_err().to_string().contains("the extent -3 is negative"));
/// ```
#[macro_export]
macro_rules! try_layout {
    ($($notation:tt)*) => { $crate::__private::layout_result!($crate $($notation)*) };
}

/// The type of a value in the layout notation. It takes what [`layout!`] takes, with `?` for a run-time integer.
///
/// An operation on `type` or `const` operands gives a [`Derived`](crate::Derived) type, which keeps its check.
///
/// ```
/// use layout_types::prelude::*;
///
/// type RowMajor = Layout!((?, ?):(?, 1));
/// let matrix: RowMajor = layout!(({3}, {5}):({8}, 1));
/// let tiles: Layout!(zipped_divide((?, ?):(?, 1), <2, 4>)) = matrix.zipped_divide(layout!(<2, 4>));
/// assert_eq!(tiles.to_string(), "((2,4),(2,2)):((8,1),(16,4))");
/// ```
#[macro_export]
macro_rules! Layout {
    ($($notation:tt)*) => { $crate::__private::layout_type!($crate $($notation)*) };
}

#[allow(missing_docs)]
pub(crate) mod support {
    use layout_core::Error;
    use typenum::{Const, ToUInt, U256};

    use crate::call::{Call, Check, only_value};
    use crate::modes::{ModeList, Strided};
    use crate::operand::{Describe, Outcome};
    use crate::swizzle::Mixer;
    use crate::type_level::{Digit, Export, Nat, Operation};
    use crate::{Basis, Dyn, Int, Integer, Mode, Modes, Operand, Stride, Swizzle, Swizzled, Tuple};

    /// The value of a type that the macro has checked.
    #[inline(always)]
    pub const fn known<T: Describe>() -> T {
        T::ZEROED
    }

    #[inline(always)]
    pub const fn static_value<T: Operand>() -> T {
        const { only_value() }
    }

    #[inline(always)]
    #[track_caller]
    pub fn run_time(integer: impl Integer) -> Dyn {
        match integer.to_dyn() {
            Ok(value) => value,
            Err(error) => panic!("{error}"),
        }
    }

    #[inline(always)]
    pub fn try_run_time(integer: impl Integer) -> Result<Dyn, Error> {
        integer.to_dyn()
    }

    #[inline(always)]
    pub const fn mode<Extent: Int, Step: Stride>(extent: Extent, stride: Step) -> Mode<Extent, Step> {
        Mode(extent, stride)
    }

    #[inline(always)]
    pub const fn modes<Head: Strided, Tail: ModeList>(head: Head, tail: Tail) -> Modes<Head, Tail> {
        Modes(head, tail)
    }

    #[inline(always)]
    pub const fn tuple<Head: Operand, Tail: Operand>(head: Head, tail: Tail) -> Tuple<Head, Tail> {
        Tuple(head, tail)
    }

    #[inline(always)]
    pub const fn basis<Step: Stride, K: Int>(step: Step, coordinate: K) -> Basis<Step, K> {
        Basis(step, coordinate)
    }

    #[inline(always)]
    pub const fn swizzle<Bits: Int, Base: Int, Shift: Int>(
        bits: Bits,
        base: Base,
        shift: Shift,
    ) -> Swizzle<Bits, Base, Shift> {
        Swizzle(bits, base, shift)
    }

    #[inline(always)]
    pub const fn swizzled<S: Mixer, Offset: Int, L: Strided>(
        swizzle: S,
        offset: Offset,
        inner: L,
    ) -> Swizzled<S, Offset, L> {
        Swizzled { swizzle, offset, inner }
    }

    #[inline(always)]
    #[track_caller]
    pub fn checked<T: Operand>(value: T) -> T {
        const { Check::<T>::PLAN.accept() };
        Check::<T>::run(value, (), ())
    }

    #[inline(always)]
    pub fn try_checked<T: Operand>(value: T) -> Result<T, Error> {
        Check::<T>::try_run(value, (), ())
    }

    /// Gives `?` a function to return from.
    #[inline(always)]
    pub fn attempt<T>(build: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        build()
    }

    macro_rules! calls {
        ($($name:ident, $try_name:ident -> $export:ident;)*) => {$(
            #[inline(always)]
            #[track_caller]
            pub fn $name<Op: Operation, A: Operand, B: Operand, C: Operand>(a: A, b: B, c: C) -> <Outcome<Op, A, B, C> as Export>::$export {
                const { Call::<Op, A, B, C, <Outcome<Op, A, B, C> as Export>::$export>::PLAN.accept() };
                Call::<Op, _, _, _, _>::run(a, b, c)
            }

            #[inline(always)]
            pub fn $try_name<Op: Operation, A: Operand, B: Operand, C: Operand>(
                a: A,
                b: B,
                c: C,
            ) -> Result<<Outcome<Op, A, B, C> as Export>::$export, Error> {
                Call::<Op, _, _, _, _>::try_run(a, b, c)
            }
        )*};
    }

    calls! {
        layout_of, try_layout_of -> AsLayout;
        operand_of, try_operand_of -> AsOperand;
    }

    /// One byte of a constant's magnitude.
    pub const fn byte(constant: i128, index: u32) -> usize {
        assert!(
            index > 0 || constant as i64 as i128 == constant,
            "this constant does not fit in a signed 64-bit integer"
        );
        (constant.unsigned_abs() >> (8 * index)) as u8 as usize
    }

    pub struct Sign<const MINUS: bool>;

    pub trait ToDigit {
        type Digit: Digit;
    }

    impl ToDigit for Sign<false> {
        type Digit = typenum::B0;
    }

    impl ToDigit for Sign<true> {
        type Digit = typenum::B1;
    }

    type Byte<const LOW: usize, High> =
        <<U256 as Nat>::Mul<High> as Nat>::Add<<Const<LOW> as ToUInt>::Output, typenum::B0>;

    /// The integer with this sign and these bytes, lowest first.
    pub type FromBytes<
        const MINUS: bool,
        const A: usize,
        const B: usize,
        const C: usize,
        const D: usize,
        const E: usize,
        const F: usize,
        const G: usize,
        const H: usize,
    > = <<Sign<MINUS> as ToDigit>::Digit as Digit>::Signing<
        Byte<A, Byte<B, Byte<C, Byte<D, Byte<E, Byte<F, Byte<G, Byte<H, typenum::U0>>>>>>>>,
    >;
}
