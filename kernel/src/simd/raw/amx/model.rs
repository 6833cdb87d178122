//! AMX in software, so that the tests can run its kernels on any CPU. It gives the bits that the hardware gives, except
//! for the payload of a NaN.
//!
//! Its functions are all generic or `inline`, so only a test that uses them compiles them.

use core::array::from_fn;
use core::cell::RefCell;
use core::marker::PhantomData;

use half::bf16;

use super::{Amx, Inputs, TILE_ROWS, TILE_WORDS, Tile};
use crate::simd::raw::{Vectors, widen_bf16};

type Row = [u32; TILE_WORDS];
type Register = [Row; TILE_ROWS];
const ZEROS: Register = [[0; TILE_WORDS]; TILE_ROWS];

std::thread_local! {
    /// `None` while the tiles are not configured.
    static REGISTERS: RefCell<Option<Box<[Register; 8]>>> = const { RefCell::new(None) };
}

/// It packs with the vectors `S`, and panics where the hardware would fault for want of a configuration.
#[derive(Clone, Copy, Debug)]
pub struct Model<S>(PhantomData<S>);

#[inline]
fn with_registers(work: impl FnOnce(&mut [Register; 8])) {
    REGISTERS.with_borrow_mut(|registers| work(registers.as_mut().expect("the tiles are configured")));
}

// SAFETY: the field is private, so `assumed` makes every value.
unsafe impl<S: Vectors<f32> + Vectors<i32>> Amx for Model<S> {
    type Simd = S;

    unsafe fn assumed() -> Self {
        Self(PhantomData)
    }

    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves that the CPU has the vectors.
        unsafe { S::assumed() }.enable(work)
    }

    fn configure(self) {
        REGISTERS.set(Some(Box::new([ZEROS; 8])));
    }

    fn release(self) {
        REGISTERS.set(None);
    }

    unsafe fn clear<const TILE: u8>(self) {
        with_registers(|registers| registers[usize::from(TILE)] = ZEROS);
    }

    unsafe fn load<const TILE: u8>(self, from: Tile) {
        // SAFETY: the caller's promise.
        let rows = from_fn(|row| unsafe { from.row(row).cast::<Row>().read_unaligned() }.map(u32::from_le));
        with_registers(|registers| registers[usize::from(TILE)] = rows);
    }

    unsafe fn load_once<const TILE: u8>(self, from: Tile) {
        // SAFETY: the caller's promise.
        unsafe { self.load::<TILE>(from) }
    }

    unsafe fn store<const TILE: u8>(self, to: Tile) {
        with_registers(|registers| {
            for (row, words) in registers[usize::from(TILE)].iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { to.row(row).cast::<Row>().write_unaligned(words.map(u32::to_le)) };
            }
        });
    }

    unsafe fn multiply<const C: u8, const A: u8, const B: u8>(self, inputs: Inputs) {
        multiply([C, A, B].map(usize::from), inputs);
    }

    unsafe fn round_row(self, from: *const f32, to: *mut bf16, count: usize) {
        // SAFETY: the caller's promise.
        (0..count).for_each(|index| unsafe { *to.add(index) = bf16::from_f32(*from.add(index)) });
    }
}

#[inline]
fn multiply([c, a, b]: [usize; 3], inputs: Inputs) {
    with_registers(|registers| {
        let [c, a, b] = registers.get_disjoint_mut([c, a, b]).expect("the three tiles differ");
        for column in 0..TILE_WORDS {
            let b_column = b.map(|row| row[column]);
            for (c_row, a_row) in c.iter_mut().zip(&*a) {
                let sum = &mut c_row[column];
                *sum = match inputs {
                    Inputs::Bf16 => add_floats(f32::from_bits(*sum), a_row, &b_column).to_bits(),
                    Inputs::Bytes { a_is_signed, b_is_signed } => {
                        let terms = bytes(a_row, a_is_signed).zip(bytes(&b_column, b_is_signed));
                        sum.wrapping_add_signed(terms.map(|(a, b)| a * b).sum())
                    }
                };
            }
        }
    });
}

#[inline]
fn bytes(words: &Row, is_signed: bool) -> impl Iterator<Item = i32> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    bytes.map(move |byte| if is_signed { byte.cast_signed().into() } else { byte.into() })
}

/// The even and the odd products are summed apart, each by fused multiply-adds from zero. Their two sums are added, and the
/// result is added to the accumulator. Whatever is subnormal on the way counts as zero.
#[inline]
fn add_floats(accumulator: f32, a: &Row, b: &Row) -> f32 {
    let flushed = |value: f32| if value.is_subnormal() { 0.0_f32.copysign(value) } else { value };
    let [even, odd] = [0, u16::BITS].map(|shift| {
        let factor = |word: &u32| flushed(widen_bf16(bf16::from_bits((word >> shift) as u16)));
        a.iter().zip(b).fold(0.0, |sum, (a, b)| flushed(factor(a).mul_add(factor(b), sum)))
    });
    flushed(flushed(accumulator) + flushed(even + odd))
}
