//! Input a line at a time, however the lines end.

use std::io::{self, BufReader, Bytes, Read};

use crate::input::{MAX_BYTES, readable};

/// What ends a line on any system, or in a word processor. CR LF counts once.
pub(crate) const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Each line without its end, and cut short if it is too long to be an expression. A line is given as soon as it ends.
pub(crate) struct Lines<R> {
    bytes: Bytes<BufReader<R>>,
    /// Whether the last line ended with CR.
    after_return: bool,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { bytes: BufReader::new(input).bytes(), after_return: false }
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = Vec::new();
        for byte in &mut self.bytes {
            let byte = match byte {
                Ok(byte) => byte,
                Err(error) => return Some(Err(error)),
            };
            if std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n' {
                continue;
            }
            line.push(byte);
            let without_end = |end: &char| line.strip_suffix(end.encode_utf8(&mut [0; 4]).as_bytes());
            if let Some(text) = LINE_ENDS.iter().find_map(without_end) {
                return Some(Ok(readable(text)));
            }
            line.truncate(MAX_BYTES as usize);
        }
        (!line.is_empty()).then(|| Ok(readable(&line)))
    }
}
