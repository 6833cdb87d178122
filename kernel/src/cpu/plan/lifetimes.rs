//! Until which step each value is read.

use super::{Slots, Step};
use crate::tile::ir::{Parameter, Program, Value};

pub(super) struct Lifetimes {
    /// For each value, the number of the last step that reads it or a view of it. For a value that a loop reads and does not
    /// define, that is the loop's last step.
    ends: Vec<usize>,
    /// Whether it is the operand or the result of a transposition, and so may share its memory with another value.
    is_shared: Vec<bool>,
}

impl Lifetimes {
    pub(super) fn new(steps: &[Step], prologue: usize, slots: &Slots) -> Self {
        let count = slots.all().len();
        let mut starts = vec![0; count];
        let mut ends = vec![0; count];
        // The steps of each loop that the present step is in, outermost first, without the one that enters it.
        let mut loops = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            for value in step.reads().into_iter().map(Value::number) {
                let outermost = loops.iter().find(|body: &&std::ops::Range<usize>| starts[value] + 1 < body.start);
                ends[value] = ends[value].max(outermost.map_or(number, |body| body.end - 1));
            }
            for value in step.writes().into_iter().map(Value::number) {
                starts[value] = number;
                ends[value] = if number < prologue { usize::MAX } else { number };
            }
            match *step {
                Step::Enter { exit, .. } => loops.push(number + 1..exit),
                Step::Repeat { .. } => drop(loops.pop()),
                _ => {}
            }
        }

        let mut is_shared = vec![false; count];
        for step in steps.iter().rev() {
            if let Step::Transpose { result, operand } = *step {
                ends[operand.number()] = ends[operand.number()].max(ends[result.number()]);
                is_shared[operand.number()] = true;
                is_shared[result.number()] = true;
            }
        }
        Self { ends, is_shared }
    }

    pub(super) fn end(&self, value: Value) -> usize {
        self.ends[value.number()]
    }

    pub(super) fn is_shared(&self, value: Value) -> bool {
        self.is_shared[value.number()]
    }

    /// Lets a run read its own tile of an output where it lies, if no store to it comes before the last read.
    ///
    /// The chain before a store may write the output too. But it writes each chunk last, and reads no other chunk.
    pub(super) fn allow_reads_in_place(&self, program: &Program, steps: &mut [Step]) {
        let mut next_stores = vec![usize::MAX; program.parameters.len()];
        for (number, step) in steps.iter_mut().enumerate().rev() {
            match step {
                Step::Store { access, .. } => next_stores[access.place.parameter] = number,
                Step::Load(load) => {
                    let (value, parameter) = (load.access.value, load.access.place.parameter);
                    let is_tiled = matches!(program.parameters[parameter], Parameter::Output { columns: Some(_), .. });
                    load.is_stable |= is_tiled && !self.is_shared(value) && self.end(value) < next_stores[parameter];
                }
                _ => {}
            }
        }
    }
}
