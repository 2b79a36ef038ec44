use airlock_protocol::{AuditEntry, Budget, Verdict};
use airlock_store::{Admission, AuditFilter, Store};

use crate::new_store;

fn entry(call_number: u32) -> AuditEntry {
    let text = || "x".to_owned();
    let (plugin, digest, phase) = (None, None, None);
    AuditEntry {
        run_id: "x".into(),
        call_number,
        root: "x".into(),
        workflow_id: "x".into(),
        user: "x".into(),
        plugin,
        digest,
        phase,
        action: text(),
        target: text(),
    }
}

async fn outcomes(store: &Store) -> Vec<(String, String)> {
    store
        .audit_of(&"x".into())
        .await
        .unwrap()
        .into_iter()
        .map(|record| (record.outcome.to_string(), record.reason))
        .collect()
}

#[tokio::test]
async fn a_call_that_may_have_had_its_effect_stays_allowed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("odd name?#%20.db"))
        .await
        .unwrap();
    assert_eq!(
        store.admit(&entry(1), None, true).await.unwrap(),
        Admission::Attempt(1)
    );
    store
        .record(&entry(1), &Verdict::Denied("revoked".into()))
        .await
        .unwrap();
    store.record(&entry(1), &Verdict::Cancelled).await.unwrap();

    assert_eq!(
        outcomes(&store).await,
        [("allowed".into(), "revoked".into())]
    );
    assert!(folder.path().join("odd name?#%20.db").exists());
}

#[tokio::test]
async fn a_retry_draws_on_the_budget_once() {
    let (_folder, store) = new_store().await;
    let budget = Budget {
        name: "calls".into(),
        limit: 2,
        cost: 1,
        exhausted: "spent".into(),
    };
    let mut admissions = Vec::new();
    for call in [1, 1, 2, 3, 2, 3] {
        admissions.push(
            store
                .admit(&entry(call), Some(&budget), true)
                .await
                .unwrap(),
        );
    }

    let (attempt, spent) = (Admission::Attempt, || Admission::OverBudget("spent".into()));
    assert_eq!(
        admissions,
        [
            attempt(1),
            attempt(2),
            attempt(1),
            spent(),
            attempt(2),
            spent()
        ]
    );
    assert_eq!(outcomes(&store).await.len(), 3);
}

#[tokio::test]
async fn another_call_under_a_number_that_was_used_gets_its_own_record() {
    let (_folder, store) = new_store().await;
    store
        .record(&entry(1), &Verdict::Denied("no grant".into()))
        .await
        .unwrap();
    store
        .admit(
            &AuditEntry {
                target: "another".into(),
                ..entry(1)
            },
            None,
            true,
        )
        .await
        .unwrap();

    let mut outcomes = outcomes(&store).await;
    outcomes.sort();
    assert_eq!(
        outcomes,
        [
            ("allowed".into(), String::new()),
            ("denied".into(), "no grant".into())
        ]
    );
}

#[tokio::test]
async fn a_search_by_user_takes_the_name_as_it_is() {
    let (_folder, store) = new_store().await;
    for (call, user) in (1..).zip(["ci_bot", "ci2bot", "CI_BOT", "ann+ci_bot"]) {
        store
            .admit(
                &AuditEntry {
                    user: user.into(),
                    ..entry(call)
                },
                None,
                true,
            )
            .await
            .unwrap();
    }

    let found = store
        .search_audit(&AuditFilter {
            user: "ci_bot".into(),
            ..Default::default()
        })
        .await
        .unwrap();
    assert_eq!(found.len(), 2);
}

#[tokio::test]
async fn agents_that_start_together_share_out_the_whole_budget() {
    let (_folder, store) = new_store().await;
    let reserve = async |call| {
        store
            .reserve_spend(&entry(call), 5.0, Some(7.0))
            .await
            .unwrap()
    };

    let mut granted = futures::future::join_all([1, 2, 3].map(reserve)).await;
    granted.sort_by(f64::total_cmp);
    assert_eq!(granted, [0.0, 2.0, 5.0]);
}
