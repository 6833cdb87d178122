//! Tests of the suite itself: what its cases cover, and that its checker finds errors.

use std::collections::BTreeSet;

use super::case::{Buffers, Case};
use super::random;
use super::reference::{Bounds, decode, encode};
use crate::call::Argument;
use crate::tile::ir::{Binary, Indices, Op, Parameter, Statement, Type, Unary, walk};

/// The seeds that every target runs.
pub const SEEDS: u64 = 160;

/// What a case has, in words.
fn features(case: &Case) -> Vec<String> {
    let program = &case.program;
    let mut features = Vec::new();
    walk(&program.body, &mut |statement| {
        let &Statement::Define(value) = statement else { return };
        let ty = program[value].ty;
        features.push(match &program[value].op {
            Op::Unary(operator, _) => format!("unary {operator:?} {ty}"),
            Op::Binary(operator, ..) => format!("binary {operator:?} {ty}"),
            Op::Compare(comparison, a, _) => format!("compare {comparison:?} {}", program[*a].ty),
            Op::Cast(operand) => format!("cast {} {ty}", program[*operand].ty),
            Op::Reduce { operator, axis, .. } => format!("reduce {operator:?} {axis:?} {ty}"),
            Op::Product(product) => format!("product {}", program[product.a].ty),
            Op::Load { place, .. } => match (place.rows, program.parameters[place.parameter]) {
                (_, Parameter::Output { columns, .. }) => format!("load output {}", columns.is_some()),
                (Indices::Each(_), _) => "load gather".into(),
                (Indices::Range { window, .. }, _) => format!("load range {}", window.is_some()),
            },
            _ => return,
        });
    });
    for argument in case.arguments_at(|_| std::ptr::null_mut()) {
        let Argument::Tensor(operand) = argument else { continue };
        let leaves = || operand.modes.iter().flat_map(|mode| mode.leaves()).filter(|leaf| leaf.extent.value > 1);
        let kinds = [
            ("empty", operand.is_empty()),
            ("swizzled", operand.is_swizzled()),
            ("guarded", !operand.guards.is_empty()),
            ("nested", operand.modes.iter().any(|mode| mode.stride().is_none())),
            ("reversed", leaves().any(|leaf| leaf.stride.value < 0)),
            ("repeated", leaves().any(|leaf| leaf.stride.value == 0)),
            ("misaligned", operand.origin.addr() % 16 != 0),
        ];
        features.extend(kinds.iter().filter(|(_, holds)| *holds).map(|(kind, _)| format!("operand {kind}")));
    }
    features
}

pub fn assert_covered(features: &BTreeSet<String>) {
    let e4m3 = usize::from(cfg!(feature = "cuda"));
    let all = [
        ("unary", 16),
        ("binary", 21),
        ("compare", 8),
        ("cast", 10 + 2 * e4m3),
        ("reduce", 12),
        ("product", 5 + e4m3),
        ("load", 5),
        ("operand", 7),
    ];
    for (kind, count) in all {
        let found: Vec<_> = features.iter().filter(|feature| feature.starts_with(kind)).collect();
        assert_eq!(found.len(), count, "{found:?}");
    }
}

#[test]
fn the_seeds_cover_every_operation_and_kind_of_operand() {
    assert_covered(&(0..SEEDS).flat_map(|seed| features(&random::case(seed))).collect());
}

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
