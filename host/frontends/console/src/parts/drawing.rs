//! A manifest's phases as a column of boxes, with an arrow from each to those that may follow it.
//!
//! Arrows that skip ahead bend to the right, and those that go back to the left. All lengths are in
//! the units of the SVG.

use std::collections::BTreeSet;

use airlock_policy::{Action, Grant, Manifest, Phase};
use airlock_types::names::shorten;
use askama::Template;

/// The room on either side of the boxes, in which the arrows bend.
const SIDE_ROOM: usize = 90;
/// The room above the first box, and below the last.
const MARGIN: usize = 2;
const BOX_WIDTH: usize = 340;
const BOX_GAP: usize = 30;
const LINE_HEIGHT: usize = 19;

/// Draws the phases of a plugin.
#[derive(Template)]
#[template(path = "parts/drawing.html")]
pub struct Drawing {
    /// Keeps the IDs of two drawings on one page apart.
    id: String,
    nodes: Vec<Node>,
    /// The path of each arrow.
    edges: Vec<String>,
    height: usize,
}

/// The box of one phase.
struct Node {
    name: String,
    top: usize,
    height: usize,
    /// The lines below its name.
    lines: Vec<Line>,
}

struct Line {
    class: &'static str,
    baseline: usize,
    text: String,
}

impl Drawing {
    /// Lays out a manifest. `actions` are the host's, and say which credential each grant uses.
    pub fn new(id: &str, manifest: &Manifest, actions: &[Action]) -> Self {
        let mut nodes = Vec::new();
        let mut top = MARGIN;
        for phase in &manifest.phases {
            let node = Node::new(phase, actions, top);
            top = node.bottom() + BOX_GAP;
            nodes.push(node);
        }
        let mut edges = Vec::new();
        for (from, phase) in manifest.phases.iter().enumerate() {
            for to in successors(phase, manifest) {
                edges.push(edge(&nodes, from, to));
            }
        }
        Self {
            id: id.to_owned(),
            nodes,
            edges,
            height: top + MARGIN - BOX_GAP,
        }
    }
}

impl Node {
    fn new(phase: &Phase, actions: &[Action], top: usize) -> Self {
        let mut node = Self {
            name: shorten(&phase.name, 36),
            top,
            height: LINE_HEIGHT + 16,
            lines: Vec::new(),
        };
        let grants: BTreeSet<_> = phase.grants.iter().map(Grant::id).collect();
        if grants.is_empty() {
            node.add_line("none", "no capability");
        }
        for grant in grants {
            node.add_line("grant", &grant);
        }
        for credential in credentials(phase, actions) {
            node.add_line("credential", &format!("uses {credential}"));
        }
        node
    }

    /// Makes the box one line taller, and writes `text` there.
    fn add_line(&mut self, class: &'static str, text: &str) {
        self.height += LINE_HEIGHT;
        self.lines.push(Line {
            class,
            baseline: self.bottom() - 12,
            text: shorten(text, 42),
        });
    }

    fn bottom(&self) -> usize {
        self.top + self.height
    }
}

/// Names the credentials that the host uses for a phase: its actions' own, and its grants' secrets.
fn credentials(phase: &Phase, actions: &[Action]) -> BTreeSet<String> {
    let of_actions = actions
        .iter()
        .filter(|action| phase.grants.iter().any(|grant| grant.is_for(action)))
        .filter_map(|action| action.credential.map(String::from));
    let of_grants = phase.grants.iter().flat_map(Grant::secrets);
    of_actions.chain(of_grants).collect()
}

/// Gives the positions of the phases that may follow one.
fn successors(phase: &Phase, manifest: &Manifest) -> BTreeSet<usize> {
    let position_of = |name: &String| manifest.phases.iter().position(|other| other.name == *name);
    phase.next.iter().filter_map(position_of).collect()
}

/// Gives the SVG path of the arrow between two boxes.
fn edge(nodes: &[Node], from: usize, to: usize) -> String {
    let start = &nodes[from];
    let end = &nodes[to];
    if to == from + 1 {
        let middle = SIDE_ROOM + BOX_WIDTH / 2;
        return format!("M{middle} {}V{}", start.bottom(), end.top - 2);
    }
    let leaves = start.bottom() - 14;
    let arrives = end.top + 18;
    // The more boxes an arrow passes, the wider it swings.
    let reach = (30 + 14 * from.abs_diff(to)).min(SIDE_ROOM);
    let goes_ahead = to > from;
    let right = SIDE_ROOM + BOX_WIDTH;
    let side = if goes_ahead { right + 1 } else { SIDE_ROOM - 1 };
    let bend = if goes_ahead {
        right + reach
    } else {
        SIDE_ROOM - reach
    };
    format!("M{side} {leaves}C{bend} {leaves} {bend} {arrives} {side} {arrives}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty_box(top: usize) -> Node {
        let phase = Phase {
            name: "wait".into(),
            grants: Vec::new(),
            next: Vec::new(),
        };
        Node::new(&phase, &[], top)
    }

    #[test]
    fn a_box_holds_its_lines() {
        let node = empty_box(2);
        assert_eq!(node.lines[0].baseline, 44);
        assert_eq!(node.bottom(), 56);
    }

    #[test]
    fn an_arrow_bends_unless_it_leads_to_the_next_box() {
        let nodes = [empty_box(0), empty_box(100), empty_box(200)];
        assert_eq!(edge(&nodes, 0, 1), "M260 54V98");
        assert_eq!(edge(&nodes, 0, 2), "M431 40C488 40 488 218 431 218");
        assert_eq!(edge(&nodes, 1, 0), "M89 140C46 140 46 18 89 18");
    }
}
