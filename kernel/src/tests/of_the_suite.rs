//! Tests of the suite itself: its checker finds errors, and its bounds are narrow.

use super::case::Buffers;
use super::reference::{Bounds, decode, encode};
use crate::tile::ir::{Binary, Type, Unary};

#[test]
fn the_checker_finds_planted_errors() {
    let (_, case) = super::written::CASES.iter().find(|(name, _)| *name == "transpose_f32").unwrap();
    let case = case();
    let (y, x) = (case.tensor(0), case.tensor(1));
    let set = |buffers: &mut Buffers, parameter: usize, index: usize, bits: u32| {
        buffers[parameter].as_mut().unwrap().bytes()[4 * index..][..4].copy_from_slice(&bits.to_le_bytes());
    };
    let transposed = || {
        let mut buffers = case.buffers();
        for i in 0..100 * 68 * 2 {
            let [row, column, matrix] = [i % 100, i / 100 % 68, i / 6800];
            let bits = x.bits[x.index_of([column, row, matrix]).unwrap()];
            set(&mut buffers, 0, y.index_of([row, column, matrix]).unwrap(), bits);
        }
        buffers
    };
    case.check(&mut transposed()).unwrap();

    let (last, source) = (y.index_of([99, 67, 1]).unwrap(), x.index_of([67, 99, 1]).unwrap());
    for (parameter, index, bits, report) in [
        (0, last, x.bits[source] + 1, "1 of the"),
        (0, last, f32::NAN.to_bits(), "is NaN"),
        (0, last + 1, 0, "is no output"),
        (1, source, 0, "is no output"),
    ] {
        let mut buffers = transposed();
        set(&mut buffers, parameter, index, bits);
        assert!(case.check(&mut buffers).unwrap_err().contains(report));
    }
}

#[test]
fn bounds_are_exact_where_targets_must_agree_and_narrow_elsewhere() {
    let of = Bounds::exactly;
    assert_eq!(of(3.0).binary(Binary::Multiply, of(-2.5), Type::F32), of(-7.5));
    assert_eq!(of(f64::NAN).binary(Binary::Max, of(1.0), Type::F32), of(f64::NAN));
    assert_eq!(of(2049.0).cast(Type::F16), of(2048.0));
    assert_eq!(of(1e9).cast(Type::E4m3), of(448.0));
    let e = of(1.0).unary(Unary::Exp, Type::F32);
    assert!(e.contains(std::f32::consts::E.into()) && !e.contains(2.71829) && !e.contains(f64::NAN));
    for bits in (0..256).filter(|bits| bits & 0x7f != 0x7f && *bits != 0x80) {
        assert_eq!(encode(Type::E4m3, decode(Type::E4m3, bits)), bits);
        #[cfg(feature = "cuda")]
        assert_eq!(decode(Type::E4m3, bits), float8::F8E4M3::from_bits(bits as u8).to_f64());
    }
}
