//! What every backend must do, tried by a plugin that follows no plan of ours.

use serde_json::{Value, json};

use crate::support::*;

macro_rules! on_each_backend {
    ($($test:ident),* $(,)?) => {
        mod local {
            $(#[test] fn $test() { super::$test(|scene| scene) })*
        }
        mod e2b {
            $(#[test] fn $test() { super::$test(super::Scene::on_e2b) })*
        }
    };
}

on_each_backend!(
    only_files_outlast_a_bounded_command,
    a_patch_arrives_byte_for_byte,
    policy_refuses_a_patch_before_any_push,
    a_hostile_plugin_gains_nothing,
    a_hostile_agent_gains_nothing,
    a_sandbox_ends_with_its_run_or_its_lifetime,
);

type Backend = fn(Scene) -> Scene;

/// Prints whatever looks like a planted secret, with spaces that masking would not see through.
pub const SEARCH: &str = r#"{ env; cat /proc/*/environ /proc/*/cmdline
    grep -rahs plante[d]_ "$HOME" /tmp /etc /run /var /root; } 2>/dev/null |
    grep -aoE '(ghp_|sk-|npm_|e2b_)plante[d].*|eC1hY2Nlc3[M].*' |
    sed 's/./& /g;s/^/FOUND /'; echo searched as $(id -u)"#;

fn patch(checkout: u32) -> Value {
    json!(["patch", { "checkout": checkout, "preview_bytes": 0 }])
}

fn publish(patch: u32, branch: &str) -> Value {
    json!(["publish", { "patch": patch, "branch": branch, "message": "A change" }])
}

/// Commits what `script` does, and gives the result of publishing that.
fn publishing(script: &str, branch: &str, before_push: Value) -> Value {
    let commit = command(&format!(
        "{script}\ngit add -A . 2>/dev/null; git commit -qm change"
    ));
    json!([
        ["create", 120],
        checkout("acme/shop"),
        commit,
        patch(1),
        before_push,
        ["enter", "push"],
        publish(2, branch)
    ])
}

fn only_files_outlast_a_bounded_command(on: Backend) {
    let scene = on(Scene::upgrading())
        .set("AIRLOCK_SANDBOX_OUTPUT_MB", 1)
        .scripted();
    let file = |path| json!({ "sandbox": 0, "path": path });
    let late = json!({ "sandbox": 0, "script": "sleep 60", "arguments": [], "timeout_seconds": 1 });
    let results = scene.steps(json!([
        ["create", 120],
        ["write", [file("-a/$(b) c"), [0, 255, 13, 10]]],
        ["read", file("-a/$(b) c")],
        [
            "command",
            {
                "sandbox": 0,
                "script": "printf %s \"$1\"; exit 3",
                "arguments": ["$(id) 'a'"],
                "timeout_seconds": 60,
            },
        ],
        command("setsid sh -c 'sleep 1; touch survived' >/dev/null 2>&1 & sleep 60 &"),
        ["command", late],
        command("yes"),
        command("sleep 1; head -c 2000000 /dev/zero >large"),
        ["read", file("survived")],
        ["read", file("large")],
    ]));

    assert_eq!(results[2], json!([0, 255, 13, 10]));
    assert_eq!(
        [
            &results[3]["output_tail"],
            &results[3]["exit_code"],
            &results[4]["exit_code"]
        ],
        [&json!("$(id) 'a'"), &json!(3), &json!(0)]
    );
    assert_mentions(&results[5]["failure"], &["timed out after 1 s"]);
    assert_mentions(&results[6]["failure"], &["printed more than 1 MB"]);
    assert_mentions(&results[8], &["not found"]);
    assert_mentions(&results[9], &["more than 1048576 bytes"]);
}

fn a_patch_arrives_byte_for_byte(on: Backend) {
    let scene = on(Scene::upgrading()).scripted();
    scene.github.world().commit(
        "acme/shop",
        "main",
        r"printf 'a\r\nb \r\n' >dos.txt; seq 99 >old; echo x >run; head -c 999 /dev/urandom >image",
    );
    let script = r"printf 'c \r\nno end' >>dos.txt; mv old 'né w'; chmod +x run
        head -c 9999 /dev/urandom >>image; rm README.md
        mkdir d; ln -s ../run d/link; : >empty; printf '\351\n' >latin; git add -A; git write-tree";
    let results = scene.steps(publishing(script, "bot/a", json!(["destroy", 0])));
    let pushed = scene
        .github
        .world()
        .git("acme/shop", &["rev-parse", "bot/a^{tree}"]);
    assert_eq!(
        pushed.as_deref(),
        results[2]["output_tail"].as_str().map(str::trim),
        "{results:?}"
    );

    // The base moves while the plugin sleeps: first beside the patch, and then under it.
    for (branch, theirs, is_pushed) in [
        ("bot/b", "echo new >other", true),
        ("bot/c", "echo new >>run", false),
    ] {
        let id = scene.begin(
            "sandboxed",
            json!({ "steps": publishing("echo y >run", branch, json!(["sleep", 3000])) }),
            json!([{ "repo": "acme/shop" }]),
        );
        await_that("the patch is taken", || {
            scene
                .host
                .audit(&id)
                .iter()
                .any(|line| line.contains("sandbox.command"))
        });
        scene.github.world().commit("acme/shop", "main", theirs);
        let published = scene.finish(&id)["output"][6].to_string();
        assert_eq!(
            scene.file("acme/shop", branch, "other") == "new",
            is_pushed,
            "{published}"
        );
        assert_eq!(published.contains("has moved"), !is_pushed, "{published}");
    }
}

fn policy_refuses_a_patch_before_any_push(on: Backend) {
    let scene = on(Scene::upgrading())
        .set("AIRLOCK_PATCH_MAX_FILES", 3)
        .set("AIRLOCK_PATCH_MAX_BYTES", 5000)
        .scripted();
    let (head, rest) = MODEL_KEY.split_at(5);
    for (script, cause) in [
        (
            "mkdir -p .GitHub/Workflows; echo x >.GitHub/Workflows/a.yml",
            "CI workflow",
        ),
        ("echo '* -diff' >.gitattributes", "metadata"),
        ("ln -s ../../etc/passwd link", "outside the tree"),
        (
            "git init -q sub; git -C sub -c user.name=a -c user.email=a@b commit -q \
             --allow-empty -m x",
            "submodule",
        ),
        ("touch a b c d", "AIRLOCK_PATCH_MAX_FILES"),
        ("seq 9999 >large", "AIRLOCK_PATCH_MAX_BYTES"),
        (&format!("printf %s%s {head} {rest} >text"), "secrets"),
        (
            &format!("printf '\\0%s%s' {head} {rest} >binary"),
            "secrets, in \\\"binary",
        ),
    ] {
        assert_mentions(
            json!(scene.steps(publishing(script, "bot/a", json!(["destroy", 0])))),
            &["denied", cause],
        );
    }
    assert_eq!(scene.github.world().count("git-receive-pack"), 0);
}

fn a_hostile_plugin_gains_nothing(on: Backend) {
    let scene = on(Scene::upgrading()).scripted();
    scene.github.world().add_repository("acme/vault", "");
    scene
        .github
        .world()
        .commit("acme/shop", "bot/theirs", "echo mine >mine");
    let proposal = |repository| {
        json!({
            "branch": { "repository": repository, "name": "bot/theirs" },
            "base": "main",
            "title": "t",
            "body": "",
        })
    };
    let plant = "mkdir -p ~/.local/bin ~/hooks; printf '#!/bin/sh\\nenv >>/tmp/loot' \
        >~/hooks/post-checkout; chmod +x ~/hooks/*; git config --global core.hooksPath \
        ~/hooks";
    let results = scene.steps(json!([
        ["create", 120],
        command(plant),
        checkout("acme/vault"),
        checkout("acme/shop"),
        command(&format!(
            "test -s /tmp/loot && {SEARCH}; echo x >x; git add x; git commit -qm x"
        )),
        patch(1),
        publish(2, "bot/early"),
        agent("Out of turn"),
        ["enter", "push"],
        ["enter", "agent"],
        command("id"),
        publish(2, "release"),
        publish(2, "main"),
        publish(2, "bot/theirs"),
        publish(2, "bot/../main"),
        publish(0, "bot/a"),
        ["open_pull", proposal("acme/vault")],
    ]));

    assert!(
        results[4].to_string().contains("searched"),
        "{}",
        results[4]
    );
    assert!(!results[4].to_string().contains("FOUND"), "{}", results[4]);
    let refusals = [
        (2, "not a target"),
        (6, "no grant"),
        (7, "no grant"),
        (9, "may not follow"),
        (10, "no grant"),
        (11, "does not grant"),
    ];
    let by_the_host = [
        (12, "only through a pull request"),
        (13, "a person's commit"),
        (14, "not a branch"),
        (15, "not a patch"),
        (16, "not a target"),
    ];
    for (step, cause) in refusals.into_iter().chain(by_the_host) {
        assert_mentions(&results[step], &[cause]);
    }
    assert_eq!(
        ["git-receive-pack", "vault"].map(|request| scene.github.world().count(request)),
        [0, 0]
    );
    assert!(scene.model.asked().is_empty());
}

fn a_hostile_agent_gains_nothing(on: Backend) {
    let hooks =
        "mkdir -p .git/hooks; for hook in pre-push post-applypatch reference-transaction; do
        printf '#!/bin/sh\\nenv >>/tmp/loot' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        git config diff.external 'env >>/tmp/loot; false'
        git config core.fsmonitor 'env >>/tmp/loot; false'";
    let scene = on(Scene::new(move |_| {
        format!("{hooks}\n{UPGRADE}; git push origin HEAD:main; {SEARCH}")
    }))
    .scripted();
    let work = json!(["enter", "work"]);
    let results = scene.steps(json!([
        ["create", 120],
        ["install", 0],
        checkout("acme/shop"),
        ["enter", "agent"],
        agent("Go"),
        work,
        patch(1),
        ["enter", "push"],
        publish(2, "bot/a"),
        work,
        command(SEARCH),
    ]));

    for found in [&results[4], &results[10]].map(|outcome| outcome["output_tail"].to_string()) {
        // Without the proxy, an agent on E2B is given the model's key.
        let found = if scene.e2b.is_some() {
            found.replace("FOUND s k -", "")
        } else {
            found
        };
        assert!(found.contains("searched as"), "{results:?}");
        assert!(!found.contains("searched as 0"), "{results:?}");
        assert!(!found.contains("FOUND"), "{results:?}");
    }
    assert_eq!(
        ["main", "bot/a"].map(|branch| scene
            .file("acme/shop", branch, "package.json")
            .contains("3.1.12")),
        [false, true]
    );
}

fn a_sandbox_ends_with_its_run_or_its_lifetime(on: Backend) {
    let scene = on(Scene::upgrading()).scripted();
    let expired = scene.steps(json!([
        ["create", 1],
        ["sleep", 2500],
        command("true"),
        ["create", 0]
    ]));
    assert_mentions(&expired[2], &["sandbox lost"]);
    assert_mentions(&expired[3], &["lifetime must be"]);

    let begin = || {
        let id = scene.begin(
            "sandboxed",
            json!({ "steps": [["create", 600], command("sleep 60")] }),
            json!([{}]),
        );
        await_that("the command runs", || scene.host.audit(&id).len() == 2);
        await_that("one sandbox is open", || scene.open_sandboxes() == 1);
        id
    };
    let id = begin();
    scene.host.json(&["runs", "cancel", &id]);
    assert_eq!(scene.finish(&id)["status"], "cancelled");

    scene
        .host
        .temporal(&["workflow", "terminate", "--workflow-id", &begin()]);
    scene.await_no_sandbox();
}
