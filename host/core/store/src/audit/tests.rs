use super::*;
use crate::testing::{entry, new_store};

/// Describes each record of the run `x` as `outcome: reason`.
async fn outcomes(store: &Store) -> Vec<String> {
    let records = store.audit_of(&"x".into()).await.unwrap();
    records
        .iter()
        .map(|record| format!("{}: {}", record.outcome, record.reason))
        .collect()
}

#[tokio::test]
async fn every_field_of_an_entry_reaches_its_own_column() {
    let store = new_store().await;
    let entry = AuditEntry {
        run_id: "run".into(),
        call_number: 7,
        root: "root".into(),
        workflow_id: "root:child".into(),
        user: "ann".into(),
        plugin: Some("plugin".into()),
        digest: Some(airlock_types::Digest("digest".into())),
        phase: Some("phase".into()),
        action: "action".into(),
        target: "{reason} $1".into(),
    };
    store.admit(&entry, None, true).await.unwrap();

    assert_eq!(store.audit_of(&entry.root).await.unwrap()[0].entry, entry);
}

#[tokio::test]
async fn a_call_that_may_have_had_its_effect_stays_allowed() {
    let store = new_store().await;
    let admission = store.admit(&entry(1), None, true).await.unwrap();
    assert_eq!(admission, Admission::Attempt(1));
    let denial = Verdict::Denied("revoked".into());
    store.record(&entry(1), &denial).await.unwrap();
    store.record(&entry(1), &Verdict::Cancelled).await.unwrap();

    assert_eq!(outcomes(&store).await, ["allowed: revoked"]);
}

#[tokio::test]
async fn a_retry_draws_on_the_budget_once() {
    let store = new_store().await;
    let budget = Budget {
        name: "calls".into(),
        limit: 2,
        cost: 1,
        exhausted: "spent".into(),
    };
    for (call, expected) in [
        (1, Admission::Attempt(1)),
        (1, Admission::Attempt(2)),
        (2, Admission::Attempt(1)),
        (3, Admission::OverBudget("spent".into())),
        (2, Admission::Attempt(2)),
        (3, Admission::OverBudget("spent".into())),
    ] {
        let admission = store.admit(&entry(call), Some(&budget), true).await;
        assert_eq!(admission.unwrap(), expected, "call {call}");
    }
    assert_eq!(outcomes(&store).await.len(), 3);
}

#[tokio::test]
async fn another_call_under_a_number_that_was_used_gets_its_own_record() {
    let store = new_store().await;
    let denial = Verdict::Denied("no grant".into());
    store.record(&entry(1), &denial).await.unwrap();
    let another = AuditEntry {
        target: "another".into(),
        ..entry(1)
    };
    store.admit(&another, None, true).await.unwrap();

    let mut outcomes = outcomes(&store).await;
    outcomes.sort();
    assert_eq!(outcomes, ["allowed: ", "denied: no grant"]);
}

#[tokio::test]
async fn a_search_by_user_takes_the_name_as_it_is() {
    let store = new_store().await;
    for (call, user) in (1..).zip(["ci_bot", "ci2bot", "CI_BOT", "ann+ci_bot"]) {
        let entry = AuditEntry {
            user: user.into(),
            ..entry(call)
        };
        store.admit(&entry, None, true).await.unwrap();
    }

    let filter = AuditFilter {
        user: "ci_bot".into(),
        ..Default::default()
    };
    assert_eq!(store.search_audit(&filter).await.unwrap().len(), 2);
}
