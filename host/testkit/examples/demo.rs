//! A real Gitea with one vulnerable npm project, for `make demo`. It prints the settings that lead
//! Airlock there as a `.env` file, plays the project's CI, and ends after an hour.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::{Duration, Instant};

use airlock_testkit::Registry;
use airlock_testkit::forges::{Gitea, TestForge};

const SHOP: &str = "acme/shop";
const LIFETIME: Duration = Duration::from_secs(3600);
/// Installs one commit of a pull request from its lock file, and asks npm whether that is whole.
const CI: &str = r#"cd "$(mktemp -d)" && git init -q && git fetch -q "$1" "$2" &&
git checkout -q FETCH_HEAD && npm ci --ignore-scripts --no-audit >/dev/null && npm ls --all >/dev/null"#;

fn main() {
    let registry = Registry::public();
    registry.publish("acme-parser 1.0.0; acme-web 1.0.0 acme-parser:^1.0.0");
    let gitea = Gitea::start();
    gitea.add_empty(SHOP);
    let project = format!(
        r#"echo 'registry={}/npm/' >.npmrc
        echo '{{"name": "shop", "dependencies": {{"acme-web": "^1.0.0"}}}}' >package.json
        npm install --package-lock-only --ignore-scripts --no-audit"#,
        registry.url
    );
    gitea.commit(SHOP, "main", &project);
    registry.publish("acme-parser 1.0.5; acme-parser 1.4.0");

    let url = gitea.own_url();
    println!("AIRLOCK_FORGE_DEMO_KIND=gitea");
    println!("AIRLOCK_FORGE_DEMO_URL={url}");
    println!("AIRLOCK_FORGE_DEMO_TOKEN={}", gitea.token());
    println!(
        "AIRLOCK_SANDBOX_ALLOWED_HOSTS={}",
        registry.url.trim_start_matches("http://")
    );
    // Else a sandbox takes `localhost` for itself.
    println!("AIRLOCK_SANDBOX_ENV_NO_PROXY=127.0.0.1\nAIRLOCK_SANDBOX_ENV_no_proxy=127.0.0.1");
    println!("# ready");

    let began = Instant::now();
    let remote = format!("{url}/{SHOP}.git");
    let mut judged = BTreeSet::new();
    while began.elapsed() < LIFETIME {
        for commit in gitea.heads(SHOP) {
            if judged.insert(commit.clone()) {
                let ran = Command::new("sh")
                    .args(["-c", CI, "ci", &remote, &commit])
                    .status();
                gitea.judge(SHOP, &commit, ran.is_ok_and(|status| status.success()));
            }
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}
