//! A manifest's phases as a column of boxes. Edges that skip ahead bend to the right, and those that go back to the left.

use std::collections::BTreeSet;

use airlock_policy::{Action, Grant, Manifest, Phase};
use airlock_types::names::shorten;
use askama::Template;

const LEFT: usize = 90;
const WIDTH: usize = 340;
const LINE: usize = 19;
const GAP: usize = 30;

struct Node {
    name: String,
    top: usize,
    height: usize,
    /// Each with its class and its baseline.
    lines: Vec<(&'static str, usize, String)>,
}

#[derive(Template)]
#[template(path = "parts/drawing.html")]
pub struct Drawing {
    /// Keeps the IDs of two drawings on one page apart.
    id: String,
    nodes: Vec<Node>,
    edges: Vec<String>,
    height: usize,
}

impl Drawing {
    pub fn new(id: &str, manifest: &Manifest, actions: &[Action]) -> Self {
        let (mut nodes, mut top) = (Vec::new(), 2);
        for phase in &manifest.phases {
            let node = node(phase, actions, top);
            top += node.height + GAP;
            nodes.push(node);
        }
        let place = |name: &String| manifest.phases.iter().position(|phase| phase.name == *name);
        let pairs = manifest
            .phases
            .iter()
            .enumerate()
            .flat_map(|(from, phase)| {
                phase
                    .next
                    .iter()
                    .filter_map(place)
                    .map(move |to| (from, to))
            });
        let edges = BTreeSet::from_iter(pairs)
            .into_iter()
            .map(|(from, to)| edge(&nodes, from, to))
            .collect();
        Self {
            id: id.to_owned(),
            nodes,
            edges,
            height: top + 2 - GAP,
        }
    }
}

fn node(phase: &Phase, actions: &[Action], top: usize) -> Node {
    let granted = actions
        .iter()
        .filter(|action| phase.grants.iter().any(|grant| grant.is_for(action)));
    let credentials = BTreeSet::from_iter(
        granted
            .filter_map(|action| action.credential.map(String::from))
            .chain(phase.grants.iter().flat_map(Grant::secrets)),
    );
    let grants = BTreeSet::from_iter(phase.grants.iter().map(Grant::id));
    let mut texts = Vec::from_iter(grants.into_iter().map(|grant| ("grant", grant)));
    texts.extend(texts.is_empty().then(|| ("none", "no capability".into())));
    texts.extend(
        credentials
            .into_iter()
            .map(|credential| ("credential", format!("uses {credential}"))),
    );
    let lines = Vec::from_iter(
        (2..)
            .zip(texts)
            .map(|(line, (class, text))| (class, top + 4 + line * LINE, shorten(&text, 42))),
    );
    Node {
        name: shorten(&phase.name, 36),
        top,
        height: (lines.len() + 1) * LINE + 16,
        lines,
    }
}

fn edge(nodes: &[Node], from: usize, to: usize) -> String {
    let (start, end) = (&nodes[from], &nodes[to]);
    if to == from + 1 {
        return format!(
            "M{} {}V{}",
            LEFT + WIDTH / 2,
            start.top + start.height,
            end.top - 2
        );
    }
    let (leaves, arrives) = (start.top + start.height - 14, end.top + 18);
    let reach = (30 + 14 * from.abs_diff(to)).min(LEFT);
    let (side, bend) = if to > from {
        (LEFT + WIDTH + 1, LEFT + WIDTH + reach)
    } else {
        (LEFT - 1, LEFT - reach)
    };
    format!("M{side} {leaves}C{bend} {leaves} {bend} {arrives} {side} {arrives}")
}
