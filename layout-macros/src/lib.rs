//! The macros behind `layout-types`, which wraps and documents them. Use that crate instead.

mod build_check;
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

/// Within `layout-types`, a statement that runs a `const` check when its function is instantiated.
#[proc_macro]
pub fn check_at_build(input: TokenStream) -> TokenStream {
    build_check::expand(input.into()).into()
}
