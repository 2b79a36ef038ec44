//! The memos by which a list of Temporal's workflows tells Airlock's runs, and how they ended.

use std::collections::HashMap;

use airlock_protocol::labels::ROOT_MEMO;
use airlock_types::WorkflowId;
use serde_json::Value;
use temporalio_common::protos::temporal::api::common::v1::{Memo, Payload};

use crate::payloads::json_payload;

/// Marks a workflow as Airlock's, and names the run that the user started. A schedule does not
/// know the IDs of its runs, so for them it is empty.
pub fn root_memo(root: &WorkflowId) -> HashMap<String, Payload> {
    HashMap::from([(
        ROOT_MEMO.into(),
        json_payload(Value::from(root.as_str()).to_string().into()),
    )])
}

/// Lets a list tell a clean end from any other without reading each result.
pub fn ending_memo(mark: &str) -> Memo {
    Memo {
        fields: HashMap::from([(mark.into(), json_payload(b"true".into()))]),
    }
}

pub(crate) fn root_in(memo: Option<&Memo>) -> Option<WorkflowId> {
    serde_json::from_slice(&memo?.fields.get(ROOT_MEMO)?.data).ok()
}

pub(crate) fn is_marked(memo: Option<&Memo>, mark: &str) -> bool {
    memo.is_some_and(|memo| memo.fields.contains_key(mark))
}
