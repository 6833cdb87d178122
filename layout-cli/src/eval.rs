//! `layout eval`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use layout_core::Value;

use crate::input::{self, pointed, split_help};
use crate::lines::Lines;

/// Evaluate an expression of the layout algebra.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  layout eval 'zipped_divide((8,24):(1,8), <4,8>)'")]
pub(crate) struct Arguments {
    /// The expression. Without it, each line of standard input gives one line of output; with `-`, all of it is one expression.
    #[arg(allow_hyphen_values = true)]
    expression: Option<String>,
    /// Mark integers as C++ CuTe marks static ones: (_4,_6):(_1,_4).
    #[arg(long)]
    cute: bool,
}

pub(crate) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<ExitCode> {
    let print = |value: Value| if arguments.cute { format!("{value:#}") } else { value.to_string() };
    if let Some(argument) = &arguments.expression {
        let text = input::text(Some(argument))?;
        writeln!(out, "{}", print(layout_core::eval(&text).map_err(|error| pointed(&text, &error))?))?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut code = ExitCode::SUCCESS;
    for line in Lines::new(input::standard_input()) {
        let line = line.context("cannot read standard input")?;
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            writeln!(out)?;
            continue;
        }
        match layout_core::eval(&line) {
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
