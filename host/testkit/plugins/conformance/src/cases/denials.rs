//! Calls that the gate in the workflow stops, and what it tells the author.

use airlock_sdk::chat::Chat;
use airlock_sdk::github::Repository;
use airlock_sdk::http::{self, Request};
use airlock_sdk::{Result, Value, workflow};

use crate::{Run, describe, numbers};

pub fn a_grant_ends_with_its_phase(_: &Run) -> Result<Value> {
    numbers(1).run()?;
    workflow::enter("bare")?;
    Ok(describe(numbers(1).run()))
}

pub fn a_branch_must_fit_the_grant(_: &Run) -> Result<Value> {
    workflow::enter("publish")?;
    let opening = Repository("acme/shop").open_pull("main", "main", "Title", "Body");
    Ok(describe(opening.wait()))
}

pub fn a_repository_must_be_among_the_rows(_: &Run) -> Result<Value> {
    workflow::enter("publish")?;
    let opening = Repository("acme/other").open_pull("bot/x", "main", "Title", "Body");
    Ok(describe(opening.wait()))
}

pub fn the_grant_of_a_comment_is_spelled_out(_: &Run) -> Result<Value> {
    let commenting = Repository("acme/shop").comment(1, "Heading", "Text");
    Ok(describe(commenting.wait()))
}

pub fn the_grant_of_a_session_is_spelled_out(_: &Run) -> Result<Value> {
    Ok(describe(Chat::new("Title").run()))
}

pub fn the_grant_of_a_request_is_spelled_out(_: &Run) -> Result<Value> {
    let request = Request::new(http::POST, "not a URL").secret("desk");
    Ok(describe(request.send()))
}
