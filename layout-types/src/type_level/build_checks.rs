//! Checks of types that are no operation of the algebra.
//!
//! A public function runs all of its checks in one `check_at_build!`, in its own body, and calls nothing that could fail
//! the build again. So one mistake gives one error, whose last note is the user's line.

use layout_core::__private::{Node, refuse_types};

use super::call::Check;
use super::operand::Describe;
use crate::type_level::Term;

/// A statement that runs a `const` check when its function is instantiated. Within another macro, that function
/// needs `#[declared_at]` or `#[with_hygiene_of]`.
macro_rules! check_at_build {
    ($($check:tt)*) => {
        layout_macros::straddle_build_check!(a_token_of_this_file $($check)*)
    };
}

/// What `check_at_build!` calls in its dead branch.
#[inline(never)]
pub const fn never_called() {}

/// A count, for a message.
pub const fn count(count: usize) -> Node {
    Node::Known(count as i128)
}

/// Checks the operations that any `Derived` part of `T` names.
#[track_caller]
pub const fn check_derivations<T: Describe>() {
    if let Some(message) = T::UNLAWFUL {
        panic!("{}", message);
    }
}

/// Checks all that the type shows of its values. A user can name any type, so it may have no valid value.
#[track_caller]
pub const fn check_type<T: Describe>() {
    check_derivations::<T>();
    Check::<T>::PLAN.accept();
}

/// Checks that `T` is static, and that its one value is valid.
#[track_caller]
pub const fn check_only_value<T: Describe>() {
    check_type::<T>();
    if T::INTEGERS > 0 {
        let message = "the type {0} has run-time integers, so it has no value of its own\n\
                       help: make a value with `layout!`";
        refuse_types(message, &[T::Term::NODE]);
    }
}
