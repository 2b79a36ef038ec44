//! Projects whose packages come from a registry on loopback, locked by the real package managers.
//!
//! Each has `pinned`, at one version, and `web`, which brings in `util` by a range and `deep` by
//! one version. All but `web` have an advisory.

use std::path::Path;
use std::process::Command;

use airlock_testkit::{GO_PREFIX, Registry, repository};
use serde_json::{Value, json};

use super::Host;

/// What the registry has when a project is locked.
pub const OLD_RELEASES: &str =
    "pinned 1.0.0; util 1.0.0; deep 1.0.0; web 1.0.0 util:^1.0.0 deep:1.0.0";
/// What has come out since. `pinned` is fixed in 1.0.2, `util` in 1.0.5 and `deep` in 1.0.1.
pub const NEW_RELEASES: &str = "pinned 1.0.1; pinned 1.0.2; pinned 1.5.0; deep 1.0.1; \
    util 1.0.4; util 1.0.5 yanked; util 1.0.6; util 1.9.0; \
    web 1.0.1 util:^1.0.0 deep:1.0.0; web 1.1.0 util:^1.0.0 deep:1.0.1; web 1.2.0 util:^1.0.0 deep:1.0.1";
const FIXES: [(&str, &str); 3] = [("pinned", "1.0.2"), ("util", "1.0.5"), ("deep", "1.0.1")];

const PACKAGE_JSON: &str = r#"printf '{\n\t"name": "shop",\n\t"dependencies": {\n\t\t"pinned": "1.0.0",\n\t\t"web": "^1.0.0"\n\t}\n}\n' >package.json
echo "registry=$REGISTRY/npm/" >.npmrc
printf 'node_modules\n.yarn\n.pnp.*\n' >.gitignore"#;
const PYPROJECT: &str = r#"cat >pyproject.toml <<END
[project]
name = "shop"
version = "1.0.0"
requires-python = ">=3.9"
dependencies = [
    "pinned == 1.0.0",  # Mind this one.
    "web>=1.0.0",
]
END"#;

/// How a project is written, locked, and installed from nothing but its lock.
pub struct Recipe {
    pub manifest: &'static str,
    pub lock: &'static str,
    pub install: &'static str,
}

pub const NPM: Recipe = Recipe {
    manifest: PACKAGE_JSON,
    lock: "npm install --package-lock-only --ignore-scripts --no-audit",
    install: "npm ci --ignore-scripts --no-audit",
};
pub const NPM_1: Recipe = Recipe {
    lock: "npm install --package-lock-only --ignore-scripts --no-audit --lockfile-version 1",
    install: r#"grep -q '"lockfileVersion": 1' package-lock.json && npm ci --ignore-scripts --no-audit"#,
    ..NPM
};
pub const PNPM: Recipe = Recipe {
    lock: "pnpm install --lockfile-only --ignore-scripts",
    install: "pnpm install --frozen-lockfile --ignore-scripts",
    ..NPM
};
pub const YARN: Recipe = Recipe {
    lock: "yarn install --ignore-scripts --non-interactive",
    install: "yarn install --frozen-lockfile --ignore-scripts --non-interactive",
    ..NPM
};
pub const BERRY: Recipe = Recipe {
    lock: r#"printf 'npmRegistryServer: "%s/npm"\nunsafeHttpWhitelist: [localhost]\n' "$REGISTRY" >.yarnrc.yml
        yarn install --mode update-lockfile"#,
    install: "yarn install --immutable --mode skip-build",
    ..NPM
};
pub const UV: Recipe = Recipe {
    manifest: PYPROJECT,
    lock: r#"printf '[[tool.uv.index]]\nurl = "%s/pypi/simple"\ndefault = true\n' "$REGISTRY" >>pyproject.toml
        uv lock"#,
    install: "uv sync --locked",
};
pub const POETRY: Recipe = Recipe {
    lock: r#"printf '[[tool.poetry.source]]\nname = "own"\nurl = "%s/pypi/simple"\n' "$REGISTRY" >>pyproject.toml
        poetry lock"#,
    install: "poetry check --lock",
    ..UV
};
pub const PIP_TOOLS: Recipe = Recipe {
    manifest: r#"printf -- '--index-url %s/pypi/simple\npinned==1.0.0\nweb>=1.0.0\n' "$REGISTRY" >requirements.in"#,
    lock: "pip-compile --quiet --generate-hashes --strip-extras requirements.in",
    install: "uv pip install --require-hashes --target installed -r requirements.txt",
};
pub const CARGO: Recipe = Recipe {
    manifest: r#"mkdir src .cargo && touch src/lib.rs
printf '[registries.own]\nindex = "sparse+%s/cargo/"\n' "$REGISTRY" >.cargo/config.toml
cat >Cargo.toml <<END
[package]
name = "shop"
edition = "2021"
[dependencies]
pinned = { version = "=1.0.0", registry = "own" } # Mind this one.
web = { version = "1", registry = "own" }
END"#,
    lock: "cargo generate-lockfile",
    install: "cargo fetch --locked",
};
pub const GO: Recipe = Recipe {
    manifest: r#"printf 'module shop\ngo 1.21\n' >go.mod
printf 'package shop\nimport _ "modules.test/pinned"\nimport _ "modules.test/web"\n' >shop.go"#,
    lock: "go mod tidy",
    install: "go list -mod=readonly -deps ./...",
};

/// A registry that has the old releases, and a home for the package managers that use it.
pub struct Market {
    pub registry: Registry,
    /// The folders with the package managers.
    pub search_path: String,
    home: tempfile::TempDir,
}

impl Market {
    pub fn new() -> Self {
        let registry = Registry::public();
        registry.publish(OLD_RELEASES);
        let tools = repository().join(".tools/bin");
        assert!(
            tools.join("pnpm").exists(),
            "the package managers are missing; run `make test-tools`"
        );
        Self {
            registry,
            search_path: format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()),
            home: tempfile::tempdir().unwrap(),
        }
    }

    /// Makes `yarn` Berry, and not Yarn 1.
    pub fn with_berry(self) -> Self {
        let berry = repository().join(".tools/berry/node_modules/.bin");
        Self {
            search_path: format!("{}:{}", berry.display(), self.search_path),
            ..self
        }
    }

    /// Gives Go's settings. It keeps `localhost` from a proxy, and so from the gateway, only when
    /// that is in lower case.
    fn go_variables(&self) -> [(&'static str, String); 2] {
        let proxy = format!("{}/go", self.registry.url.replace("localhost", "LOCALHOST"));
        [("GOPROXY", proxy), ("GOSUMDB", "off".into())]
    }

    /// Runs a script in a folder, with empty caches, and gives what it printed.
    #[track_caller]
    pub fn shell(&self, folder: &Path, script: &str) -> String {
        let home = tempfile::tempdir_in(&self.home).unwrap().keep();
        let rustup = std::env::var("RUSTUP_HOME")
            .unwrap_or(format!("{}/.rustup", std::env::var("HOME").unwrap()));
        let ran = Command::new("sh")
            .args(["-ec", script])
            .current_dir(folder)
            .env_clear()
            .envs(self.go_variables())
            .envs([
                ("PATH", &self.search_path),
                ("REGISTRY", &self.registry.url),
                ("RUSTUP_HOME", &rustup),
            ])
            .envs([
                ("GOFLAGS", "-modcacherw"),
                ("GOTELEMETRY", "off"),
                ("YARN_ENABLE_TELEMETRY", "0"),
                ("POETRY_VIRTUALENVS_CREATE", "false"),
            ])
            .envs([
                ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
                ("UV_PYTHON_DOWNLOADS", "never"),
            ])
            .envs([
                ("GIT_AUTHOR_NAME", "Tester"),
                ("GIT_COMMITTER_NAME", "Tester"),
                ("EMAIL", "tester@example.com"),
            ])
            .env("HOME", home)
            .output()
            .unwrap();
        assert!(
            ran.status.success(),
            "{script}: {}{}",
            String::from_utf8_lossy(&ran.stdout),
            String::from_utf8_lossy(&ran.stderr)
        );
        String::from_utf8(ran.stdout).unwrap()
    }

    /// Makes a git repository of a project, locked against what the registry has now.
    pub fn make(&self, folder: &Path, recipe: &Recipe) {
        std::fs::create_dir_all(folder).unwrap();
        let Recipe { manifest, lock, .. } = recipe;
        self.shell(
            folder,
            &format!("{manifest}\n{lock}\ngit init -qb main; git add -A; git commit -qm Begin"),
        );
    }
}

impl Host {
    /// Lets its sandboxes reach a market's registry and nothing else, and gives it the advisories.
    pub fn in_market(self, market: &Market) -> Self {
        std::fs::create_dir_all(self.path("advisories")).unwrap();
        for (package, fixed) in FIXES {
            self.write(
                &format!("advisories/{package}.json"),
                advisory_on(package, fixed).to_string(),
            );
        }
        let address = market.registry.url.trim_start_matches("http://");
        let inherited = self.settings.get("PATH").cloned().unwrap_or_default();
        let mut host = self
            .set("PATH", format!("{inherited}:{}", market.search_path))
            .set("HOME", std::env::var("HOME").unwrap())
            .set("AIRLOCK_ADVISORIES", "advisories")
            .set("AIRLOCK_SANDBOX_ALLOWED_HOSTS", address)
            // Else a sandbox takes `localhost` for itself.
            .set("AIRLOCK_SANDBOX_ENV_NO_PROXY", "127.0.0.1")
            .set("AIRLOCK_SANDBOX_ENV_no_proxy", "127.0.0.1");
        for (name, value) in market.go_variables() {
            host = host.set(&format!("AIRLOCK_SANDBOX_ENV_{name}"), value);
        }
        host
    }
}

/// Makes the advisory `TEST-{package}`, for the package of that name in each ecosystem.
fn advisory_on(package: &str, fixed: &str) -> Value {
    let affected_in = |ecosystem: &str| {
        let prefix = if ecosystem == "Go" { GO_PREFIX } else { "" };
        json!({
            "package": { "ecosystem": ecosystem, "name": format!("{prefix}{package}") },
            "ranges": [{ "type": "ECOSYSTEM", "events": [{ "introduced": "0" }, { "fixed": fixed }] }],
        })
    };
    json!({
        "id": format!("TEST-{package}"),
        "affected": (["npm", "PyPI", "crates.io", "Go"].map(affected_in)),
        "database_specific": { "severity": "HIGH" },
    })
}
