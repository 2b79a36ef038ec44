//! What a row says of a flaw, as an advisory. So a fix can be proved with no database.

use airlock_types::packages::{Ecosystem, Severity, Version, patched_versions};
use serde::{Deserialize, Serialize};

use crate::advisory::merge_aliases;
use crate::{Advisory, Span};

/// The ID of the flaw that rows without one are taken to be about.
const UNNAMED: &str = "unnamed";

/// A scanner's account of one flaw in one package.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// The flaw's names, such as a CVE.
    pub ids: Vec<String>,
    /// As GitHub writes it, such as `>= 1.0, < 1.2`, with `||` between several.
    pub vulnerable_range: Option<String>,
    /// One version, or one for each release line.
    pub patched_version: Option<String>,
    pub severity: Option<String>,
}

/// Gives the advisories that reports on one package stand for. `known` is what the database has
/// for that package. A report that names nothing at all stands for all of those.
pub fn advisories_of(
    ecosystem: Ecosystem,
    reports: &[Report],
    known: &[Advisory],
) -> Vec<Advisory> {
    let mut advisories = Vec::new();
    for report in reports {
        let recorded = known
            .iter()
            .find(|advisory| advisory.is_called(&report.ids));
        let mut own = Advisory {
            id: report.ids.first().cloned().unwrap_or(UNNAMED.into()),
            aliases: report.ids.iter().skip(1).cloned().collect(),
            severity: Severity::read(report.severity.as_deref().unwrap_or_default()),
            spans: report.spans(ecosystem, reports, recorded),
            ..Advisory::default()
        };
        match recorded {
            Some(recorded) => own.absorb(recorded.clone()),
            None if own.spans.is_empty() && report.ids.is_empty() && !known.is_empty() => {
                advisories.extend_from_slice(known);
                continue;
            }
            // Nothing says that any version is safe.
            None if own.spans.is_empty() && !report.has_informed_twin(ecosystem, reports) => {
                own.spans.push(Span::default());
            }
            None => {}
        }
        advisories.push(own);
    }
    merge_aliases(advisories)
}

impl Report {
    fn fixes(&self, ecosystem: Ecosystem) -> Vec<Version> {
        patched_versions(
            ecosystem,
            self.patched_version.as_deref().unwrap_or_default(),
        )
    }

    /// Lists the reports on the same flaw, itself among them.
    fn twins<'a>(&'a self, reports: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        let is_twin = |other: &&Self| {
            other.ids == self.ids || other.ids.iter().any(|id| self.ids.contains(id))
        };
        reports.iter().filter(is_twin)
    }

    fn has_informed_twin(&self, ecosystem: Ecosystem, reports: &[Self]) -> bool {
        let mut twins = self.twins(reports);
        twins.any(|twin| !twin.fixes(ecosystem).is_empty() || twin.ranges().is_some())
    }

    fn spans(
        &self,
        ecosystem: Ecosystem,
        reports: &[Self],
        recorded: Option<&Advisory>,
    ) -> Vec<Span> {
        let fixes = self.fixes(ecosystem);
        if let Some(mut spans) = self.ranges() {
            for span in spans.iter_mut().filter(|span| span.fixed.is_none()) {
                end_at_fix(span, &fixes, ecosystem);
            }
            return spans;
        }
        let twins_fixes: Vec<Version> = self
            .twins(reports)
            .flat_map(|twin| twin.fixes(ecosystem))
            .collect();
        // The database knows better where a flaw begins.
        let is_recorded = |fix: &Version| {
            let mut spans = recorded.iter().flat_map(|advisory| &advisory.spans);
            spans.any(|span| {
                span.fixed
                    .as_ref()
                    .is_some_and(|fixed| Version::new(ecosystem, fixed) == *fix)
            })
        };
        let span_of = |fix: &Version| Span {
            introduced: start_of_line(fix, &fixes, &twins_fixes),
            fixed: Some(fix.to_string()),
            ..Span::default()
        };
        fixes
            .iter()
            .filter(|fix| !is_recorded(fix))
            .map(span_of)
            .collect()
    }

    /// Reads the vulnerable range, if there is one that can be read.
    fn ranges(&self) -> Option<Vec<Span>> {
        self.vulnerable_range
            .as_ref()?
            .split("||")
            .map(span_of_range)
            .collect()
    }
}

/// Ends a span that names no fixed version at the first of `fixes` after its start.
fn end_at_fix(span: &mut Span, fixes: &[Version], ecosystem: Ecosystem) {
    let bounds = [&span.last_affected, &span.introduced, &span.after];
    let bound = bounds.into_iter().flatten().next();
    let bound = bound.map(|text| Version::new(ecosystem, text));
    if let Some(fix) = fixes.iter().find(|fix| Some(*fix) > bound.as_ref()) {
        span.fixed = Some(fix.to_string());
        span.last_affected = None;
    }
}

/// Gives the first version that `fix` is for, if earlier lines have fixes of their own. Within one
/// report each minor version is a line. Between reports only each major is, which asks for more.
fn start_of_line(fix: &Version, own: &[Version], twins: &[Version]) -> Option<String> {
    let major = fix.number(0);
    let minor = fix.number(1);
    let is_earlier_minor = |other: &Version| other.number(0) == major && other.number(1) < minor;
    if own.iter().any(is_earlier_minor) {
        return Some(format!("{major}.{minor}.0"));
    }
    let has_earlier_major = twins.iter().any(|other| other.number(0) < major);
    has_earlier_major.then(|| format!("{major}.0.0"))
}

fn span_of_range(range: &str) -> Option<Span> {
    let mut span = Span::default();
    let mut rest = range.trim();
    if rest == "*" {
        return Some(span);
    }
    loop {
        let operator_length = rest.find(|character| !"<>=".contains(character))?;
        let (operator, after) = rest.split_at(operator_length);
        let after = after.trim_start();
        let (version, after) = after.split_at(after.find([',', ' ']).unwrap_or(after.len()));
        let bare = version.trim_start_matches('v');
        if !bare.starts_with(|first: char| first.is_ascii_digit()) || bare.contains(['*', 'x']) {
            return None;
        }
        let version = Some(bare.to_owned());
        match operator {
            ">=" => span.introduced = version.filter(|version| version != "0"),
            ">" => span.after = version,
            "<" => span.fixed = version,
            "<=" => span.last_affected = version,
            "=" | "==" | "" => {
                span.introduced = version.clone();
                span.last_affected = version;
            }
            _ => return None,
        }
        rest = after.trim_start_matches([',', ' ']);
        if rest.is_empty() {
            return Some(span);
        }
    }
}
