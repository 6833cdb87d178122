//! Tables of C functions that are looked up at run time.

use std::ffi::c_uint;

/// `CUresult` or `nvrtcResult`. It is no enum, because a later library may return codes that are unknown here.
pub(super) type Status = c_uint;
pub(super) const SUCCESS: Status = 0;

/// Declares a struct with a pointer to each of these functions, all of which return a [`Status`].
macro_rules! function_table {
    ($visibility:vis struct $Table:ident { $(fn $function:ident($($parameter:ident: $type:ty),* $(,)?);)* }) => {
        #[derive(Debug)]
        #[allow(non_snake_case, reason = "the names are those of the symbols")]
        $visibility struct $Table {
            $($visibility $function: unsafe extern "C" fn($($parameter: $type),*) -> Status,)*
        }

        impl $Table {
            /// The table, or the name of the first function that `address` does not find.
            ///
            /// # Safety
            ///
            /// Each address must be that of the function as it is declared, in a library that is never unloaded.
            unsafe fn find(address: impl Fn(&str) -> Option<*mut c_void>) -> Result<Self, &'static str> {
                Ok(Self {$(
                    $function: {
                        let found = address(stringify!($function)).ok_or(stringify!($function))?;
                        // SAFETY: the caller's promise.
                        unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> Status>(found) }
                    },
                )*})
            }
        }
    };
}

pub(super) use function_table;
