use std::process::ExitCode;

fn main() -> ExitCode {
    diverge::commands::main()
}
