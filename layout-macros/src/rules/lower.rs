//! A rule's Rust to a pure expression.

use std::collections::HashMap;

use layout_core::__private::ACCESSORS;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{BinOp, Block, Expr, FnArg, ItemFn, Lit, Macro, Member, Pat, Stmt, Token, UnOp};

use super::{Ir, Var};

/// What each name in scope stands for.
type Scope = HashMap<String, Ir>;

/// The methods that take a Rust tuple apart. They serve for cells too.
const FIELDS: [&str; 3] = ["first", "second", "third"];

/// The parameters and the body of a rule, without the context.
pub(super) fn function(function: &ItemFn) -> (Vec<Var>, Ir) {
    let (mut lowering, mut scope) = (Lowering { variables: 0 }, Scope::new());
    let patterns = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) if !matches!(*typed.ty, syn::Type::Reference(_)) => Some(&*typed.pat),
        _ => None,
    });
    let parameters = patterns.map(|pattern| lowering.parameter(pattern, &mut scope)).collect();
    (parameters, lowering.statements(&function.block.stmts, scope))
}

struct Lowering {
    variables: Var,
}

fn unsupported(code: impl ToTokens) -> Ir {
    Ir::Unsupported(code.to_token_stream().to_string())
}

fn constant(name: &str) -> Ir {
    Ir::Call(name.into(), Vec::new())
}

fn choice(condition: Ir, then: Ir, otherwise: Ir) -> Ir {
    Ir::If(Box::new([condition, then, otherwise]))
}

fn field(tuple: Ir, index: usize) -> Ir {
    FIELDS.get(index).map_or_else(|| unsupported(index), |name| Ir::Method((*name).into(), vec![tuple]))
}

/// Makes the names in `pattern` stand for the parts of `value`.
fn bind(pattern: &Pat, value: Ir, scope: &mut Scope) {
    match pattern {
        Pat::Ident(name) => {
            scope.insert(name.ident.to_string(), if name.mutability.is_some() { unsupported(name) } else { value });
        }
        Pat::Tuple(tuple) => {
            tuple.elems.iter().enumerate().for_each(|(index, part)| bind(part, field(value.clone(), index), scope))
        }
        _ => {}
    }
}

/// Whether an expression costs so little that repeating it beats naming it.
fn is_trivial(value: &Ir) -> bool {
    match value {
        Ir::Var(_) => true,
        Ir::Call(_, arguments) => arguments.is_empty(),
        Ir::Method(name, arguments) => FIELDS.contains(&name.as_str()) && is_trivial(&arguments[0]),
        _ => false,
    }
}

fn substitute(body: &mut Ir, var: Var, value: &Ir) {
    match body {
        Ir::Var(found) if *found == var => *body = value.clone(),
        _ => body.children_mut().iter_mut().for_each(|child| substitute(child, var, value)),
    }
}

/// `let var = value; body`. Each level of naming deepens the compiler's recursion, so it is avoided where it can be.
fn with_binding(var: Var, value: Ir, mut body: Ir) -> Ir {
    let mut uses = 0;
    body.visit(&mut |part| uses += usize::from(matches!(part, Ir::Var(found) if *found == var)));
    if uses > 1 && !is_trivial(&value) {
        return Ir::Let(var, Box::new([value, body]));
    }
    substitute(&mut body, var, &value);
    body
}

fn ends_in_return(block: &Block) -> bool {
    matches!(block.stmts.last(), Some(Stmt::Expr(Expr::Return(_), _)))
}

fn mentions_return(code: proc_macro2::TokenStream) -> bool {
    code.into_iter().any(|tree| match tree {
        proc_macro2::TokenTree::Group(group) => mentions_return(group.stream()),
        proc_macro2::TokenTree::Ident(word) => word == "return",
        _ => false,
    })
}

impl Lowering {
    fn parameter(&mut self, pattern: &Pat, scope: &mut Scope) -> Var {
        self.variables += 1;
        bind(pattern, Ir::Var(self.variables - 1), scope);
        self.variables - 1
    }

    fn statements(&mut self, statements: &[Stmt], mut scope: Scope) -> Ir {
        match statements {
            [] => Ir::Unsupported("a block with no value".into()),
            [Stmt::Expr(Expr::Return(exit), _)] => {
                exit.expr.as_ref().map_or_else(|| unsupported(exit), |value| self.expr(value, &scope))
            }
            [Stmt::Expr(value, None)] => self.expr(value, &scope),
            [Stmt::Macro(last)] if last.semi_token.is_none() => self.looping(&last.mac, &scope),
            [Stmt::Local(local), rest @ ..] => {
                let value =
                    local.init.as_ref().map_or_else(|| unsupported(local), |init| self.expr(&init.expr, &scope));
                let var = self.parameter(&local.pat, &mut scope);
                with_binding(var, value, self.statements(rest, scope))
            }
            [Stmt::Expr(Expr::If(early), _), rest @ ..]
                if early.else_branch.is_none() && ends_in_return(&early.then_branch) =>
            {
                let (condition, then) =
                    (self.expr(&early.cond, &scope), self.statements(&early.then_branch.stmts, scope.clone()));
                choice(condition, then, self.statements(rest, scope))
            }
            [check, ..] if mentions_return(check.to_token_stream()) => unsupported(check),
            [_, rest @ ..] => self.statements(rest, scope),
        }
    }

    /// Arguments, less the context.
    fn arguments<'a>(&mut self, arguments: impl IntoIterator<Item = &'a Expr>, scope: &Scope) -> Vec<Ir> {
        let is_context = |argument: &&Expr| matches!(argument, Expr::Path(name) if name.path.is_ident("cx"));
        arguments
            .into_iter()
            .filter(|argument| !is_context(argument))
            .map(|argument| self.expr(argument, scope))
            .collect()
    }

    fn expr(&mut self, expr: &Expr, scope: &Scope) -> Ir {
        match expr {
            Expr::Path(path) => {
                let name = path.to_token_stream().to_string();
                scope.get(&name).cloned().unwrap_or_else(|| constant(&name))
            }
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(truth), .. }) => {
                constant(if truth.value { "TRUE" } else { "FALSE" })
            }
            Expr::Paren(inner) => self.expr(&inner.expr, scope),
            Expr::Block(block) => self.statements(&block.block.stmts, scope.clone()),
            Expr::Call(call) => Ir::Call(call.func.to_token_stream().to_string(), self.arguments(&call.args, scope)),
            // A cell already has the fields of the pair that `parts` returns.
            Expr::MethodCall(call) if call.method == "parts" => self.expr(&call.receiver, scope),
            Expr::MethodCall(call) => match ACCESSORS.iter().find(|(name, _)| call.method == name) {
                Some(&(_, part)) => field(self.expr(&call.receiver, scope), part),
                None => Ir::Method(
                    call.method.to_string(),
                    self.arguments([&*call.receiver].into_iter().chain(&call.args), scope),
                ),
            },
            Expr::Tuple(tuple) => Ir::Call("Fields".into(), self.arguments(&tuple.elems, scope)),
            Expr::Field(syn::ExprField { base, member: Member::Unnamed(index), .. }) => {
                field(self.expr(base, scope), index.index as usize)
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Not(_), expr, .. }) => {
                choice(self.expr(expr, scope), constant("FALSE"), constant("TRUE"))
            }
            Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) => {
                choice(self.expr(left, scope), self.expr(right, scope), constant("FALSE"))
            }
            Expr::Binary(syn::ExprBinary { left, op: BinOp::Or(_), right, .. }) => {
                choice(self.expr(left, scope), constant("TRUE"), self.expr(right, scope))
            }
            Expr::If(syn::ExprIf { cond, then_branch, else_branch: Some((_, otherwise)), .. }) => choice(
                self.expr(cond, scope),
                self.statements(&then_branch.stmts, scope.clone()),
                self.expr(otherwise, scope),
            ),
            Expr::Macro(call) => self.looping(&call.mac, scope),
            _ => unsupported(expr),
        }
    }

    fn looping(&mut self, call: &Macro, scope: &Scope) -> Ir {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).unwrap_or_default();
        let name = call.path.to_token_stream().to_string();
        let (method, list, second, closure) = match (name.as_str(), &arguments.iter().collect::<Vec<_>>()[..]) {
            ("fold", [_, list, start, Expr::Closure(closure)]) => ("Fold", *list, self.expr(start, scope), closure),
            ("fold_back", [_, list, start, Expr::Closure(closure)]) => {
                ("FoldBack", *list, self.expr(start, scope), closure)
            }
            ("zip", [_, list, others, Expr::Closure(closure)]) => ("Zip", *list, self.expr(others, scope), closure),
            ("map", [_, list, Expr::Closure(closure)]) => ("Zip", *list, constant("NIL"), closure),
            _ => return unsupported(call),
        };
        if mentions_return(closure.to_token_stream()) {
            return unsupported(closure);
        }
        let (mut inner, ignored) = (scope.clone(), Pat::Verbatim(Default::default()));
        let parameters = [0, 1].map(|index| self.parameter(closure.inputs.get(index).unwrap_or(&ignored), &mut inner));
        Ir::Loop(method, Box::new([self.expr(list, scope), second, self.expr(&closure.body, &inner)]), parameters)
    }
}
