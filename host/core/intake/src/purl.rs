//! Package URLs, such as `pkg:npm/%40acme/router@3.1.0`.

use airlock_findings::Package;
use airlock_types::packages::Ecosystem;
use packageurl::PackageUrl;

use crate::Component;

/// Reads the package that a URL names, if it is one.
pub fn read(text: &str) -> Option<Component> {
    let url: PackageUrl<'_> = text.trim().parse().ok()?;
    let mut name = match (Ecosystem::named(url.ty()), url.namespace()) {
        // A distribution's name is no part of its packages'.
        (Ecosystem::Other, _) | (_, None) => url.name().to_owned(),
        (Ecosystem::Maven, Some(group)) => format!("{group}:{}", url.name()),
        (_, Some(namespace)) => format!("{namespace}/{}", url.name()),
    };
    // Syft puts all of a module's path after its third part there.
    if let Some(subpath) = url.subpath().filter(|_| url.ty() == "golang") {
        name = format!("{name}/{subpath}");
    }
    Some(Component {
        package: Package::new(url.ty(), &name),
        version: url.version().map(str::to_owned),
    })
}

/// Writes a package's URL.
pub fn write(package: &Package, version: Option<&str>) -> Option<String> {
    let kind = match package.rules() {
        Ecosystem::Npm => "npm",
        Ecosystem::PyPi => "pypi",
        Ecosystem::Cargo => "cargo",
        Ecosystem::Go => "golang",
        Ecosystem::RubyGems => "gem",
        Ecosystem::Packagist => "composer",
        Ecosystem::NuGet => "nuget",
        Ecosystem::Maven => "maven",
        Ecosystem::Actions => "actions",
        Ecosystem::Other if package.ecosystem.is_empty() => "generic",
        Ecosystem::Other => &package.ecosystem,
    };
    let parts = match package.rules() {
        Ecosystem::Other => None,
        Ecosystem::Maven => package.name.split_once(':'),
        _ => package.name.rsplit_once('/'),
    };
    let name = parts.map_or(package.name.as_str(), |(_, name)| name);
    let mut url = PackageUrl::new(kind, name).ok()?;
    if let Some((namespace, _)) = parts {
        url.with_namespace(namespace).ok()?;
    }
    if let Some(version) = version {
        url.with_version(version).ok()?;
    }
    Some(url.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASES: [[&str; 3]; 6] = [
        ["pkg:npm/%40acme/router@3.1.0", "npm", "@acme/router"],
        ["pkg:pypi/zope-event@3.1.0", "PyPI", "zope-event"],
        [
            "pkg:maven/org.acme/core@3.1.0?type=jar",
            "Maven",
            "org.acme:core",
        ],
        [
            "pkg:golang/example.com/acme/x@3.1.0",
            "Go",
            "example.com/acme/x",
        ],
        ["pkg:cargo/smallvec@3.1.0", "crates.io", "smallvec"],
        ["pkg:deb/debian/libc6@3.1.0?arch=amd64", "deb", "libc6"],
    ];

    #[test]
    fn a_url_gives_our_ecosystem_and_its_own_spelling_of_the_name() {
        for [url, ecosystem, name] in CASES {
            assert_eq!(read(url).unwrap().package, Package::new(ecosystem, name));
        }
    }

    #[test]
    fn a_go_module_keeps_the_end_of_its_path() {
        let component = read("pkg:golang/example.com/acme/x@v5.5.0#v5").unwrap();
        assert_eq!(component.package.name, "example.com/acme/x/v5");
    }

    #[test]
    fn what_is_written_reads_back() {
        for [url, ..] in CASES {
            let component = read(url).unwrap();
            let written = write(&component.package, Some("3.1.0")).unwrap();
            assert_eq!(read(&written), Some(component));
        }
    }
}
