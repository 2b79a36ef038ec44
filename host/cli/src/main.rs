fn main() -> std::process::ExitCode {
    airlock::main(Vec::new())
}
