//! How much of each value the stores depend on.
//!
//! A tile at the edge of the outputs is stored only in part. Most of what leads to it need be computed only that far, and
//! then an input's edge tile needs no padding, and is read where it lies.

use crate::tile::ir::{Axis, Op, Parameter, Place, Program, Shape, Statement, Value, walk};

/// The indices along one axis that are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Need {
    All,
    /// As many of the first as this run's tiles have inside the outputs, along this axis of theirs.
    Stored(Axis),
}

/// The needs along a value's rows and its columns. An operand's demand covers all that its users read of it.
pub(in crate::cpu) type Demand = [Need; 2];

/// The demand of a store itself.
pub(super) fn of_store(program: &Program, place: &Place, shape: Shape) -> Demand {
    let is_tiled = matches!(program.parameters[place.parameter], Parameter::Output { columns: Some(_), .. });
    Axis::BOTH.map(|axis| match axis {
        _ if shape.along(axis) == 1 => Need::All,
        Axis::Columns if !is_tiled => Need::All,
        _ => Need::Stored(axis),
    })
}

pub(super) fn of_values(program: &Program) -> Vec<Demand> {
    let mut graph = Graph { program, edges: vec![Default::default(); program.definitions.len()], pending: Vec::new() };
    walk(&program.body, &mut |statement| graph.add(statement));

    let mut needs = vec![[None; 2]; program.definitions.len()];
    graph.spread(&mut needs);
    // An axis that no store reaches, such as one of extent 1, is needed whole. So is what it is computed from.
    for (number, needs) in needs.iter().enumerate() {
        let unreached = Axis::BOTH.into_iter().filter(|&axis| needs[axis as usize].is_none());
        graph.pending.extend(unreached.map(|axis| (Value(number as u32), axis, Need::All)));
    }
    graph.spread(&mut needs);
    needs.into_iter().map(|needs| needs.map(|need| need.unwrap_or(Need::All))).collect()
}

struct Graph<'a> {
    program: &'a Program,
    /// For each axis of each value, the axes of others that are needed as far as it is.
    edges: Vec<[Vec<(Value, Axis)>; 2]>,
    pending: Vec<(Value, Axis, Need)>,
}

impl Graph<'_> {
    fn spread(&mut self, needs: &mut [[Option<Need>; 2]]) {
        while let Some((value, axis, need)) = self.pending.pop() {
            let known = &mut needs[value.number()][axis as usize];
            let joined = if known.is_none_or(|known| known == need) { need } else { Need::All };
            if known.replace(joined) != Some(joined) {
                let edges = &self.edges[value.number()][axis as usize];
                self.pending.extend(edges.iter().map(|&(operand, axis)| (operand, axis, joined)));
            }
        }
    }

    /// An extent of 1 is always needed whole.
    fn connect(&mut self, (user, axis): (Value, Axis), (operand, operand_axis): (Value, Axis)) {
        if self.program[operand].shape.along(operand_axis) > 1 {
            self.edges[user.number()][axis as usize].push((operand, operand_axis));
        }
    }

    fn connect_elements(&mut self, user: Value, operand: Value) {
        Axis::BOTH.into_iter().for_each(|axis| self.connect((user, axis), (operand, axis)));
    }

    fn add(&mut self, statement: &Statement) {
        match statement {
            &Statement::Define(value) => self.add_definition(value),
            Statement::Store(store) => {
                let demand = of_store(self.program, &store.place, self.program[store.value].shape);
                self.pending.extend(Axis::BOTH.map(|axis| (store.value, axis, demand[axis as usize])));
            }
            Statement::Loop(looped) => {
                for carried in &looped.carried {
                    self.connect_elements(carried.result, carried.current);
                    for other in [carried.initial, carried.next, carried.result] {
                        self.connect_elements(carried.current, other);
                    }
                }
            }
            Statement::Branch(branch) => {
                for arm in [&branch.if_true, &branch.if_false] {
                    let pairs = branch.results.iter().zip(&arm.yields);
                    pairs.for_each(|(&result, &yielded)| self.connect_elements(result, yielded));
                }
            }
        }
    }

    fn add_definition(&mut self, value: Value) {
        use Axis::{Columns, Rows};
        match self.program[value].op {
            Op::Transpose(operand) => {
                Axis::BOTH.into_iter().for_each(|axis| self.connect((value, axis), (operand, axis.other())));
            }
            Op::Reduce { axis, operand, .. } => {
                self.connect((value, axis.other()), (operand, axis.other()));
                self.pending.push((operand, axis, Need::All));
            }
            Op::Product(ref product) => {
                self.connect((value, Rows), (product.a, Rows));
                self.connect((value, Columns), (product.b, Columns));
                self.pending.extend([(product.a, Columns, Need::All), (product.b, Rows, Need::All)]);
                product.addend.into_iter().for_each(|addend| self.connect_elements(value, addend));
            }
            // The indices of a gather are elementwise operands too.
            ref op => op.operands().into_iter().for_each(|operand| self.connect_elements(value, operand)),
        }
    }
}
