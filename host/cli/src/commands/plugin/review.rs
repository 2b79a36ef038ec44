use std::io::IsTerminal;
use std::path::Path;

use airlock_api::{Approval, PluginDetail};
use airlock_catalog::{Contract, Entry, Review};
use airlock_engine::{Engine, MAX_COMPONENT_BYTES, digest_of};
use airlock_policy::{Grant, Phase};
use airlock_types::names::shorten;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::Client;
use crate::environment::parse_flag;
use crate::files;
use crate::output::{note, one_line, report, table};
use crate::settings::public_settings;
use crate::wiring::Parts;

pub async fn list(client: &Client, as_json: bool) -> Result<()> {
    report_entries(client.get(&["plugins"], &[]).await?, as_json)
}

pub async fn switch(client: &Client, name: &str, verb: &str, as_json: bool) -> Result<()> {
    report_entries(client.post(&["plugins", name, verb], &()).await?, as_json)
}

pub async fn inspect(file: &Path, parts: Parts, as_json: bool) -> Result<()> {
    let component = files::read_bytes(file, MAX_COMPONENT_BYTES)?;
    let (digest, actions) = (digest_of(&component), parts.capabilities.actions());
    let inspected = Contract::inspect(
        &Engine::new(parts.capabilities, public_settings(), None)?,
        &parts.built_ins,
        component.into(),
    )
    .await;
    let contract = inspected.with_context(|| format!("{} is invalid", file.display()))?;
    report(
        as_json,
        &Review::new(digest, contract.manifest, &actions, Vec::new()),
        render_review,
    )
}

pub async fn approve(client: &Client, name: &str, yes: bool, as_json: bool) -> Result<()> {
    let PluginDetail { waiting, .. } = client.get(&["plugins", name], &[]).await?;
    let Some(review) = waiting else {
        note(&format!("no version of {name} is waiting for approval"));
        let entries: Vec<Entry> = client.get(&["plugins"], &[]).await?;
        return report_entries(
            entries
                .into_iter()
                .filter(|entry| entry.name == name)
                .collect(),
            as_json,
        );
    };
    note(&render_review(&review));
    if !yes {
        ensure!(
            std::io::stdin().is_terminal(),
            "there is no terminal to ask at; pass --yes to approve"
        );
        eprint!("\nApprove {name} at {}? [y/N] ", review.digest.short());
        let answer = std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .unwrap_or_default();
        ensure!(
            answer.trim().eq_ignore_ascii_case("y") || parse_flag(answer.trim()) == Some(true),
            "{name} was not approved"
        );
    }
    report_entries(
        client
            .post(
                &["plugins", name, "approve"],
                &Approval {
                    digest: review.digest,
                },
            )
            .await?,
        as_json,
    )
}

fn report_entries(entries: Vec<Entry>, as_json: bool) -> Result<()> {
    let row = |entry: &Entry| {
        let digest = entry.digest.as_ref().map_or("", |digest| digest.short());
        let (version, reason) = (
            entry.version.as_deref().unwrap_or_default(),
            entry.reason.as_deref().unwrap_or_default(),
        );
        [
            &entry.name,
            version,
            digest,
            json!(entry.state).as_str().unwrap_or_default(),
            &entry.file,
            reason,
        ]
        .map(str::to_owned)
    };
    report(as_json, &entries, |entries| {
        table(
            ["NAME", "VERSION", "DIGEST", "STATE", "FILE", "REASON"],
            entries.iter().map(row),
        )
    })
}

fn render_review(review: &Review) -> String {
    let Review {
        digest,
        manifest,
        sources,
        destinations,
        credentials,
        asks_for_more,
    } = review;
    let rows = match &manifest.rows {
        None => "none",
        Some(rows) if rows.required => "required",
        Some(_) => "optional",
    };
    let mut sections = vec![
        format!(
            "{} {}: {}\nsha256 {digest}",
            manifest.name,
            manifest.version,
            one_line(&shorten(&manifest.description, 300))
        ),
        render_parameters(&manifest.parameters_schema),
        table(
            ["PHASE", "GRANTS", "NEXT"],
            manifest.phases.iter().map(phase_row),
        ),
        [
            format!("Rows:        {rows}"),
            format!("Settings:    {}", listed(&manifest.settings)),
            format!("Credentials: {}", listed(credentials)),
            format!("Reads:       {}", listed(sources)),
            format!("Writes to:   {}", listed(destinations)),
        ]
        .join("\n"),
    ];
    if !asks_for_more.is_empty() {
        sections.push(format!(
            "Beyond the version that serves, it asks for:\n  + {}",
            asks_for_more.join("\n  + ")
        ));
    }
    sections.join("\n\n")
}

fn render_parameters(schema: &Value) -> String {
    let Some(properties) = schema["properties"]
        .as_object()
        .filter(|properties| !properties.is_empty())
    else {
        return "It takes no parameters.".into();
    };
    let row = |(name, property): (&String, &Value)| {
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|required| required == name));
        let kind = property.get("type").map_or("json".to_owned(), |kind| {
            kind.to_string().replace(['"', '[', ']'], "")
        });
        let default = if is_required {
            "(required)".to_owned()
        } else {
            property["default"].to_string()
        };
        [
            name.as_str(),
            &kind,
            &default,
            property["description"].as_str().unwrap_or_default(),
        ]
        .map(|cell| shorten(cell, 200))
    };
    table(
        ["PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"],
        properties.iter().map(row),
    )
}

fn phase_row(phase: &Phase) -> [String; 3] {
    let grant = |grant: &Grant| {
        if grant.targets.is_empty() {
            grant.id()
        } else {
            format!("{} ({})", grant.id(), grant.targets.join(" "))
        }
    };
    [
        phase.name.clone(),
        listed(&Vec::from_iter(phase.grants.iter().map(grant))),
        listed(&phase.next),
    ]
}

fn listed<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    let items: Vec<_> = items.into_iter().map(String::as_str).collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join("; ")
    }
}
