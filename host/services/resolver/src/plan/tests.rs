//! The planner, on a made-up registry.

use std::sync::Arc;

use airlock_advisories::{Advisory, Report, Span};
use airlock_lockfiles::{Dialect, Files, Inventory};
use airlock_proof::Goal;
use airlock_types::packages::Ecosystem;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::*;
use crate::registry::{Fact, Listing, Release};

const NOW: DateTime<Utc> = DateTime::from_timestamp_secs(1_800_000_000).unwrap();

/// Each line is a release: its name, its version, and any of `yanked`, `deprecated`, `young` and
/// dependencies such as `util:^2.0.0`.
struct Made {
    ecosystem: Ecosystem,
    lines: &'static str,
}

impl Made {
    fn release_of(&self, words: &[&str]) -> Release {
        let is_python = self.ecosystem == Ecosystem::PyPi;
        let wanted = |(name, range): (&str, &str)| Wanted {
            name: name.into(),
            range: Range::new(
                if is_python {
                    Dialect::Pep440
                } else {
                    Dialect::Npm
                },
                range,
            ),
            is_shared: is_python,
            is_conditional: false,
        };
        let age = TimeDelta::days(if words.contains(&"young") { 1 } else { 100 });
        Release {
            version: Version::new(self.ecosystem, words[1]),
            checksums: Default::default(),
            is_yanked: words.contains(&"yanked"),
            is_discouraged: words.contains(&"deprecated"),
            published: Fact::Listed(Some(NOW - age)),
            wants: Fact::Listed(
                words
                    .iter()
                    .filter_map(|word| word.split_once(':'))
                    .map(wanted)
                    .collect(),
            ),
        }
    }
}

#[async_trait]
impl Registry for Made {
    async fn listing(&self, package: &Package) -> Result<Arc<Listing>, Obstacle> {
        let lines = self
            .lines
            .split(';')
            .map(|line| line.split_whitespace().collect::<Vec<_>>());
        let own = lines.filter(|words| words[0] == package.name);
        Ok(Arc::new(Listing {
            releases: own.map(|words| self.release_of(&words)).collect(),
            notes: None,
        }))
    }

    async fn wants(&self, release: &Release) -> Result<Vec<Wanted>, Obstacle> {
        let Fact::Listed(wants) = &release.wants else {
            unreachable!()
        };
        Ok(wants.clone())
    }

    async fn published(&self, release: &Release) -> Result<Option<DateTime<Utc>>, Obstacle> {
        let Fact::Listed(time) = release.published else {
            unreachable!()
        };
        Ok(time)
    }
}

/// Makes a project in which `web` 1.0.0 asks for `util` in a range, and has it at a version.
fn project(range: &str, util: &str) -> Inventory {
    let wanted = json!({ "dependencies": { "web": "^1.0.0" } });
    let packages = json!({
        "": wanted,
        "node_modules/web": { "version": "1.0.0", "dependencies": { "util": range } },
        "node_modules/util": { "version": util },
    });
    inventory_of(wanted, packages)
}

fn inventory_of(manifest: Value, packages: Value) -> Inventory {
    let lock = json!({ "packages": packages });
    let files = [
        ("package.json", manifest.to_string()),
        ("package-lock.json", lock.to_string()),
    ];
    Inventory::of(files.into_iter().collect::<Files>())
}

/// The aim is to have `util` at `patched`. `util` 2.0.7 has another advisory.
struct Case {
    start: Inventory,
    /// The project after a round, if one has been.
    now: Option<Inventory>,
    patched: &'static str,
    allows_overrides: bool,
}

impl Case {
    fn of(start: Inventory) -> Self {
        Self {
            start,
            now: None,
            patched: "2.0.5",
            allows_overrides: false,
        }
    }

    /// Describes the moves, or the obstacle.
    async fn plan(self, lines: &'static str) -> String {
        let start = &self.start.locks[0];
        let ecosystem = start.ecosystem();
        let span = Span {
            introduced: Some("2.0.7".into()),
            fixed: Some("2.0.8".into()),
            ..Span::default()
        };
        let other = Advisory {
            spans: vec![span],
            ..Advisory::default()
        };
        let known = Known::from_list([(ecosystem, "util", &other)]).unwrap();
        let report = Report {
            patched_version: Some(self.patched.into()),
            ..Report::default()
        };
        let goal = Goal {
            ignored: Vec::new(),
            ecosystem: None,
            package: "util".into(),
            reports: vec![report],
        };
        let aim = goal.aim(&self.start, &known);
        let planner = Planner {
            lock: self.now.as_ref().map_or(start, |now| &now.locks[0]),
            start,
            registry: &Made { ecosystem, lines },
            rules: Rules {
                aims: &[&aim],
                known: &known,
                now: NOW,
                min_age: TimeDelta::days(3),
                allows_overrides: self.allows_overrides,
            },
        };
        let planned = match self.now {
            Some(_) => planner.plan_for_newcomers().await,
            None => planner.plan_for(&aim).await,
        };
        let describe = |step: &Move| {
            format!("{} {} {}", step.name, step.to, step.forced_on.join(" "))
                .trim()
                .to_owned()
        };
        match planned {
            Ok(plan) => plan
                .moves
                .iter()
                .map(describe)
                .collect::<Vec<_>>()
                .join(", "),
            Err(obstacle) => obstacle.to_string(),
        }
    }
}

async fn plan_within(range: &str, lines: &'static str) -> String {
    Case::of(project(range, "2.0.0")).plan(lines).await
}

#[tokio::test]
async fn the_lowest_fixed_release_is_taken() {
    assert_eq!(
        plan_within("^2.0.0", "util 2.0.4; util 2.0.5; util 2.9.0").await,
        "util 2.0.5"
    );
}

#[tokio::test]
async fn yanked_unfinished_deprecated_and_newly_affected_releases_are_passed_over() {
    let releases =
        "util 2.0.5 yanked; util 2.0.6-rc.1; util 2.0.6 deprecated; util 2.0.7; util 2.0.8";
    assert_eq!(plan_within("^2.0.0", releases).await, "util 2.0.8");
}

#[tokio::test]
async fn a_fix_that_is_too_young_waits_and_no_other_line_is_taken_for_it() {
    let said = plan_within("*", "util 2.0.5 young; util 3.0.0").await;
    assert_eq!(
        said,
        "`util` 2.0.5 is too young to trust until 2027-01-17 08:00 UTC"
    );
}

#[tokio::test]
async fn a_parent_that_is_in_the_way_is_raised_no_further_than_it_must() {
    let releases = "util 2.0.5; web 1.1.0 util:2.0.1; web 1.2.0 util:2.0.5; web 1.3.0 util:2.0.5";
    assert_eq!(plan_within("2.0.0", releases).await, "web 1.2.0");
}

#[tokio::test]
async fn a_parent_that_does_without_the_package_is_a_way_too() {
    assert_eq!(
        plan_within("2.0.0", "util 2.0.5; web 2.0.0").await,
        "web 2.0.0"
    );
}

#[tokio::test]
async fn a_parent_that_never_lets_go_is_overridden_only_if_that_is_allowed() {
    let releases = "util 2.0.5; web 1.1.0 util:2.0.0";
    let refusal = "`web` holds `util` below 2.0.5, and no later release of it lets go";
    assert_eq!(plan_within("2.0.0", releases).await, refusal);
    let allowing = Case {
        allows_overrides: true,
        ..Case::of(project("2.0.0", "2.0.0"))
    };
    assert_eq!(allowing.plan(releases).await, "util 2.0.5 web");
}

#[tokio::test]
async fn two_versions_in_one_lock_are_each_fixed_within_their_line() {
    let packages = json!({
        "node_modules/util": { "version": "7.3.0" },
        "node_modules/web/node_modules/util": { "version": "5.7.1" },
    });
    let case = Case {
        patched: "5.7.2, 7.5.2",
        ..Case::of(inventory_of(json!({}), packages))
    };
    let planned = case.plan("util 5.7.2; util 7.5.1; util 7.5.2").await;
    assert_eq!(planned, "util 7.5.2, util 5.7.2");
}

#[tokio::test]
async fn a_pin_that_the_new_version_cannot_share_is_raised_with_it() {
    let pins = [("requirements.txt", "util==2.0.0\nbase==1.0")];
    let case = Case::of(Inventory::of(pins.into_iter().collect()));
    let releases = "util 2.0.5 base:>=1.2; base 1.0; base 1.1; base 1.2; base 1.3";
    assert_eq!(case.plan(releases).await, "util 2.0.5, base 1.2");
}

#[tokio::test]
async fn a_young_release_that_the_tool_chose_is_stepped_back_from() {
    let case = Case {
        now: Some(project("^2.0.0", "2.2.0")),
        ..Case::of(project("^2.0.0", "2.0.0"))
    };
    let releases = "util 2.0.5; util 2.0.8; util 2.1.0 young; util 2.2.0 young";
    assert_eq!(case.plan(releases).await, "util 2.0.8");
}

#[tokio::test]
async fn a_parent_that_brings_in_what_has_no_fix_is_raised_until_it_does_not() {
    let case = Case {
        now: Some(project("2.0.7", "2.0.7")),
        ..Case::of(project("^2.0.0", "2.0.0"))
    };
    let releases = "util 2.0.7; web 1.1.0 util:2.0.7; web 1.2.0";
    assert_eq!(case.plan(releases).await, "web 1.2.0");
}
