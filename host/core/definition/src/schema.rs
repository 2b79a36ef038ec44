use std::collections::HashSet;

use airlock_types::names::shorten;
use jsonschema::{PatternOptions, Validator};
use schemars::JsonSchema;
use serde_json::{Map, Value};

/// How many schemas a value may be held against, with every `$ref` followed.
const MAX_EXPANDED_NODES: usize = 100_000;
const MAX_REFERENCE_DEPTH: usize = 256;

/// A JSON Schema, which may be a stranger's.
pub struct Schema {
    source: Value,
    validator: Validator,
}

impl Schema {
    /// Patterns run in linear time, and `$ref` reaches nothing outside the schema itself.
    pub fn compile(source: &Value) -> Result<Self, String> {
        Expansion {
            root: source,
            open: HashSet::new(),
            nodes: 0,
        }
        .visit(source, 0)?;
        let validator = jsonschema::options()
            .with_pattern_options(PatternOptions::regex())
            .build(source)
            .map_err(|error| shorten(&error.to_string(), 300))?;
        Ok(Self {
            source: source.clone(),
            validator,
        })
    }

    pub fn of<T: JsonSchema>() -> Self {
        Self::compile(schemars::schema_for!(T).as_value())
            .expect("the host's own schemas are valid")
    }

    pub fn source(&self) -> &Value {
        &self.source
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.validator.validate(value).map_err(|error| {
            let problem = shorten(
                &error
                    .masked_with(shorten(&error.instance().to_string(), 60))
                    .to_string(),
                300,
            );
            match error.instance_path().as_str().trim_start_matches('/') {
                "" => problem,
                path => format!("`{}`: {problem}", shorten(&path.replace('/', "."), 100)),
            }
        })
    }

    /// Like `check`, and a name that the schema does not list is refused unless it allows others.
    pub fn check_parameters(&self, parameters: &Map<String, Value>) -> Result<(), String> {
        const WAYS_TO_ALLOW_MORE: [&str; 5] =
            ["patternProperties", "oneOf", "anyOf", "allOf", "$ref"];
        let is_open = self
            .source
            .get("additionalProperties")
            .is_some_and(|allowed| allowed != false)
            || WAYS_TO_ALLOW_MORE
                .iter()
                .any(|keyword| self.source.get(keyword).is_some());
        let declared = &self.source["properties"];
        if let Some(unknown) = parameters
            .keys()
            .find(|name| !is_open && declared.get(name).is_none())
        {
            let names: Vec<_> = declared
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
                .map(String::as_str)
                .collect();
            let known = if names.is_empty() {
                "none of its own".to_owned()
            } else {
                names.join(", ")
            };
            return Err(format!(
                "unknown parameter `{}`; it takes {known}",
                shorten(unknown, 64)
            ));
        }
        self.check(&parameters.clone().into())
            .map_err(|problem| format!("parameter {problem}"))
    }
}

/// Walks a schema as a validator would, to refuse one whose references multiply without bound.
struct Expansion<'a> {
    root: &'a Value,
    open: HashSet<&'a str>,
    nodes: usize,
}

impl<'a> Expansion<'a> {
    fn visit(&mut self, node: &'a Value, depth: usize) -> Result<(), String> {
        self.nodes += 1;
        if self.nodes > MAX_EXPANDED_NODES || depth > MAX_REFERENCE_DEPTH {
            return Err(format!(
                "with its references followed it passes {MAX_EXPANDED_NODES} nodes or {MAX_REFERENCE_DEPTH} levels"
            ));
        }
        match node {
            Value::Array(items) => items
                .iter()
                .try_for_each(|item| self.visit(item, depth + 1)),
            Value::Object(fields) => {
                fields
                    .iter()
                    .try_for_each(|(key, value)| match (key.as_str(), value) {
                        ("$ref", Value::String(reference)) => self.follow(reference, depth),
                        ("$dynamicRef" | "$recursiveRef", Value::String(_)) => {
                            Err(format!("`{key}` is not supported"))
                        }
                        ("$id", Value::String(_)) if depth > 0 => {
                            Err("`$id` is supported only at the top".into())
                        }
                        _ => self.visit(value, depth + 1),
                    })
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, reference: &'a str, depth: usize) -> Result<(), String> {
        let target = reference
            .strip_prefix('#')
            .filter(|path| !path.contains('%'))
            .and_then(|path| self.root.pointer(path));
        let shown = shorten(reference, 100);
        let target = target.ok_or_else(|| {
            format!("the reference {shown:?} is not a JSON pointer into the schema itself")
        })?;
        if !self.open.insert(reference) {
            return Err(format!(
                "the reference {shown:?} is recursive; describe that part as any JSON value"
            ));
        }
        self.visit(target, depth + 1)?;
        self.open.remove(reference);
        Ok(())
    }
}
