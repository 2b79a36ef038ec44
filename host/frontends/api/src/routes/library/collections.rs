//! The five collections of the library, and how their routes and replies differ.

use airlock_definition::library::{CustomRole, Set, Skill, Tool};
use airlock_store::{Document, Key, Kind};
use airlock_types::Permission;
use schemars::JsonSchema;
use serde::Serialize;

use crate::routes::documents::{AsStored, Authorship};

/// One kind of document in the library. The type that implements it is the reply that lists them.
pub trait Collection: Serialize + JsonSchema + Sized + 'static {
    /// The fields that name one document.
    type Id: Serialize + JsonSchema;
    /// What one version holds.
    type Body: JsonSchema;

    const KIND: Kind;
    /// The kind of set that each document belongs to, if it belongs to one.
    const SET: Option<Kind>;
    const READ: Permission;
    const WRITE: Permission;
    const DELETE: Permission;

    /// Names the document that is stored under `key`.
    fn id(key: &Key) -> Self::Id;

    /// Makes the reply that lists these documents.
    fn list(items: Vec<ItemOf<Self>>) -> Self;

    /// Makes the reply that shows a document.
    fn item(document: &Document) -> ItemOf<Self> {
        LibraryItem {
            id: Self::id(&document.key),
            body: AsStored::new(&document.body),
            authorship: document.into(),
        }
    }
}

/// The newest version of a document.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct LibraryItem<Id, Body> {
    #[serde(flatten)]
    id: Id,
    #[serde(flatten)]
    body: Body,
    #[serde(flatten)]
    authorship: Authorship,
}

/// The reply that shows one document of the collection `C`.
pub type ItemOf<C> = LibraryItem<<C as Collection>::Id, AsStored<<C as Collection>::Body>>;

#[derive(Serialize, JsonSchema)]
pub struct RoleList {
    roles: Vec<ItemOf<RoleList>>,
}

#[derive(Serialize, JsonSchema)]
pub struct RoleRef {
    role_id: String,
}

impl Collection for RoleList {
    type Id = RoleRef;
    type Body = CustomRole;

    const KIND: Kind = Kind::Role;
    const SET: Option<Kind> = None;
    const READ: Permission = Permission::RolesRead;
    const WRITE: Permission = Permission::RolesWrite;
    const DELETE: Permission = Permission::RolesDelete;

    fn id(key: &Key) -> RoleRef {
        RoleRef {
            role_id: key.id.clone(),
        }
    }

    fn list(roles: Vec<ItemOf<Self>>) -> Self {
        Self { roles }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ToolsetList {
    toolsets: Vec<ItemOf<ToolsetList>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ToolsetRef {
    toolset_id: String,
}

impl Collection for ToolsetList {
    type Id = ToolsetRef;
    type Body = Set;

    const KIND: Kind = Kind::Toolset;
    const SET: Option<Kind> = None;
    const READ: Permission = Permission::ToolsetsRead;
    const WRITE: Permission = Permission::ToolsetsWrite;
    const DELETE: Permission = Permission::ToolsetsDelete;

    fn id(key: &Key) -> ToolsetRef {
        ToolsetRef {
            toolset_id: key.id.clone(),
        }
    }

    fn list(toolsets: Vec<ItemOf<Self>>) -> Self {
        Self { toolsets }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ToolList {
    tools: Vec<ItemOf<ToolList>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ToolRef {
    tool_id: String,
    toolset_id: String,
}

impl Collection for ToolList {
    type Id = ToolRef;
    type Body = Tool;

    const KIND: Kind = Kind::Tool;
    const SET: Option<Kind> = Some(Kind::Toolset);
    const READ: Permission = Permission::ToolsRead;
    const WRITE: Permission = Permission::ToolsWrite;
    const DELETE: Permission = Permission::ToolsDelete;

    fn id(key: &Key) -> ToolRef {
        ToolRef {
            tool_id: key.id.clone(),
            toolset_id: key.parent.clone(),
        }
    }

    fn list(tools: Vec<ItemOf<Self>>) -> Self {
        Self { tools }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SkillsetList {
    skillsets: Vec<ItemOf<SkillsetList>>,
}

#[derive(Serialize, JsonSchema)]
pub struct SkillsetRef {
    skillset_id: String,
}

impl Collection for SkillsetList {
    type Id = SkillsetRef;
    type Body = Set;

    const KIND: Kind = Kind::Skillset;
    const SET: Option<Kind> = None;
    const READ: Permission = Permission::SkillsetsRead;
    const WRITE: Permission = Permission::SkillsetsWrite;
    const DELETE: Permission = Permission::SkillsetsDelete;

    fn id(key: &Key) -> SkillsetRef {
        SkillsetRef {
            skillset_id: key.id.clone(),
        }
    }

    fn list(skillsets: Vec<ItemOf<Self>>) -> Self {
        Self { skillsets }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SkillList {
    skills: Vec<ItemOf<SkillList>>,
}

#[derive(Serialize, JsonSchema)]
pub struct SkillRef {
    skill_id: String,
    skillset_id: String,
}

impl Collection for SkillList {
    type Id = SkillRef;
    type Body = Skill;

    const KIND: Kind = Kind::Skill;
    const SET: Option<Kind> = Some(Kind::Skillset);
    const READ: Permission = Permission::SkillsRead;
    const WRITE: Permission = Permission::SkillsWrite;
    const DELETE: Permission = Permission::SkillsDelete;

    fn id(key: &Key) -> SkillRef {
        SkillRef {
            skill_id: key.id.clone(),
            skillset_id: key.parent.clone(),
        }
    }

    fn list(skills: Vec<ItemOf<Self>>) -> Self {
        Self { skills }
    }
}
