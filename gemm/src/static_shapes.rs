//! The shapes of a static product, checked at compile time.
//!
//! Only one constant of a product may fail, or the compiler reports each of them. So nothing here panics by itself.

use layout_types::prelude::*;
use layout_types::results::Get;
use layout_types::typenum::{U0, U1};

/// The rows and the columns of a static matrix, and zeros for any other layout.
pub(crate) const fn extents<L: Layout>() -> [usize; 2] {
    /// A function of its own, because the constants of a function are evaluated as soon as it is called.
    const fn of_matrix<L: Layout>() -> [usize; 2] {
        [Get::<L, U0>::SIZE, Get::<L, U1>::SIZE]
    }
    if L::RANK == 2 && has_static_shape::<L>() { of_matrix::<L>() } else { [0, 0] }
}

const fn has_static_shape<L: Layout>() -> bool {
    size_of::<L::Shape>() == 0
}

/// Why these layouts of A, B and C do not make a static product, if they do not.
pub(crate) const fn refusal<A: Layout, B: Layout, C: Layout>() -> Option<Message> {
    if let Some(message) = operand_refusal::<A>("A") {
        return Some(message);
    }
    if let Some(message) = operand_refusal::<B>("B") {
        return Some(message);
    }
    if let Some(message) = operand_refusal::<C>("C") {
        return Some(message);
    }
    let [m, k] = extents::<A>();
    let [b_rows, n] = extents::<B>();
    let [c_rows, c_columns] = extents::<C>();
    let start = Message::EMPTY.text("A is ").shape([m, k]).text(" and B is ").shape([b_rows, n]);
    if k != b_rows {
        Some(
            start.text(": A needs as many columns as B has rows\nhelp: `transposed()` swaps a view's rows and columns"),
        )
    } else if c_rows != m || c_columns != n {
        Some(start.text(", so C must be ").shape([m, n]).text(", not ").shape([c_rows, c_columns]))
    } else {
        None
    }
}

const fn operand_refusal<L: Layout>(name: &str) -> Option<Message> {
    let start = Message::EMPTY.text(name);
    if L::RANK != 2 {
        let message = start.text(" has rank ").number(L::RANK).text(", but a static product needs (rows,columns)");
        Some(message.text("\nhelp: give it two modes, or use `run` for a batch"))
    } else if !has_static_shape::<L>() {
        Some(start.text(" has a run-time extent, but a static product needs static shapes\nhelp: use `run`"))
    } else {
        None
    }
}

/// Text that is put together at compile time.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    /// Enough for the longest message, with eight numbers of 20 digits.
    bytes: [u8; 256],
    len: usize,
}

impl Message {
    const EMPTY: Self = Self { bytes: [0; _], len: 0 };

    const fn byte(mut self, byte: u8) -> Self {
        self.bytes[self.len] = byte;
        self.len += 1;
        self
    }

    const fn text(mut self, text: &str) -> Self {
        let mut bytes = text.as_bytes();
        while let [first, rest @ ..] = bytes {
            self = self.byte(*first);
            bytes = rest;
        }
        self
    }

    const fn number(self, number: usize) -> Self {
        let leading = if number >= 10 { self.number(number / 10) } else { self };
        leading.byte(b'0' + (number % 10) as u8)
    }

    const fn shape(self, [rows, columns]: [usize; 2]) -> Self {
        self.number(rows).text("x").number(columns)
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}
