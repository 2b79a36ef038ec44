//! Holds the API's replies to the OpenAPI document that it serves.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;

use super::request;

/// Every host serves the same document, so it is fetched once.
static DOCUMENT: OnceLock<Document> = OnceLock::new();

struct Document {
    operations: Vec<Operation>,
    components: Value,
}

struct Operation {
    method: String,
    /// The path below `/api/v1`, with its parameters in braces.
    path: String,
    responses: Value,
    /// The schema of its success, compiled on first use.
    validator: OnceLock<Validator>,
}

/// Panics unless the document gives this status, and a schema that fits `reply`, for `line`.
pub fn assert_documented(host_url: &str, line: &str, status: u16, reply: &Value) {
    let document = DOCUMENT.get_or_init(|| Document::fetch(host_url));
    let operation = document.operation(line);
    let response = &operation.responses[status.to_string()];
    assert!(response.is_object(), "{line}: {status} is not documented");

    let schema = &response["content"]["application/json"]["schema"];
    if schema.is_null() {
        assert_eq!(reply, "", "{line}: no body is documented");
        return;
    }
    let validator = operation.validator.get_or_init(|| document.compile(schema));
    if let Err(error) = validator.validate(reply) {
        panic!(
            "{line}: not as documented at {}: {error}",
            error.instance_path()
        );
    }
}

impl Document {
    fn fetch(host_url: &str) -> Self {
        let (_, mut served) = request(&format!("GET {host_url}/api/openapi.json"), &[], None);
        let mut operations = Vec::new();
        for (path, methods) in served["paths"].as_object().unwrap() {
            for (method, operation) in methods.as_object().unwrap() {
                operations.push(Operation {
                    method: method.to_uppercase(),
                    path: path.trim_start_matches("/api/v1").to_owned(),
                    responses: operation["responses"].clone(),
                    validator: OnceLock::new(),
                });
            }
        }
        Self {
            operations,
            components: served["components"].take(),
        }
    }

    /// Finds the operation that serves `line`. As in the router, a fixed segment beats a parameter.
    fn operation(&self, line: &str) -> &Operation {
        let (method, target) = line.split_once(' ').unwrap();
        let path = target.split('?').next().unwrap();
        self.operations
            .iter()
            .filter(|operation| operation.method == method && fits(&operation.path, path))
            .min_by_key(|operation| operation.path.matches('{').count())
            .unwrap_or_else(|| panic!("{line} is not documented"))
    }

    fn compile(&self, schema: &Value) -> Validator {
        let mut root = schema.clone();
        root["components"] = self.components.clone();
        jsonschema::draft202012::new(&root).unwrap()
    }
}

fn fits(template: &str, path: &str) -> bool {
    let expected: Vec<&str> = template.split('/').collect();
    let given: Vec<&str> = path.split('/').collect();
    expected.len() == given.len()
        && std::iter::zip(expected, given)
            .all(|(expected, given)| expected.starts_with('{') || expected == given)
}
