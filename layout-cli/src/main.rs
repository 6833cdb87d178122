//! The `layout` command.

fn main() -> std::process::ExitCode {
    layout_command::main()
}
