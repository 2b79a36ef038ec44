//! Finds the files that GitLab's CI takes in through `include`, which a patch may not change either.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use airlock_types::CallError;
use airlock_types::names::covers;
use regex::Regex;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use crate::Git;

/// The file that GitLab reads, unless a project names another.
pub const GITLAB_CI_FILE: &str = ".gitlab-ci.yml";
/// GitLab itself takes 150.
const MAX_FILES: usize = 1000;
const MAX_FILE_BYTES: u64 = 4 << 20;

/// A variable, an input, or a wildcard for folders. Each can stand for anything.
static OPEN_PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\$\[\[.*?\]\]|\$\{\w+\}|\$\w+|%\w+%|\*+)/?").expect("a valid pattern")
});

/// The globs of the files that a pipeline is made of.
#[derive(Default)]
pub struct PipelineFiles(BTreeSet<String>);

impl PipelineFiles {
    pub fn contains(&self, path: &str) -> bool {
        self.0.iter().any(|glob| covers(glob, path))
    }

    /// Adds what a file includes, for its own pipeline or for a child's.
    fn add_includes_of(&mut self, yaml: &str) -> Result<(), String> {
        // GitLab lets the last of two like keys win.
        let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options)
            .map_err(|error| error.without_snippet().to_string())?;
        documents.iter().for_each(|document| self.search(document));
        Ok(())
    }

    fn search(&mut self, value: &Value) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            if key == "include" {
                self.add(inner);
            } else {
                self.search(inner);
            }
        }
    }

    fn add(&mut self, include: &Value) {
        match include {
            Value::String(path) => {
                let path = path.trim_start_matches("./").trim_start_matches('/');
                self.0.insert(OPEN_PART.replace_all(path, "*").into_owned());
            }
            Value::Array(includes) => includes.iter().for_each(|one| self.add(one)),
            // A `file` is another project's, but that can be this one under any name.
            Value::Object(fields) => {
                let paths = ["local", "file"].iter().filter_map(|key| fields.get(*key));
                paths.for_each(|path| self.add(path));
                if let Some(Value::String(address)) = fields.get("component") {
                    let unversioned = address.split('@').next().unwrap_or_default();
                    let name = unversioned.rsplit('/').next().unwrap_or_default();
                    self.add(&format!("templates/{name}.yml").into());
                    self.add(&format!("templates/{name}/template.yml").into());
                }
            }
            _ => {}
        }
    }
}

/// Tells whether GitLab would include a file of this name.
pub fn is_yaml(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    path.ends_with(".yml") || path.ends_with(".yaml")
}

impl Git<'_> {
    /// Follows the includes of a commit's pipeline, which begins at the file `root`.
    pub(crate) async fn pipeline_files(
        &self,
        commit: &str,
        root: &str,
    ) -> Result<PipelineFiles, CallError> {
        let mut pipeline = PipelineFiles(BTreeSet::from([root.to_owned()]));
        let mut read = BTreeSet::new();
        loop {
            let is_new = |path: &str| {
                (path == root || is_yaml(path)) && pipeline.contains(path) && !read.contains(path)
            };
            let files = self.files(commit, is_new, MAX_FILE_BYTES).await?;
            if files.is_empty() {
                return Ok(pipeline);
            }
            for file in files {
                let added = file.content.and_then(|content| {
                    pipeline.add_includes_of(&String::from_utf8_lossy(&content))
                });
                added.map_err(|reason| unknown_includes(&format!("{}: {reason}", file.path)))?;
                read.insert(file.path);
            }
            if read.len() > MAX_FILES {
                return Err(unknown_includes(&format!("over {MAX_FILES} files")));
            }
        }
    }
}

fn unknown_includes(reason: &str) -> CallError {
    CallError::Denied(format!(
        "the patch changes a YAML file, and what GitLab's CI includes cannot be read ({reason}); \
         mend that, or list `workflows` in AIRLOCK_PATCH_ALLOW"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pipeline(yaml: &str) -> PipelineFiles {
        let mut pipeline = PipelineFiles::default();
        pipeline.add_includes_of(yaml).unwrap();
        pipeline
    }

    #[test]
    fn every_form_of_include_is_found() {
        for yaml in [
            "include: ci/a.yml",
            "\u{feff}include: /ci/a.yml\r\n",
            "include: [other.yml, {local: ./ci/a.yml, rules: [{if: $X}]}]",
            "include: {local: 'ci/**.yml'}",
            "include: ci/**/*.yml",
            "job: 1\njob: 2\n3: 4\ninclude: ci/a.yml",
            "include: $FOLDER/${NAME}.yml",
            "include: {project: $CI_PROJECT_PATH, file: [/ci/a.yml]}",
            "job: {trigger: {include: ci/a.yml}}",
            ".base: &base {include: ci/a.yml}\njob: {trigger: {<<: *base}}",
            "spec: {inputs: {name: {}}}\n---\ninclude: ci/$[[ inputs.name ]].yml",
            "job: {script: [!reference [.base, script]]}\ninclude: ci/a.yml",
        ] {
            assert!(pipeline(yaml).contains("ci/a.yml"), "{yaml}");
        }
    }

    #[test]
    fn a_component_may_be_the_projects_own() {
        let pipeline =
            pipeline("include: [{component: $HOST/$CI_PROJECT_PATH/build@$CI_COMMIT_SHA}]");
        assert!(pipeline.contains("templates/build.yml"));
        assert!(pipeline.contains("templates/build/template.yml"));
    }

    #[test]
    fn a_file_that_a_job_only_mentions_is_not_included() {
        let yaml = "include: ci/*.yml\njob: {cache: {key: {files: [pnpm-lock.yaml]}}}";
        assert!(!pipeline(yaml).contains("pnpm-lock.yaml"));
    }
}
