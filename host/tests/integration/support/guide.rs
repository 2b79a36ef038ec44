//! Runs a page of the manual as its reader would.

use std::path::Path;
use std::process::Command;

use airlock_testkit::repository;

use super::{AIRLOCK, Host};

/// The worked example of one page.
#[derive(Default)]
pub struct Guide {
    /// Its `sh` blocks, with the writing of each block whose fence names a file.
    pub script: String,
    /// The lines of its `output` blocks, in which `…` stands for any text.
    expected: Vec<String>,
}

impl Guide {
    /// Reads a page below `docs/`.
    pub fn read(page: &str) -> Self {
        let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
        let mut guide = Self::default();
        for block in text.split("```").skip(1).step_by(2) {
            let (fence, content) = block.split_once('\n').unwrap();
            if let Some((_, file)) = fence.split_once(' ') {
                guide.script += &format!("cat >{file} <<'FILE'\n{content}FILE\n");
            } else if fence == "sh" {
                guide.script += content;
            } else if fence == "output" {
                guide
                    .expected
                    .extend(content.lines().map(with_single_spaces));
            }
        }
        guide
    }

    /// Puts what a test has in the place of something that the page names.
    pub fn replace(&mut self, written: &str, own: &str) {
        for text in self.expected.iter_mut().chain([&mut self.script]) {
            *text = text.replace(written, own);
        }
    }

    /// Prepares a shell that runs the script in the host's folder, with `airlock` on its path.
    pub fn shell(&self, host: &Host) -> Command {
        self.shell_with(AIRLOCK.as_ref(), host)
    }

    /// Prepares such a shell with another build of `airlock`.
    pub fn shell_with(&self, airlock: &Path, host: &Host) -> Command {
        let script = format!("exec 2>&1\n{}", self.script);
        let mut shell = host.command("timeout".as_ref(), &["1800", "bash", "-euc", &script]);
        let own = airlock.parent().unwrap().display();
        let usual = std::env::var("PATH").unwrap();
        let inherited = host.settings.get("PATH").unwrap_or(&usual);
        shell.env("PATH", format!("{own}:{inherited}"));
        shell
    }

    /// Runs the shell, checks that it prints what the page shows, and gives all that it printed.
    #[track_caller]
    pub fn follow(&self, shell: &mut Command) -> String {
        let output = shell.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{printed}");
        assert!(!self.expected.is_empty(), "the page shows no output");
        let lines: Vec<_> = printed.lines().map(with_single_spaces).collect();
        for expected in &self.expected {
            let is_printed = lines.iter().any(|line| fits(line, expected));
            assert!(is_printed, "{expected:?} is not in:\n{printed}");
        }
        printed
    }
}

fn with_single_spaces(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn fits(line: &str, expected: &str) -> bool {
    let mut parts = expected.split('…').map(str::trim);
    let rest = parts.try_fold(line, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some()
}
