use airlock_catalog::Components;
use airlock_definition::BuiltIns;
use airlock_engine::{Capabilities, Engine};
use airlock_protocol::Assignment;
use airlock_store::Store;
use airlock_types::Execution;
use temporalio_common::protos::coresdk::activity_result::ActivityResolution;
use temporalio_common::protos::coresdk::activity_result::activity_resolution::Status;
use temporalio_common::protos::coresdk::workflow_activation::ResolveActivity;

use super::*;
use crate::executions::BOOKKEEPING;

async fn services(folder: &tempfile::TempDir) -> RunServices {
    let store = Store::open(&folder.path().join("airlock.db"))
        .await
        .unwrap();
    let engine = Engine::new(Capabilities::new(Vec::new()), Vec::new(), None).unwrap();
    RunServices {
        components: Components::new(engine, store.clone()),
        built_ins: BuiltIns::default(),
        store,
        trace: None,
    }
}

fn completion(seq: u32) -> WorkflowActivation {
    let result = Some(ActivityResolution {
        status: Some(Status::Completed(Default::default())),
    });
    let job = Job::ResolveActivity(ResolveActivity {
        seq,
        result,
        is_local: false,
    });
    WorkflowActivation {
        jobs: vec![job.into()],
        ..Default::default()
    }
}

#[tokio::test]
async fn the_large_input_of_a_call_that_queued_in_a_replay_is_in_the_store_once_it_is_sent() {
    let folder = tempfile::tempdir().unwrap();
    let context = Arc::new(Context::new(
        "run".into(),
        "1".into(),
        services(&folder).await,
    ));
    let store = context.services.store.clone();
    let inner = context.clone();
    let work = async move {
        for _ in 0..=500 {
            let task = airlock_protocol::task::Poll {
                workflow: "large".repeat(1000).into(),
                poll_id: Default::default(),
            };
            inner
                .start_task(
                    inner.reserve(),
                    None,
                    task,
                    Execution {
                        quick: false,
                        ..BOOKKEEPING
                    },
                )
                .await?;
        }
        inner.wait_any(&[501]).await?;
        Ok(Ending::Cancelled)
    };
    let mut run = Run {
        workflow_type: String::new(),
        context,
        work: Some(work.boxed()),
        has_just_cancelled: false,
    };
    run.advance(
        WorkflowActivation {
            is_replaying: true,
            ..Default::default()
        },
        None,
    )
    .await
    .unwrap();

    let commands = run.advance(completion(1), None).await.unwrap();

    let [Command::ScheduleActivity(last)] = &commands[..] else {
        panic!("{commands:?}")
    };
    unpack::<Assignment>(&last.arguments[0], &store)
        .await
        .unwrap();
}
