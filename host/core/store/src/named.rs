//! Binds parameters by name, for a statement that has too many to count. sqlx binds only by place.

use anyhow::{Result, anyhow};
use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, Type};

/// A statement whose parameters are written as `{name}`.
pub(crate) struct NamedStatement {
    sql: String,
    arguments: AnyArguments,
}

impl NamedStatement {
    pub(crate) fn new(sql: &'static str) -> Self {
        Self {
            sql: sql.to_owned(),
            arguments: AnyArguments::default(),
        }
    }

    /// Binds `value` to each `{name}`. Only its number goes into the statement's text.
    pub(crate) fn bind<'a>(
        &mut self,
        name: &str,
        value: impl Encode<'a, Any> + Type<Any>,
    ) -> Result<()> {
        self.arguments
            .add(value)
            .map_err(|error| anyhow!("cannot bind `{name}`: {error}"))?;
        let placeholder = format!("{{{name}}}");
        let numbered = format!("${}", self.arguments.len());
        self.sql = self.sql.replace(&placeholder, &numbered);
        Ok(())
    }

    pub(crate) fn into_query(self) -> Query<'static, Any, AnyArguments> {
        sqlx::query_with(AssertSqlSafe(self.sql), self.arguments)
    }
}
