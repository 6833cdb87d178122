//! What the typed wrappers of a `Value` have in common.

/// Declares a type that holds a `Value` of one kind, with its conversions and its printing.
///
/// `$noun` and `$help` make the message for a value of another kind.
macro_rules! wrapper {
    ($(#[$doc:meta])* $Name:ident = $kind:ident, $noun:literal, $help:literal) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub struct $Name(Value);

        impl TryFrom<Value> for $Name {
            type Error = Error;

            fn try_from(value: Value) -> Result<Self, Error> {
                value.require($crate::ValueKind::$kind, $noun, $help).map(Self)
            }
        }

        impl From<$Name> for Value {
            fn from(wrapper: $Name) -> Self {
                wrapper.0
            }
        }

        impl From<&$Name> for Value {
            fn from(wrapper: &$Name) -> Self {
                wrapper.0.clone()
            }
        }

        print_as_notation!($Name, 0);
    };
}

/// Implements `Display` and `Debug` by printing one field in the notation.
macro_rules! print_as_notation {
    ($Name:ty, $field:tt) => {
        impl core::fmt::Display for $Name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(&self.$field, f)
            }
        }

        impl core::fmt::Debug for $Name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, "{self}")
            }
        }
    };
}

/// Declares CuTe's name for each call of `$method` with one operand of an MMA or one side of a copy.
macro_rules! cute_names {
    ($method:ident $parameters:tt -> $Result:ty; $($name:ident = $Which:ident::$which:ident),*) => {$(
        cute_names!(@one $name, $method, $Which::$which, $parameters, $Result);
    )*};
    (@one $name:ident, $method:ident, $Which:ident::$which:ident, ($($argument:ident: $Type:ty),*), $Result:ty) => {
        #[doc = concat!(
            "CuTe's name for [`", stringify!($method), "`](Self::", stringify!($method), ") with [`",
            stringify!($Which), "::", stringify!($which), "`]. See there for an example."
        )]
        #[allow(non_snake_case, reason = "CuTe's name")]
        pub fn $name(&self, $($argument: $Type),*) -> $Result {
            self.$method($Which::$which, $($argument),*)
        }
    };
}
