//! A model that drives any of the coding CLIs.

use serde_json::json;

use super::{Asked, ModelStandIn, Turn};

/// Each CLI's tool for the shell, and its argument.
const SHELLS: [(&str, &str); 3] = [
    ("Bash", "command"),
    ("exec_command", "cmd"),
    ("bash", "command"),
];

impl Asked {
    /// Gives the turn that runs `script` in the CLI's shell. A request that offers no shell, such
    /// as one for a title, has none.
    pub fn shell(&self, script: &str) -> Option<Turn> {
        let (tool, argument) = SHELLS
            .into_iter()
            .find(|(tool, _)| self.tools.iter().any(|offered| offered == tool))?;
        let mut arguments = json!({ argument: script });
        if tool == "bash" {
            arguments["description"] = "Do the task".into();
        }
        Some(Turn::call(tool, arguments))
    }
}

impl ModelStandIn {
    /// Starts a model that has the agent run the script that `plan` makes of its prompt, and then
    /// says what that printed.
    pub fn coding(plan: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self::start(move |asked| match asked.results.last() {
            Some(printed) => Turn::say(format!("Done: {printed}")),
            None => asked
                .shell(&plan(&asked.prompt))
                .unwrap_or(Turn::say("A title")),
        })
    }
}
