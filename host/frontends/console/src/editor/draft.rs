//! A workflow as it was typed. It holds text and not values, so that a mistake loses nothing.

use std::collections::BTreeMap;

use airlock_catalog::ActivityType;
use airlock_definition::{InputUse, OnFailure, Workflow, parse_yaml};
use airlock_protocol::Activity;
use serde_json::{Map, Value, json};

use super::field::Field;
use super::start;
use crate::parts::yaml;

/// Texts, or the errors in them, by the name of their field.
pub type Texts = BTreeMap<String, String>;

#[derive(Default)]
pub struct Draft {
    /// Every field outside the stages.
    pub texts: Texts,
    /// An activity has `type`, `output`, `input`, `other`, and `p.NAME` for each parameter.
    pub stages: Vec<Vec<Texts>>,
}

/// The enabled activity types, each with its fields.
pub struct Types(pub Vec<(ActivityType, Vec<Field>)>);

pub fn text<'a>(texts: &'a Texts, name: &str) -> &'a str {
    texts.get(name).map_or("", String::as_str)
}

impl Types {
    pub fn new(types: Vec<ActivityType>) -> Self {
        let selection = json!({ "properties": {
            "max_rows": { "type": "integer", "description": "Takes no more rows than this" },
            "query_return_attribute": { "type": "string", "default": "details", "description": "The column that holds each row's data" },
        } });
        let with_fields = |kind: ActivityType| {
            let selects_rows = kind.input == InputUse::Required
                || (kind.is_plugin && kind.input == InputUse::Optional);
            let fields = [
                Field::all(&kind.parameters_schema),
                if selects_rows {
                    Field::all(&selection)
                } else {
                    Vec::new()
                },
            ];
            (kind, fields.concat())
        };
        Self(types.into_iter().map(with_fields).collect())
    }

    pub fn get(&self, name: &str) -> Option<&(ActivityType, Vec<Field>)> {
        self.0.iter().find(|(kind, _)| kind.name == name)
    }

    /// With a plain one for each parameter that was typed and that its type no longer has.
    pub fn fields_of(&self, activity: &Texts) -> Vec<Field> {
        let mut fields = self
            .get(text(activity, "type"))
            .map(|(_, fields)| fields.clone())
            .unwrap_or_default();
        let typed = activity
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .filter_map(|(key, _)| key.strip_prefix("p."));
        let strays = Map::from_iter(
            typed
                .filter(|name| fields.iter().all(|field| field.name != *name))
                .map(|name| (name.into(), json!({ "type": "string" }))),
        );
        fields.extend(Field::all(&json!({ "properties": strays })));
        fields
    }
}

impl Draft {
    /// An activity's fields are named `STAGE.ACTIVITY.FIELD`. A stage is there even if it is empty, as `STAGE`.
    pub fn from_form(pairs: Vec<(String, String)>) -> Self {
        let (mut texts, mut stages) = (
            Texts::new(),
            BTreeMap::<usize, BTreeMap<usize, Texts>>::new(),
        );
        for (name, value) in pairs {
            let (value, mut parts) = (value.replace("\r\n", "\n"), name.splitn(3, '.'));
            let Some(stage) = parts.next().and_then(|stage| stage.parse().ok()) else {
                texts.insert(name, value);
                continue;
            };
            let activities = stages.entry(stage).or_default();
            if let Some((index, field)) = parts
                .next()
                .and_then(|index| index.parse().ok())
                .zip(parts.next())
            {
                activities
                    .entry(index)
                    .or_default()
                    .insert(field.to_owned(), value);
            }
        }
        Self {
            texts,
            stages: stages
                .into_values()
                .map(|stage| stage.into_values().collect())
                .collect(),
        }
    }

    pub fn of(workflow: &Workflow, types: &Types) -> Self {
        let mut texts = start::write(workflow);
        texts.insert("name".into(), workflow.name.clone());
        texts.insert(
            "trigger_workflows".into(),
            workflow.trigger_workflows.join("\n"),
        );
        let OnFailure { slack, webhook } = workflow.on_failure.clone().unwrap_or_default();
        texts.extend([
            ("slack".into(), slack.unwrap_or_default()),
            ("webhook".into(), webhook.unwrap_or_default()),
        ]);
        texts.extend(workflow.enabled.then(|| ("enabled".into(), "on".into())));
        let stages = workflow.stages.iter().map(|stage| {
            stage
                .activities
                .iter()
                .map(|activity| write_activity(activity, types))
                .collect()
        });
        Self {
            texts,
            stages: stages.collect(),
        }
    }

    /// The workflow as JSON, as far as it can be read. `errors` gains the fields that cannot.
    pub fn read(&self, types: &Types, errors: &mut Texts) -> Value {
        let mut workflow = json!({ "name": text(&self.texts, "name").trim(), "enabled": self.texts.contains_key("enabled") });
        start::read(&self.texts, &mut workflow, errors);
        let mut stages = Vec::new();
        for (stage, activities) in self.stages.iter().enumerate() {
            let read = |(index, activity)| {
                read_activity(activity, &format!("{stage}.{index}"), types, errors)
            };
            stages.push(
                json!({ "activities": Vec::from_iter(activities.iter().enumerate().map(read)) }),
            );
        }
        workflow["stages"] = stages.into();
        let triggers = Vec::from_iter(
            text(&self.texts, "trigger_workflows")
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty()),
        );
        for field in ["slack", "webhook"]
            .into_iter()
            .filter(|field| !text(&self.texts, field).trim().is_empty())
        {
            workflow["on_failure"][field] = text(&self.texts, field).trim().into();
        }
        if !triggers.is_empty() {
            workflow["trigger_workflows"] = triggers.into();
        }
        workflow
    }

    pub fn outputs_before(&self, stage: usize) -> Vec<&str> {
        self.stages
            .iter()
            .take(stage)
            .flatten()
            .map(|activity| text(activity, "output").trim())
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// Carries out a button that changes the structure. Gives the field to focus.
    pub fn rearrange(
        &mut self,
        verb: &str,
        stage: usize,
        index: usize,
        types: &Types,
    ) -> Option<String> {
        match verb {
            "add-stage" => {
                self.stages.push(Vec::new());
                return Some(format!("add.{}", self.stages.len() - 1));
            }
            "add" => {
                let (kind, _) = types.get(text(&self.texts, &format!("add.{stage}")))?;
                let taken = self.outputs_before(usize::MAX);
                let mut names = [kind.name.clone()]
                    .into_iter()
                    .chain((2..).map(|number| format!("{}_{number}", kind.name)));
                let output = names.find(|name| !taken.contains(&name.as_str()))?;
                let input = self
                    .outputs_before(stage)
                    .pop()
                    .filter(|_| kind.input == InputUse::Required)
                    .unwrap_or_default()
                    .to_owned();
                let activities = self.stages.get_mut(stage)?;
                activities.push(
                    [
                        ("type".into(), kind.name.clone()),
                        ("output".into(), output),
                        ("input".into(), input),
                    ]
                    .into(),
                );
                return Some(format!("{stage}.{}.output", activities.len() - 1));
            }
            "remove" if index < self.stages.get(stage)?.len() => {
                drop(self.stages[stage].remove(index))
            }
            "remove-stage" if stage < self.stages.len() => drop(self.stages.remove(stage)),
            "raise-stage" if (1..self.stages.len()).contains(&stage) => {
                self.stages.swap(stage - 1, stage)
            }
            _ => return None,
        }
        Some(format!(
            "add.{}",
            stage.min(self.stages.len().checked_sub(1)?)
        ))
    }
}

fn write_activity(activity: &Activity, types: &Types) -> Texts {
    let Activity {
        kind,
        output,
        input,
        mut parameters,
    } = activity.clone();
    let mut texts = Texts::from([
        ("type".into(), kind),
        ("output".into(), output),
        ("input".into(), input.unwrap_or_default()),
    ]);
    for field in types.fields_of(&texts) {
        if let Some(text) = parameters
            .get(&field.name)
            .and_then(|value| field.write(value))
        {
            parameters.shift_remove(&field.name);
            texts.insert(format!("p.{}", field.name), text);
        }
    }
    texts.extend((!parameters.is_empty()).then(|| ("other".into(), yaml(&parameters))));
    texts
}

fn read_activity(texts: &Texts, place: &str, types: &Types, errors: &mut Texts) -> Value {
    let mut noting = |field: &str, error: String| errors.insert(format!("{place}.{field}"), error);
    let other = parse_yaml::<Option<Map<String, Value>>>(text(texts, "other"))
        .map_err(|error| noting("other", error));
    let mut parameters = other.ok().flatten().unwrap_or_default();
    for field in types.fields_of(texts) {
        let key = format!("p.{}", field.name);
        let value = field
            .read(text(texts, &key))
            .map_err(|error| noting(&key, error));
        parameters.extend(value.ok().flatten().map(|value| (field.name, value)));
    }
    let (input, mut activity) = (
        text(texts, "input"),
        json!({ "type": text(texts, "type"), "output": text(texts, "output").trim() }),
    );
    if !input.is_empty() {
        activity["input"] = input.into();
    }
    if !parameters.is_empty() {
        activity["parameters"] = parameters.into();
    }
    activity
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_workflow_comes_back_from_its_form_as_it_was() {
        let parameters_schema = json!({ "properties": {
            "text": { "type": ["string", "null"] }, "count": { "type": "integer" }, "dry": { "type": "boolean" },
            "tags": { "type": "array", "items": { "type": "string" } }, "any": {},
            "tier": { "anyOf": [{ "$ref": "#/$defs/Tier" }, { "type": "null" }] },
        }, "$defs": { "Tier": { "enum": ["low", "high"] } } });
        let (name, nothing) = ("tool".to_owned(), Value::Null);
        let kind = ActivityType {
            name,
            description: String::new(),
            input: InputUse::None,
            is_plugin: true,
            parameters_schema,
            input_schema: nothing.clone(),
            output_schema: nothing,
        };
        let types = Types::new(vec![kind]);
        let values = json!([null, "", " ", "low", "true", "1.10", "a\r\nb", "\nx\n", 7, 0.5, true, [], ["a", " b"], ["a", "b"], { "no": "~" }]);
        let starts = json!([
            {}, { "schedule": { "type": "daily", "days_of_week": [0, 6], "hour": 9, "timezone": "Asia/Tokyo" } },
            { "schedule": { "type": "monthly", "days_of_month": [1, 31], "minute": 5 } }, { "schedule": { "type": "hourly", "interval_hours": 2 } },
            { "watch_scans": [{ "grouptype": "CVE" }, {}], "enabled": false, "on_failure": { "webhook": "pager" }, "trigger_workflows": ["a", "b c"] },
        ]);
        for (value, start) in values
            .as_array()
            .unwrap()
            .iter()
            .zip(starts.as_array().unwrap().iter().cycle())
        {
            let parameters = Map::from_iter(
                ["text", "count", "dry", "tags", "any", "tier", "unknown"]
                    .map(|name| (name.into(), value.clone())),
            );
            let mut given = start.clone();
            (given["name"], given["stages"]) = (
                json!("w"),
                json!([{ "activities": [{ "type": "tool", "output": "a", "parameters": parameters }] }]),
            );
            let workflow: Workflow = serde_json::from_value(given).unwrap();
            let Draft { texts, stages } = Draft::of(&workflow, &types);
            let sent = texts.into_iter().chain(
                stages[0][0]
                    .iter()
                    .map(|(name, text)| (format!("0.0.{name}"), text.replace('\n', "\r\n"))),
            );
            let mut errors = Texts::new();
            let read = Draft::from_form(sent.collect()).read(&types, &mut errors);
            assert_eq!(
                (parse_yaml::<Workflow>(&yaml(&read)).unwrap(), errors),
                (workflow, Texts::new())
            );
        }
    }
}
