//! `Pattern`: the accesses of many threads to one tile, built at run time.

use alloc::vec::Vec;

use super::tile_access::{AccessError, TileAccess, check_counts};
use super::{Access, Banks, Sectors};
use crate::{DynLayout, Error, ErrorKind};

fn refusal(error: AccessError) -> Error {
    Error::new(error.kind, format_args!("{}", error.message().as_str()))
}

/// The sizes of the first mode and of all the others.
fn threads_and_values(layout: &DynLayout) -> Result<[usize; 2], Error> {
    let threads = layout.get(&[0])?.size();
    Ok([threads, layout.size().checked_div(threads).unwrap_or(0)].map(|count| count.try_into().unwrap_or(usize::MAX)))
}

/// Which element of a tile each thread accesses as each of its values, and with what instruction.
///
/// A pattern is refused unless each thread's values, in order, form whole vectors of consecutive elements, each aligned
/// to the vector's width. It can hold up to 1,048,576 elements, counted over all threads.
///
/// ```
/// use layout_core::access::{Access, Pattern};
///
/// let error = Pattern::new(Access::load(32, 16), &"(32,4):(33,1)".parse()?).unwrap_err();
/// assert!(error.to_string().starts_with("value 0 of thread 1 lies at offset 33, which is not aligned to 16 bytes"));
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pattern {
    access: Access,
    threads: usize,
    values: usize,
    indices: Option<Vec<Option<i64>>>,
    pub(super) tile: DynLayout,
    start: i64,
    banks: Banks,
}

impl Pattern {
    /// The pattern of a layout from (thread, value) to offsets. Every mode after the first counts as values.
    ///
    /// `offsets` also serves as the pattern's tile, so it is the layout that `find_swizzle` and `find_padding` change.
    /// See [`Banks`] for an example.
    pub fn new(access: Access, offsets: &DynLayout) -> Result<Self, Error> {
        Self::checked(access, offsets, 0, threads_and_values(offsets)?, |_| Ok(None))
    }

    /// The pattern of `thread_values`, a layout from (thread, value) to indices of `tile`, like CuTe's TV layouts.
    ///
    /// The two layouts are evaluated index by index, so their composition need not be a layout.
    ///
    /// ```
    /// use layout_core::access::{Access, Pattern};
    ///
    /// let (tile, rows) = ("(16,64):(64,1)".parse()?, "((16,2),(8,4)):((1,128),(16,256))".parse()?);
    /// assert_eq!(Pattern::in_tile(Access::ldmatrix(16, 4), &tile, &rows)?.banks().ways, 8);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn in_tile(access: Access, tile: &DynLayout, thread_values: &DynLayout) -> Result<Self, Error> {
        thread_values.leaves()?;
        Self::checked(access, tile, 0, threads_and_values(thread_values)?, |count| {
            (0..count as i64).map(|place| thread_values.at(place).map(Some)).collect::<Result<_, _>>().map(Some)
        })
    }

    /// The pattern in which `index(thread, value)` is an index of `tile`, or `None` where the thread is idle. The
    /// tile lies `start` elements into memory.
    ///
    /// ```
    /// use layout_core::access::{Access, Pattern};
    ///
    /// let first_twenty = |thread: usize, _| (thread < 20).then_some(thread as i64);
    /// let pattern = Pattern::from_fn(Access::load(32, 4), &"20:1".parse()?, 6, [32, 1], first_twenty)?;
    /// assert_eq!((pattern.offset(19, 0), pattern.offset(20, 0), pattern.sectors().sectors), (Some(25), None, 4));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn from_fn(
        access: Access,
        tile: &DynLayout,
        start: i64,
        [threads, values]: [usize; 2],
        mut index: impl FnMut(usize, usize) -> Option<i64>,
    ) -> Result<Self, Error> {
        Self::checked(access, tile, start, [threads, values], |count| {
            Ok(Some((0..count).map(|place| index(place % threads, place / threads)).collect()))
        })
    }

    /// Validates a pattern and counts its bank conflicts. `list` builds the list of indices from the number of
    /// elements, and is called only once that number is known to be within the limit.
    fn checked(
        access: Access,
        tile: &DynLayout,
        start: i64,
        [threads, values]: [usize; 2],
        list: impl FnOnce(usize) -> Result<Option<Vec<Option<i64>>>, Error>,
    ) -> Result<Self, Error> {
        let signed = |count: usize| count.try_into().unwrap_or(i64::MAX);
        check_counts(access, signed(threads), signed(values)).map_err(refusal)?;
        tile.leaves()?;
        let indices = list(threads * values)?;
        let inside = 0..tile.size();
        let mut listed = indices.iter().flatten().enumerate().filter_map(|(place, index)| Some((place, (*index)?)));
        if let Some((place, index)) = listed.find(|(_, index)| !inside.contains(index)) {
            let thread = place % threads;
            let value = place / threads;
            let size = inside.end;
            let message = format_args!(
                "value {value} of thread {thread} is index {index}, but {tile} has {size} elements\n\
                 help: use a tile as large as the threads and values cover"
            );
            return Err(Error::new(ErrorKind::Bounds, message));
        }
        let tile_access =
            TileAccess { access, threads, values, indices: indices.as_deref(), tile: tile.flat()?, start };
        let banks = tile_access.banks(false).map_err(refusal)?;
        Ok(Self { access, threads, values, indices, tile: tile.clone(), start, banks })
    }

    pub(super) fn tile_access(&self) -> TileAccess<'_> {
        let Self { access, threads, values, start, .. } = *self;
        let tile = self.tile.flat().expect("`checked` found integer strides");
        TileAccess { access, threads, values, indices: self.indices.as_deref(), tile, start }
    }

    /// The cost in shared memory. See [`Banks`] for an example.
    pub fn banks(&self) -> Banks {
        self.banks.clone()
    }

    /// The cost in global memory. See [`Sectors`] for an example.
    pub fn sectors(&self) -> Sectors {
        let tile_access = self.tile_access();
        let mut total = Sectors { requests: 0, sectors: 0, ideal: 0, bytes: 0 };
        for request in (0..tile_access.requests()).flat_map(|index| tile_access.request(index)) {
            request.add_sectors(self.access, &mut total);
        }
        total
    }

    /// The offset of a thread's value, or `None` if it has no such value. See [`from_fn`](Self::from_fn) for an
    /// example.
    pub fn offset(&self, thread: usize, value: usize) -> Option<i64> {
        (thread < self.threads && value < self.values).then(|| self.tile_access().offset(thread, value).ok()?)?
    }
}
