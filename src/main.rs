//! The `jackfield` command.

fn main() -> std::process::ExitCode {
    jackfield::cli_main()
}
