//! Run-time values as strings: `parse` and serde both use the notation.

use core::str::FromStr;

use super::eval;
use crate::dynamic::value::FromValue;
use crate::{DynCopyAtom, DynLayout, DynMmaAtom, DynSwizzle, DynTensor, DynTiledCopy, DynTiledMma, Error, Value};

macro_rules! as_strings {
    ($($type:ty),*) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Self::from_value(eval(text)?)
            }
        }

        #[cfg(feature = "serde")]
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                alloc::string::String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

as_strings!(Value, DynLayout, DynSwizzle, DynTensor, DynMmaAtom, DynTiledMma, DynCopyAtom, DynTiledCopy);
