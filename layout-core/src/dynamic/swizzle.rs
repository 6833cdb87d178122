//! Swizzles as run-time values, and the layouts that they are put on.

use core::fmt;

use super::datum::Datum;
use super::value::run;
use crate::evaluation::op::Op;
use crate::{DynLayout, DynSwizzle, Error, Value, ValueKind};

impl DynSwizzle {
    /// The swizzle `Sw<bits,base,shift>`. **Refused** if its two bit fields overlap, or do not fit in an offset.
    ///
    /// ```
    /// use layout_core::DynSwizzle;
    ///
    /// assert_eq!(DynSwizzle::new(3, 3, 3)?.apply(203), 211);
    /// assert_eq!(DynSwizzle::new(3, 3, 3), "Sw<3,3,3>".parse());
    /// assert!(DynSwizzle::new(3, 3, 2).is_err());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn new(bits: u32, base: u32, shift: i32) -> Result<Self, Error> {
        let [bits, base, shift] = [bits.into(), base.into(), shift.into()].map(Datum::Integer);
        run(Op::MakeSwizzle, &[&bits, &base, &shift])?.try_into()
    }
}

impl fmt::Display for DynSwizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&Value::from(*self), f)
    }
}

impl TryFrom<Value> for DynSwizzle {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        let value = value.require(ValueKind::Swizzle, "a swizzle", "write Sw<bits,base,shift>")?;
        Ok(value.as_swizzle().expect("the swizzle was checked"))
    }
}

impl From<DynSwizzle> for Value {
    fn from(swizzle: DynSwizzle) -> Self {
        Self(Datum::Swizzle([swizzle.bits().into(), swizzle.base().into(), swizzle.shift().into()]))
    }
}

impl Value {
    /// The swizzle, if this is one.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("Sw<2,4,3>")?.as_swizzle().map(|swizzle| swizzle.base()), Some(4));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn as_swizzle(&self) -> Option<DynSwizzle> {
        let Datum::Swizzle([bits, base, shift]) = self.0 else { return None };
        DynSwizzle::checked(bits, base, shift)
    }
}

impl DynLayout {
    /// The layout `swizzle o offset o self`, which adds `offset` to each of this layout's offsets and swizzles the sum.
    ///
    /// ```
    /// use layout_core::{DynLayout, DynSwizzle};
    ///
    /// let tile = DynLayout::with_stride((8, 64), (64, 1))?.swizzled(DynSwizzle::new(3, 3, 3)?, 0)?;
    /// assert_eq!(tile.to_string(), "Sw<3,3,3> o 0 o (8,64):(64,1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn swizzled(&self, swizzle: DynSwizzle, offset: i64) -> Result<Self, Error> {
        run(Op::Swizzled, &[&Value::from(swizzle).0, &Datum::Integer(offset), &self.datum])?.try_into()
    }

    /// `plain` under this layout's swizzle and offset, if it has them.
    pub(super) fn swizzle_like(&self, plain: Self) -> Result<Self, Error> {
        match self.swizzle() {
            Some((swizzle, offset)) => plain.swizzled(swizzle, offset),
            None => Ok(plain),
        }
    }
}
