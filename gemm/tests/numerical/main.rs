//! What numerical code needs: contractions that are given as text, and the examples that are written on views.

mod random;
mod text;

#[path = "../../examples/any_element.rs"]
mod any_element;
#[path = "../../examples/cholesky.rs"]
mod cholesky;
#[path = "../../examples/grouped_queries.rs"]
mod grouped_queries;
