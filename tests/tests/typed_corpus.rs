//! The conformance corpus through the typed methods. `build.rs` writes the calls.

use std::hint::black_box;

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
fn refusable(expression: &str, _: &str, found: Result<String, Error>) {
    if let Ok(found) = found {
        println!("ACCEPT {expression} {found}");
    }
}

include!(concat!(env!("OUT_DIR"), "/algebra.rs"));
include!(concat!(env!("OUT_DIR"), "/mixed.rs"));
include!(concat!(env!("OUT_DIR"), "/errors.rs"));
include!(concat!(env!("OUT_DIR"), "/cute_disagrees.rs"));
