//! The names of users, for those who may read them.

use std::collections::HashMap;

use airlock_store::Profile;
use airlock_types::{Actor, Permission, UserId};
use anyhow::Result;

use crate::Console;
use crate::access::Visitor;

/// Lists all users, or none for a visitor who may not read users.
pub async fn visible_users(console: &Console, visitor: &Visitor) -> Result<Vec<Profile>> {
    if !visitor.may(Permission::UsersRead) {
        return Ok(Vec::new());
    }
    console.api.store.profiles().await
}

/// Users' names by ID.
pub struct Names(HashMap<UserId, String>);

impl Names {
    pub fn new(users: &[Profile]) -> Self {
        let names = users
            .iter()
            .map(|user| (user.user_id.clone(), user.name().to_owned()));
        Self(names.collect())
    }

    /// Reads the names that a visitor may see.
    pub async fn read(console: &Console, visitor: &Visitor) -> Result<Self> {
        let users = visible_users(console, visitor).await?;
        Ok(Self::new(&users))
    }

    /// Names each user of an actor. One whose name is not known goes by their ID.
    pub fn of(&self, actor: &Actor) -> String {
        let name_of = |id: UserId| self.0.get(&id).cloned().unwrap_or_else(|| id.to_string());
        let names: Vec<_> = actor.users().map(name_of).collect();
        names.join(" and ")
    }
}
