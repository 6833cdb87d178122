//! `layout eval`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use layout_types::{Error, Value};

/// More of a line is never needed: the notation's own limit is lower.
const MAX_LINE_BYTES: u64 = 1 << 17;
/// Characters shown on either side of the start of a mistake.
const CONTEXT: usize = 60;

/// Evaluate an expression of the layout algebra.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  layout eval 'zipped_divide((8,24):(1,8), <4,8>)'")]
pub(crate) struct Arguments {
    /// The expression. Without it, each line of standard input gives one line of output.
    #[arg(allow_hyphen_values = true)]
    expression: Option<String>,
    /// Mark integers as C++ CuTe marks static ones: (_4,_6):(_1,_4).
    #[arg(long)]
    cute: bool,
}

pub(crate) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<ExitCode> {
    let print = |value: Value| if arguments.cute { format!("{value:#}") } else { value.to_string() };
    if let Some(text) = &arguments.expression {
        match layout_types::eval(text) {
            Ok(value) => writeln!(out, "{}", print(value))?,
            Err(error) => bail!("{}", pointed(text, &error)),
        }
        return Ok(ExitCode::SUCCESS);
    }

    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin().lock());
    let (mut input, mut code) = (BufReader::new(decoded), ExitCode::SUCCESS);
    while let Some(line) = next_line(&mut input).context("cannot read standard input")? {
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            writeln!(out)?;
            continue;
        }
        match layout_types::eval(&line) {
            Ok(value) => writeln!(out, "{}", print(value))?,
            Err(error) => {
                code = ExitCode::FAILURE;
                let column = line[..error.position().map_or(0, |place| place.start)].chars().count() + 1;
                let (problem, help) = split_help(&error);
                writeln!(
                    out,
                    "error: {problem} (column {column}){}",
                    help.map(|help| format!("; {help}")).unwrap_or_default()
                )?;
            }
        }
    }
    Ok(code)
}

/// The next line, without its ending, and cut short if it is too long to be an expression.
fn next_line(input: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    if input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.last() != Some(&b'\n') && line.len() as u64 == MAX_LINE_BYTES {
        input.skip_until(b'\n')?;
    }
    Ok(Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into()))
}

fn split_help(error: &Error) -> (String, Option<String>) {
    let message = error.to_string();
    message.split_once('\n').map_or((message.clone(), None), |(problem, help)| (problem.into(), Some(help.into())))
}

/// The message, with the text at fault underlined between its problem and its help.
fn pointed(text: &str, error: &Error) -> String {
    let place = error.position().unwrap_or(0..text.len());
    let shown = |part: &str| {
        part.chars().map(|c| if c.is_whitespace() || c.is_control() { ' ' } else { c }).collect::<Vec<_>>()
    };
    let (before, after) = (shown(&text[..place.start]), shown(&text[place.start..]));
    let (before, after) = (&before[before.len().saturating_sub(CONTEXT)..], &after[..after.len().min(CONTEXT)]);
    let underline = " ".repeat(before.len()) + &"^".repeat(text[place].chars().count().clamp(1, CONTEXT));
    let (problem, help) = split_help(error);
    let excerpt: String = before.iter().chain(after).collect();
    format!("{problem}\n  {excerpt}\n  {underline}{}", help.map(|help| format!("\n{help}")).unwrap_or_default())
}
