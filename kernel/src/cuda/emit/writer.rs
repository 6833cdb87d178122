//! Lines, braces and indentation.

use std::fmt::Display;

use super::expr::{Expr, name};

#[derive(Default)]
pub struct Writer {
    text: String,
    depth: usize,
}

impl Writer {
    pub fn finish(self) -> String {
        self.text
    }

    pub fn line(&mut self, lines: impl Display) {
        for line in lines.to_string().split('\n') {
            self.text += &"  ".repeat(if line.is_empty() { 0 } else { self.depth });
            self.text += line;
            self.text.push('\n');
        }
    }

    /// Calls a function of the prelude.
    pub fn call(&mut self, function: &str, arguments: impl IntoIterator<Item = Expr>) {
        self.line(format_args!("{};", super::expr::call(function, arguments)));
    }

    pub fn block(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.line(format_args!("{head} {{"));
        self.indented(body);
        self.line("}");
    }

    pub fn indented(&mut self, body: impl FnOnce(&mut Self)) {
        self.depth += 1;
        body(self);
        self.depth -= 1;
    }

    /// A block that runs if all the conditions hold. With none, it is just its body.
    pub fn guarded(&mut self, conditions: impl IntoIterator<Item = String>, body: impl FnOnce(&mut Self)) {
        match conditions.into_iter().collect::<Vec<_>>().join(" && ") {
            all if all.is_empty() => body(self),
            all => self.block(format_args!("if ({all})"), body),
        }
    }

    /// Names an unsigned value, unless it is a number or a name already.
    pub fn define(&mut self, label: &str, value: Expr) -> Expr {
        match value {
            Expr::Number(_) | Expr::Name(_) => value,
            _ => self.declare("u32", label, value),
        }
    }

    pub fn declare(&mut self, kind: &str, label: &str, value: impl Display) -> Expr {
        self.line(format_args!("const {kind} {label} = {value};"));
        name(label)
    }

    /// An unrolled loop, or just its body if it has one turn.
    pub fn unrolled(&mut self, counter: &str, count: i64, body: impl FnOnce(&mut Self, Expr)) {
        if count == 1 {
            return body(self, 0.into());
        }
        self.line("#pragma unroll");
        self.block(format_args!("for (u32 {counter} = 0; {counter} < {count}; ++{counter})"), |w| {
            body(w, name(counter))
        });
    }
}
