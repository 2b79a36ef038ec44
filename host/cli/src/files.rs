use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// `-` is standard input.
pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(max_bytes + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= max_bytes,
            "it is larger than the limit of {} MB",
            max_bytes >> 20
        );
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or whatever a byte order mark says.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let bytes = read_bytes(path, max_bytes)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{} is not UTF-8 text; save it as UTF-8",
        path.display()
    );
    Ok(text.into_owned())
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}
