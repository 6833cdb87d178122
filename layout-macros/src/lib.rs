//! The macros behind `layout-types`, which wraps and documents them. Use that crate instead.

mod expand;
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
    rules::translate(layout_core::__private::SOURCES).unwrap_or_else(syn::Error::into_compile_error).into()
}
