use airlock_store::{Dashboard, Event, EventKind};
use airlock_types::LogLevel;

use crate::new_store;

#[tokio::test]
async fn a_childs_log_is_not_crowded_out_by_siblings_whose_number_begins_alike() {
    let (_folder, store) = new_store().await;
    let kind = EventKind::Log {
        level: LogLevel::Info,
        message: "hello".into(),
    };
    for run in ["r:child:1", "r:child:1:child:1", "r:child:10", "r:child:11"] {
        let event = Event {
            workflow_id: run.into(),
            number: 1,
            at: Default::default(),
            kind: kind.clone(),
        };
        store.add_events(&"r".into(), run, &[event]).await.unwrap();
    }

    let events = store
        .newest_events(&"r".into(), &"r:child:1".into(), false, 2)
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| event.workflow_id.as_str())),
        ["r:child:1", "r:child:1:child:1"]
    );
}

#[tokio::test]
async fn a_deleted_report_is_the_dashboard_no_longer() {
    let (_folder, store) = new_store().await;
    let (shown, other) = (
        store.create_report("a", &"u".into()).await.unwrap(),
        store.create_report("b", &"u".into()).await.unwrap(),
    );
    store
        .set_note("", &Dashboard(Some(shown.id.clone())))
        .await
        .unwrap();

    store.delete(&other).await.unwrap();
    assert_eq!(
        store.note::<Dashboard>("").await.unwrap().0.as_ref(),
        Some(&shown.id)
    );
    store.delete(&shown).await.unwrap();
    assert_eq!(store.note::<Dashboard>("").await.unwrap().0, None);
}
