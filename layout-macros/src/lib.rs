//! The macros behind `layout-types`, which wraps and documents them. Use that crate instead.

mod build_check;
mod expand;
mod respan;
mod rules;
mod tokens;

use proc_macro::TokenStream;

use expand::Position;

/// `layout!`, given the path of `layout-types` and then the expression.
#[proc_macro]
pub fn layout_value(input: TokenStream) -> TokenStream {
    expand::expand(input.into(), Position::Value).into()
}

/// `try_layout!`, given the same.
#[proc_macro]
pub fn layout_result(input: TokenStream) -> TokenStream {
    expand::expand(input.into(), Position::Result).into()
}

/// `Layout!`, given the same.
#[proc_macro]
pub fn layout_type(input: TokenStream) -> TokenStream {
    expand::expand(input.into(), Position::Type).into()
}

/// The rules of `layout-core`, as functions on types.
#[proc_macro]
pub fn type_level_rules(_: TokenStream) -> TokenStream {
    rules::translate(&layout_core::__private::SOURCES.concat()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The first step of `check_at_build!` within `layout-types`.
#[proc_macro]
pub fn straddle_build_check(input: TokenStream) -> TokenStream {
    build_check::straddle(input.into()).into()
}

/// The second step of `check_at_build!`.
#[proc_macro]
pub fn build_check(input: TokenStream) -> TokenStream {
    build_check::expand(input.into()).into()
}

/// Within a macro of `layout-types`, shows an item in errors as the row of the table that it stands for.
#[proc_macro_attribute]
pub fn declared_at(anchor: TokenStream, item: TokenStream) -> TokenStream {
    respan::declared_at(anchor.into(), item.into()).into()
}

/// Within a macro of `layout-types`, shows an item in errors without the macro around it.
#[proc_macro_attribute]
pub fn with_hygiene_of(anchor: TokenStream, item: TokenStream) -> TokenStream {
    respan::with_hygiene_of(anchor.into(), item.into()).into()
}
