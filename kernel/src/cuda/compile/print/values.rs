//! Where each value is kept, and the expression of any of its elements in any layout.

use std::rc::Rc;

use super::{Printer, arithmetic};
use crate::Dtype;
use crate::cuda::compile::parameters::{Parameter, c_type};
use crate::cuda::compile::plan::untransposed;
use crate::cuda::emit::headers::functions::address_of;
use crate::cuda::emit::headers::tiles::unpacked;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{self, Axis, Binary, GROUP_START, ModeOf, Op, Shape, Value};

#[derive(Clone)]
pub(super) enum Storage {
    /// A variable or a literal, which is the same in all threads.
    Scalar(Expr),
    /// An array with each of the thread's values.
    Registers { array: Expr, held: Held },
    /// The same for 16-bit values, with two in each word, as tensor cores take them.
    Pairs { words: Expr, held: Held },
    /// The stage that holds a staged load.
    Shared(Buffer),
}

impl Storage {
    /// Its variable, if it is in registers.
    pub(super) fn variable(&self) -> Option<&Expr> {
        match self {
            Self::Scalar(variable) | Self::Registers { array: variable, .. } | Self::Pairs { words: variable, .. } => {
                Some(variable)
            }
            Self::Shared(_) => None,
        }
    }
}

/// A tile in shared memory. The instructions that take 32-bit addresses add the offset in 32 bits.
#[derive(Clone)]
pub(super) struct Buffer {
    /// A pointer that is the same for every stage.
    pub(super) base: Expr,
    /// In elements.
    pub(super) offset: Expr,
}

impl Buffer {
    pub(super) fn pointer(&self) -> Expr {
        &self.base + &self.offset
    }

    /// The address that PTX takes for the element at `offset` in the tile.
    pub(super) fn address(&self, offset: Expr, element: Dtype) -> Expr {
        address_of(&self.base) + (&self.offset + offset) * element.bytes()
    }
}

/// Gives the expression of a thread's value, from its number in some layout.
pub(super) type Reader<'a> = Rc<dyn Fn(&Expr) -> Expr + 'a>;

impl<'a> Printer<'a> {
    pub(super) fn name(&self, value: Value) -> String {
        format!("{}_{}", arithmetic::noun(&self.program[value].op), value.0)
    }

    pub(super) fn stored(&self, value: Value) -> Option<Storage> {
        self.storage.borrow().get(&value).cloned()
    }

    pub(super) fn bind(&self, value: Value, storage: Storage) {
        let hidden = self.storage.borrow_mut().insert(value, storage);
        self.bindings.borrow_mut().push((value, hidden));
    }

    /// Makes `array`, which has the layout `held`, the home of `value`.
    pub(super) fn bind_array(&self, value: Value, array: Expr, held: Held) {
        let is_scalar = held.shape() == Shape::SCALAR;
        self.bind(value, if is_scalar { Storage::Scalar(array.at(0)) } else { Storage::Registers { array, held } });
    }

    /// The layout that the plan gave a value, or for one that needs none, any that will do.
    pub(super) fn layout_of(&self, value: Value) -> Held {
        let any = || Held::coalesced(self.program[value].shape, Axis::Columns, 1, self.plan.threads.consumers);
        self.plan.layouts.get(&value).cloned().unwrap_or_else(any)
    }

    /// Prints the statements of a value's definition, if it has any.
    pub(super) fn define(&self, w: &mut Writer, value: Value) {
        let definition = &self.program[value];
        let staged = self.plan.staged.get(&untransposed(self.program, value).0);
        if staged.is_some_and(|load| !load.is_companion)
            || !self.kernel.is_read[value.number()]
            || self.context.facts.is_inline(value)
            || self.is_moved(value)
        {
            return;
        }
        match &definition.op {
            Op::Load { .. } if staged.is_some() => self.read_companion(w, value),
            Op::Load { place, .. } => self.define_load(w, value, place),
            &Op::Dequantise { words, scales } => self.dequantise(w, value, words, scales),
            Op::Product(product) => self.define_product(w, value, product),
            &Op::Reduce { operator, axis, operand } => self.define_reduction(w, value, operator, axis, operand),
            _ if definition.shape == Shape::SCALAR => drop(self.scalar(w, value)),
            op => {
                self.at_line(w, definition.line);
                let held = self.layout_of(value);
                if let Op::HeldAs(..) = op {
                    self.note_registers(w, value, "the chosen tile", &held);
                }
                let elements = self.expression(w, value, &held);
                let array = self.array(w, &self.name(value), definition.ty, held.values(), &elements);
                self.bind_array(value, array, held);
            }
        }
    }

    pub(super) fn note_registers(&self, w: &mut Writer, value: Value, what: &str, held: &Held) {
        if held.shape() != Shape::SCALAR {
            let subject = format!("{what} of {}, (thread, value) -> column-major index", held.shape());
            self.note(w, self.program[value].line, subject, held.layout());
        }
    }

    /// Declares an array of `count` elements.
    pub(super) fn array(&self, w: &mut Writer, name: &str, ty: ir::Type, count: i64, elements: &Reader<'_>) -> Expr {
        let array = w.uninitialised(name, &c_type(ty).array(count));
        w.unrolled("value", count, |w, value| w.run(array.at(&value).assign(elements(&value))));
        array
    }

    /// A scalar's expression. If it has no variable yet, this prints one.
    pub(super) fn scalar(&self, w: &mut Writer, value: Value) -> Expr {
        if let Some(Storage::Scalar(known)) = self.stored(value) {
            return known;
        }
        let definition = &self.program[value];
        let scalar = match definition.op {
            Op::Constant(bits) => arithmetic::constant(definition.ty, bits),
            Op::Argument(parameter) => self.kernel.parameter(&Parameter::Scalar(parameter)),
            Op::Position(GROUP_START) => self.tile.group_rows.as_ref().expect("it has groups")[0].cast(&Type::S32),
            Op::Position(mode) => self.tile.position[mode].clone(),
            Op::Extent { parameter, mode } => self.kernel.extent(ModeOf { parameter, mode }).cast(&Type::S32),
            Op::Iota(_) => 0.into(),
            _ => {
                let expression = self.expression(w, value, &self.layout_of(value))(&0.into());
                if expression.as_integer().is_some() || self.context.facts.is_inline(value) {
                    expression
                } else {
                    self.at_line(w, definition.line);
                    w.constant(&self.name(value), &c_type(definition.ty), expression)
                }
            }
        };
        self.bind(value, Storage::Scalar(scalar.clone()));
        scalar
    }

    /// The elements of `value` in the layout `wanted`. This prints the exchange that it takes, if it takes one.
    pub(super) fn reader(&self, w: &mut Writer, value: Value, wanted: &Held) -> Reader<'a> {
        if self.program[value].shape == Shape::SCALAR {
            let scalar = self.scalar(w, value);
            return Rc::new(move |_| scalar.clone());
        }
        match self.stored(value) {
            Some(Storage::Registers { array, held }) => {
                return self.converted(w, value, Rc::new(move |number| array.at(number)), &held, wanted);
            }
            Some(Storage::Pairs { words, held }) => {
                let element = c_type(self.program[value].ty);
                let elements = Rc::new(move |number: &Expr| unpacked(&element, words.clone(), number));
                return self.converted(w, value, elements, &held, wanted);
            }
            _ => {}
        }
        // An exchange of one result is cheaper than one of each operand. A transpose only renames the layout.
        let own = self
            .plan
            .layouts
            .get(&value)
            .filter(|_| !self.is_ahead && !matches!(self.program[value].op, Op::Transpose(_)));
        match own {
            Some(own) if own.registers_for(wanted).is_none() => {
                let elements = self.expression(w, value, own);
                self.converted(w, value, elements, own, wanted)
            }
            _ => self.expression(w, value, wanted),
        }
    }

    /// Takes `elements` from the layout `held` to `wanted`: by renaming registers if that can be done.
    pub(super) fn converted(
        &self,
        w: &mut Writer,
        value: Value,
        elements: Reader<'a>,
        held: &Held,
        wanted: &Held,
    ) -> Reader<'a> {
        let (elements, registers) = match held.registers_for(wanted) {
            Some(registers) => (elements, registers),
            None => {
                let distinct = wanted.distinct();
                let array = self.exchange(w, value, &elements, held, &distinct);
                let registers = distinct.registers_for(wanted).expect("it has each wanted value");
                (Rc::new(move |number: &Expr| array.at(number)) as Reader<'a>, registers)
            }
        };
        Rc::new(move |number| elements(&offset(&registers, number)))
    }

    /// The elements of `value` as its operation computes them, from those of its operands.
    pub(super) fn expression(&self, w: &mut Writer, value: Value, wanted: &Held) -> Reader<'a> {
        let definition = &self.program[value];
        match &definition.op {
            &Op::Iota(axis) => {
                let (position, thread) = (wanted.position(axis).clone(), self.thread.clone());
                Rc::new(move |number| offset(&position, (&thread, number)).cast(&Type::S32))
            }
            &Op::Transpose(operand) => self.reader(w, operand, &wanted.transposed()),
            &Op::HeldAs(operand, _) => self.reader(w, operand, wanted),
            Op::Load { place, padding } => {
                self.load_expression(w, place, arithmetic::constant(definition.ty, *padding), wanted)
            }
            &Op::Binary(Binary::Multiply, tile, factors) if self.is_scaled_lazily(value, tile, factors) => {
                self.lazily_scaled(w, tile, factors, wanted)
            }
            &Op::Binary(Binary::Multiply, factors, tile) if self.is_scaled_lazily(value, tile, factors) => {
                self.lazily_scaled(w, tile, factors, wanted)
            }
            op => {
                let read = |operand: Value| self.reader(w, operand, &wanted.projected(self.program[operand].shape));
                let operands: Vec<_> = op.operands().into_iter().map(read).collect();
                Rc::new(move |number| {
                    let operands: Vec<_> = operands.iter().map(|operand| operand(number)).collect();
                    arithmetic::elementwise(definition, &operands)
                })
            }
        }
    }

    /// [`reader`](Self::reader) for elements that are about to be packed in words. If they are being rounded to 16 bits,
    /// it gives the `f32`s, since one instruction rounds and packs a pair.
    pub(super) fn packable_reader(&self, w: &mut Writer, value: Value, wanted: &Held) -> (Reader<'a>, ir::Type) {
        let definition = &self.program[value];
        let is_in_place = || self.plan.layouts.get(&value).is_none_or(|own| own.registers_for(wanted).is_some());
        match (&definition.op, definition.ty) {
            (&Op::Cast(wide), ir::Type::F16 | ir::Type::Bf16)
                if self.context.facts.is_inline(value) && is_in_place() =>
            {
                (self.reader(w, wide, wanted), ir::Type::F32)
            }
            _ => (self.reader(w, value, wanted), definition.ty),
        }
    }
}
