//! The file of a backup: gzip of JSON lines, which are a header, a line for each row, and the
//! SHA-256 of all that. It is written and read one line at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The size of the largest value that a run can store, as base64.
const MAX_LINE_BYTES: u64 = 700 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    /// The first line.
    AirlockBackup {
        migration: i64,
        taken_at: DateTime<Utc>,
    },
    /// The name of a table, and one of its rows.
    Row(String, Cells),
    /// The last line, which holds the checksum of those before it.
    Sha256(String),
}

/// The values of a row, by column. A column that is null is left out.
pub(crate) type Cells = BTreeMap<String, Cell>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cell {
    Number(i64),
    Text(String),
    Base64(String),
}

pub(crate) struct LineWriter<W: Write> {
    out: BufWriter<GzEncoder<W>>,
    hash: Sha256,
}

impl<W: Write> LineWriter<W> {
    pub(crate) fn new(file: W) -> Self {
        Self {
            out: BufWriter::new(GzEncoder::new(file, Compression::fast())),
            hash: Sha256::new(),
        }
    }

    pub(crate) fn write(&mut self, line: &Line) -> Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        self.hash.update(&bytes);
        Ok(self.out.write_all(&bytes)?)
    }

    /// Ends the file with its checksum.
    pub(crate) fn finish(mut self) -> Result<()> {
        let sum = hex::encode(self.hash.finalize_reset());
        self.write(&Line::Sha256(sum))?;
        let encoder = self.out.into_inner().map_err(|error| error.into_error())?;
        encoder.finish()?;
        Ok(())
    }
}

pub(crate) struct LineReader {
    reader: BufReader<MultiGzDecoder<File>>,
    hash: Sha256,
}

impl LineReader {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let decoder = MultiGzDecoder::new(File::open(path)?);
        Ok(Self {
            reader: BufReader::with_capacity(1 << 16, decoder),
            hash: Sha256::new(),
        })
    }

    /// Reads the next line. It gives `None` at the checksum, once that has proved the rest.
    pub(crate) fn next(&mut self) -> Result<Option<Line>> {
        let mut bytes = Vec::new();
        let mut bounded = self.reader.by_ref().take(MAX_LINE_BYTES);
        bounded.read_until(b'\n', &mut bytes)?;
        let line = serde_json::from_slice(&bytes)?;
        if let Line::Sha256(sum) = line {
            let expected = hex::encode(self.hash.finalize_reset());
            let is_whole = sum == expected && self.reader.fill_buf()?.is_empty();
            ensure!(is_whole, "its checksum does not match");
            return Ok(None);
        }
        self.hash.update(&bytes);
        Ok(Some(line))
    }

    /// Reads all lines that are left, and so fails unless the file is whole.
    pub(crate) fn skip_to_end(&mut self) -> Result<()> {
        while self.next()?.is_some() {}
        Ok(())
    }
}
