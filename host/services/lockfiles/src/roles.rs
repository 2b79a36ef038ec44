//! What a file is, by its path.

use airlock_types::packages::Ecosystem;

/// A kind of lock file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npm,
    Pnpm,
    Yarn,
    Uv,
    Poetry,
    Pipenv,
    Pdm,
    Pylock,
    Requirements,
    Cargo,
    Go,
    Bundler,
    Composer,
    NuGet,
    Gradle,
}

impl Format {
    pub fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Npm | Self::Pnpm | Self::Yarn => Ecosystem::Npm,
            Self::Uv | Self::Poetry | Self::Pipenv | Self::Pdm => Ecosystem::PyPi,
            Self::Pylock | Self::Requirements => Ecosystem::PyPi,
            Self::Cargo => Ecosystem::Cargo,
            Self::Go => Ecosystem::Go,
            Self::Bundler => Ecosystem::RubyGems,
            Self::Composer => Ecosystem::Packagist,
            Self::NuGet => Ecosystem::NuGet,
            Self::Gradle => Ecosystem::Maven,
        }
    }

    /// Tells whether the ranges in its manifests are read, and so can be held against it.
    pub fn has_readable_manifest(self) -> bool {
        !matches!(
            self,
            Self::Bundler | Self::Composer | Self::NuGet | Self::Gradle
        )
    }
}

/// What a file says about a project's dependencies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Which versions are installed.
    Lock(Format),
    /// Which packages a project wants.
    Manifest(Ecosystem),
    /// More on a lock or a manifest, such as its checksums or its workspace.
    Companion(Ecosystem),
    /// Where packages come from.
    Settings(Ecosystem),
}

impl Role {
    /// Tells what the file at `path` is. Installed packages' own files are nothing.
    pub fn of(path: &str) -> Option<Self> {
        let is_installed = |folder| matches!(folder, "node_modules" | "site-packages");
        if path.split('/').any(is_installed) {
            return None;
        }
        let lock = lock_format(path).map(Self::Lock);
        let manifest = || manifest_ecosystem(path).map(Self::Manifest);
        lock.or_else(manifest).or_else(|| other_role(path))
    }

    pub fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Lock(format) => format.ecosystem(),
            Self::Manifest(ecosystem) | Self::Companion(ecosystem) | Self::Settings(ecosystem) => {
                ecosystem
            }
        }
    }
}

fn lock_format(path: &str) -> Option<Format> {
    Some(match file_name(path) {
        "package-lock.json" | "npm-shrinkwrap.json" => Format::Npm,
        "pnpm-lock.yaml" => Format::Pnpm,
        "yarn.lock" => Format::Yarn,
        "uv.lock" => Format::Uv,
        "poetry.lock" => Format::Poetry,
        "Pipfile.lock" => Format::Pipenv,
        "pdm.lock" => Format::Pdm,
        "Cargo.lock" => Format::Cargo,
        "go.mod" => Format::Go,
        "Gemfile.lock" | "gems.locked" => Format::Bundler,
        "composer.lock" => Format::Composer,
        "packages.lock.json" => Format::NuGet,
        name if name.ends_with("gradle.lockfile") => Format::Gradle,
        name if name.starts_with("pylock.") && name.ends_with(".toml") => Format::Pylock,
        _ if is_requirements(path, ".txt") => Format::Requirements,
        _ => return None,
    })
}

fn manifest_ecosystem(path: &str) -> Option<Ecosystem> {
    let name = file_name(path);
    let extension = name.rsplit('.').next().unwrap_or_default();
    Some(match (name, extension) {
        ("package.json", _) => Ecosystem::Npm,
        ("pyproject.toml" | "Pipfile" | "setup.py" | "setup.cfg", _) => Ecosystem::PyPi,
        ("Cargo.toml", _) => Ecosystem::Cargo,
        ("Gemfile" | "gems.rb", _) | (_, "gemspec") => Ecosystem::RubyGems,
        ("composer.json", _) => Ecosystem::Packagist,
        ("Directory.Packages.props" | "packages.config", _) => Ecosystem::NuGet,
        (_, "csproj" | "fsproj" | "vbproj") => Ecosystem::NuGet,
        ("pom.xml" | "build.gradle" | "build.gradle.kts", _) => Ecosystem::Maven,
        _ if is_requirements(path, ".in") => Ecosystem::PyPi,
        _ => return None,
    })
}

fn other_role(path: &str) -> Option<Role> {
    let is_cargos = file_name(folder_of(path)) == ".cargo";
    Some(match file_name(path) {
        "go.sum" => Role::Companion(Ecosystem::Go),
        "pnpm-workspace.yaml" => Role::Companion(Ecosystem::Npm),
        "libs.versions.toml" | "gradle.properties" => Role::Companion(Ecosystem::Maven),
        ".npmrc" | ".yarnrc" | ".yarnrc.yml" => Role::Settings(Ecosystem::Npm),
        "pip.conf" | "uv.toml" => Role::Settings(Ecosystem::PyPi),
        "config" | "config.toml" if is_cargos => Role::Settings(Ecosystem::Cargo),
        name if name.eq_ignore_ascii_case("nuget.config") => Role::Settings(Ecosystem::NuGet),
        _ => return None,
    })
}

fn is_requirements(path: &str, extension: &str) -> bool {
    let Some(stem) = file_name(path).strip_suffix(extension) else {
        return false;
    };
    let word = "requirements";
    stem.starts_with(word) || stem.ends_with(word) || file_name(folder_of(path)) == word
}

/// Gives the last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Gives the folder of a path, which is empty at the top of the tree.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Gives the path that `relative` has when it is read in `folder`.
pub fn path_in(folder: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = folder.split_terminator('/').collect();
    for part in relative.split('/') {
        match part {
            "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}
