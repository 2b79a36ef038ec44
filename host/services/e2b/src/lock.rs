//! The hash-locked requirements of the credential proxy.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

const SHIPPED: &str = include_str!("../proxy/requirements.txt");
/// In the repository.
pub const SHIPPED_PATH: &str = "host/services/e2b/proxy/requirements.txt";
const MAX_BYTES: u64 = 4 << 20;
const FIELDS: [&str; 4] = ["requirements", "python", "machine", "platform"];

/// What a lock was resolved from, and for. Its hashes cover the wheels of that runtime alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    pub requirements: String,
    pub runtime: Runtime,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Runtime {
    pub python: String,
    pub machine: String,
    pub platform: String,
}

impl Runtime {
    /// Prints the three fields, in a sandbox.
    pub(crate) const PROBE: &str = r#"python3 -c 'import platform as p
print(".".join(p.python_version_tuple()[:2]), p.machine(), p.machine() + "-unknown-linux-" + ("gnu" if p.libc_ver()[0] == "glibc" else "musl"))'"#;

    pub(crate) fn probed(printed: &str) -> Option<Self> {
        let [python, machine, platform] =
            Vec::from_iter(printed.lines().last()?.split(' ').map(str::to_owned))
                .try_into()
                .ok()?;
        Some(Self {
            python,
            machine,
            platform,
        })
    }

    /// A platform such as `x86_64-manylinux_2_28` runs wherever glibc does.
    fn is_like(&self, other: &Self) -> bool {
        let key = |runtime: &Self| {
            (
                runtime.python.split('.').take(2).collect::<String>(),
                runtime.machine.clone(),
                runtime.platform.contains("musl"),
            )
        };
        key(self) == key(other)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = [
            &self.requirements,
            &self.runtime.python,
            &self.runtime.machine,
            &self.runtime.platform,
        ];
        writeln!(
            formatter,
            "# Made by `make lock_proxy_requirements`. Runs read this header."
        )?;
        FIELDS
            .iter()
            .zip(values)
            .try_for_each(|(name, value)| writeln!(formatter, "# {name}: {value}"))
    }
}

#[derive(Debug)]
pub struct Lock {
    pub header: Header,
    pub text: String,
}

impl Lock {
    /// None is the one that ships with Airlock.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return Self::parse(SHIPPED);
        };
        let read = || {
            ensure!(file.metadata()?.len() <= MAX_BYTES, "it has more than 4 MB");
            Self::parse(&std::fs::read_to_string(file)?)
        };
        read().map_err(|error| {
            anyhow!(
                "the proxy's lock {0} cannot be used ({error:#}); make it with \
                 `make lock_proxy_requirements REQUIREMENTS='litellm[proxy]==VERSION' OUTPUT={0}`",
                file.display()
            )
        })
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let field = |name: &str| {
            let mut fields = text
                .lines()
                .filter_map(|line| line.trim().strip_prefix('#')?.split_once(':'));
            let found = fields.find(|(key, value)| {
                key.trim().eq_ignore_ascii_case(name) && !value.trim().is_empty()
            });
            found
                .map(|(_, value)| value.trim().to_owned())
                .with_context(|| format!("its header lacks `# {name}:`"))
        };
        let [requirements, python, machine, platform] = FIELDS.map(field);
        let header = Header {
            requirements: requirements?,
            runtime: Runtime {
                python: python?,
                machine: machine?,
                platform: platform?,
            },
        };
        let joined = text.replace("\\\n", " ");
        let pins = Vec::from_iter(
            joined
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#')),
        );
        ensure!(!pins.is_empty(), "it pins nothing");
        for pin in pins {
            let name = pin.split_whitespace().next().unwrap_or_default();
            ensure!(
                name.contains("==") && pin.contains("--hash=sha256:"),
                "`{}` is not a pin with hashes",
                airlock_types::names::shorten(name, 60)
            );
        }
        Ok(Self { header, text })
    }

    pub(crate) fn check(&self, actual: &Runtime) -> Result<(), String> {
        let (
            Runtime {
                python, platform, ..
            },
            locked,
        ) = (actual, &self.header.runtime);
        if locked.is_like(actual) {
            return Ok(());
        }
        Err(format!(
            "the proxy's lock is for Python {} on {}, and its sandbox has {python} on {platform}; run \
             `make lock_proxy_requirements PYTHON_VERSION={python} PLATFORM={platform} OUTPUT=litellm.txt`, and name that \
             file in SANDBOX_AGENT_CREDENTIAL_PROXY_REQUIREMENTS_FILE",
            locked.python, locked.platform
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_lock_is_whole_names_no_host_and_reads_the_same_from_windows() {
        let lock = Lock::read(None).unwrap();
        assert!(lock.text.starts_with(&lock.header.to_string()) && !lock.text.contains("://"));
        assert_eq!(
            Lock::parse(&format!("\u{feff}{}", SHIPPED.replace('\n', "\r\n")))
                .unwrap()
                .text,
            lock.text
        );
    }

    #[test]
    fn each_flaw_is_named() {
        let flaw = |text: String| Lock::parse(&text).unwrap_err().to_string();
        for name in FIELDS {
            assert_eq!(
                flaw(SHIPPED.replace(&format!("# {name}:"), "#")),
                format!("its header lacks `# {name}:`")
            );
        }
        assert_eq!(
            flaw(format!("{SHIPPED}six==1.0\n")),
            "`six==1.0` is not a pin with hashes"
        );
        assert_eq!(
            flaw(format!("{SHIPPED}--index-url x\n")),
            "`--index-url` is not a pin with hashes"
        );
        assert_eq!(
            flaw(Lock::read(None).unwrap().header.to_string()),
            "it pins nothing"
        );
    }
}
