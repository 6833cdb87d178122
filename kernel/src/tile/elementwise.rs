//! The operators, comparisons and functions that work on an array element by element.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};
use std::ops;

use super::array::{Array, IntoArray, IntoIndex, Recorded};
use super::element::{Bits, Float, Item, Number};
use super::ir::{Binary, Comparison, Unary};
use super::shape::{Broadcast, Fits, Shape};

/// The shape in which `S` and the shape of `Other` meet.
type Common<S, Other, E> = <S as Broadcast<<Other as IntoArray<E>>::Shape>>::Output;

/// The shape in which `S` and the shapes of two others meet.
type CommonOfThree<S, First, Second, E> = Common<Common<S, First, E>, Second, E>;

/// Each line is an operator, the elements that it takes, and the literals that may stand on its left.
macro_rules! operators {
    ($($Trait:ident $method:ident, $AssignTrait:ident $assign:ident = $operator:ident for $Bound:ident, $left:tt;)*) => {$(
        impl<E: $Bound, S: Shape + Broadcast<Right::Shape>, Right: IntoArray<E>> ops::$Trait<Right> for Array<E, S> {
            type Output = Array<E, Common<S, Right, E>>;

            #[track_caller]
            fn $method(self, right: Right) -> Self::Output {
                Array::typed(self.untyped().binary(Binary::$operator, right.untyped()))
            }
        }

        impl<E: $Bound, S: Shape, Right: IntoArray<E, Shape: Fits<S>>> ops::$AssignTrait<Right> for Array<E, S> {
            #[track_caller]
            fn $assign(&mut self, right: Right) {
                *self = Array::typed(self.untyped().binary(Binary::$operator, right.untyped()));
            }
        }

        operators!(@left $Trait $method $operator $left);
    )*};
    (@left $Trait:ident $method:ident $operator:ident [$($literal:ty => $element:ty $(where $E:ident: $Bound:ident)?),*]) => {$(
        impl<$($E: $Bound,)? S: Shape> ops::$Trait<Array<$element, S>> for $literal {
            type Output = Array<$element, S>;

            #[track_caller]
            fn $method(self, right: Array<$element, S>) -> Self::Output {
                Array::typed(Recorded::<$element>::untyped(self).binary(Binary::$operator, right.untyped()))
            }
        }
    )*};
}

/// Only `i32` has remainders and shifts.
#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "tiles of `{Self}` have no remainder and no shifts", note = "only i32 has")]
pub trait Integer: Number + Bits {}

impl Integer for i32 {}

operators! {
    Add add, AddAssign add_assign = Add for Number, [f32 => E where E: Float, i32 => i32];
    Sub sub, SubAssign sub_assign = Subtract for Number, [f32 => E where E: Float, i32 => i32];
    Mul mul, MulAssign mul_assign = Multiply for Number, [f32 => E where E: Float, i32 => i32];
    Div div, DivAssign div_assign = Divide for Number, [f32 => E where E: Float, i32 => i32];
    Rem rem, RemAssign rem_assign = Remainder for Integer, [i32 => i32];
    Shl shl, ShlAssign shl_assign = ShiftLeft for Integer, [i32 => i32];
    Shr shr, ShrAssign shr_assign = ShiftRight for Integer, [i32 => i32];
    BitAnd bitand, BitAndAssign bitand_assign = And for Bits, [i32 => i32, bool => bool];
    BitOr bitor, BitOrAssign bitor_assign = Or for Bits, [i32 => i32, bool => bool];
    BitXor bitxor, BitXorAssign bitxor_assign = Xor for Bits, [i32 => i32, bool => bool];
}

impl<E: Number, S: Shape> ops::Neg for Array<E, S> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::typed(self.untyped().unary(Unary::Negate))
    }
}

impl<E: Bits, S: Shape> ops::Not for Array<E, S> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::typed(self.untyped().unary(Unary::Not))
    }
}

macro_rules! comparisons {
    ($($name:ident($a:ident, $b:ident) = $first:ident $comparison:ident $second:ident, $symbol:literal;)*) => {$(
        #[doc = concat!("The mask of `self ", $symbol, " other`. See [`min`](Self::min) for an example.")]
        #[track_caller]
        pub fn $name<Other: IntoArray<E>>(self, other: Other) -> Array<bool, Common<S, Other, E>>
        where
            S: Broadcast<Other::Shape>,
        {
            let ($a, $b) = (self.untyped(), other.untyped());
            Array::typed($first.compare(Comparison::$comparison, $second))
        }
    )*};
}

impl<E: Number, S: Shape> Array<E, S> {
    comparisons! {
        lt(a, b) = a Less b, "<";
        le(a, b) = a LessOrEqual b, "<=";
        gt(a, b) = b Less a, ">";
        ge(a, b) = b LessOrEqual a, ">=";
        eq(a, b) = a Equal b, "==";
        ne(a, b) = a NotEqual b, "!=";
    }

    /// The lesser of each pair, or NaN if either is.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn compare(y: Out<i32, 1, 4>, x: In<i32>) {
    ///     let x = x.tile_under(y);
    ///     let below = x.lt(2) & x.le(1) & x.ne(2);
    ///     let above = x.gt(2) & x.ge(3);
    ///     y.store(below.select(x.max(1), above.select(x.min(3), x.eq(2).select(-1, 0))));
    /// }
    ///
    /// let (x, mut y) = (View::new(&[0, 1, 2, 9], layout!(4:1))?, [0; 4]);
    /// Kernel::new(compare)?.run(&Cpu::new(), (ViewMut::new(&mut y, x.layout())?, x))?;
    /// assert_eq!(y, [1, 1, -1, 3]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn min<Other: IntoArray<E>>(self, other: Other) -> Array<E, Common<S, Other, E>>
    where
        S: Broadcast<Other::Shape>,
    {
        Array::typed(self.untyped().binary(Binary::Min, other.untyped()))
    }

    /// The greater of each pair, or NaN if either is. See [`Shape`] for an example.
    #[track_caller]
    pub fn max<Other: IntoArray<E>>(self, other: Other) -> Array<E, Common<S, Other, E>>
    where
        S: Broadcast<Other::Shape>,
    {
        Array::typed(self.untyped().binary(Binary::Max, other.untyped()))
    }

    /// `self.max(low).min(high)`, for scalar bounds. See [`exp`](Self::exp) for an example.
    #[track_caller]
    pub fn clamp(
        self,
        low: impl IntoArray<E, Shape = super::shape::Scalar>,
        high: impl IntoArray<E, Shape = super::shape::Scalar>,
    ) -> Self {
        Self::typed(self.untyped().binary(Binary::Max, low.untyped()).binary(Binary::Min, high.untyped()))
    }

    /// The magnitude. That of `i32::MIN` is itself. See [`exp`](Self::exp) for an example.
    #[track_caller]
    pub fn abs(self) -> Self {
        Self::typed(self.untyped().unary(Unary::Abs))
    }
}

impl<S: Shape> Array<i32, S> {
    /// The quotient of numbers that are not negative, rounded up. See [`mma`](Self::mma) for an example.
    #[track_caller]
    pub fn div_ceil(self, divisor: impl IntoIndex) -> Self {
        let divisor = super::Index::splat(divisor);
        // Adding `divisor - 1` first could wrap.
        self / divisor + (self % divisor).gt(0_i32).cast::<i32>()
    }
}

impl<S: Shape> Array<bool, S> {
    /// `if_true` where this mask holds, and `if_false` elsewhere. Both are computed.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn step(y: Out<f32, 1, 4>, x: In<f32>) {
    ///     let x = x.tile_under(y);
    ///     y.store((x.gt(0.0) & x.lt(3.0)).select(x, -1.0));
    /// }
    ///
    /// let (x, mut y) = ([0.0, 1.0, 2.0, 3.0], [0.0; 4]);
    /// Kernel::new(step)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(4:1))?, View::new(&x, layout!(4:1))?))?;
    /// assert_eq!(y, [-1.0, 1.0, 2.0, -1.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn select<E: Item, IfTrue: IntoArray<E>, IfFalse: IntoArray<E>>(
        self,
        if_true: IfTrue,
        if_false: IfFalse,
    ) -> Array<E, CommonOfThree<S, IfTrue, IfFalse, E>>
    where
        S: Broadcast<IfTrue::Shape, Output: Broadcast<IfFalse::Shape>>,
    {
        Array::typed(self.untyped().select(if_true.untyped(), if_false.untyped()))
    }
}

impl<E: Item, S: Shape> Array<E, S> {
    /// These elements where `mask` holds, and `fill` elsewhere. See [`OutRows`](super::OutRows) for an example.
    #[track_caller]
    pub fn keep(self, mask: impl IntoArray<bool, Shape: Fits<S>>, fill: impl IntoArray<E, Shape: Fits<S>>) -> Self {
        Self::typed(mask.untyped().select(self.untyped(), fill.untyped()))
    }
}

macro_rules! functions {
    ($($name:ident = $operator:ident, $doc:literal;)*) => {$(
        #[doc = concat!($doc, " See [`sigmoid`](Self::sigmoid) for an example.")]
        #[track_caller]
        pub fn $name(self) -> Self
        where
            E: Float,
        {
            Self::typed(self.untyped().unary(Unary::$operator))
        }
    )*};
}

/// The functions of floats. They are accurate to a few units in the last place of an `f32`, or near a zero of `ln`, `log2`,
/// `tanh` or `gelu`, to that much of 1. Each may take a subnormal number for 0.
// A bound on each method, unlike one on the block, lets the compiler show the trait's advice.
impl<E: Item, S: Shape> Array<E, S> {
    /// `e` to the power of each element. Its relative error also grows with the element, by one rounding of that.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn softplus(y: Out<f32, 1, 8>, x: In<f32>) {
    ///     let x = x.tile_under(y).clamp(-80.0, 80.0);
    ///     y.store(x.max(0.0) + (1.0 + (-x.abs()).exp()).ln());
    /// }
    ///
    /// let mut y = [0.0_f32];
    /// Kernel::new(softplus)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(1:1))?, View::new(&[0.0], layout!(1:1))?))?;
    /// assert!((y[0] - 2.0_f32.ln()).abs() < 1e-6);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn exp(self) -> Self
    where
        E: Float,
    {
        Self::typed(self.untyped().unary(Unary::Exp))
    }

    functions! {
        exp2 = Exp2, "2 to the power of each element. It saves a multiplication over `exp`.";
        log2 = Log2, "The logarithm to base 2.";
        sqrt = Sqrt, "The square root.";
        rsqrt = Rsqrt, "`1 / sqrt(x)`.";
        recip = Recip, "`1 / x`.";
        tanh = Tanh, "The hyperbolic tangent.";
        tanh_approx = RoughTanh, "`tanh` with a relative error of up to 2^-10, which is one instruction on a GPU.";
        gelu = Gelu, "`x * (1 + erf(x / sqrt(2))) / 2`.";
        floor = Floor, "The greatest integer that is not greater.";
        round_ties_even = Round, "The nearest integer, or of two the even one.";
    }

    /// The natural logarithm. See [`exp`](Self::exp) for an example.
    #[track_caller]
    pub fn ln(self) -> Self
    where
        E: Float,
    {
        (self.cast::<f32>().log2() * LN_2).cast()
    }

    /// `1 / (1 + exp(-x))`.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// type One = Mat<f32, 1, 1>;
    /// let cases: [(fn(One) -> One, f32); 14] = [
    ///     (One::sigmoid, 0.9241), (One::silu, 2.3104), (One::gelu, 2.4845), (One::gelu_tanh, 2.4849),
    ///     (One::tanh, 0.9866), (One::exp2, 5.6569), (One::log2, 1.3219), (One::sqrt, 1.5811),
    ///     (One::rsqrt, 0.6325), (One::recip, 0.4), (One::floor, 2.0), (One::round_ties_even, 2.0),
    ///     (One::tanh_approx, 0.9866), (One::gelu_approx, 2.4849),
    /// ];
    /// for (function, expected) in cases {
    ///     let (kernel, mut x) = (Kernel::new(|x: Out<f32, 1, 1>| x.store(function(x.load())))?, [2.5]);
    ///     kernel.run(&Cpu::new(), (ViewMut::new(&mut x, layout!(1:1))?,))?;
    ///     assert!((x[0] - expected).abs() < 2e-3);
    /// }
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn sigmoid(self) -> Self
    where
        E: Float,
    {
        logistic(self.cast::<f32>() * -LOG2_E).cast()
    }

    /// `x * sigmoid(x)`. See [`sigmoid`](Self::sigmoid) for an example.
    #[track_caller]
    pub fn silu(self) -> Self
    where
        E: Float,
    {
        let x = self.cast::<f32>();
        weighted(x, x.sigmoid()).cast()
    }

    /// GELU as approximated by `tanh`, which on a GPU is quicker than [`gelu`](Self::gelu). See
    /// [`sigmoid`](Self::sigmoid) for an example.
    #[track_caller]
    pub fn gelu_tanh(self) -> Self
    where
        E: Float,
    {
        // `(1 + tanh(u)) / 2` is `sigmoid(2 * u)`.
        let x = self.cast::<f32>();
        weighted(x, logistic(gelu_cubic(x, -2.0 * LOG2_E))).cast()
    }

    /// [`gelu_tanh`](Self::gelu_tanh) by [`tanh_approx`](Self::tanh_approx). Its error is up to `|x| / 2048`, which suits
    /// a result in `bf16`. See [`sigmoid`](Self::sigmoid) for an example.
    #[track_caller]
    pub fn gelu_approx(self) -> Self
    where
        E: Float,
    {
        let x = self.cast::<f32>();
        let half_x = (x * 0.5_f32).max(f32::MIN);
        (half_x * gelu_cubic(x, 1.0).tanh_approx() + half_x).cast()
    }
}

/// `scale` times the `u` of GELU's approximation `x * (1 + tanh(u)) / 2`: `sqrt(2 / pi) * (x + 0.044715 * x^3)`.
#[track_caller]
fn gelu_cubic<S: Shape>(x: Array<f32, S>, scale: f32) -> Array<f32, S> {
    let linear = scale * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    (x * x * (linear * 0.044_715) + linear) * x
}

/// `1 / (1 + 2^exponent)`.
#[track_caller]
fn logistic<S: Shape>(exponent: Array<f32, S>) -> Array<f32, S> {
    (exponent.exp2() + 1.0_f32).recip()
}

/// `x * weight`, for a weight that is 0 where `x` is minus infinity. There the result is 0, and not NaN.
#[track_caller]
fn weighted<S: Shape>(x: Array<f32, S>, weight: Array<f32, S>) -> Array<f32, S> {
    x.max(f32::MIN) * weight
}
