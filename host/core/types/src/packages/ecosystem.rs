//! The ecosystems, and the names that tools have for them.

crate::spelled_enum! {
    /// A family of packages with one registry and one order of versions. It is spelled as in OSV.
    pub enum Ecosystem {
        /// JavaScript.
        Npm = "npm",
        /// Python.
        PyPi = "PyPI",
        /// Rust.
        Cargo = "crates.io",
        /// Go.
        Go = "Go",
        /// Ruby.
        RubyGems = "RubyGems",
        /// PHP.
        Packagist = "Packagist",
        /// .NET.
        NuGet = "NuGet",
        /// Java, with Maven or Gradle.
        Maven = "Maven",
        /// The actions of GitHub's workflows.
        Actions = "GitHub Actions",
        /// Any other.
        Other = "other",
    }
}

impl Ecosystem {
    /// Finds an ecosystem by the name that OSV, GitHub, a package URL, a scanner or its package
    /// manager has for it.
    pub fn named(name: &str) -> Self {
        match name.trim().to_ascii_lowercase().as_str() {
            "npm" | "yarn" | "pnpm" | "bun" | "node-pkg" | "javascript" => Self::Npm,
            "pypi" | "pip" | "python" | "python-pkg" | "poetry" | "pipenv" | "pylock" | "uv" => {
                Self::PyPi
            }
            "crates.io" | "cargo" | "rust" | "rust-crate" | "rustbinary" => Self::Cargo,
            "go" | "golang" | "gomod" | "go-module" | "gobinary" => Self::Go,
            "rubygems" | "gem" | "gemspec" | "bundler" => Self::RubyGems,
            "packagist" | "composer" | "composer-vendor" | "php-composer" => Self::Packagist,
            "nuget" | "dotnet" | "dotnet-core" => Self::NuGet,
            "maven" | "gradle" | "sbt" | "pom" | "jar" | "java-archive" => Self::Maven,
            "actions" | "github actions" | "github-actions" | "github-action" => Self::Actions,
            _ => Self::Other,
        }
    }

    /// Gives the name that GitHub's alerts have for it.
    pub const fn github_name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::PyPi => "pip",
            Self::Cargo => "rust",
            Self::Go => "go",
            Self::RubyGems => "rubygems",
            Self::Packagist => "composer",
            Self::NuGet => "nuget",
            Self::Maven => "maven",
            Self::Actions => "actions",
            Self::Other => "other",
        }
    }

    /// Gives a name that is the same for all spellings of one package.
    pub fn canonical_name(self, name: &str) -> String {
        match self {
            Self::PyPi | Self::Cargo => {
                let words: Vec<&str> = name
                    .split(['-', '_', '.'])
                    .filter(|word| !word.is_empty())
                    .collect();
                words.join("-").to_ascii_lowercase()
            }
            Self::NuGet | Self::Packagist | Self::Actions => name.to_ascii_lowercase(),
            _ => name.to_owned(),
        }
    }
}
