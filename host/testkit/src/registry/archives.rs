//! A release as each ecosystem packs it. The same release always gives the same bytes.

use std::io::{Cursor, Write};
use std::process::Command;

use serde_json::{Map, Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{GO_PREFIX, Need, Release};

impl Need {
    /// Spells its range with one of two operators.
    pub fn range(&self, exact: &str, loose: &str) -> String {
        let operator = if self.is_loose { loose } else { exact };
        format!("{operator}{}", self.version)
    }
}

impl Release {
    /// Its install script fails, so that running it fails a test.
    pub fn package_json(&self) -> Value {
        let entry = |need: &Need| (need.name.clone(), json!(need.range("", "^")));
        let dependencies: Map<String, Value> = self.needs.iter().map(entry).collect();
        json!({
            "name": self.name,
            "version": self.version,
            "dependencies": dependencies,
            "scripts": { "postinstall": "exit 9" },
            "repository": format!("git+https://github.com/acme/{}.git", self.name),
        })
    }

    pub fn npm_tarball(&self) -> Vec<u8> {
        tarball("package", "package.json", &self.package_json().to_string())
    }

    pub fn python_metadata(&self) -> String {
        let line =
            |need: &Need| format!("Requires-Dist: {}{}\n", need.name, need.range("==", ">="));
        let requirements: String = self.needs.iter().map(line).collect();
        format!(
            "Metadata-Version: 2.1\nName: {}\nVersion: {}\n{requirements}",
            self.name, self.version
        )
    }

    pub fn wheel(&self) -> Vec<u8> {
        let folder = format!("{}-{}.dist-info", self.name, self.version);
        let tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
        zipped(
            &folder,
            &[
                ("METADATA", &self.python_metadata()),
                ("WHEEL", tags),
                ("RECORD", ""),
            ],
        )
    }

    pub fn crate_file(&self) -> Vec<u8> {
        let Self { name, version, .. } = self;
        let manifest =
            format!("[package]\nname = '{name}'\nversion = '{version}'\n[lib]\npath = 'lib.rs'\n");
        tarball(&format!("{name}-{version}"), "Cargo.toml", &manifest)
    }

    pub fn go_mod(&self) -> String {
        let line = |need: &Need| format!("require {GO_PREFIX}{} v{}\n", need.name, need.version);
        let requirements: String = self.needs.iter().map(line).collect();
        format!("module {GO_PREFIX}{}\ngo 1.21\n{requirements}", self.name)
    }

    pub fn go_zip(&self) -> Vec<u8> {
        let line = |need: &Need| format!("import _ \"{GO_PREFIX}{}\"\n", need.name);
        let imports: String = self.needs.iter().map(line).collect();
        let source = format!("package {}\n{imports}", self.name);
        let folder = format!("{GO_PREFIX}{}@v{}", self.name, self.version);
        zipped(&folder, &[("go.mod", &self.go_mod()), ("lib.go", &source)])
    }
}

fn tarball(folder: &str, file: &str, content: &str) -> Vec<u8> {
    let scratch = tempfile::tempdir().expect("a folder");
    let script = r#"mkdir "$0" && printf %s "$2" >"$0/$1" && touch -t 202001010000 "$0/$1" && tar -c "$0/$1" | gzip -n"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, folder, file, content])
        .current_dir(&scratch);
    shell.output().expect("tar runs").stdout
}

fn zipped(folder: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, content) in files {
        archive
            .start_file(format!("{folder}/{name}"), options)
            .expect("a name");
        archive.write_all(content.as_bytes()).expect("room");
    }
    archive.finish().expect("an archive").into_inner()
}
