//! Reading an expression, and saying where it is wrong.

use std::io::{self, IsTerminal, Read, Write};
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use layout_core::Error;
use layout_core::trace::Trace;
use unicode_width::UnicodeWidthStr;

use crate::lines::LINE_ENDS;

/// More text is never needed: the notation's own limit is lower.
pub(crate) const MAX_BYTES: u64 = 1 << 17;
/// Characters shown on either side of the start of a mistake.
const CONTEXT: usize = 60;

/// Standard input as UTF-8.
pub(crate) fn standard_input() -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin().lock())
}

/// The argument, or all of standard input if that is `-` or missing.
pub(crate) fn text(argument: Option<&str>) -> Result<String> {
    if let Some(text) = argument.filter(|text| *text != "-") {
        return Ok(readable(text.as_bytes()));
    }
    if io::stdin().is_terminal() {
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        writeln!(io::stderr(), "Paste an expression, then press {end} on a new line.")?;
    }
    let mut bytes = Vec::new();
    standard_input().take(MAX_BYTES).read_to_end(&mut bytes).context("cannot read standard input")?;
    ensure!(
        !bytes.trim_ascii().is_empty(),
        "standard input is empty\nhelp: give an expression, as an argument or as input"
    );
    Ok(readable(&bytes))
}

/// The text without the colour codes of a terminal's log.
pub(crate) fn readable(bytes: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string()
}

/// The evaluated expression of [`text`].
pub(crate) fn expression(argument: Option<&str>) -> Result<Trace> {
    let text = text(argument)?;
    Trace::of(&text).map_err(|refused| pointed(&text, refused.error()))
}

pub(crate) fn split_help(error: &Error) -> (String, Option<String>) {
    let message = error.to_string();
    message.split_once('\n').map_or((message.clone(), None), |(problem, help)| (problem.into(), Some(help.into())))
}

/// The message, with the text at fault underlined between its problem and its help.
pub(crate) fn pointed(text: &str, error: &Error) -> anyhow::Error {
    let Range { start, end } = error.position().unwrap_or(0..text.len());
    // A mistake at the very end belongs to the last line that has text.
    let start = start.min(text.trim_end().len());
    let before = text[..start].rsplit(LINE_ENDS).next().unwrap_or_default();
    let after = text[start..].split(LINE_ENDS).next().unwrap_or_default();
    let (problem, help) = split_help(error);
    let line = text[..start].replace("\r\n", "\n").split(LINE_ENDS).count();
    let place = match text.trim_end().contains(LINE_ENDS) {
        true => format!(" (line {line}, column {})", before.chars().count() + 1),
        false => String::new(),
    };

    let shown = |part: &str, skipped: usize| -> String {
        let visible = |c: char| if c.is_whitespace() || c.is_control() { ' ' } else { c };
        part.chars().skip(skipped).take(CONTEXT).map(visible).collect()
    };
    let guilty = shown(&after[..after.len().min(end - start)], 0);
    let (before, after) = (shown(before, before.chars().count().saturating_sub(CONTEXT)), shown(after, 0));
    let underline = " ".repeat(before.width()) + &"^".repeat(guilty.width().max(1));
    anyhow!(
        "{problem}{place}\n  {before}{after}\n  {underline}{}",
        help.map(|help| format!("\n{help}")).unwrap_or_default()
    )
}

/// Integers given to an option, as `3,5`, `(3,5)` or `3x5`.
#[derive(Clone)]
pub(crate) struct Numbers(pub(crate) Vec<i64>);

impl std::str::FromStr for Numbers {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let value = layout_core::eval(&format!("({})", text.replace(['x', '×'], ","))).ok();
        let mut items = value.and_then(|value| value.items()).unwrap_or_default();
        if let [only] = &items[..] {
            items = only.items().unwrap_or(items);
        }
        let numbers =
            items.iter().map(|item| item.as_integer().filter(|number| *number >= 0)).collect::<Option<Vec<_>>>();
        numbers.filter(|numbers| !numbers.is_empty()).map(Self).ok_or("write integers from 0 up, as in 3,5")
    }
}
