//! An expression to Rust. Whatever is written out in numbers is evaluated here, and becomes a type.

use layout_core::__private::{Datum, Expr, Form, Invocation, LocatedError, Op, evaluate, parse};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};

use crate::tokens::{Diagnostic, Hole, Input};

/// What the macro stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Position {
    Value,
    /// A value, or the refusal.
    Result,
    Type,
}

/// `input` is the path of `layout-types`, as one token, and the expression.
pub(crate) fn expand(input: TokenStream, position: Position) -> TokenStream {
    let mut trees = input.into_iter();
    let root = trees.next().to_token_stream();
    let expanded =
        Input::read(trees.collect()).and_then(|input| Expander { root: &root, input: &input, position }.all());
    expanded.unwrap_or_else(|Diagnostic { message, spans: (first, last) }| {
        let name = quote_spanned!(first=> ::core::compile_error!);
        let message = quote_spanned!(last=> { #message });
        // As an expression, `compile_error!` fits anywhere and so causes no further error. As a type it would be `()`.
        if position == Position::Type { quote!([(); #name #message]) } else { quote!(#name #message) }
    })
}

struct Expander<'a> {
    root: &'a TokenStream,
    input: &'a Input,
    position: Position,
}

/// A type in type position, and a value elsewhere.
type Expansion = Result<TokenStream, Diagnostic>;

impl Expander<'_> {
    fn diagnose(&self, located: LocatedError) -> Diagnostic {
        Diagnostic { message: located.error.to_string(), spans: self.input.spans(&located.position) }
    }

    fn refuse(&self, expr: &Expr, message: &str) -> Diagnostic {
        Diagnostic { message: message.into(), spans: self.input.spans(&expr.position) }
    }

    fn hole(&self, expr: &Expr) -> Option<&Hole> {
        if let Form::Hole(index) = expr.form { self.input.holes.get(index) } else { None }
    }

    fn all(&self) -> Expansion {
        let (root, tokens) = (self.root, self.input.tokens());
        let expr = parse(&tokens, tokens.len()).map_err(|located| self.diagnose(located))?;
        let (misplaced, message) = match self.position {
            Position::Type => (
                expr.find(&|part| matches!(self.hole(part), Some(Hole::Value(_)))),
                "a type cannot hold a value\nhelp: write `?` for a run-time integer, or `const { .. }` for a constant",
            ),
            _ => (
                expr.find(&|part| matches!(part.form, Form::Unknown)),
                "`?` has no value\nhelp: write the integer in braces, as in `{rows}`, or use `Layout!` for the type",
            ),
        };
        if let Some(part) = misplaced {
            return Err(self.refuse(part, message));
        }
        let expanded = self.operand(&expr, true)?;
        Ok(match self.position {
            Position::Result => quote!(#root::__private::attempt(|| ::core::result::Result::Ok(#expanded))),
            _ => expanded,
        })
    }

    /// Calls the helper `name`, or its `try_` form.
    fn fallible(&self, name: &str, generics: TokenStream, arguments: TokenStream, span: Span) -> TokenStream {
        let root = self.root;
        let trying = self.position == Position::Result;
        let name = format_ident!("{}{name}", if trying { "try_" } else { "" }, span = span);
        let question = trying.then(|| quote!(?));
        // In brackets the call starts at `span`, and not at the root, so a refusal is shown on the user's own token.
        quote_spanned!(span=> (#root::__private::#name #generics)(#arguments) #question)
    }

    /// A whole operand, checked. `outermost` is whether it is the macro's result.
    fn operand(&self, expr: &Expr, outermost: bool) -> Expansion {
        let written_out = expr.find(&|part| matches!(part.form, Form::Hole(_))).is_none();
        if written_out {
            return self.evaluated(expr);
        }
        if self.has_known_types(expr) {
            evaluate(expr).map_err(|located| self.diagnose(located))?;
        }
        let invocation = Invocation::of(expr).map_err(|located| self.diagnose(located))?;
        match invocation {
            // An atom of TMA is a literal, whatever run-time integers its tensor has.
            Some(Invocation { op: Op::Check, operands })
                if matches!(operands[..], [Some(Expr { form: Form::Value(_), .. })]) =>
            {
                self.evaluated(expr)
            }
            Some(invocation) if !matches!(invocation.op, Op::WithStride | Op::MakeSwizzle | Op::Swizzled) => {
                self.invoke(expr, &invocation, outermost)
            }
            _ if self.position == Position::Type => self.literal(expr, invocation),
            _ => Ok(self.fallible(
                "checked",
                quote!(),
                self.literal(expr, invocation)?,
                self.input.spans(&expr.position).0,
            )),
        }
    }

    /// Whether every hole is a run-time integer, so that the rules can be planned here.
    fn has_known_types(&self, expr: &Expr) -> bool {
        let opaque = |part: &Expr| match &part.form {
            Form::Hole(_) => !matches!(self.hole(part), Some(Hole::Value(_))),
            Form::Named { arguments: Some(operands), .. } | Form::Chain(operands) => {
                operands.iter().any(|operand| self.hole(operand).is_some())
            }
            _ => false,
        };
        expr.find(&opaque).is_none()
    }

    fn evaluated(&self, expr: &Expr) -> Expansion {
        let root = self.root;
        match evaluate(expr).map_err(|located| self.diagnose(located))? {
            Datum::Values(values) => {
                let offset = |value: Datum| if let Datum::Integer(offset) = value { Some(offset) } else { None };
                match values.iter().map(offset).collect::<Option<Vec<_>>>() {
                    Some(offsets) if self.position != Position::Type => Ok(quote!([#(#offsets),*])),
                    _ => Err(self.refuse(expr, "here `values` can only make an array of offsets")),
                }
            }
            datum => {
                let checked = datum.checked().map_err(|error| self.refuse(expr, &error.to_string()))?;
                let result = self.type_of(&checked);
                Ok(if self.position == Position::Type {
                    result
                } else {
                    quote!(#root::__private::static_value::<#result>())
                })
            }
        }
    }

    fn invoke(&self, expr: &Expr, invocation: &Invocation, outermost: bool) -> Expansion {
        let (root, name) = (self.root, format_ident!("{}", invocation.op.name()));
        let mut operands = vec![quote!(()); 3];
        for (slot, operand) in operands.iter_mut().zip(&invocation.operands) {
            match operand.as_ref().map(|operand| (operand, self.hole(operand))) {
                Some((_, Some(Hole::Value(code)))) => *slot = code.clone(),
                Some((operand, _)) => *slot = self.operand(operand, false)?,
                None => {}
            }
        }
        let of_shape = matches!(invocation.operands.first(), Some(Some(Expr { form: Form::Tuple(_), .. })));
        let gives_layout = invocation.op.gives_layout() && !(invocation.op == Op::Get && of_shape);
        if self.position != Position::Type {
            let helper = if outermost && gives_layout { "layout_of" } else { "operand_of" };
            let generics = quote!(::<#root::__private::op::#name, _, _, _>);
            return Ok(self.fallible(helper, generics, quote!(#(#operands),*), self.input.spans(&expr.position).0));
        }
        if !gives_layout {
            return Err(self.refuse(
                expr,
                "this gives no layout, so it cannot be checked in a type\nhelp: pass it as `type T`, with its alias",
            ));
        }
        Ok(quote!(#root::Derived<#root::__private::op::#name, #(#operands),*>))
    }

    /// A finished value as a part of a literal. A type stays as it is.
    fn part(&self, finished: TokenStream) -> TokenStream {
        let root = self.root;
        if self.position == Position::Type { finished } else { quote!(#root::__private::part(#finished)) }
    }

    /// Joins parts with a type's constructor: the type itself in type position, and elsewhere a function, whose result
    /// is only a part until it is checked.
    fn join(&self, name: &str, parts: &[TokenStream]) -> TokenStream {
        let root = self.root;
        if self.position == Position::Type {
            let name = format_ident!("{name}");
            quote!(#root::#name<#(#parts),*>)
        } else {
            let name = format_ident!("{}", name.to_lowercase());
            quote!(#root::__private::#name(#(#parts),*))
        }
    }

    /// A layout, tuple or integer that has holes, not yet checked.
    fn literal(&self, expr: &Expr, invocation: Option<Invocation>) -> Expansion {
        let operands: Vec<_> = invocation.iter().flat_map(|invocation| invocation.operands.iter().flatten()).collect();
        match (invocation.as_ref().map(|invocation| invocation.op), &operands[..]) {
            (Some(Op::WithStride), [shape, stride]) => self.modes(shape, stride),
            (Some(Op::MakeSwizzle), [bits, base, shift]) => {
                Ok(self.join("Swizzle", &[self.leaf(bits)?, self.leaf(base)?, self.leaf(shift)?]))
            }
            (Some(_), [swizzle, offset, layout]) => {
                let layout = if let Some(Hole::Value(code)) = self.hole(layout) {
                    code.clone()
                } else {
                    self.operand(layout, true)?
                };
                let swizzle = self.operand(swizzle, false)?;
                Ok(self.join("Swizzled", &[self.part(swizzle), self.leaf(offset)?, self.part(layout)]))
            }
            _ => match &expr.form {
                Form::Tuple(items) => items.iter().rev().try_fold(self.part(quote!(())), |rest, item| {
                    let item = match self.hole(item) {
                        Some(_) => self.leaf(item)?,
                        None => self.part(self.operand(item, false)?),
                    };
                    Ok(self.join("Tuple", &[item, rest]))
                }),
                Form::Named { .. } => Err(self.refuse(expr, "`values` needs a layout that is written out in numbers")),
                _ => self.leaf(expr),
            },
        }
    }

    fn modes(&self, shape: &Expr, stride: &Expr) -> Expansion {
        let root = self.root;
        match (&shape.form, &stride.form) {
            (Form::Tuple(extents), Form::Tuple(strides)) if extents.len() == strides.len() => {
                let mut pairs = extents.iter().zip(strides).rev();
                pairs.try_fold(self.part(quote!(#root::Nil)), |rest, (extent, step)| {
                    Ok(self.join("Modes", &[self.modes(extent, step)?, rest]))
                })
            }
            (Form::Tuple(_), _) | (_, Form::Tuple(_)) => {
                Err(self.refuse(stride, "this stride and its shape nest differently\nhelp: give one stride for each extent, in the same brackets"))
            }
            _ => Ok(self.join("Mode", &[self.leaf(shape)?, self.leaf(stride)?])),
        }
    }

    /// An integer or a basis, as a part of a literal.
    fn leaf(&self, expr: &Expr) -> Expansion {
        let (root, span) = (self.root, self.input.spans(&expr.position).0);
        let named = match (self.hole(expr), &expr.form) {
            (Some(Hole::Value(code)), _) => {
                return Ok(self.part(self.fallible("run_time", quote!(), code.clone(), span)));
            }
            (Some(Hole::Type(code)), _) => code.clone(),
            (Some(Hole::Constant(code)), _) => self.constant(code),
            (None, Form::Basis(step, coordinate)) => {
                let coordinate =
                    self.evaluated(&Expr { form: Form::Integer(*coordinate), position: expr.position.clone() })?;
                return Ok(self.join("Basis", &[self.leaf(step)?, self.part(coordinate)]));
            }
            (None, Form::Layout(_) | Form::Chain(_) | Form::Keep) => {
                return Err(self.refuse(expr, "expected an integer"));
            }
            (None, _) => return Ok(self.part(self.operand(expr, false)?)),
        };
        Ok(if self.position == Position::Type {
            named
        } else {
            self.part(quote_spanned!(span=> (#root::__private::static_value::<#named>)()))
        })
    }

    /// A constant's type, put together from its bytes: typenum names every number only up to 1024.
    fn constant(&self, code: &TokenStream) -> TokenStream {
        let root = self.root;
        let value = quote!({ #code });
        let bytes = (0..8u32).map(|index| quote!({ #root::__private::byte((#value) as i128, #index) }));
        quote!(#root::__private::FromBytes<{ ((#value) as i128) < 0 }, #(#bytes),*>)
    }

    fn natural(&self, value: u64) -> TokenStream {
        let root = self.root;
        if value <= 1024 {
            let name = format_ident!("U{value}");
            return quote!(#root::typenum::#name);
        }
        let (high, low) = (self.natural(value / 2), format_ident!("B{}", value % 2));
        quote!(#root::typenum::UInt<#high, #root::typenum::#low>)
    }

    fn integer(&self, value: i64) -> TokenStream {
        let (root, magnitude) = (self.root, self.natural(value.unsigned_abs()));
        if value < 0 { quote!(#root::typenum::NInt<#magnitude>) } else { magnitude }
    }

    fn type_of(&self, datum: &Datum) -> TokenStream {
        let root = self.root;
        let swizzle = |numbers: &[i64; 3]| {
            let numbers = numbers.map(|number| self.integer(number));
            quote!(#root::Swizzle<#(#numbers),*>)
        };
        match datum {
            Datum::Integer(value) => self.integer(*value),
            Datum::Unknown | Datum::RunTime(_) => quote!(#root::Dyn),
            Datum::Keep => quote!(#root::Keep),
            Datum::Left => quote!(#root::LayoutLeft),
            Datum::Right => quote!(#root::LayoutRight),
            Datum::Values(values) => self.type_of(&Datum::Tuple(values.iter().collect())),
            Datum::Tuple(items) => items
                .iter()
                .map(|item| self.type_of(item))
                .rfold(quote!(()), |rest, item| quote!(#root::Tuple<#item, #rest>)),
            Datum::Basis(step, coordinate) => {
                let (step, coordinate) = (self.type_of(step), self.integer(*coordinate));
                quote!(#root::Basis<#step, #coordinate>)
            }
            Datum::Swizzle(numbers) => swizzle(numbers),
            Datum::Tensor(parts) => {
                let [origin, layout] = parts.each_ref().map(|part| self.type_of(part));
                quote!(#root::CoordTensor<#origin, #layout>)
            }
            Datum::Atom(kind, parts) => {
                let (kind, parts) = (format_ident!("{kind:?}"), self.type_of(parts));
                quote!(#root::atoms::#kind<#parts>)
            }
            Datum::Mode(parts) => {
                let [extent, stride] = parts.each_ref().map(|part| self.type_of(part));
                quote!(#root::Mode<#extent, #stride>)
            }
            Datum::Layout { modes, swizzling: None } => self.type_of_modes(modes),
            Datum::Layout { modes, swizzling: Some((numbers, offset)) } => {
                let (swizzle, offset, modes) = (swizzle(numbers), self.type_of(offset), self.type_of_modes(modes));
                quote!(#root::Swizzled<#swizzle, #offset, #modes>)
            }
        }
    }

    fn type_of_modes(&self, modes: &Datum) -> TokenStream {
        let root = self.root;
        let Datum::Tuple(items) = modes else { return self.type_of(modes) };
        items
            .iter()
            .map(|item| self.type_of_modes(item))
            .rfold(quote!(#root::Nil), |rest, item| quote!(#root::Modes<#item, #rest>))
    }
}
