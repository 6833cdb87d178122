//! The variables of the values that loops carry and branches yield.

use super::Printer;
use super::values::Storage;
use crate::cuda::compile::parameters::c_type;
use crate::cuda::emit::headers::tiles::packed;
use crate::cuda::emit::mma::fragment_registers;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{Shape, Value};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Scalar,
    /// An array of the thread's values.
    Elements,
    /// An array of words with two values each. Across iterations, the CUDA compiler would give each value a register.
    Pairs,
}

pub(super) struct Variable {
    pub(super) value: Value,
    pub(super) expr: Expr,
    pub(super) held: Held,
    kind: Kind,
}

impl Variable {
    pub(super) fn storage(&self) -> Storage {
        let (expr, held) = (self.expr.clone(), self.held.clone());
        match self.kind {
            Kind::Scalar => Storage::Scalar(expr),
            Kind::Elements => Storage::Registers { array: expr, held },
            Kind::Pairs => Storage::Pairs { words: expr, held },
        }
    }

    /// Assigns a variable that was declared for the same value.
    pub(super) fn copy_from(&self, w: &mut Writer, other: &Self) {
        let length = match self.kind {
            Kind::Scalar => return w.run(self.expr.assign(&other.expr)),
            Kind::Elements => self.held.values(),
            Kind::Pairs => self.held.values() / 2,
        };
        w.unrolled("value", length, |w, number| w.run(self.expr.at(&number).assign(other.expr.at(&number))));
    }
}

impl Printer<'_> {
    pub(super) fn declare(&self, w: &mut Writer, name: &str, value: Value) -> Variable {
        let (held, element) = (self.layout_of(value), self.program[value].ty);
        let (kind, ty) = if held.shape() == Shape::SCALAR {
            (Kind::Scalar, c_type(element))
        } else if element.bytes() == 2 && held.values() % 2 == 0 {
            (Kind::Pairs, Type::U32.array(held.values() / 2))
        } else {
            (Kind::Elements, c_type(element).array(held.values()))
        };
        Variable { value, expr: w.uninitialised(&format!("{name}_{}", value.0), &ty), held, kind }
    }

    pub(super) fn set(&self, w: &mut Writer, variable: &Variable, to: Value) {
        let Variable { expr, held, kind, .. } = variable;
        match (kind, self.stored(to)) {
            (Kind::Scalar, _) => {
                let scalar = self.scalar(w, to);
                w.run(expr.assign(scalar));
            }
            (Kind::Elements, _) => {
                let elements = self.reader(w, to, held);
                w.unrolled("value", held.values(), |w, value| w.run(expr.at(&value).assign(elements(&value))));
            }
            (Kind::Pairs, Some(Storage::Pairs { words, held: own })) if own == *held => {
                variable.copy_from(w, &Variable { value: to, expr: words, held: own, kind: Kind::Pairs });
            }
            (Kind::Pairs, _) => self.pack(w, expr, to, held),
        }
    }

    /// Fills `words` with the thread's values of `tile` in the layout `held`.
    pub(super) fn pack(&self, w: &mut Writer, words: &Expr, tile: Value, held: &Held) {
        let element = self.program[tile].ty.dtype();
        let (elements, ty) = self.packable_reader(w, tile, held);
        let elements = self.array(w, "elements", ty, held.values(), &elements);
        w.unrolled("word", fragment_registers(element, held.values()), |w, word| {
            w.run(words.at(&word).assign(packed(&element.into(), elements, &word)));
        });
    }
}
