//! Finding the products that a loop scales and adds up, as one of block-scaled FP8 does.
//!
//! `sums + a.dot(b) * scale` becomes one product with a scale. A thread then needs registers only for one instruction's part of
//! `a.dot(b)`, and not for a second tile of accumulators.

use std::collections::{HashMap, HashSet};

use super::plan::Facts;
use crate::tile::ir::{Binary, Block, Carried, Op, Product, Program, Statement, Type, Value, walk};

/// The next sums of a loop, as one product.
struct ScaledSum {
    product: Product,
    /// The plain product and its multiplication, which nothing else reads.
    replaced: [Value; 2],
}

/// The program with each such sum as one product, or `None` if it has none.
pub(super) fn fused(program: &Program) -> Option<Program> {
    let facts = Facts::of(program);
    let mut found = HashMap::new();
    walk(&program.body, &mut |statement| {
        if let Statement::Loop(looped) = statement {
            let with_sum = |carried: &Carried| Some((carried.next, ScaledSum::find(program, &facts, carried)?));
            found.extend(looped.carried.iter().filter_map(with_sum));
        }
    });
    if found.is_empty() {
        return None;
    }
    let mut fused = program.clone();
    remove(&mut fused.body, &found.values().flat_map(|sum| sum.replaced).collect());
    for (next, sum) in found {
        fused.definitions[next.number()].op = Op::Product(sum.product);
    }
    Some(fused)
}

impl ScaledSum {
    fn find(program: &Program, facts: &Facts, carried: &Carried) -> Option<Self> {
        let in_either_order = |value: Value, wanted: Binary| match program[value].op {
            Op::Binary(operator, a, b) if operator == wanted => vec![(a, b), (b, a)],
            _ => Vec::new(),
        };
        let sums = &program[carried.current];
        let (_, term) =
            in_either_order(carried.next, Binary::Add).into_iter().find(|pair| pair.0 == carried.current)?;
        in_either_order(term, Binary::Multiply).into_iter().find_map(|(plain, scale)| {
            let Op::Product(product @ Product { addend: None, .. }) = &program[plain].op else { return None };
            let suits = sums.ty == Type::F32
                && program[plain].shape == sums.shape
                && facts.is_consumed(plain)
                && facts.is_consumed(term);
            let product = Product { addend: Some(carried.current), scale: Some(scale), ..product.clone() };
            suits.then_some(Self { product, replaced: [plain, term] })
        })
    }
}

fn remove(block: &mut Block, values: &HashSet<Value>) {
    block.retain(|statement| !matches!(statement, Statement::Define(value) if values.contains(value)));
    for statement in block {
        match statement {
            Statement::Loop(looped) => remove(&mut looped.body, values),
            Statement::Branch(branch) => {
                remove(&mut branch.if_true.body, values);
                remove(&mut branch.if_false.body, values);
            }
            Statement::Define(_) | Statement::Store(_) => {}
        }
    }
}
