//! Users, and whether they may act right now.

use std::time::Duration;

use airlock_types::{Permission, UserId};

use crate::Role;

/// A user, with what decides their rights.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    /// The user's ID.
    pub id: UserId,
    /// The role that they hold.
    pub role: Role,
    /// Whether they are archived, and so may do nothing.
    pub archived: bool,
    /// How long ago the identity provider last vouched for the role. It is `None` if Airlock itself
    /// gave the role.
    pub role_age: Option<Duration>,
}

impl User {
    /// Gives the ID of the administrator that `airlock dev` acts as.
    pub fn local() -> UserId {
        "local".into()
    }

    /// Says whether their role has this permission, whether or not they are archived.
    pub fn holds(&self, permission: Permission) -> bool {
        self.role.permissions.contains(permission.as_str())
    }

    /// Refuses a user who is archived, or who lacks the `permission` if one is needed.
    pub fn check(&self, permission: Option<Permission>) -> Result<(), String> {
        if self.archived {
            return Err(format!("the user {} is archived", self.id));
        }
        if let Some(permission) = permission
            && !self.holds(permission)
        {
            return Err(format!(
                "the user {}, with the role {:?}, lacks the permission {permission}",
                self.id, self.role.name
            ));
        }
        Ok(())
    }

    /// Refuses a user whose role was last vouched for longer ago than `limit`, if there is one.
    pub fn check_role_age(&self, limit: Option<Duration>) -> Result<(), String> {
        if let Some(age) = self.role_age
            && let Some(limit) = limit
            && age > limit
        {
            return Err(format!(
                "the role of the user {} was last seen {} s ago, past AIRLOCK_ROLE_MAX_AGE; \
                 they must sign in again",
                self.id,
                age.as_secs()
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(role: &str) -> User {
        User {
            id: "u".into(),
            role: Role::new(role, Vec::new()),
            archived: false,
            role_age: None,
        }
    }

    fn may_query(role: &str) -> bool {
        user(role).check(Some(Permission::QueryExecute)).is_ok()
    }

    #[test]
    fn each_built_in_role_adds_to_the_one_before() {
        assert!(!may_query("seizu-viewer"));
        assert!(may_query("seizu-editor"));
        assert!(may_query("seizu-admin"));
    }

    #[test]
    fn an_unknown_role_grants_nothing() {
        assert!(!may_query("root"));
    }

    #[test]
    fn an_archived_user_may_do_nothing() {
        let mut admin = user(Role::ADMIN);
        admin.archived = true;
        assert_eq!(admin.check(None), Err("the user u is archived".into()));
    }

    #[test]
    fn a_role_is_too_old_only_past_a_limit() {
        let mut admin = user(Role::ADMIN);
        admin.role_age = Some(Duration::from_secs(60));
        assert!(admin.check_role_age(None).is_ok());
        assert!(admin.check_role_age(Some(Duration::from_secs(60))).is_ok());
        assert!(admin.check_role_age(Some(Duration::from_secs(59))).is_err());
    }
}
