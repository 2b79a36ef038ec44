//! Yarn 1 and Berry. Each entry that moves is replaced by a seed with its new version, and Yarn
//! settles all that follows from that.

use airlock_lockfiles::yarn_syntax::{self, Entry};
use serde_json::json;

use super::manifests::raised_range;
use super::{Round, Task};
use crate::Obstacle;
use crate::plan::Move;

/// Yarn 1 cannot lock without installing.
const CLASSIC: &str = r#"case $(YARN_IGNORE_PATH=1 yarn --version) in
    1.*) set -- yarn ;;
    *) set -- npx --yes yarn@1 ;;
esac
YARN_IGNORE_PATH=1 YARN_DISABLE_SELF_UPDATE_CHECK=true "$@" install --ignore-scripts --ignore-engines \
    --ignore-platform --non-interactive --no-progress --no-bin-links"#;
const BERRY: &str = r#"export YARN_ENABLE_SCRIPTS=0 YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_IMMUTABLE_INSTALLS=0
[ -z "$HTTPS_PROXY" ] || export YARN_HTTPS_PROXY="$HTTPS_PROXY" YARN_HTTP_PROXY="$HTTP_PROXY"
case $(yarn --version 2>/dev/null) in
    "$RELEASE" | "$RELEASE".*) set -- yarn ;;
    *) set -- npx --yes --package "@yarnpkg/cli-dist@$RELEASE" yarn ;;
esac
YARN_ENABLE_HARDENED_MODE=0 "$@" install --mode update-lockfile $REFRESH"#;

pub(super) fn round(task: Task<'_>) -> Result<Round, Obstacle> {
    let is_classic = task.lock.format_version == "1";
    let forcing = |parent: &str, step: &Move| {
        let anywhere = if is_classic { "**/" } else { "" };
        (
            format!("{anywhere}{parent}/{}", step.name),
            json!(step.to.as_str()),
        )
    };
    let mut manifests = task.raised_manifests();
    task.add_overrides(
        &mut manifests,
        &["resolutions"],
        task.lasting_overrides(forcing),
    )?;

    let mut files = manifests.clone();
    files.insert(task.lock.path.clone(), seeded(task, is_classic)?);
    let pass = if is_classic {
        task.pass(CLASSIC, files)
            .with_any("YARN_REGISTRY", task.sole_registry())
    } else {
        let release = berry_release(task);
        let refresh = if release.starts_with(['2', '3']) {
            ""
        } else {
            "--refresh-lockfile"
        };
        task.pass(BERRY, files)
            .with("REFRESH", refresh)
            .with("RELEASE", release)
    };
    Ok(Round {
        manifests,
        passes: vec![pass],
    })
}

/// Gives the version of Berry that the project names, or else the major that writes its format.
fn berry_release(task: Task<'_>) -> String {
    let manifest = task.beside_lock("package.json");
    let manifest: serde_json::Value =
        serde_json::from_str(task.text(&manifest)).unwrap_or_default();
    let named = manifest["packageManager"]
        .as_str()
        .and_then(|named| named.strip_prefix("yarn@")?.split('+').next());
    let is_number = |text: &&str| {
        text.chars()
            .all(|character| character.is_ascii_digit() || character == '.')
    };
    let by_format = match task.lock.format_version.as_str() {
        "4" => "2",
        "5" | "6" => "3",
        _ => "4",
    };
    named.filter(is_number).unwrap_or(by_format).to_owned()
}

fn seeded(task: Task<'_>, is_classic: bool) -> Result<String, Obstacle> {
    let text = task.text(&task.lock.path);
    let mut seeded = text.to_owned();
    for entry in yarn_syntax::parse(text)
        .map_err(Obstacle::Beyond)?
        .iter()
        .rev()
    {
        if let Some(step) = task.plan.moves.iter().find(|step| is_entry_of(step, entry)) {
            let descriptors = descriptors_after(task, step, entry, is_classic);
            let seed = if is_classic {
                classic_seed(step, entry, &descriptors)
            } else {
                berry_seed(step, &descriptors)
            };
            seeded.replace_range(entry.span.clone(), &seed);
        }
    }
    Ok(seeded)
}

fn is_entry_of(step: &Move, entry: &Entry<'_>) -> bool {
    let Move { name, from, .. } = step;
    let is_its = |descriptor: &&str| {
        descriptor.starts_with(&format!("{name}@")) || descriptor.contains(&format!("@npm:{name}@"))
    };
    let is_patch = entry.get("resolution").contains("@patch:");
    entry.get("version") == from && entry.descriptors.iter().any(is_its) && !is_patch
}

/// Adds the ranges that the manifests will have. Yarn drops those that nothing asks for any more.
fn descriptors_after(
    task: Task<'_>,
    step: &Move,
    entry: &Entry<'_>,
    is_classic: bool,
) -> Vec<String> {
    let mut descriptors: Vec<String> = entry
        .descriptors
        .iter()
        .map(|one| (*one).to_owned())
        .collect();
    for declared in step.entries(task.lock) {
        if let Some(range) = raised_range(declared, &step.to) {
            let protocol = if is_classic || range.text.starts_with("npm:") {
                ""
            } else {
                "npm:"
            };
            descriptors.push(format!("{}@{protocol}{}", declared.name, range.text));
        }
    }
    descriptors
}

/// Yarn 1 trusts an entry, so this has all that the registry says. It holds the archive against it.
fn classic_seed(step: &Move, entry: &Entry<'_>, descriptors: &[String]) -> String {
    let quoted: Vec<String> = descriptors.iter().map(|one| format!("{one:?}")).collect();
    let address = entry.get("resolved").split('#').next().unwrap_or_default();
    let address = address.replace(&format!("-{}.tgz", step.from), &format!("-{}.tgz", step.to));
    let checksums = &step.checksums;
    let fragment = checksums.shasum.as_ref().map(|sum| format!("#{sum}"));
    let address = address + &fragment.unwrap_or_default();
    let mut lines = vec![
        format!("{}:", quoted.join(", ")),
        format!("  version \"{}\"", step.to),
        format!("  resolved {address:?}"),
    ];
    lines.extend(
        checksums
            .integrity
            .as_ref()
            .map(|sum| format!("  integrity {sum:?}")),
    );
    let mut own = step
        .wants
        .iter()
        .filter(|wanted| !wanted.is_shared)
        .peekable();
    lines.extend(own.peek().map(|_| "  dependencies:".to_owned()));
    lines.extend(own.map(|wanted| format!("    {:?} {:?}", wanted.name, wanted.range.text)));
    lines.join("\n")
}

fn berry_seed(step: &Move, descriptors: &[String]) -> String {
    let Move { name, to, .. } = step;
    let key = descriptors.join(", ");
    format!(
        "{key:?}:\n  version: {to}\n  resolution: \"{name}@npm:{to}\"\n  languageName: node\n  linkType: hard"
    )
}
