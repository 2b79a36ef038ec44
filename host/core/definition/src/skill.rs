//! A prompt with arguments, and the tools that it needs.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::library::Set;
use crate::parameters::{Parameter, bind, check_declared};

/// Past what any model reads. A short template can repeat a long argument many times.
const MAX_RENDERED_BYTES: usize = 8 << 20;

/// A backslash in front makes it literal.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\?)\{%\s*\$(\w+)\s*%\}").expect("the pattern is valid"));

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    #[serde(flatten)]
    pub about: Set,
    template: String,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    #[serde(default)]
    triggers: Vec<String>,
    #[serde(default)]
    pub tools_required: Vec<String>,
}

impl Skill {
    /// One that is not stored, and takes each of `arguments` as text.
    pub fn unstored<'a>(
        template: String,
        tools_required: Vec<String>,
        arguments: impl Iterator<Item = &'a str>,
    ) -> Self {
        let parameters = arguments.map(Parameter::text).collect();
        Self {
            about: Set::default(),
            template,
            parameters,
            triggers: Vec::new(),
            tools_required,
        }
    }

    pub fn check(&self) -> Result<(), String> {
        check_declared(&self.parameters, self.placeholders())
    }

    fn placeholders(&self) -> impl Iterator<Item = &str> {
        let tags = PLACEHOLDER
            .captures_iter(&self.template)
            .map(|tag| tag.extract().1);
        tags.filter(|[escape, _]| escape.is_empty())
            .map(|[_, name]| name)
    }

    /// In one pass, so that an argument cannot bring in a placeholder.
    pub fn render(&self, arguments: &Map<String, Value>) -> Result<String, String> {
        self.check()?;
        let as_text = |(name, value)| match value {
            Value::Null => (name, String::new()),
            Value::String(text) => (name, text),
            other => (name, other.to_string()),
        };
        let texts: std::collections::HashMap<_, _> = bind(&self.parameters, arguments)?
            .into_iter()
            .map(as_text)
            .collect();
        if self
            .placeholders()
            .map(|name| texts[name].len())
            .sum::<usize>()
            > MAX_RENDERED_BYTES
        {
            return Err(format!(
                "with its arguments it has more than {MAX_RENDERED_BYTES} bytes"
            ));
        }
        let body = PLACEHOLDER.replace_all(&self.template, |tag: &Captures| match &tag[1] {
            "" => texts[&tag[2]].clone(),
            _ => tag[0][1..].to_owned(),
        });
        let lists = [
            ("triggers", &self.triggers),
            ("tools_required", &self.tools_required),
        ];
        let lines = lists
            .iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| format!("{key}: {}\n", json!(list)));
        Ok(match String::from_iter(lines).as_str() {
            "" => body.into_owned(),
            front_matter => format!("---\n{front_matter}---\n{body}"),
        })
    }
}
