//! Runs the scenario suite. `cargo xtask test`, `cargo test` and `cargo nextest run` all start here.

fn main() -> std::process::ExitCode {
    hiptape_tests::harness::main(hiptape_tests::AREAS)
}
