//! What pasted text says of a tensor beyond its layout.

/// A kind of GPU memory. See [`Storage`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// A block's shared memory, which has banks.
    Shared,
    /// Global memory, which is read in sectors.
    Global,
}

/// What a pointer, an element type or a copy atom in the text says of a tensor's elements.
///
/// ```
/// use layout_core::trace::{Memory, Trace};
///
/// let storage = Trace::of("smem_ptr[16b](0x400) o (_8,_64):(_64,_1)")?.storage;
/// assert_eq!((storage.bits, storage.memory, storage.address), (Some(16), Some(Memory::Shared), 0x400));
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Storage {
    /// The width of an element.
    pub bits: Option<u32>,
    /// Where the elements are.
    pub memory: Option<Memory>,
    /// The address of offset 0 in bytes, or 0 if the text gives none.
    pub address: u64,
    /// Whether the layout or the pointer was taken from a thread's partition, for which the trace then has no step.
    /// Only the step that gives that layout, or a tensor of that pointer, says so.
    ///
    /// ```
    /// use layout_core::trace::Trace;
    ///
    /// let part = "auto part = local_partition(make_tensor(p, _64{}), Layout<_32>{}, 5);";
    /// assert!(Trace::of(&format!("{part} part.layout();"))?.storage.is_from_partition);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub is_from_partition: bool,
    pub(super) holder: Holder,
}

/// What CuTe holds a value as, where the notation holds it otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "pasted"), expect(dead_code, reason = "only pasted text has pointers"))]
pub(super) enum Holder {
    #[default]
    Itself,
    /// A tensor, of which the notation gives only the layout.
    Registers,
    /// A tensor that has an array of its own in place of a pointer, as `make_tensor<float>(layout)` has.
    Array,
    /// A tensor whose swizzle is on its pointer, and not on its layout.
    SwizzledPointer,
    /// A layout whose swizzle will go onto the pointer of its tensor.
    FlaggedLayout,
}
