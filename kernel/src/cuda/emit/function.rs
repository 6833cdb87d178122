//! The functions that a kernel's source defines for itself.

use super::name::{Identifier, Name};
use super::{Expr, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Passing {
    Value,
    /// `const T&`.
    Reference,
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub(super) name: Identifier,
    pub(super) ty: Type,
    passing: Passing,
}

impl Parameter {
    pub(super) fn declaration(&self) -> String {
        let Self { name, ty, passing } = self;
        match passing {
            Passing::Value => ty.declaration(name, false),
            Passing::Reference => ty.declaration(format_args!("& {name}"), true),
        }
    }
}

/// A function's name, result and parameters. Each method adds a parameter, and returns it for the body to use.
#[derive(Clone, Debug)]
pub struct Signature {
    pub(super) name: Identifier,
    pub(super) returns: Type,
    pub(super) parameters: Vec<Parameter>,
}

impl Signature {
    #[track_caller]
    pub fn new(name: &str, returns: Type) -> Self {
        Self { name: Identifier::new(name), returns, parameters: Vec::new() }
    }

    #[track_caller]
    pub fn value(&mut self, name: &str, ty: &Type) -> Expr {
        self.add(name, ty, Passing::Value)
    }

    #[track_caller]
    pub fn reference(&mut self, name: &str, ty: &Type) -> Expr {
        self.add(name, ty, Passing::Reference)
    }

    #[track_caller]
    fn add(&mut self, name: &str, ty: &Type, passing: Passing) -> Expr {
        let name = Identifier::new(name);
        assert!(self.parameters.iter().all(|other| other.name != name), "`{}` has `{name}` twice", self.name);
        self.parameters.push(Parameter { name: name.clone(), ty: ty.clone(), passing });
        Expr::variable(name, ty.clone())
    }
}

/// A function that a [`Writer`](super::Writer) has defined.
#[derive(Clone, Debug)]
pub struct Function(pub(super) Signature);

impl Function {
    #[track_caller]
    pub fn call(&self, arguments: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
        let Signature { name, returns, parameters } = &self.0;
        let arguments: Vec<Expr> = arguments.into_iter().map(Into::into).collect();
        let (taken, given) = (parameters.len(), arguments.len());
        assert!(taken == given, "`{name}` takes {taken} arguments, not {given}");
        for (argument, parameter) in arguments.iter().zip(parameters) {
            argument.check_converts_to(&parameter.ty);
        }
        Expr::call(Name::new(name.as_str()), arguments, returns.clone())
    }
}
