//! Layouts, tensors and atoms whose structure is known only at run time.
//!
//! Each public type wraps a `Datum`, and each of its methods runs a rule, so every value has passed the rules' checks.

#[macro_use]
mod wrapper;

pub(crate) mod copy;
pub(crate) mod datum;
pub(crate) mod layout;
pub(crate) mod listing;
pub(crate) mod mma;
mod swizzle;
pub(crate) mod tensor;
#[cfg(test)]
mod tests;
pub(crate) mod value;
pub(crate) mod views;

/// A count or an index as an integer of the notation. One that is too large stays too large.
pub fn count(value: usize) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// A number of threads as the typed API gives it. Only a target with narrow pointers can refuse one.
fn to_usize(threads: i64) -> Result<usize, crate::Error> {
    let refusal =
        |_| crate::Error::new(crate::ErrorKind::Overflow, format_args!("{threads} threads do not fit in a usize"));
    threads.try_into().map_err(refusal)
}
