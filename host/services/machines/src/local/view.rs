//! What every job can see of this computer, as bubblewrap's arguments. All of it is read-only.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::programs::{PACKAGE_MANAGERS, Program};
use super::{LocalSettings, init};
use crate::HOME;

const SYSTEM: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/pki/ca-trust",
];
/// These are hidden, as package managers keep machine-wide logins there.
const SYSTEM_SETTINGS: [&str; 2] = ["/usr/etc", "/usr/local/etc"];
/// The folders in or below which a job can write.
const WRITABLE: [&str; 3] = ["/tmp", "/dev", HOME];
const OWN_PROGRAMS: &str = "/opt/airlock/bin";
/// Holds the host's paths that cannot keep their own place.
const MOVED_PATHS: &str = "/opt/airlock/host";

pub struct View {
    /// Bubblewrap's program, on the host.
    pub bubblewrap: PathBuf,
    pub arguments: Vec<OsString>,
    /// A job's `PATH`.
    pub search_path: String,
    /// The host's paths below which a job sees everything that is not hidden.
    mounted: Vec<PathBuf>,
}

impl View {
    pub fn new(settings: &LocalSettings) -> Result<Self> {
        let bubblewrap = Program::find("bwrap", &settings.search_path);
        let mut view = Self {
            bubblewrap: bubblewrap.context("`bwrap` is not on PATH")?.path,
            arguments: Vec::new(),
            search_path: OWN_PROGRAMS.into(),
            mounted: Vec::new(),
        };
        for path in SYSTEM {
            view.show_system_path(Path::new(path));
        }
        for path in &settings.mounts {
            view.show_operator_mount(path)?;
        }
        // A program in the operator's mounts is the one that they mean.
        let is_provided = |name: &&str| {
            settings
                .mounts
                .iter()
                .any(|mount| mount.join("bin").join(name).exists())
        };
        let package_managers = PACKAGE_MANAGERS
            .into_iter()
            .filter(|name| !is_provided(name));
        for name in package_managers.chain([settings.agent_program]) {
            if let Some(program) = Program::find(name, &settings.search_path) {
                view.show_program(name, &program);
            }
        }

        for path in &settings.hidden {
            view.hide(path);
        }
        view.hide(&settings.folder);
        for path in SYSTEM_SETTINGS {
            view.hide(Path::new(path));
        }

        view.add(
            "--ro-bind",
            &std::env::current_exe()?,
            Path::new(init::PATH),
        );
        view.search_path += &format!(":/usr/local/bin:/usr/bin:/bin:{HOME}/.local/bin");
        Ok(view)
    }

    /// Shows one of the system's paths, if it exists. A link such as `/bin` stays a link.
    fn show_system_path(&mut self, path: &Path) {
        let is_at_the_top = path.parent() == Some(Path::new("/"));
        if is_at_the_top && let Ok(destination) = path.read_link() {
            self.add("--symlink", &destination, path);
        } else {
            self.add("--ro-bind-try", path, path);
            self.mounted.push(path.to_owned());
        }
    }

    /// Shows a folder that the operator named, and puts its `bin` on the search path.
    fn show_operator_mount(&mut self, path: &Path) -> Result<()> {
        let path = path
            .canonicalize()
            .with_context(|| format!("AIRLOCK_SANDBOX_MOUNTS names {}", path.display()))?;
        let place = place_of(&path);
        self.add("--ro-bind", &path, &place);
        self.search_path += &format!(":{}/bin", place.display());
        self.mounted.push(path);
        Ok(())
    }

    /// Shows a program, and puts it on the search path as `name`.
    fn show_program(&mut self, name: &str, program: &Program) {
        for needed in &program.needs {
            if !self.is_mounted(needed) {
                self.add("--ro-bind", needed, &place_of(needed));
                self.mounted.push(needed.clone());
            }
        }
        let link = Path::new(OWN_PROGRAMS).join(name);
        self.add("--symlink", &place_of(&program.path), &link);
    }

    /// Covers a file or folder with an empty one, if a job would otherwise see it.
    fn hide(&mut self, path: &Path) {
        let Ok(path) = path.canonicalize() else {
            return;
        };
        if !self.is_mounted(&path) {
            return;
        }
        let place = place_of(&path);
        if path.is_dir() {
            for option in ["--tmpfs", "--remount-ro"] {
                self.make_parent_of(&place);
                self.arguments.extend([option.into(), place.clone().into()]);
            }
        } else {
            self.add("--ro-bind", Path::new("/dev/null"), &place);
        }
    }

    fn is_mounted(&self, path: &Path) -> bool {
        self.mounted.iter().any(|above| path.starts_with(above))
    }

    /// Adds an option that makes `source` appear at `place`.
    fn add(&mut self, option: &str, source: &Path, place: &Path) {
        self.make_parent_of(place);
        self.arguments
            .extend([option.into(), source.into(), place.into()]);
    }

    /// Makes the folders above a mount, which bubblewrap would make for their owner alone.
    fn make_parent_of(&mut self, place: &Path) {
        if let Some(parent) = place.parent() {
            self.arguments.extend(["--dir".into(), parent.into()]);
        }
    }
}

/// Gives the place at which a job finds a path of the host's. Nothing is mounted below a folder
/// that jobs can write, as bubblewrap would follow a link that one had left there.
fn place_of(path: &Path) -> PathBuf {
    let overlaps = |writable: &Path| path.starts_with(writable) || writable.starts_with(path);
    if !WRITABLE.iter().map(Path::new).any(overlaps) {
        return path.to_owned();
    }
    let relative = path.strip_prefix("/").unwrap_or(path);
    Path::new(MOVED_PATHS).join(relative)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::for_tests::{Fixture, spelled_out};

    fn arguments(fixture: &Fixture) -> String {
        spelled_out(View::new(&fixture.settings).unwrap().arguments)
    }

    fn with_tools_mounted() -> Fixture {
        let mut fixture = Fixture::new();
        fixture.file("tools/bin/tool");
        fixture.settings.mounts = vec![fixture.path("tools")];
        fixture
    }

    #[test]
    fn a_path_that_overlaps_a_writable_folder_is_moved() {
        for path in ["/tmp/tools", "/dev/shm/a", "/home/user/a", "/home"] {
            let moved = format!("{MOVED_PATHS}{path}");
            assert_eq!(place_of(Path::new(path)), Path::new(&moved));
        }
    }

    #[test]
    fn any_other_path_keeps_its_place() {
        for path in ["/opt/node", "/home/username", "/tmpfiles"].map(Path::new) {
            assert_eq!(place_of(path), path);
        }
    }

    #[test]
    fn a_mount_puts_its_programs_on_the_search_path() {
        let fixture = with_tools_mounted();
        let view = View::new(&fixture.settings).unwrap();
        let programs = place_of(&fixture.path("tools/bin"));
        assert!(std::env::split_paths(&view.search_path).any(|folder| folder == programs));
    }

    #[test]
    fn a_missing_mount_is_named() {
        let mut fixture = Fixture::new();
        fixture.settings.mounts = vec![fixture.path("missing")];
        let refusal = View::new(&fixture.settings).err().unwrap().to_string();
        assert!(
            refusal.starts_with("AIRLOCK_SANDBOX_MOUNTS names"),
            "{refusal}"
        );
    }

    #[test]
    fn a_secret_file_below_a_mount_is_covered() {
        let mut fixture = with_tools_mounted();
        let secret = fixture.file("tools/.env");
        fixture.settings.hidden = vec![secret.clone()];
        let cover = format!(" --ro-bind /dev/null {} ", place_of(&secret).display());
        assert!(arguments(&fixture).contains(&cover));
    }

    #[test]
    fn the_sandboxes_own_folder_below_a_mount_is_covered() {
        let mut fixture = with_tools_mounted();
        fixture.settings.folder = fixture.path("tools/bin");
        let place = place_of(&fixture.settings.folder);
        for option in ["--tmpfs", "--remount-ro"] {
            assert!(arguments(&fixture).contains(&format!(" {option} {} ", place.display())));
        }
    }

    #[test]
    fn a_secret_outside_every_mount_is_not_even_named() {
        let mut fixture = with_tools_mounted();
        fixture.settings.hidden = vec![fixture.file("secret.pem")];
        assert!(!arguments(&fixture).contains("secret.pem"));
    }

    #[test]
    fn an_agent_from_npm_gets_the_packages_beside_it() {
        let fixture = Fixture::new();
        let program = fixture.file("node_modules/agent/node_modules/cli/main.js");
        std::os::unix::fs::symlink(program, fixture.path("bin/agent")).unwrap();
        let mount = format!(" --ro-bind {} ", fixture.path("node_modules").display());
        assert!(arguments(&fixture).contains(&mount));
    }
}
