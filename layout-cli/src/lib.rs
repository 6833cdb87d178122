//! The `layout` command. It is a library only so that the Python package can run it too. Nothing here is part of the API.

mod banks;
mod cover;
#[cfg(feature = "gemm")]
mod emit;
mod eval;
mod explain;
#[cfg(feature = "gemm")]
mod gemm;
mod input;
mod lines;
mod owner;
mod partition;
mod picture;
mod screen;
mod show;
mod tensor;
mod tiling;
mod words;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use screen::Screen;

const EXAMPLES: &str = "Examples:
  layout show 'zipped_divide((8,12):(1,8), <4,4>)'
  layout explain 'composition((4,6):(6,1), (2,3):(2,4))'
  layout owner SM80_16x8x16_F32F16F16F32_TN --operand C --element 9,3
  layout banks '(32,32):(32,1)' --element f32 --bytes 4

Layouts, tensors and tilings can be pasted as C++ and Python write or print them.
Exit codes: 0 for success, 1 for a refusal, 2 for misuse.";

/// CuTe's layout algebra: see a layout, ask who owns what, and fix bank conflicts.
#[derive(Parser)]
#[command(name = "layout", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// When to use colour. `auto` does so in a terminal, unless NO_COLOR is set.
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 100)]
    color: clap::ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    Eval(eval::Arguments),
    Show(show::Arguments),
    Explain(explain::Arguments),
    Owner(owner::Arguments),
    Banks(banks::Arguments),
    #[cfg(feature = "gemm")]
    Gemm(gemm::Arguments),
    #[cfg(feature = "gemm")]
    Emit(emit::Arguments),
    /// Print the script that completes this command in a shell.
    #[command(after_help = "Example:\n  source <(layout completions bash)")]
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

fn run(command: Command, screen: Screen, out: &mut impl Write) -> Result<ExitCode> {
    match command {
        Command::Eval(arguments) => return eval::run(&arguments, out),
        Command::Show(arguments) => show::run(&arguments, screen, out)?,
        Command::Explain(arguments) => explain::run(&arguments, out)?,
        Command::Owner(arguments) => owner::run(&arguments, screen, out)?,
        Command::Banks(arguments) => banks::run(&arguments, out)?,
        #[cfg(feature = "gemm")]
        Command::Gemm(arguments) => gemm::run(&arguments, out)?,
        #[cfg(feature = "gemm")]
        Command::Emit(arguments) => emit::run(&arguments, out)?,
        Command::Completions { shell } => {
            // Writing straight to a closed pipe would panic.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "layout", &mut script);
            out.write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs the command with these arguments, and writes what it would print to a file. The first argument is the subcommand.
#[doc(hidden)]
pub fn capture(arguments: &[String], out: &mut Vec<u8>) -> Result<()> {
    let arguments = Arguments::try_parse_from(["layout"].into_iter().chain(arguments.iter().map(String::as_str)))?;
    run(arguments.command, Screen { colour: false, width: None }, &mut anstream::StripStream::new(out)).map(drop)
}

/// Runs the command with the process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Arguments { command, color } = Arguments::parse();
    let (screen, mut out) = Screen::open(color);
    run(command, screen, &mut out).unwrap_or_else(|error| {
        if let Some(misuse) = error.downcast_ref::<clap::Error>() {
            misuse.exit();
        }
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        // With standard error closed too, the exit code is all that is left.
        let _ = writeln!(io::stderr(), "error: {error:#}");
        ExitCode::FAILURE
    })
}
