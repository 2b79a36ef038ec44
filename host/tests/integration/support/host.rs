//! One `airlock dev`, driven from outside as a user would.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use airlock_testkit::{BOLT_PASSWORD, BOLT_USER, PATIENCE, tool};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Scripted, Server, eventually};

pub const AIRLOCK: &str = env!("CARGO_BIN_EXE_airlock");

pub struct Host {
    pub folder: TempDir,
    pub settings: BTreeMap<String, String>,
    pub url: String,
    process: Option<Child>,
    mode: &'static str,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("stdout is not JSON: {self:?}"))
    }

    /// The message of a command that must have failed.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert_eq!(self.stdout.as_str(), "", "{self:?}");
        self.stderr
    }
}

/// With a plugin folder, so that the host adds no bundled plugins, which take seconds to compile.
fn new_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("data/plugins")).unwrap();
    folder
}

impl Host {
    /// Not started yet. It will use the shared Temporal server, on a task queue of its own.
    pub fn new() -> Self {
        let folder = new_folder();
        let queue = folder
            .path()
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        let database = std::env::var_os("TEST_ON_POSTGRES")
            .map(|_| super::inside::new_postgres_database(&queue));
        Self {
            folder,
            settings: BTreeMap::new(),
            url: String::new(),
            process: None,
            mode: "dev",
        }
        .set("AIRLOCK_DATABASE_URL", database.unwrap_or_default())
        .set("HOST", "127.0.0.1")
        .set("TEMPORAL_ADDRESS", Server::temporal().address())
        .set("TEMPORAL_TASK_QUEUE", queue)
        .set("AIRLOCK_TEMPORAL_BIN", tool("temporal").display())
        .set(
            "AIRLOCK_CACHED_RUNS",
            std::env::var("AIRLOCK_CACHED_RUNS").unwrap_or_default(),
        )
        // Nothing listens there, so no test reaches a graph by accident.
        .set(
            "NEO4J_URI",
            format!("bolt://127.0.0.1:{}", airlock_testkit::free_port()),
        )
    }

    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn with_graph(self) -> Self {
        self.with_graph_at(Server::bolt())
    }

    pub fn with_graph_at(self, graph: &Server) -> Self {
        self.set("NEO4J_URI", format!("bolt://{}", graph.address()))
            .set("NEO4J_USER", BOLT_USER)
            .set("NEO4J_PASSWORD", BOLT_PASSWORD)
    }

    /// It will run as `serve` or `worker`, on Postgres, and trust the tests' OIDC provider.
    pub fn in_production(mut self, mode: &'static str) -> Self {
        self.mode = mode;
        let database = match self.settings["AIRLOCK_DATABASE_URL"].as_str() {
            "" => super::inside::new_postgres_database(&self.settings["TEMPORAL_TASK_QUEUE"]),
            url => url.to_owned(),
        };
        self.set("AIRLOCK_DATABASE_URL", database)
            .set(
                "JWKS_URL",
                format!("http://{}/jwks", Server::oidc().address()),
            )
            .set("JWT_AUDIENCE", "airlock")
            .set(
                "AIRLOCK_TOKEN",
                super::jwt("admin", "seizu-admin", json!({})),
            )
    }

    /// Another process with the same settings, and a folder of its own.
    pub fn beside(&self, mode: &'static str) -> Self {
        Self {
            folder: new_folder(),
            settings: self.settings.clone(),
            url: String::new(),
            process: None,
            mode,
        }
        .sharing_compiled_code()
        .started()
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    /// Started, with the scripted plugin approved under the name `scripted`.
    pub fn scripted(self) -> Self {
        let host = self.started();
        host.install("scripted", &Scripted::named("scripted").build());
        host
    }

    /// For tests that are not about compiling, which takes seconds.
    pub fn sharing_compiled_code(self) -> Self {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled");
        std::fs::create_dir_all(&shared).unwrap();
        std::os::unix::fs::symlink(shared, self.path("data/cache")).unwrap();
        self
    }

    /// Started, with these of the bundled plugins.
    pub fn bundling(self, names: &[&str]) -> Self {
        names.iter().for_each(|name| {
            self.write(
                &format!("data/plugins/{name}.wasm"),
                super::built_plugin(name),
            )
        });
        let host = self.sharing_compiled_code().started();
        eventually("the plugins are ready", || {
            (host
                .plugins()
                .iter()
                .filter(|entry| entry["state"] == "ready")
                .count()
                == names.len())
            .then_some(())
        });
        host
    }

    pub fn start(&mut self) {
        let probe_host = Path::new(AIRLOCK).with_file_name("examples/probe_host");
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.path("log"))
            .unwrap();
        let mut command = self.command(
            &probe_host,
            &[self.mode, "--data", "data", "--port", "0", "--json"],
        );
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let announced = serde_json::Deserializer::from_reader(process.stdout.take().unwrap())
            .into_iter::<Value>()
            .next();
        self.process = Some(process);
        self.url = announced.expect("the host starts").unwrap()["url"]
            .as_str()
            .unwrap()
            .to_owned();
    }

    /// Sends a signal and waits for the host to end. Gives its exit code.
    pub fn stop(&mut self, signal: &str) -> Option<i32> {
        self.signal(signal);
        self.process.take().unwrap().wait().unwrap().code()
    }

    pub fn signal(&self, signal: &str) {
        assert!(
            Command::new("kill")
                .args([
                    "-s",
                    signal,
                    &self.process.as_ref().unwrap().id().to_string()
                ])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn resident_megabytes(&self) -> usize {
        let listed = Command::new("ps")
            .args([
                "-o",
                "rss=",
                "-p",
                &self.process.as_ref().unwrap().id().to_string(),
            ])
            .output()
            .unwrap();
        String::from_utf8(listed.stdout)
            .unwrap()
            .trim()
            .parse::<usize>()
            .unwrap()
            >> 10
    }

    /// The most that it has ever had resident.
    pub fn peak_megabytes(&self) -> usize {
        let status = std::fs::read_to_string(format!(
            "/proc/{}/status",
            self.process.as_ref().unwrap().id()
        ))
        .unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("VmHWM:"))
            .unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<usize>()
            .unwrap()
            >> 10
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env_clear()
            .envs(&self.settings)
            .env("AIRLOCK_URL", &self.url);
        command.stdin(Stdio::null());
        command
    }

    /// Runs a command of the shipped binary.
    pub fn airlock(&self, arguments: &[&str]) -> Output {
        self.within(AIRLOCK.as_ref(), PATIENCE, arguments)
    }

    /// The same, with the `probe` capability.
    pub fn probing(&self, arguments: &[&str]) -> Output {
        self.within(
            &Path::new(AIRLOCK).with_file_name("examples/probe_host"),
            PATIENCE,
            arguments,
        )
    }

    /// The same, for one that takes minutes.
    pub fn patiently(&self, arguments: &[&str]) -> Output {
        self.within(AIRLOCK.as_ref(), 30 * PATIENCE, arguments)
    }

    fn within(&self, program: &Path, patience: std::time::Duration, arguments: &[&str]) -> Output {
        let stdout = tempfile::NamedTempFile::new().unwrap();
        let stderr = tempfile::NamedTempFile::new().unwrap();
        let mut process = self
            .command(program, arguments)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        let began = std::time::Instant::now();
        while process.try_wait().unwrap().is_none() && began.elapsed() < patience {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        process.kill().unwrap();
        let read = |file| std::fs::read_to_string(file).unwrap();
        Output {
            code: process.wait().unwrap().code(),
            stdout: read(stdout.path()),
            stderr: read(stderr.path()),
        }
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        self.airlock(&[arguments, &["--json"]].concat()).json()
    }

    pub fn plugins(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["plugin", "list"])).unwrap()
    }

    /// Writes a file into the plugin folder, and gives its entry once the host has judged it.
    pub fn drop_in(&self, stem: &str, component: &[u8]) -> Value {
        let file = format!("{stem}.wasm");
        let digest = airlock_engine::digest_of(component);
        self.write(&format!("data/plugins/{file}"), component);
        eventually("the file is listed", || {
            self.plugins()
                .into_iter()
                .find(|entry| entry["file"] == file && entry["digest"] == digest.0)
        })
    }

    pub fn install(&self, name: &str, component: &[u8]) {
        self.drop_in(name, component);
        assert_eq!(
            self.json(&["plugin", "approve", name, "--yes"])[0]["state"],
            "ready"
        );
    }

    /// Starts `scripted` with these steps and rows, and gives the workflow ID.
    pub fn begin_with_rows(&self, steps: Value, rows: Value) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, rows.to_string()).unwrap();
        let steps = format!("steps={steps}");
        let rows = file.path().to_str().unwrap();
        self.json(&[
            "run",
            "scripted",
            "--no-wait",
            "--param",
            &steps,
            "--rows",
            rows,
        ])["workflow_id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn begin(&self, steps: Value) -> String {
        self.begin_with_rows(
            steps,
            json!([{ "repo": "acme/shop" }, { "details": { "repo": "Acme/API" } }]),
        )
    }

    pub fn wait(&self, id: &str) -> Value {
        self.json(&["runs", "show", id, "--wait"])
    }

    /// The result of each step of a run that must complete.
    #[track_caller]
    pub fn results_of(&self, id: &str) -> Value {
        let mut run = self.wait(id);
        assert_eq!(run["status"], "completed", "{run}");
        run["output"].take()
    }

    #[track_caller]
    pub fn results(&self, steps: Value) -> Value {
        self.results_of(&self.begin(steps))
    }

    pub fn run_definition(&self, definition: &Value) -> Output {
        self.write("definition.yaml", definition.to_string());
        self.airlock(&["run", "--file", "definition.yaml", "--json"])
    }

    /// Each record as `phase action target outcome`.
    pub fn audit(&self, id: &str) -> Vec<String> {
        let line = |record: &Value| {
            ["phase", "action", "target", "outcome"]
                .map(|key| record[key].as_str().unwrap_or("-"))
                .join(" ")
        };
        self.json(&["runs", "show", id, "--audit"])
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    /// What the probe has really done.
    pub fn effects(&self) -> Vec<String> {
        std::fs::read_to_string(self.path("ledger"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn await_effect(&self, effect: &str) {
        eventually(effect, || {
            self.effects()
                .iter()
                .any(|line| line == effect)
                .then_some(())
        });
    }

    pub fn await_log(&self, text: &str) {
        eventually(text, || self.log().contains(text).then_some(()));
    }

    /// Lets the calls that are `held` under this label end.
    pub fn open(&self, label: &str) {
        self.write(label, "");
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.stop("KILL");
        }
        let log = self.log();
        if std::thread::panicking() {
            eprintln!(
                "--- the host's log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            );
        } else {
            assert!(!log.contains("does not replay"), "{log}");
            assert!(!log.contains("panicked at host"), "{log}");
        }
    }
}
