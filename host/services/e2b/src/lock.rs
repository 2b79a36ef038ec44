//! The hash-locked requirements of the credential proxy.

use std::fmt;
use std::path::Path;

use airlock_types::names::shorten;
use anyhow::{Result, anyhow, bail, ensure};

const SHIPPED: &str = include_str!("../proxy/requirements.txt");
/// Where the repository keeps the lock that ships with Airlock.
pub const SHIPPED_PATH: &str = "host/services/e2b/proxy/requirements.txt";
const MAX_BYTES: u64 = 4 << 20;

/// What a lock was resolved from, and for. It is written as comments at the top of the file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    /// What was asked for, such as `litellm[proxy]==1.0`.
    pub requirements: String,
    /// The lock's hashes cover the wheels of this runtime alone.
    pub runtime: Runtime,
}

impl Header {
    fn parse(text: &str) -> Result<Self> {
        Ok(Self {
            requirements: header_field(text, "requirements")?,
            runtime: Runtime {
                python: header_field(text, "python")?,
                machine: header_field(text, "machine")?,
                platform: header_field(text, "platform")?,
            },
        })
    }
}

/// Finds the first comment of the form `# name: value`.
fn header_field(text: &str, name: &str) -> Result<String> {
    for line in text.lines() {
        if let Some(comment) = line.trim().strip_prefix('#')
            && let Some((key, value)) = comment.split_once(':')
            && key.trim().eq_ignore_ascii_case(name)
            && !value.trim().is_empty()
        {
            return Ok(value.trim().to_owned());
        }
    }
    bail!("its header lacks `# {name}:`")
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("# Made by `make lock_proxy_requirements`. Runs read this header.\n")?;
        writeln!(f, "# requirements: {}", self.requirements)?;
        writeln!(f, "# python: {}", self.runtime.python)?;
        writeln!(f, "# machine: {}", self.runtime.machine)?;
        writeln!(f, "# platform: {}", self.runtime.platform)
    }
}

/// A Python, and the system on which it runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Runtime {
    /// Python's version, such as `3.13`.
    pub python: String,
    /// The processor, such as `x86_64`.
    pub machine: String,
    /// The platform as `uv` names it, such as `x86_64-unknown-linux-gnu`.
    pub platform: String,
}

impl Runtime {
    /// A script that prints a sandbox's three fields on one line.
    pub(crate) const PROBE: &str = concat!(
        "python3 -c 'import platform as p\n",
        r#"print(".".join(p.python_version_tuple()[:2]), p.machine(), p.machine() + "#,
        r#""-unknown-linux-" + ("gnu" if p.libc_ver()[0] == "glibc" else "musl"))'"#,
    );

    /// Reads what [`Self::PROBE`] printed.
    pub(crate) fn probed(printed: &str) -> Option<Self> {
        let words: Vec<_> = printed.lines().last()?.split(' ').collect();
        let [python, machine, platform] = words[..] else {
            return None;
        };
        Some(Self {
            python: python.to_owned(),
            machine: machine.to_owned(),
            platform: platform.to_owned(),
        })
    }

    /// Tells whether both take the same wheels. Of the platform only the C library counts, since
    /// one such as `x86_64-manylinux_2_28` runs wherever glibc does.
    fn is_like(&self, other: &Self) -> bool {
        self.python_series() == other.python_series()
            && self.machine == other.machine
            && self.has_musl() == other.has_musl()
    }

    /// Gives Python's major and minor version as wheels spell them, such as `313`.
    fn python_series(&self) -> String {
        self.python.split('.').take(2).collect()
    }

    fn has_musl(&self) -> bool {
        self.platform.contains("musl")
    }
}

/// A file of requirements in which every package is pinned and hashed.
#[derive(Debug)]
pub struct Lock {
    /// What the comments at its top say.
    pub header: Header,
    /// The whole file, with Unix line ends.
    pub text: String,
}

impl Lock {
    /// Reads the lock in `file`, or with None the one that ships with Airlock.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return Self::parse(SHIPPED);
        };
        Self::read_file(file).map_err(|error| {
            anyhow!(
                "the proxy's lock {0} cannot be used ({error:#}); make it with \
                 `make lock_proxy_requirements REQUIREMENTS='litellm[proxy]==VERSION' OUTPUT={0}`",
                file.display()
            )
        })
    }

    fn read_file(file: &Path) -> Result<Self> {
        ensure!(file.metadata()?.len() <= MAX_BYTES, "it has more than 4 MB");
        Self::parse(&std::fs::read_to_string(file)?)
    }

    /// Reads a lock's text, and refuses one that lacks a field of its header or any hash.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let header = Header::parse(&text)?;
        check_pins(&text)?;
        Ok(Self { header, text })
    }

    /// Fails, with the remedy, unless the lock was made for a runtime like `actual`.
    pub(crate) fn check(&self, actual: &Runtime) -> Result<(), String> {
        let locked = &self.header.runtime;
        if locked.is_like(actual) {
            return Ok(());
        }
        let python = &actual.python;
        let platform = &actual.platform;
        Err(format!(
            "the proxy's lock is for Python {} on {}, and its sandbox has {python} on {platform}; \
             run `make lock_proxy_requirements PYTHON_VERSION={python} PLATFORM={platform} \
             OUTPUT=litellm.txt`, and name that file in \
             SANDBOX_AGENT_CREDENTIAL_PROXY_REQUIREMENTS_FILE",
            locked.python, locked.platform
        ))
    }
}

/// Checks that every line but the comments pins one version, with hashes.
fn check_pins(text: &str) -> Result<()> {
    let unwrapped = text.replace("\\\n", " ");
    let pins: Vec<_> = unwrapped
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    ensure!(!pins.is_empty(), "it pins nothing");
    for pin in pins {
        let name = pin.split_whitespace().next().unwrap_or_default();
        ensure!(
            name.contains("==") && pin.contains("--hash=sha256:"),
            "`{}` is not a pin with hashes",
            shorten(name, 60)
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shipped() -> Lock {
        Lock::read(None).unwrap()
    }

    fn flaw_of(text: &str) -> String {
        Lock::parse(text).unwrap_err().to_string()
    }

    fn runtime(printed: &str) -> Runtime {
        Runtime::probed(printed).unwrap()
    }

    #[test]
    fn the_shipped_lock_starts_with_its_header() {
        let lock = shipped();
        assert!(lock.text.starts_with(&lock.header.to_string()));
    }

    #[test]
    fn the_shipped_lock_names_no_host() {
        assert!(!shipped().text.contains("://"));
    }

    #[test]
    fn a_lock_reads_the_same_from_windows() {
        let from_windows = format!("\u{feff}{}", SHIPPED.replace('\n', "\r\n"));
        assert_eq!(Lock::parse(&from_windows).unwrap().text, shipped().text);
    }

    #[test]
    fn a_missing_field_of_the_header_is_named() {
        for name in ["requirements", "python", "machine", "platform"] {
            let without = SHIPPED.replace(&format!("# {name}:"), "#");
            assert_eq!(flaw_of(&without), format!("its header lacks `# {name}:`"));
        }
    }

    #[test]
    fn a_line_that_is_no_hashed_pin_is_named() {
        let flaw_with = |line| flaw_of(&format!("{SHIPPED}{line}\n"));
        assert_eq!(flaw_with("six==1.0"), "`six==1.0` is not a pin with hashes");
        assert_eq!(
            flaw_with("--index-url x"),
            "`--index-url` is not a pin with hashes"
        );
    }

    #[test]
    fn a_lock_must_pin_something() {
        assert_eq!(flaw_of(&shipped().header.to_string()), "it pins nothing");
    }

    #[test]
    fn a_probe_is_read_from_its_last_line() {
        assert_eq!(runtime("Welcome!\n3.13 x86_64 linux\n").python, "3.13");
    }

    #[test]
    fn runtimes_are_alike_only_if_they_take_the_same_wheels() {
        let locked = runtime("3.13 x86_64 x86_64-unknown-linux-gnu");
        assert!(locked.is_like(&runtime("3.13.2 x86_64 x86_64-manylinux_2_28")));
        for other in [
            "3.12 x86_64 x86_64-unknown-linux-gnu",
            "3.13 aarch64 aarch64-unknown-linux-gnu",
            "3.13 x86_64 x86_64-unknown-linux-musl",
        ] {
            assert!(!locked.is_like(&runtime(other)), "{other}");
        }
    }
}
