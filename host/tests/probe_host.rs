//! `airlock` with the test-only probe capability. It is an example so that no release contains it.

fn main() -> std::process::ExitCode {
    let folder = std::env::current_dir().expect("a working folder");
    airlock::main(vec![std::sync::Arc::new(airlock_testkit::Probe { folder })])
}
