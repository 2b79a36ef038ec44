use airlock_store::Remains;
use anyhow::Result;

use crate::Workflows;

impl Workflows {
    /// Components are never removed: any history may need its own.
    pub(crate) async fn apply_retention(&self) -> Result<()> {
        for (remains, age) in [
            (Remains::Values, self.settings.keep_values),
            (Remains::Audit, self.settings.keep_audit),
        ] {
            let mut removed = 0;
            for root in self.store.quiet_roots(remains, age).await? {
                if !self.runs.has_open_runs(&root).await? {
                    self.store.remove(remains, &root).await?;
                    removed += 1;
                }
            }
            if removed > 0 {
                tracing::info!(?remains, runs = removed, "removed old data");
            }
        }
        Ok(())
    }
}
