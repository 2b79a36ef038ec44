//! Users, and what their roles let them do.

use std::collections::BTreeSet;
use std::time::Duration;

use airlock_types::{Permission, UserId};

const VIEWER: &[Permission] = &[
    Permission::ReportsRead,
    Permission::SpacesRead,
    Permission::ToolsetsRead,
    Permission::ToolsRead,
    Permission::SkillsetsRead,
    Permission::SkillsRead,
    Permission::WorkflowsRead,
    Permission::UsersRead,
    Permission::RolesRead,
    Permission::ToolsCall,
    Permission::SkillsRender,
    Permission::ChatUse,
];
const EDITOR: &[Permission] = &[
    Permission::ReportsWrite,
    Permission::ReportsDelete,
    Permission::SpacesWrite,
    Permission::SpacesDelete,
    Permission::ReportsSetDashboard,
    Permission::QueryExecute,
    Permission::QueryValidate,
    Permission::QueryHistoryRead,
    Permission::ChatToolsCall,
    Permission::ChatSkillsCall,
    Permission::ChatBypassPermissions,
    Permission::ChatSchedule,
    Permission::SandboxDelegate,
];
/// The last three are Airlock's own.
const ADMIN: &[Permission] = &[
    Permission::WorkflowsWrite,
    Permission::WorkflowsDelete,
    Permission::ToolsetsWrite,
    Permission::ToolsetsDelete,
    Permission::ToolsWrite,
    Permission::ToolsDelete,
    Permission::SkillsetsWrite,
    Permission::SkillsetsDelete,
    Permission::SkillsWrite,
    Permission::SkillsDelete,
    Permission::RolesWrite,
    Permission::RolesDelete,
    Permission::ChatScheduleReadAll,
    Permission::PluginsWrite,
    Permission::UsersWrite,
    Permission::AuditRead,
];

/// The built-in roles, each with what it adds to those before it.
const BUILT_IN_ROLES: [(&str, &[Permission]); 3] = [
    ("seizu-viewer", VIEWER),
    ("seizu-editor", EDITOR),
    (Role::ADMIN, ADMIN),
];

/// These two prefixes imply each other.
const SYNONYMS: [(&str, &str); 2] = [
    ("workflows:", "scheduled_queries:"),
    ("scheduled_queries:", "workflows:"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Role {
    pub name: String,
    pub permissions: BTreeSet<String>,
}

impl Role {
    pub const ADMIN: &str = "seizu-admin";

    /// A built-in role, else the stored one with `custom` permissions. An unknown role has none.
    pub fn new(name: &str, custom: Vec<String>) -> Self {
        let listed = match BUILT_IN_ROLES
            .iter()
            .position(|(built_in, _)| *built_in == name)
        {
            Some(rank) => BUILT_IN_ROLES[..=rank]
                .iter()
                .flat_map(|(_, added)| added.iter())
                .map(Permission::to_string)
                .collect(),
            None => custom,
        };
        let implied = |permission: &String| {
            SYNONYMS
                .iter()
                .find_map(|(one, other)| Some(format!("{other}{}", permission.strip_prefix(one)?)))
        };
        Self {
            name: name.to_owned(),
            permissions: listed
                .iter()
                .filter_map(implied)
                .chain(listed.iter().cloned())
                .collect(),
        }
    }

    pub fn built_in() -> [Self; 3] {
        BUILT_IN_ROLES.map(|(name, _)| Self::new(name, Vec::new()))
    }

    pub fn is_built_in(name: &str) -> bool {
        BUILT_IN_ROLES.iter().any(|(built_in, _)| *built_in == name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub id: UserId,
    pub role: Role,
    pub archived: bool,
    /// Since the identity provider last vouched for the role. None if the role is Airlock's own word.
    pub role_age: Option<Duration>,
}

impl User {
    /// Gives the ID of the administrator that `airlock dev` acts as.
    pub fn local() -> UserId {
        "local".into()
    }

    pub fn holds(&self, permission: Permission) -> bool {
        self.role.permissions.contains(permission.as_str())
    }

    pub fn check(&self, permission: Option<Permission>) -> Result<(), String> {
        let Self {
            id, role, archived, ..
        } = self;
        if *archived {
            return Err(format!("the user {id} is archived"));
        }
        match permission {
            Some(permission) if !self.holds(permission) => Err(format!(
                "the user {id}, with the role {:?}, lacks the permission {permission}",
                role.name
            )),
            _ => Ok(()),
        }
    }

    pub fn check_role_age(&self, limit: Option<Duration>) -> Result<(), String> {
        match self.role_age.zip(limit) {
            Some((age, limit)) if age > limit => Err(format!(
                "the role of the user {} was last seen {} s ago, past AIRLOCK_ROLE_MAX_AGE; they must sign in again",
                self.id,
                age.as_secs()
            )),
            _ => Ok(()),
        }
    }
}
