//! Run-time values as strings: `parse` and serde both use the notation.

use core::str::FromStr;

use super::eval;
use crate::{DynLayout, Error, Value};

impl FromStr for Value {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        eval(text)
    }
}

impl FromStr for DynLayout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        eval(text)?.try_into()
    }
}

#[cfg(feature = "serde")]
macro_rules! serde_as_notation {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                alloc::string::String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

#[cfg(feature = "serde")]
serde_as_notation!(Value, DynLayout);
