use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::simd::raw::{Portable, Simd};

/// A quad of C, or two slabs of A or of B.
type Square = [[u32; QUAD_SIDE]; QUAD_SIDE];

fn grid(square: *const Square) -> Grid {
    Grid::of_rows(square, QUAD_SIDE, QUAD_SIDE, (QUAD_SIDE * WORD_BYTES) as i64)
}

fn square(mut word: impl FnMut(usize, usize) -> u32) -> Square {
    core::array::from_fn(|row| core::array::from_fn(|column| word(row, column)))
}

fn model() -> Model<Portable> {
    // SAFETY: portable vectors need no feature.
    unsafe { Model::assumed() }
}

/// `a * b + c`.
fn product(unit: impl Amx, inputs: Inputs, a: &Square, b: &Square, mut c: Square) -> Square {
    let _configuration = Configuration::new(unit);
    let quad = TileQuad::new(unit, QUAD_SIDE, QUAD_SIDE);
    // SAFETY: the tiles are configured, and each square is 2 x 2 of them.
    unsafe {
        quad.load(grid(&c));
        (0..2).for_each(|slab| quad.multiply(inputs, grid(a).starting_at(0, slab), grid(b).starting_at(slab, 0)));
        quad.store(grid(&raw mut c));
    }
    c
}

fn all_bytes() -> impl Iterator<Item = Inputs> {
    let signs = [(false, false), (false, true), (true, false), (true, true)];
    signs.into_iter().map(|(a_is_signed, b_is_signed)| Inputs::Bytes { a_is_signed, b_is_signed })
}

#[test]
fn a_quad_of_bytes_is_a_product_that_wraps_round() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let [a, b] = [(); 2].map(|()| square(|_, _| rng.random()));
    let c = square(|row, _| if row % 2 == 0 { i32::MAX as u32 } else { rng.random() });
    for inputs in all_bytes() {
        let Inputs::Bytes { a_is_signed, b_is_signed } = inputs else { unreachable!() };
        let byte = |word: u32, k: usize, is_signed: bool| match word.to_le_bytes()[k % 4] {
            byte if is_signed => i64::from(byte as i8),
            byte => i64::from(byte),
        };
        let expected = square(|row, column| {
            let term = |k| byte(a[row][k / 4], k, a_is_signed) * byte(b[k / 4][column], k, b_is_signed);
            (i64::from(c[row][column]) + (0..4 * QUAD_SIDE).map(term).sum::<i64>()) as u32
        });
        assert_eq!(product(model(), inputs, &a, &b, c), expected, "{inputs:?}");
    }
}

#[test]
fn subnormal_numbers_count_as_zero() {
    let sum = |a: bf16, b: bf16, c: f32| {
        let [a, b] =
            [a, b].map(|first| square(|row, column| if row + column == 0 { first.to_bits().into() } else { 0 }));
        f32::from_bits(product(model(), Inputs::Bf16, &a, &b, square(|_, _| c.to_bits()))[0][0])
    };
    let half = bf16::from_f32(0.5);
    assert_eq!(sum(half, half, 1.0), 1.25);
    assert_eq!(sum(bf16::MAX_SUBNORMAL, bf16::MAX, 0.0), 0.0);
    assert_eq!(sum(bf16::MIN_POSITIVE, half, 0.0), 0.0);
    assert_eq!(sum(bf16::ZERO, half, f32::MIN_POSITIVE / 2.0), 0.0);
    assert!(sum(bf16::MAX_SUBNORMAL, bf16::INFINITY, 0.0).is_nan());
}

#[test]
fn a_tile_is_transposed_in_place_or_to_another() {
    let numbered = square(|row, column| (row * QUAD_SIDE + column) as u32);
    let mut words = numbered;
    let tiles = grid(&raw mut words);
    // SAFETY: portable vectors need no feature, and the square has these tiles.
    unsafe {
        tiles.tile(0, 0).transpose_to(Portable::assumed(), tiles.tile(0, 0));
        tiles.tile(0, 1).transpose_to(Portable::assumed(), tiles.tile(1, 0));
    }
    assert_eq!(
        words,
        square(|row, column| if column < TILE_WORDS { numbered[column][row] } else { numbered[row][column] })
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs AMX"]
fn with_amx_the_model_gives_the_bits_of_the_hardware() {
    let hardware = Hardware::request(crate::simd::Present::new(crate::Isa::Amx).unwrap()).unwrap();
    let rng = &mut SmallRng::seed_from_u64(2);
    for inputs in all_bytes() {
        let [a, b, c] = [(); 3].map(|()| square(|_, _| rng.random()));
        assert_eq!(product(hardware, inputs, &a, &b, c), product(model(), inputs, &a, &b, c), "{inputs:?}");
    }
    // Biased exponents, for products near 1, near underflow, near overflow, and of anything.
    for exponents in [120..135, 55..68, 185..195, 0..256].iter().cycle().take(200) {
        let mut number = || rng.random::<u32>() & 0x807f | rng.random_range(exponents.clone()) << 7;
        let [a, b] = [(); 2].map(|()| square(|_, _| number() << 16 | number()));
        let c = product(model(), Inputs::Bf16, &b, &a, square(|_, _| 0));
        let without_payloads =
            |sums: Square| sums.map(|row| row.map(|sum| (!f32::from_bits(sum).is_nan()).then_some(sum)));
        let found = product(hardware, Inputs::Bf16, &a, &b, c);
        assert_eq!(
            without_payloads(found),
            without_payloads(product(model(), Inputs::Bf16, &a, &b, c)),
            "{exponents:?}"
        );

        let count = rng.random_range(1..=QUAD_SIDE);
        let [mut by_hardware, mut by_model] = [[bf16::ONE; QUAD_SIDE]; 2];
        // SAFETY: the arrays are long enough.
        unsafe {
            hardware.enable(|| hardware.round_row(found[0].as_ptr().cast(), by_hardware.as_mut_ptr(), count));
            model().round_row(found[0].as_ptr().cast(), by_model.as_mut_ptr(), count);
        }
        assert_eq!(by_hardware.map(bf16::to_bits), by_model.map(bf16::to_bits));
    }
}
