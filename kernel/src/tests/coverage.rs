//! What some cases have between them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::case::Case;
use crate::call::Argument;
use crate::tile::ir::{Indices, Op, Parameter, Statement, walk};

#[derive(Default)]
pub struct Coverage(Mutex<BTreeSet<String>>);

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

impl Coverage {
    pub fn add(&self, case: &Case) {
        self.0.lock().unwrap().extend(features(case));
    }

    /// Each operation with each of its types, and each kind of load and of operand.
    pub fn assert_complete(self) {
        let features = self.0.into_inner().unwrap();
        let e4m3 = usize::from(cfg!(feature = "cuda"));
        let all = [
            ("unary", 17),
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
}
