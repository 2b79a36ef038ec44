mod audit;
mod reading;

use airlock_store::Store;
use tempfile::TempDir;

/// It lasts as long as its folder.
async fn new_store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("store.db")).await.unwrap();
    (folder, store)
}
