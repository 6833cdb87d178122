//! The public error.

use core::fmt;
use core::ops::Range;

/// Why an operation was refused.
///
/// ```
/// use layout_core::{ErrorKind, eval};
///
/// assert_eq!(eval("complement((2,2):(1,1))").unwrap_err().kind(), ErrorKind::Law);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Text is not in the notation.
    Syntax,
    /// An operand has the wrong kind, rank or sign.
    Operand,
    /// No result was found that obeys the operation's law.
    Law,
    /// A size or an offset does not fit in 64 bits.
    Overflow,
    /// The input or the result is past a stated limit.
    Limit,
    /// A view would reach outside its memory, or a coordinate outside its shape.
    Bounds,
    /// Two coordinates of a mutable view could share an element.
    Aliasing,
}

/// A refusal. Its message names the operation and the numbers at fault; a second line, `help: ...`, gives a fix.
///
/// Without the `alloc` feature only the kind is kept.
///
/// ```
/// let error = layout_core::eval("composition((4,6):(6,1), 4:3)").unwrap_err();
/// assert!(error.to_string().starts_with("cannot compose (4,6):(6,1) with 4:3: steps of 3 cross the extent 4"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    #[cfg(feature = "dynamic")]
    message: alloc::boxed::Box<str>,
    position: Option<Range<usize>>,
}

impl Error {
    #[doc(hidden)]
    #[cold]
    #[cfg_attr(not(feature = "dynamic"), expect(unused_variables))]
    pub fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self {
            kind,
            #[cfg(feature = "dynamic")]
            message: alloc::fmt::format(message).into(),
            position: None,
        }
    }

    #[cfg(feature = "dynamic")]
    pub(crate) fn at(self, position: Range<usize>) -> Self {
        Self { position: Some(position), ..self }
    }

    /// The class of the refusal.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("(4,").unwrap_err().kind(), layout_core::ErrorKind::Syntax);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The range of bytes that the mistake is in, if the input was text.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("sise(4:1)").unwrap_err().position(), Some(0..4));
    /// ```
    pub fn position(&self) -> Option<Range<usize>> {
        self.position.clone()
    }
}

impl fmt::Display for Error {
    #[cfg(feature = "dynamic")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }

    #[cfg(not(feature = "dynamic"))]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a layout operation was refused ({:?})", self.kind)
    }
}

// `unwrap` and a failing `main` print errors with `Debug`, so `Debug` gives the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}
