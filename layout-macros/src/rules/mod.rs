//! Translates the rules of `layout-core` into functions on types, so that the algebra is written once.
//!
//! `lower` reads a rule as a pure expression, leaving out its checks. `emit` prints that as trait impls: a function
//! or a branch becomes a `Thunk`, and a loop's body a `LoopBody`, each generic over the variables that it uses.

mod emit;
mod lower;

use std::collections::{BTreeMap, BTreeSet};

use layout_core::__private::Op;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

/// A variable. Each binding has its own number.
type Var = usize;

/// A pure expression on terms.
#[derive(Clone)]
enum Ir {
    Var(Var),
    /// A rule, a constructor or a constant.
    Call(String, Vec<Ir>),
    /// A method of terms.
    Method(String, Vec<Ir>),
    /// The condition and the two branches.
    If(Box<[Ir; 3]>),
    /// The value and the expression that uses it.
    Let(Var, Box<[Ir; 2]>),
    /// The method that loops; the list, the start or the other list, and the body; and the body's two parameters.
    Loop(&'static str, Box<[Ir; 3]>, [Var; 2]),
    /// Rust that has no translation, which is an error only if the result depends on it.
    Unsupported(String),
}

impl Ir {
    fn children(&self) -> &[Ir] {
        match self {
            Self::Var(_) | Self::Unsupported(_) => &[],
            Self::Call(_, parts) | Self::Method(_, parts) => parts,
            Self::If(parts) | Self::Loop(_, parts, _) => &**parts,
            Self::Let(_, parts) => &**parts,
        }
    }

    fn children_mut(&mut self) -> &mut [Ir] {
        match self {
            Self::Var(_) | Self::Unsupported(_) => &mut [],
            Self::Call(_, parts) | Self::Method(_, parts) => parts,
            Self::If(parts) | Self::Loop(_, parts, _) => &mut **parts,
            Self::Let(_, parts) => &mut **parts,
        }
    }

    fn visit(&self, visitor: &mut impl FnMut(&Ir)) {
        visitor(self);
        self.children().iter().for_each(|child| child.visit(visitor));
    }

    fn free_variables(&self) -> BTreeSet<Var> {
        let (mut used, mut bound) = (BTreeSet::new(), BTreeSet::new());
        self.visit(&mut |part| match part {
            Self::Var(var) => used.extend([*var]),
            Self::Let(var, _) => bound.extend([*var]),
            Self::Loop(_, _, parameters) => bound.extend(parameters),
            _ => {}
        });
        &used - &bound
    }
}

/// The alias for a constant that names `true` or `false`.
fn boolean(constant: &syn::ItemConst) -> syn::Result<TokenStream> {
    let name = format_ident!("{}", constant.ident.to_string());
    let value: syn::LitBool = syn::parse2(constant.expr.to_token_stream())?;
    Ok(if value.value { quote!(type #name = TRUE;) } else { quote!(type #name = FALSE;) })
}

/// One `Operation` for each entry of the table of operations, and every rule that those reach.
pub(crate) fn translate(sources: &[&str]) -> syn::Result<TokenStream> {
    let mut functions = BTreeMap::new();
    let mut constants = BTreeMap::new();
    for source in sources {
        for item in syn::parse_file(source)?.items {
            if let syn::Item::Fn(function) = item {
                functions.insert(function.sig.ident.to_string(), function);
            } else if let syn::Item::Const(constant) = item {
                constants.insert(constant.ident.to_string(), constant);
            }
        }
    }
    let mut rules = TokenStream::new();
    let mut pending: Vec<String> = Op::ALL.iter().map(|op| op.name().into()).collect();
    while let Some(name) = pending.pop() {
        if let Some(constant) = constants.remove(&name) {
            rules.extend(boolean(&constant)?);
        }
        let Some(function) = functions.remove(&name) else { continue };
        let (parameters, body) = lower::function(&function);
        body.visit(&mut |part| {
            pending.extend(if let Ir::Call(callee, _) = part { Some(callee.clone()) } else { None })
        });
        rules.extend(emit::function(&name, &parameters, &body)?);
    }
    let operations = Op::ALL.iter().map(|op| {
        let (name, variant) = (format_ident!("{}", op.name()), format_ident!("{op:?}"));
        let operands = &[quote!(A), quote!(B), quote!(C)][..op.arity()];
        let result = quote!(super::#name<#(#operands),*>);
        let in_notation = op.is_in_notation().then(|| quote!(impl super::InNotation for #name {}));
        quote! {
            pub struct #name;

            #in_notation

            impl super::Operation for #name {
                const OP: super::Op = super::Op::#variant;
                type Run<A: super::Term, B: super::Term, C: super::Term> = #result;
            }
        }
    });
    Ok(quote! {
        #rules

        pub mod op {
            #(#operations)*
        }
    })
}

#[cfg(test)]
mod tests {
    use super::translate;

    #[test]
    fn checks_may_use_all_of_rust() {
        let source =
            "fn size(a: Term, cx: &mut Context) -> Term { let n = [1, 2][0]; while n > 0 {} check(n); a.modes(cx) }";
        assert!(translate(&[source]).unwrap().to_string().contains("methods :: first < V0 >"));
    }

    #[test]
    fn a_result_that_needs_other_rust_is_an_error() {
        for body in ["let mut n = a; n = ZERO; n", "match a { _ => a }", "each!(cx, a, |x| return x); a"] {
            let error = translate(&[&format!("fn size(a: Term, cx: &mut Context) -> Term {{ {body} }}")]).unwrap_err();
            assert!(error.to_string().starts_with("the rule `size` has no translation"), "{body}: {error}");
        }
    }
}
