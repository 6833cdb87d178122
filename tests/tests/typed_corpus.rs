//! The conformance corpus through the typed methods. `build.rs` writes the calls.

// Linting the generated calls would take half as long as building them.
#![cfg_attr(clippy, allow(unused))]

use std::hint::black_box;

use layout_tests::opaque;
use layout_types::prelude::*;
use layout_types::typenum::*;
use layout_types::{__private, Error};

fn printed(value: impl Operand) -> String {
    format!("{:#}", value.notation())
}

fn listed(layout: impl Layout) -> String {
    format!("({})", layout.offsets().map(|offset| offset.to_string()).collect::<Vec<_>>().join(","))
}

#[track_caller]
fn conforms(expression: &str, expected: &str, found: String) {
    assert_eq!(found, expected, "{expression}");
}

#[track_caller]
fn refusable(expression: &str, found: Result<String, Error>) {
    // What the values give is checked against the laws in `corpus.rs`. Run-time integers may only add refusals.
    let on_values = layout_types::eval(expression).map(|value| format!("{value:#}")).map_err(|error| error.to_string());
    match found {
        Ok(found) => assert_eq!(Ok(found), on_values, "{expression}"),
        Err(error) if on_values.is_ok() => {
            assert!(error.to_string().contains("is not static"), "{expression}: {error}")
        }
        Err(error) => assert!(error.to_string().starts_with("cannot "), "{expression}: {error}"),
    }
}

#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/algebra.rs"));
#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/mixed.rs"));
#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/errors.rs"));
#[cfg(not(clippy))]
include!(concat!(env!("OUT_DIR"), "/cute_disagrees.rs"));
