use std::path::Path;
use std::time::Duration;

use airlock_cartography::{CartographySettings, ModulesFile, Registry};
use anyhow::{Context, Result, anyhow, ensure};

use crate::environment::Environment;
use crate::files;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `secrets` gains the modules' credentials.
pub fn read(
    environment: &Environment,
    main_queue: &str,
    secrets: &mut Vec<String>,
) -> Result<CartographySettings> {
    let parse = |file: &str| {
        let parsed =
            airlock_definition::parse_yaml(&files::read_text(Path::new(file), MAX_FILE_BYTES)?)
                .map_err(|reason| anyhow!(reason));
        parsed.with_context(|| format!("AIRLOCK_CARTOGRAPHY_MODULES ({file})"))
    };
    let mut own: ModulesFile = environment
        .text("AIRLOCK_CARTOGRAPHY_MODULES")
        .map(parse)
        .transpose()?
        .unwrap_or_default();
    own.enabled
        .extend(environment.list("CARTOGRAPHY_ENABLED_MODULES"));
    let registry =
        Registry::new(own).map_err(|reason| anyhow!("Cartography's modules: {reason}"))?;
    secrets.extend(
        registry
            .secret_settings()
            .filter_map(|name| environment.text(name))
            .map(str::to_owned),
    );
    // An installation that has left Seizu's main queue must not share its other one.
    let usual = if main_queue == super::DEFAULT_QUEUE {
        "seizu-cartography".to_owned()
    } else {
        format!("{main_queue}-cartography")
    };
    let task_queue = environment.text_or("CARTOGRAPHY_TASK_QUEUE", &usual);
    ensure!(
        task_queue != main_queue,
        "CARTOGRAPHY_TASK_QUEUE must differ from TEMPORAL_TASK_QUEUE; one worker can serve both with AIRLOCK_WORKER_QUEUES"
    );
    Ok(CartographySettings {
        task_queue,
        program: environment.text_or("CARTOGRAPHY_BIN", "cartography").into(),
        max_wait: Duration::from_secs(environment.number(
            "CARTOGRAPHY_MODULE_WAIT_SECONDS",
            3600,
            1..=86_400,
        )?),
        variables: environment.starting_with("").collect(),
        registry,
    })
}
