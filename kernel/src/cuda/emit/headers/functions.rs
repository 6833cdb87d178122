//! The calls of `functions.cuh`: conversions, arithmetic, shared memory and rings of buffers.

use super::{Expr, Name, Type, argument, overloaded, vector_type};
use crate::Dtype;
use crate::cuda::emit::Writer;
use crate::cuda::emit::name::Identifier;

/// Whether elements of this type are converted to `f32` for arithmetic.
#[track_caller]
fn is_converted(element: &Type) -> bool {
    let is_16_bit_float = matches!(element, Type::Narrow(Dtype::Bf16 | Dtype::F16));
    assert!(is_16_bit_float || element.is_number(), "functions.cuh has no conversion of {element}");
    is_16_bit_float
}

/// A stored element as a number: `bf16` and `f16` become `f32`, and numbers stay as they are.
#[track_caller]
pub fn widen(value: Expr) -> Expr {
    if is_converted(value.ty()) { Expr::call(Name::new("widen"), vec![value], Type::F32) } else { value }
}

/// A number as an element of the type `element`: the inverse of [`widen`].
#[track_caller]
pub fn narrow(element: &Type, value: impl Into<Expr>) -> Expr {
    if !is_converted(element) {
        return argument(value, element);
    }
    Expr::call(Name::new("narrow").with_type(element), vec![argument(value, &Type::F32)], element.clone())
}

/// The types that accumulators have.
fn is_accumulator(ty: &Type) -> bool {
    ty.is_float() || *ty == Type::S32
}

declare_overloaded! {
    /// `a + b`, where integers wrap.
    fn plus(a, b) if is_accumulator;
    /// `a * b`, where integers wrap.
    fn times(a, b) if is_accumulator;
    /// `a * b + c`, rounded once. Integers wrap.
    fn multiply_add(a, b, c) if is_accumulator;
}

declare! {
    fn quick_tanh(x: Type::F32) -> Type::F32;
    fn swizzle<bits, base, shift>(offset: Type::U32) -> Type::U32;
    fn uniform(value: Type::U32) -> Type::U32;
    fn address_of(shared: Type::Void.const_pointer()) -> Type::U32;
    fn store_words<count>(to: Type::Void.pointer(), words: Type::U32.const_pointer());
    fn await_earlier_kernels();
}

/// The start of the block's dynamic shared memory.
pub fn shared_memory() -> Expr {
    Expr::variable(Identifier::new("shared_memory"), Type::unsigned(8).pointer())
}

/// A pointer to the `element` that is this many bytes into shared memory.
pub fn shared_at(element: &Type, bytes: i64) -> Expr {
    Expr::call(Name::new("shared_at").with_type(element), vec![argument(bytes, &Type::U32)], element.pointer())
}

/// The `count` elements from `first` on, as one vector that can be read or assigned. They must be aligned as one.
#[track_caller]
pub fn vector_at(count: i64, first: Expr) -> Expr {
    let (element, is_writable) = first.target();
    let vector = vector_type(element, count);
    Expr::call(Name::new("vector_at").with_integer(count), vec![first], vector).assignable_if(is_writable)
}

/// A variable that holds a position in a ring of buffers, such as the stages of a pipeline.
#[derive(Clone)]
pub struct Ring(Expr);

impl Ring {
    /// Declares one, at the first of `stages` buffers.
    pub fn declare(w: &mut Writer, name: &str, stages: i64) -> Self {
        let fields = [("stage", Type::U32), ("phase", Type::U32)];
        Self(w.zeroed(name, &Type::structure(Name::new("Ring").with_integer(stages), fields)))
    }

    pub fn stage(&self) -> Expr {
        self.0.field("stage")
    }

    pub fn previous_stage(&self) -> Expr {
        Expr::call(Name::new("previous_stage"), vec![self.0.clone()], Type::U32)
    }

    /// The parity of the current lap around the ring, which is that of its barriers' phase.
    pub fn phase(&self) -> Expr {
        self.0.field("phase")
    }

    pub fn previous_phase(&self) -> Expr {
        self.phase().equals(0).cast(&Type::U32)
    }

    /// Moves on by one stage.
    pub fn advance(&self) -> Expr {
        Expr::call(Name::new("advance"), vec![self.0.clone()], Type::Void)
    }
}
