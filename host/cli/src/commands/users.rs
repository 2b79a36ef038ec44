//! `user`: lists, archives and restores users.

use airlock_api::UserList;
use airlock_store::Profile;
use airlock_types::UserId;
use anyhow::{Result, bail};

use crate::arguments::User;
use crate::client::Client;
use crate::output::{Format, table};

pub async fn run(client: &Client, command: User, format: Format) -> Result<()> {
    let users = match command {
        User::List => list(client).await?,
        User::Archive { user } => vec![change(client, &user, "archive").await?],
        User::Restore { user } => vec![change(client, &user, "restore").await?],
    };
    format.print(&users, |users| {
        table(["ID", "NAME", "ROLE", "STATE"], users.iter().map(row))
    })
}

/// Finds the one user who has this ID, email address or user name.
pub async fn look_up(client: &Client, wanted: &str) -> Result<UserId> {
    let users = list(client).await?;
    Ok(find(&users, wanted)?.user_id.clone())
}

async fn list(client: &Client) -> Result<Vec<Profile>> {
    let UserList { users } = client.get(&["users"]).await?;
    Ok(users)
}

async fn change(client: &Client, user: &str, verb: &str) -> Result<Profile> {
    let id = look_up(client, user).await?;
    client.post(&["users", id.as_str(), verb], &()).await
}

fn find<'a>(users: &'a [Profile], wanted: &str) -> Result<&'a Profile> {
    if let Some(user) = users.iter().find(|user| user.user_id.as_str() == wanted) {
        return Ok(user);
    }
    let is_wanted = |name: &Option<String>| {
        name.as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case(wanted))
    };
    let named: Vec<_> = users
        .iter()
        .filter(|user| {
            is_wanted(&user.identity.email) || is_wanted(&user.identity.preferred_username)
        })
        .collect();
    let [user] = named[..] else {
        bail!(
            "{} users are called {wanted:?}; give an ID from `airlock user list`",
            named.len()
        );
    };
    Ok(user)
}

fn row(user: &Profile) -> [String; 4] {
    let state = if user.archived_at.is_some() {
        "archived"
    } else {
        "active"
    };
    [
        user.user_id.to_string(),
        user.name().to_owned(),
        user.identity.role.clone(),
        state.to_owned(),
    ]
}
