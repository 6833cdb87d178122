//! Statements and definitions. The writer alone owns braces, indentation and the names of variables.

use std::fmt::Display;

use super::headers::Header;
use super::name::{Identifier, Name, comma_separated};
use super::{Expr, Function, Signature, Type};

/// The variables of CUDA and of the headers, which are in scope everywhere.
const GLOBAL_VARIABLES: [&str; 4] = ["threadIdx", "blockIdx", "gridDim", "shared_memory"];

/// The source of a kernel, as it is written from top to bottom.
///
/// A variable gets the name that is asked for unless that name is in scope, and then a number is added to it. So an
/// [`Expr`] from an outer scope means the same in every inner one. Two mistakes are left for the CUDA compiler to
/// find: an `Expr` that is used after its scope has ended, and a name that hides a function or a type of the headers.
#[derive(Default)]
pub struct Writer {
    text: String,
    /// The blocks that are open, the outermost first.
    blocks: Vec<Block>,
    /// Every name that is in scope.
    names: Vec<Identifier>,
}

#[derive(PartialEq)]
enum Block {
    Plain,
    Loop,
    Function { returns: Type },
}

/// A field of a struct that is being defined.
pub struct Field<'a> {
    name: &'a str,
    ty: Type,
    comment: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn new(name: &'a str, ty: Type) -> Self {
        Self { name, ty, comment: None }
    }

    /// Puts a comment above it.
    pub fn comment(self, comment: &'a str) -> Self {
        Self { comment: Some(comment), ..self }
    }
}

/// What the compiler may assume of a kernel's launches. It sets the registers that a thread may have.
#[derive(Clone, Copy)]
pub struct LaunchBounds {
    pub threads: i64,
    /// The blocks that must fit on one multiprocessor, or 0 to leave that to the compiler.
    pub resident_blocks: i64,
    pub cluster_blocks: i64,
}

/// The head of a loop that counts.
pub struct Counter<'a> {
    name: &'a str,
    ty: Type,
    first: Expr,
    end: Expr,
    step: Expr,
    unroll: Unroll,
    after_each: Option<Expr>,
}

enum Unroll {
    AsTheCompilerLikes,
    By(i64),
    Fully,
}

impl<'a> Counter<'a> {
    /// A `u32` from 0 to just below `end`.
    pub fn below(name: &'a str, end: impl Into<Expr>) -> Self {
        let unroll = Unroll::AsTheCompilerLikes;
        Self { name, ty: Type::U32, first: 0.into(), end: end.into(), step: 1.into(), unroll, after_each: None }
    }

    /// Starts at `first`, whose type the counter takes, and goes up by `step`.
    pub fn stepping(self, first: Expr, step: Expr) -> Self {
        Self { ty: first.ty().clone(), first, step, ..self }
    }

    /// Unrolls this many iterations at a time. With 1, the compiler must keep the loop as it is.
    pub fn unroll(self, iterations: i64) -> Self {
        Self { unroll: Unroll::By(iterations), ..self }
    }

    /// Runs `effect` each time that the counter has gone up.
    pub fn after_each(self, effect: Expr) -> Self {
        Self { after_each: Some(effect), ..self }
    }
}

/// Text and scopes.
impl Writer {
    pub fn finish(self) -> String {
        self.text
    }

    fn line(&mut self, line: impl Display) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.blocks.len()));
    }

    pub fn blank_line(&mut self) {
        self.text.push('\n');
    }

    /// No text can end the comment, or continue it onto the next line with a backslash. Control characters become spaces.
    pub fn comment(&mut self, text: impl Display) {
        for line in text.to_string().split(['\n', '\r']) {
            let line = format!("// {}", line.replace(char::is_control, " "));
            self.line(line.trim_end_matches(|last: char| last == '\\' || last.is_whitespace()));
        }
    }

    /// Pastes in a header, since the source must compile without any files.
    pub fn include(&mut self, header: Header) {
        self.text += header.text();
        self.blank_line();
    }

    /// Takes the name `wanted` for the rest of the current block, with a number after it if it is taken already.
    #[track_caller]
    fn take_name(&mut self, wanted: &str) -> Identifier {
        let mut name = Identifier::new(wanted);
        let mut number = 1;
        while self.names.contains(&name) || GLOBAL_VARIABLES.contains(&name.as_str()) {
            number += 1;
            name = Identifier::new(&format!("{wanted}_{number}"));
        }
        self.names.push(name.clone());
        name
    }

    /// Indents what `body` writes, and then frees the names that it took.
    fn inside(&mut self, block: Block, body: impl FnOnce(&mut Self)) {
        let outer_names = self.names.len();
        self.blocks.push(block);
        body(self);
        self.blocks.pop();
        self.names.truncate(outer_names);
    }

    fn braced(&mut self, head: impl Display, block: Block, body: impl FnOnce(&mut Self)) {
        self.line(format_args!("{head} {{"));
        self.inside(block, body);
        self.line("}");
    }
}

/// Declarations and effects.
impl Writer {
    /// `const T name = value;`
    #[track_caller]
    pub fn constant(&mut self, name: &str, ty: &Type, value: impl Into<Expr>) -> Expr {
        self.initialised(name, ty, value.into(), true)
    }

    /// A constant `u32`. A literal, or a value that has a name already, is returned as it is, so that it still folds.
    #[track_caller]
    pub fn index(&mut self, name: &str, value: Expr) -> Expr {
        value.check_converts_to(&Type::U32);
        if value.is_simple() { value } else { self.constant(name, &Type::U32, value) }
    }

    /// `T name = value;`
    #[track_caller]
    pub fn variable(&mut self, name: &str, ty: &Type, value: impl Into<Expr>) -> Expr {
        self.initialised(name, ty, value.into(), false)
    }

    /// `T name = {};`
    #[track_caller]
    pub fn zeroed(&mut self, name: &str, ty: &Type) -> Expr {
        self.declare(name, ty, false, " = {}")
    }

    /// `T name;`
    #[track_caller]
    pub fn uninitialised(&mut self, name: &str, ty: &Type) -> Expr {
        self.declare(name, ty, false, "")
    }

    #[track_caller]
    fn initialised(&mut self, name: &str, ty: &Type, value: Expr, is_constant: bool) -> Expr {
        value.check_converts_to(ty);
        self.declare(name, ty, is_constant, format_args!(" = {value}"))
    }

    #[track_caller]
    fn declare(&mut self, name: &str, ty: &Type, is_constant: bool, initialiser: impl Display) -> Expr {
        let name = self.take_name(name);
        self.line(format_args!("{}{initialiser};", ty.declaration(&name, is_constant)));
        Expr::variable(name, ty.clone()).assignable_if(!is_constant)
    }

    /// Runs an assignment, or a call that returns nothing.
    #[track_caller]
    pub fn run(&mut self, effect: Expr) {
        effect.check_converts_to(&Type::Void);
        self.line(format_args!("{effect};"));
    }

    /// Inline PTX, which is text and so is private to this folder. Its operands are numbered from `%0`: first those
    /// that it reads and writes, and then its inputs.
    pub(super) fn assembly(&mut self, ptx_lines: &[String], updated: &[Expr], inputs: &[Expr]) {
        const OPERANDS_PER_LINE: usize = 4;
        let constraint = |operand: &Expr| match operand.ty() {
            Type::F32 => 'f',
            Type::F64 => 'd',
            Type::Integer { bits: 32, .. } => 'r',
            Type::Integer { bits: 64, .. } => 'l',
            other => panic!("`{operand}` is {other}, which no register holds"),
        };
        updated.iter().for_each(Expr::check_assignable);
        self.line("asm volatile(");
        self.inside(Block::Plain, |w| {
            ptx_lines.iter().for_each(|line| w.line(format_args!("\"{line}\"")));
            for (access, operands) in [("+", updated), ("", inputs)] {
                let bound = |operand: &Expr| format!("\"{access}{}\"({operand})", constraint(operand));
                let lines: Vec<_> =
                    operands.chunks(OPERANDS_PER_LINE).map(|line| comma_separated(line.iter().map(bound))).collect();
                let indentation = "  ".repeat(w.blocks.len() + 1);
                w.line(format_args!(": {}", lines.join(&format!(",\n{indentation}"))));
            }
        });
        self.line(");");
    }
}

/// Conditions, loops and jumps.
impl Writer {
    /// `if (condition) { body }`. A constant condition leaves the bare body, or nothing.
    #[track_caller]
    pub fn when(&mut self, condition: impl Into<Expr>, body: impl FnOnce(&mut Self)) {
        let condition = condition.into();
        condition.check_converts_to(&Type::Bool);
        match condition.as_bool() {
            Some(true) => body(self),
            Some(false) => {}
            None => self.braced(format_args!("if ({condition})"), Block::Plain, body),
        }
    }

    /// `if (condition) { if_true } else { if_false }`
    #[track_caller]
    pub fn either(&mut self, condition: Expr, if_true: impl FnOnce(&mut Self), if_false: impl FnOnce(&mut Self)) {
        condition.check_converts_to(&Type::Bool);
        self.line(format_args!("if ({condition}) {{"));
        self.inside(Block::Plain, if_true);
        self.braced("} else", Block::Plain, if_false);
    }

    /// A loop from 0 to just below `count` that is unrolled fully, so that its counter can index registers. With a count
    /// of 1 there is only the body.
    #[track_caller]
    pub fn unrolled(&mut self, name: &str, count: i64, body: impl FnOnce(&mut Self, Expr)) {
        match count {
            1 => body(self, 0.into()),
            _ => self.for_each(Counter { unroll: Unroll::Fully, ..Counter::below(name, count) }, body),
        }
    }

    /// A loop whose body is given the counter's value.
    #[track_caller]
    pub fn for_each(&mut self, counter: Counter<'_>, body: impl FnOnce(&mut Self, Expr)) {
        let Counter { name, ty, first, end, step, unroll, after_each } = counter;
        let outer_names = self.names.len();
        let name = self.take_name(name);
        let value = Expr::variable(name.clone(), ty.clone());
        let advance = value.clone().assignable_if(true).increase(step);
        let effects = comma_separated([advance].into_iter().chain(after_each));
        match unroll {
            Unroll::AsTheCompilerLikes => {}
            Unroll::By(iterations) => self.line(format_args!("#pragma unroll {iterations}")),
            Unroll::Fully => self.line("#pragma unroll"),
        }
        let head = format!("for ({ty} {name} = {first}; {}; {effects})", value.less_than(end));
        self.braced(head, Block::Loop, |w| body(w, value));
        self.names.truncate(outer_names);
    }

    /// A loop that runs while `condition` holds, with the effects `after_each` at the end of each iteration.
    #[track_caller]
    pub fn repeat_while(&mut self, condition: impl Into<Expr>, after_each: &[Expr], body: impl FnOnce(&mut Self)) {
        let condition = condition.into();
        condition.check_converts_to(&Type::Bool);
        let head = match after_each {
            [] => format!("while ({condition})"),
            effects => format!("for (; {condition}; {})", comma_separated(effects)),
        };
        self.braced(head, Block::Loop, body);
    }

    #[track_caller]
    pub fn break_loop(&mut self) {
        self.jump_in_loop("break");
    }

    #[track_caller]
    pub fn continue_loop(&mut self) {
        self.jump_in_loop("continue");
    }

    #[track_caller]
    fn jump_in_loop(&mut self, keyword: &str) {
        let enclosing = self.blocks.iter().rfind(|block| **block != Block::Plain);
        assert!(enclosing == Some(&Block::Loop), "`{keyword}` is outside any loop");
        self.line(format_args!("{keyword};"));
    }

    #[track_caller]
    pub fn return_value(&mut self, value: impl Into<Expr>) {
        let value = value.into();
        value.check_converts_to(self.return_type());
        self.line(format_args!("return {value};"));
    }

    #[track_caller]
    pub fn return_nothing(&mut self) {
        assert!(*self.return_type() == Type::Void, "the function must return {}", self.return_type());
        self.line("return;");
    }

    #[track_caller]
    fn return_type(&self) -> &Type {
        let mut functions = self.blocks.iter().filter_map(|block| match block {
            Block::Function { returns } => Some(returns),
            _ => None,
        });
        functions.next_back().expect("`return` is inside a function")
    }
}

/// Definitions.
impl Writer {
    #[track_caller]
    pub fn structure<'a>(&mut self, name: &str, fields: impl IntoIterator<Item = Field<'a>>) -> Type {
        let name = self.take_name(name);
        let fields: Vec<_> = fields.into_iter().collect();
        let ty = Type::structure(Name::new(name.as_str()), fields.iter().map(|field| (field.name, field.ty.clone())));
        self.line(format_args!("struct {name} {{"));
        self.inside(Block::Plain, |w| {
            for field in fields {
                field.comment.into_iter().for_each(|comment| w.comment(comment));
                w.line(format_args!("{};", field.ty.declaration(field.name, false)));
            }
        });
        self.line("};");
        self.blank_line();
        ty
    }

    /// A device function, which is always inlined.
    pub fn function(&mut self, mut signature: Signature, body: impl FnOnce(&mut Self)) -> Function {
        signature.name = self.take_name(signature.name.as_str());
        let parameters = comma_separated(signature.parameters.iter().map(|parameter| parameter.declaration()));
        self.line(format_args!("DEVICE {} {}({parameters}) {{", signature.returns, signature.name));
        self.function_body(&signature, body);
        self.line("}");
        self.blank_line();
        Function(signature)
    }

    /// A piece of code that can use the variables in scope, and is inlined wherever the returned call is run.
    #[track_caller]
    pub fn closure(&mut self, name: &str, body: impl FnOnce(&mut Self)) -> Expr {
        let name = self.take_name(name);
        self.line(format_args!("const auto {name} = [&]() __attribute__((always_inline)) {{"));
        self.inside(Block::Function { returns: Type::Void }, body);
        self.line("};");
        Expr::call(Name::new(name.as_str()), Vec::new(), Type::Void)
    }

    /// An entry point. Its structs stay in constant memory, where TMA can read a tensor map.
    #[track_caller]
    pub fn kernel(&mut self, signature: Signature, bounds: Option<LaunchBounds>, body: impl FnOnce(&mut Self)) {
        let name = &signature.name;
        assert!(signature.returns == Type::Void, "the kernel `{name}` returns a value");
        assert!(self.take_name(name.as_str()) == *name, "the kernel's name `{name}` is taken");
        let mut attributes = String::new();
        if let Some(LaunchBounds { threads, resident_blocks, cluster_blocks }) = bounds {
            attributes += &match resident_blocks {
                0 => format!("__launch_bounds__({threads}) "),
                _ => format!("__launch_bounds__({threads}, {resident_blocks}) "),
            };
            if cluster_blocks > 1 {
                attributes += &format!("__cluster_dims__({cluster_blocks}, 1, 1) ");
            }
        }
        let parameters: Vec<_> = (signature.parameters.iter())
            .map(|parameter| match &parameter.ty {
                ty @ Type::Struct(_) => format!("\n    const __grid_constant__ {ty} {}", parameter.name),
                ty => format!("\n    {}", ty.declaration(&parameter.name, true)),
            })
            .collect();
        self.line(format_args!("extern \"C\" __global__ void {attributes}{name}({}) {{", parameters.join(",")));
        self.function_body(&signature, body);
        self.line("}");
    }

    fn function_body(&mut self, signature: &Signature, body: impl FnOnce(&mut Self)) {
        self.inside(Block::Function { returns: signature.returns.clone() }, |w| {
            w.names.extend(signature.parameters.iter().map(|parameter| parameter.name.clone()));
            body(w);
        });
    }
}
