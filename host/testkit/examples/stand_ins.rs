//! A made-up GitHub and model, for `make demo` and `make bench`. It prints the settings that lead
//! Airlock to them as a `.env` file, and serves until it is ended.

use airlock_testkit::e2b::{E2B_KEY, E2bStandIn};
use airlock_testkit::forges::{ForgeStandIn, GITHUB_TOKEN};
use airlock_testkit::model::{MODEL_KEY, ModelStandIn};
use serde_json::json;

const UPGRADE: &str = "sed -i s/3.1.0/3.1.12/ package.json && git commit -qam 'Bump acme-router' \
    && echo 'Bump acme-router from 3.1.0 to 3.1.12' >/tmp/note.md && git show --stat";

fn main() {
    let github = ForgeStandIn::github();
    let model = ModelStandIn::coding(|_| UPGRADE.into());
    github.world().add_repository(
        "acme/shop",
        r#"echo '{"dependencies": {"acme-router": "3.1.0"}}' >package.json"#,
    );
    github
        .world()
        .add_alert("acme/shop", "acme-router", "high", "3.1.12");
    let settings = json!({
        "AIRLOCK_ADVISORIES": "none",
        "AIRLOCK_GITHUB_URL": github.api_url(),
        "AIRLOCK_GITHUB_REPOS": "acme/shop",
        "REMEDIATION_GITHUB_TOKEN": GITHUB_TOKEN,
        "SANDBOX_AGENT_BASE_URL": model.url(),
        "SANDBOX_AGENT_API_KEY": MODEL_KEY,
    });
    for (name, value) in settings.as_object().into_iter().flatten() {
        println!("{name}={}", value.as_str().unwrap_or_default());
    }
    // Given a toolchain, it is E2B too.
    let _e2b = std::env::args_os().nth(1).map(|toolchain| {
        let e2b = E2bStandIn::start();
        e2b.cloud().toolchains.push(toolchain.into());
        println!(
            "SANDBOX_API_KEY={E2B_KEY}\nE2B_API_URL={0}\nE2B_SANDBOX_URL={0}",
            e2b.url()
        );
        e2b
    });
    println!("# ready");
    loop {
        std::thread::park();
    }
}
