//! A swizzle whose parameters are run-time values, not types.

/// The swizzle `Sw<bits,base,shift>` as a value.
///
/// ```
/// let layout: layout_core::DynLayout = "Sw<3,3,3> o 0 o (8,64):(64,1)".parse()?;
/// let (swizzle, offset) = layout.swizzle().unwrap();
/// assert_eq!((swizzle.bits(), swizzle.base(), swizzle.shift(), offset), (3, 3, 3, 0));
/// assert_eq!(swizzle.apply(203), 211);
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DynSwizzle {
    bits: u32,
    base: u32,
    shift: i32,
}

impl DynSwizzle {
    /// The swizzle that changes nothing.
    #[doc(hidden)]
    pub const NONE: Self = Self { bits: 0, base: 0, shift: 0 };

    /// The swizzle, or `None` for numbers that `check_swizzle` refuses.
    #[doc(hidden)]
    pub const fn checked(bits: i64, base: i64, shift: i64) -> Option<Self> {
        let in_range = matches!((bits, base, shift), (0..62, 0..62, -61..62));
        if in_range && bits <= shift.abs() && base + shift.abs() + bits < 62 {
            Some(Self { bits: bits as u32, base: base as u32, shift: shift as i32 })
        } else {
            None
        }
    }

    /// The width of each bit field.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// The number of low bits that stay as they are.
    pub const fn base(self) -> u32 {
        self.base
    }

    /// The distance from the field that is changed up to the field that is read. If it is negative, the lower field is
    /// read and the upper one changed.
    pub const fn shift(self) -> i32 {
        self.shift
    }

    /// The swizzled offset.
    #[inline(always)]
    pub const fn apply(self, offset: i64) -> i64 {
        let field = ((1 << self.bits) - 1) << self.base;
        if self.shift >= 0 {
            offset ^ ((offset >> self.shift) & field)
        } else {
            offset ^ ((offset & field) << -self.shift)
        }
    }

    /// The mask of all bits up to the highest that the swizzle changes: 63 for `Sw<3,3,3>`. The swizzle keeps each
    /// offset within its aligned block of `mask + 1` offsets.
    pub(crate) const fn block(self) -> i64 {
        (1 << (self.base + self.bits + if self.shift < 0 { self.shift.unsigned_abs() } else { 0 })) - 1
    }
}
