//! Turns threads and values into the warps' requests. Everything here is a `const fn`, so the same code checks a static
//! layout at compile time.

use super::request::Request;
use super::{Access, Banks, Instruction, MAX_ELEMENTS, WARP};
use crate::ErrorKind;
use crate::evaluation::text::Text;
use crate::flat::Flat;

pub(super) type Message = Text<512>;

/// `template`, with the next of `numbers` in place of each `#`.
pub(super) const fn write(text: &mut Message, template: &str, mut numbers: &[i64]) {
    let mut rest = template.as_bytes();
    while let [byte, tail @ ..] = rest {
        match (*byte, numbers) {
            (b'#', [number, others @ ..]) => {
                text.number(*number);
                numbers = others;
            }
            (byte, _) => text.byte(byte),
        }
        rest = tail;
    }
}

/// Why an access is impossible. It holds its message as a template and numbers, so that a `const` can make it.
#[derive(Clone, Copy)]
pub(super) struct AccessError {
    #[cfg_attr(not(feature = "alloc"), expect(dead_code, reason = "a constant has only the message"))]
    pub(super) kind: ErrorKind,
    template: &'static str,
    numbers: [i64; 6],
}

impl AccessError {
    pub(super) const fn new<const N: usize>(kind: ErrorKind, template: &'static str, given: [i64; N]) -> Self {
        let mut numbers = [0; 6];
        numbers.split_at_mut(N).0.copy_from_slice(&given);
        Self { kind, template, numbers }
    }

    pub(super) const fn message(&self) -> Message {
        let mut text = Text::new(false);
        write(&mut text, self.template, &self.numbers);
        text
    }
}

/// Offsets count elements of up to 128 bits, so below this limit an address fits in an `i64` even when counted in bits.
const OFFSET_LIMIT: u64 = 1 << 55;

const OVERFLOW: AccessError = AccessError::new(
    ErrorKind::Overflow,
    "an address does not fit in 64 bits\nhelp: use smaller extents or strides",
    [],
);

/// Checks that the hardware has the instruction `access`, and that it suits these numbers of threads and values.
pub(super) const fn check_counts(access: Access, threads: i64, values: i64) -> Result<(), AccessError> {
    let bits = access.element_bits as i64;
    let bytes = access.bytes as i64;
    let vector = access.elements() as i64;
    Err(if !access.element_bits.is_power_of_two() || bits > 128 {
        let template = "no element has # bits\nhelp: use 4, 8, 16, 32, 64 or 128";
        AccessError::new(ErrorKind::Operand, template, [bits])
    } else if !access.bytes.is_power_of_two() || bytes > 16 || vector == 0 {
        let template = "no instruction moves # bytes of #-bit elements\n\
            help: use 1, 2, 4, 8 or 16 bytes, and at least one element";
        AccessError::new(ErrorKind::Operand, template, [bytes, bits])
    } else if let Instruction::Matrices(count @ (0 | 3 | 5..)) = access.instruction {
        AccessError::new(ErrorKind::Operand, "no instruction moves # matrices\nhelp: use 1, 2 or 4", [count as i64])
    } else if threads > MAX_ELEMENTS || values > MAX_ELEMENTS || threads * values > MAX_ELEMENTS {
        let template = "# threads with # values each pass the limit of # elements\nhelp: take one tile";
        AccessError::new(ErrorKind::Limit, template, [threads, values, MAX_ELEMENTS])
    } else if values % vector != 0 {
        let template = "a thread's # values do not make whole vectors of #\n\
            help: use a narrower access, or give each thread a multiple of # values";
        AccessError::new(ErrorKind::Operand, template, [values, vector, vector])
    } else if matches!(access.instruction, Instruction::Matrices(_))
        && threads % WARP as i64 != 0
        && threads != access.lanes() as i64
    {
        let template = "# threads do not give the # rows that each warp's matrices have\n\
            help: give whole warps, or one thread for each row";
        AccessError::new(ErrorKind::Operand, template, [threads, access.lanes() as i64])
    } else {
        return Ok(());
    })
}

/// The accesses of all threads to one tile: a `Pattern` that owns no memory. Its counts have passed `check_counts`.
#[derive(Clone, Copy)]
pub(super) struct TileAccess<'a> {
    pub(super) access: Access,
    pub(super) threads: usize,
    pub(super) values: usize,
    /// At position `thread + threads * value`, the index of the tile that is accessed, or `None` if the thread is idle.
    /// Without this list, the position itself is the index.
    pub(super) indices: Option<&'a [Option<i64>]>,
    pub(super) tile: Flat<'a>,
    /// Added to each offset of the tile.
    pub(super) start: i64,
}

impl TileAccess<'_> {
    /// The offset of a thread's value, in elements, or `None` if the thread is idle there.
    pub(super) const fn offset(&self, thread: usize, value: usize) -> Result<Option<i64>, AccessError> {
        let place = thread + self.threads * value;
        let index = if let Some(indices) = self.indices { indices[place] } else { Some(place as i64) };
        let Some(index) = index else { return Ok(None) };
        let Some(offset) = self.tile.at(index) else { return Err(OVERFLOW) };
        match offset.checked_add(self.start) {
            Some(offset) if offset.unsigned_abs() < OFFSET_LIMIT => Ok(Some(offset)),
            _ => Err(OVERFLOW),
        }
    }

    /// The byte address of the vector that starts at a thread's `value`. Refuses a vector that is not contiguous, not
    /// aligned, or only partly idle.
    const fn address(&self, thread: usize, value: usize) -> Result<Option<i64>, AccessError> {
        let vector = self.access.elements();
        let bytes = self.access.bytes as i64;
        let thread_number = thread as i64;
        let value_number = value as i64;
        let mut first = None;
        let mut step = 0;
        while step < vector {
            match (first, self.offset(thread, value + step)) {
                (_, Err(error)) => return Err(error),
                (_, Ok(offset)) if step == 0 => first = offset,
                (None, Ok(None)) => {}
                (Some(first), Ok(Some(offset))) if offset == first + step as i64 => {}
                (Some(first), Ok(Some(offset))) => {
                    let template = "values # and # of thread # lie at offsets # and #, so they are not in one vector \
                        of # bytes\nhelp: use a narrower access, or put each thread's neighbouring elements first";
                    let numbers = [value_number, value_number + step as i64, thread_number, first, offset, bytes];
                    return Err(AccessError::new(ErrorKind::Operand, template, numbers));
                }
                _ => {
                    let template = "the vector from value # of thread # crosses the edge of the tile\n\
                        help: use a narrower access";
                    return Err(AccessError::new(ErrorKind::Bounds, template, [value_number, thread_number]));
                }
            }
            step += 1;
        }
        match first {
            Some(first) if first % vector as i64 != 0 => {
                let template = "value # of thread # lies at offset #, which is not aligned to # bytes\n\
                    help: use a narrower access, or strides that are multiples of #";
                Err(AccessError::new(
                    ErrorKind::Operand,
                    template,
                    [value_number, thread_number, first, bytes, vector as i64],
                ))
            }
            Some(first) => Ok(Some(first / vector as i64 * bytes)),
            None => Ok(None),
        }
    }

    /// The number of requests: one for each warp and each vector of a thread.
    pub(super) const fn requests(&self) -> usize {
        self.threads.div_ceil(WARP) * (self.values / self.access.elements())
    }

    /// The request at `index`. The first warp's requests come first, in the order of their vectors.
    pub(super) const fn request(&self, index: usize) -> Result<Request, AccessError> {
        let vectors = self.values / self.access.elements();
        let first_thread = index / vectors * WARP;
        let value = index % vectors * self.access.elements();
        let mut addresses = [None; WARP];
        let mut lane = 0;
        while lane < self.access.lanes() && first_thread + lane < self.threads {
            match self.address(first_thread + lane, value) {
                Ok(address) => addresses[lane] = address,
                Err(error) => return Err(error),
            }
            lane += 1;
        }
        Ok(Request { first_thread, value, addresses })
    }

    /// The cost of all requests in shared memory. With `until_conflict`, it stops after the first request that has a
    /// conflict.
    pub(super) const fn banks(&self, until_conflict: bool) -> Result<Banks, AccessError> {
        let mut total = Banks::NONE;
        let mut index = 0;
        while index < self.requests() && !(until_conflict && total.ways > 1) {
            match self.request(index) {
                Ok(request) => request.add_banks(self.access, &mut total),
                Err(error) => return Err(error),
            }
            index += 1;
        }
        Ok(total)
    }
}
