//! From threads and values to requests. It is all `const`, so that a static layout is checked by the same code.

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

/// Why an access cannot be made.
#[derive(Clone, Copy)]
pub(super) struct Flaw {
    #[cfg_attr(not(feature = "alloc"), expect(dead_code, reason = "a constant has only the message"))]
    pub(super) kind: ErrorKind,
    template: &'static str,
    numbers: [i64; 6],
}

impl Flaw {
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

const OVERFLOW: Flaw =
    Flaw::new(ErrorKind::Overflow, "an address does not fit in 64 bits\nhelp: use smaller extents or strides", []);

/// Checks that `access` exists, and suits this many threads and values.
pub(super) const fn check_counts(access: Access, threads: i64, values: i64) -> Result<(), Flaw> {
    let (bits, bytes, vector) = (access.element_bits as i64, access.bytes as i64, access.elements() as i64);
    Err(if !access.element_bits.is_power_of_two() || bits > 128 {
        let template = "no element has # bits\nhelp: use 4, 8, 16, 32, 64 or 128";
        Flaw::new(ErrorKind::Operand, template, [bits])
    } else if !access.bytes.is_power_of_two() || bytes > 16 || vector == 0 {
        let template = "no instruction moves # bytes of #-bit elements\n\
            help: use 1, 2, 4, 8 or 16 bytes, and at least one element";
        Flaw::new(ErrorKind::Operand, template, [bytes, bits])
    } else if let Instruction::Matrices(count @ (0 | 3 | 5..)) = access.instruction {
        Flaw::new(ErrorKind::Operand, "no instruction moves # matrices\nhelp: use 1, 2 or 4", [count as i64])
    } else if threads > MAX_ELEMENTS || values > MAX_ELEMENTS || threads * values > MAX_ELEMENTS {
        let template = "# threads with # values each pass the limit of # elements\nhelp: take one tile";
        Flaw::new(ErrorKind::Limit, template, [threads, values, MAX_ELEMENTS])
    } else if values % vector != 0 {
        let template = "a thread's # values do not make whole vectors of #\n\
            help: use a narrower access, or give each thread a multiple of # values";
        Flaw::new(ErrorKind::Operand, template, [values, vector, vector])
    } else if matches!(access.instruction, Instruction::Matrices(_))
        && threads % WARP as i64 != 0
        && threads != access.lanes() as i64
    {
        let template = "# threads do not give the # rows that each warp's matrices have\n\
            help: give whole warps, or one thread for each row";
        Flaw::new(ErrorKind::Operand, template, [threads, access.lanes() as i64])
    } else {
        return Ok(());
    })
}

/// An access to a tile, with counts that `check_counts` has passed.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub(super) access: Access,
    pub(super) threads: usize,
    pub(super) values: usize,
    /// For `thread + threads * value`, an index of the tile, or `None` where the thread is idle. Without this list,
    /// that number is the index.
    pub(super) indices: Option<&'a [Option<i64>]>,
    pub(super) tile: Flat<'a>,
    /// Added to each offset of the tile.
    pub(super) start: i64,
}

impl Walk<'_> {
    pub(super) const fn offset(&self, thread: usize, value: usize) -> Result<Option<i64>, Flaw> {
        let place = thread + self.threads * value;
        let index = if let Some(indices) = self.indices { indices[place] } else { Some(place as i64) };
        let Some(index) = index else { return Ok(None) };
        let Some(offset) = self.tile.at(index) else { return Err(OVERFLOW) };
        match offset.checked_add(self.start) {
            Some(offset) if offset.unsigned_abs() < 1 << 55 => Ok(Some(offset)),
            _ => Err(OVERFLOW),
        }
    }

    /// The byte address of a thread's vector that starts at `value`.
    const fn address(&self, thread: usize, value: usize) -> Result<Option<i64>, Flaw> {
        let (vector, bytes) = (self.access.elements(), self.access.bytes as i64);
        let (who, which) = (thread as i64, value as i64);
        let (mut first, mut step) = (None, 0);
        while step < vector {
            match (first, self.offset(thread, value + step)) {
                (_, Err(flaw)) => return Err(flaw),
                (_, Ok(offset)) if step == 0 => first = offset,
                (None, Ok(None)) => {}
                (Some(first), Ok(Some(offset))) if offset == first + step as i64 => {}
                (Some(first), Ok(Some(offset))) => {
                    let template = "values # and # of thread # lie at offsets # and #, so they are not in one vector \
                        of # bytes\nhelp: use a narrower access, or put each thread's neighbouring elements first";
                    let numbers = [which, which + step as i64, who, first, offset, bytes];
                    return Err(Flaw::new(ErrorKind::Operand, template, numbers));
                }
                _ => {
                    let template = "the vector from value # of thread # crosses the edge of the tile\n\
                        help: use a narrower access";
                    return Err(Flaw::new(ErrorKind::Bounds, template, [which, who]));
                }
            }
            step += 1;
        }
        match first {
            Some(first) if first % vector as i64 != 0 => {
                let template = "value # of thread # lies at offset #, which is not aligned to # bytes\n\
                    help: use a narrower access, or strides that are multiples of #";
                Err(Flaw::new(ErrorKind::Operand, template, [which, who, first, bytes, vector as i64]))
            }
            Some(first) => Ok(Some(first / vector as i64 * bytes)),
            None => Ok(None),
        }
    }

    pub(super) const fn requests(&self) -> usize {
        self.threads.div_ceil(WARP) * (self.values / self.access.elements())
    }

    /// One of the requests: each vector of the first warp, then of the next.
    pub(super) const fn request(&self, index: usize) -> Result<Request, Flaw> {
        let vectors = self.values / self.access.elements();
        let (first_thread, value) = (index / vectors * WARP, index % vectors * self.access.elements());
        let (mut addresses, mut lane) = ([None; WARP], 0);
        while lane < self.access.lanes() && first_thread + lane < self.threads {
            match self.address(first_thread + lane, value) {
                Ok(address) => addresses[lane] = address,
                Err(flaw) => return Err(flaw),
            }
            lane += 1;
        }
        Ok(Request { first_thread, value, addresses })
    }

    /// The cost of all requests, or with `until_conflict` of those up to the first that has one.
    pub(super) const fn banks(&self, until_conflict: bool) -> Result<Banks, Flaw> {
        let (mut total, mut index) = (Banks::NONE, 0);
        while index < self.requests() && !(until_conflict && total.ways > 1) {
            match self.request(index) {
                Ok(request) => request.add_banks(self.access, &mut total),
                Err(flaw) => return Err(flaw),
            }
            index += 1;
        }
        Ok(total)
    }
}
