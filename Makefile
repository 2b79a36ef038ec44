TARGET := $(or $(CARGO_TARGET_DIR),target)
BUILT_PLUGINS := $(TARGET)/wasm32-wasip2/plugin
BUNDLED_PLUGINS := $(notdir $(wildcard plugins/*))
EXAMPLE_PLUGINS := $(notdir $(wildcard examples/plugins/*))
TEST_PLUGINS := $(notdir $(wildcard host/testkit/plugins/*))
PYTHON_SOURCE := bench scripts/*.py host/services/e2b/proxy
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# Most tests wait on servers, so three times as many as cores run at once.
TEST_THREADS ?= $(shell echo $$((3 * $$(getconf _NPROCESSORS_ONLN))))
SEEDS ?= 1 2 3 4 5
CASES ?= 100000
FUZZ_SECONDS ?= 120
# The tests that lean most on the store's dialect, or on runs that stay in memory.
AGAIN_ON_POSTGRES ?= approval::only_an_update audit_log:: backups::a_store_with chat::a_session_writes \
	console::audit:: console::runs::an_old_failure console::workflows::a_se kept_runs:: \
	chat_tools::sessions_that controls::a_rollback controls::while_all control_flow::any_end \
	control_flow::cancellation_lets control_flow::a_quick_call control_flow::a_continuation \
	durability::a_run_finishes durability::after_a_crash durability::a_read_of_state gates::each_call \
	findings::looking findings::scanning::a_merge_is gates::parallel gates::no_call_stays gates::no_secret history::large_values importing::an_import \
	library::a_tool_is people::holds::a_wait_keeps people::webhooks::deliveries_that people::webhooks::what_is production::retention remediation::two_rows retries::a_retry_starts \
	revocation::a_call_waits seeding::seeds_that state:: workflows::concurrent workflows::a_workflow_has_room
# The commit of release 0.1.0, and the `target` folder of a checkout of it.
RELEASE ?= b07a44986dc909698d147f52777099db125aa640
RELEASED ?= $(abspath $(TARGET))/releases/$(RELEASE)/target
TARBALL := dist/airlock-$(VERSION)-$(shell uname -sm | tr 'A-Z ' 'a-z-').tar.gz
INSTALL_ROOT := $(abspath $(TARGET))/installed
REFERENCE_DATA ?= $(abspath ../shared/data)
COMPONENTIZE := .tools/componentize/bin/componentize-py -d wit -d examples/python/world.wit -w example:python/label-count

# Always the whole workspace, so that every target shares one set of compiled dependencies.
CARGO_TEST := cargo test --locked --workspace

export TARGET REFERENCE_DATA

.PHONY: up tools test-tools plugins test-plugins python-example airlock build test test-browser test-compat test-upgrade test-install test-slow chaos fuzz docs lint dist bench demo remediation_smoke lock_proxy_requirements build_proxy_template

up: airlock
	@scripts/up

tools:
	@scripts/tools temporal wasm

test-tools: tools
	@scripts/tools bolt postgres oidc sqs mcp bubblewrap agents github gitea ssh e2b resolvers cosign oras registry vault otlp

plugins: tools
	scripts/plugins $(BUNDLED_PLUGINS) $(EXAMPLE_PLUGINS)

test-plugins: plugins
	scripts/plugins $(TEST_PLUGINS)

python-example:
	@scripts/tools componentize
	mkdir -p $(BUILT_PLUGINS)
	$(COMPONENTIZE) componentize -p examples/python label_count -o $(BUILT_PLUGINS)/label_count.wasm

airlock: plugins
	cargo build --locked --workspace --bin airlock

build: test-plugins
	cargo build --locked --workspace --bins --examples

test: test-tools build
	@echo "On SQLite, with the workflow cache off, so that every step replays"
	AIRLOCK_CACHED_RUNS=0 $(CARGO_TEST) --no-fail-fast -- --test-threads $(TEST_THREADS)
	@echo "Some again on Postgres, with the cache on"
	TEST_ON_POSTGRES=1 $(CARGO_TEST) --test integration -- --test-threads $(TEST_THREADS) $(AGAIN_ON_POSTGRES)

test-browser: test-tools build
	@scripts/tools web chromium
	$(CARGO_TEST) --test integration -- --ignored browser::
	TEST_ON_POSTGRES=1 $(CARGO_TEST) --test integration -- --ignored browser::

test-compat: test-tools build
	@scripts/tools seizu osv-scanner
	$(CARGO_TEST) --test integration -- --ignored compat::

$(RELEASED)/debug/examples/probe_host:
	mkdir -p $(dir $(RELEASED))
	git archive $(RELEASE) | tar -x -C $(dir $(RELEASED))
	ln -sfn $(CURDIR)/.tools $(dir $(RELEASED)).tools
	CARGO_TARGET_DIR=$(RELEASED) $(MAKE) -C $(dir $(RELEASED)) build

test-upgrade: test-tools build $(RELEASED)/debug/examples/probe_host
	RELEASED=$(RELEASED) $(CARGO_TEST) --test integration -- --ignored upgrade::

# Cargo installs what is committed. It builds without optimising, as the tarball has the release build.
test-install: test-tools build dist
	env -u CARGO_TARGET_DIR cargo install --locked --git file://$(CURDIR) airlock --debug --force --root $(INSTALL_ROOT) --target-dir $(INSTALL_ROOT)/target
	TARBALL=$(TARBALL) INSTALLED=$(INSTALL_ROOT)/bin/airlock $(CARGO_TEST) --test integration -- --ignored installed::

test-slow: test-tools build python-example
	@scripts/tools llama python3.11 cartography osv-scanner trivy
	$(CARGO_TEST) --test integration -- --ignored slow::

chaos: test-upgrade
	for seed in $(SEEDS); do SEED=$$seed $(CARGO_TEST) --test integration -- --ignored --nocapture chaos:: || exit; done

fuzz:
	PROPTEST_CASES=$(CASES) $(CARGO_TEST) --lib --test properties
	@scripts/tools cargo-fuzz
	scripts/fuzz $(FUZZ_SECONDS)

docs: build
	WRITE_DOCS=1 $(CARGO_TEST) --lib --test integration the_generated_page

demo: build
	@scripts/tools bubblewrap gitea
	@scripts/demo

# The variables of these three, such as SMOKE_REPO, reach them through the environment.
remediation_smoke: airlock
	$(TARGET)/debug/airlock smoke

lock_proxy_requirements: airlock
	@scripts/tools uv
	$(TARGET)/debug/airlock proxy lock --resolver .tools/uv/bin/uv

build_proxy_template: airlock
	$(TARGET)/debug/airlock proxy template

lint: plugins
	@scripts/tools python web componentize deny
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --target wasm32-wasip2 $(addprefix -p ,$(BUNDLED_PLUGINS) $(EXAMPLE_PLUGINS) $(TEST_PLUGINS)) -- -D warnings
	.tools/python/bin/ruff check $(PYTHON_SOURCE) host/testkit examples/python
	.tools/python/bin/ruff format --check $(PYTHON_SOURCE) host/testkit examples/python
	.tools/python/bin/mypy --strict $(PYTHON_SOURCE)
	rm -rf $(TARGET)/python-bindings && $(COMPONENTIZE) bindings $(TARGET)/python-bindings
	MYPYPATH=$(TARGET)/python-bindings .tools/python/bin/mypy --strict --follow-imports silent examples/python
	.tools/deny/bin/cargo-deny --log-level error check licenses bans sources
	NODE_PATH=.tools/web/node_modules .tools/web/node_modules/.bin/eslint host
	.tools/web/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --lib esnext,dom host/frontends/console/assets/console.js

dist: plugins
	cargo build --locked --release -p airlock
	rm -rf dist/airlock
	mkdir -p dist/airlock/bin dist/airlock/plugins dist/airlock/examples/plugins
	cp $(TARGET)/release/airlock dist/airlock/bin/
	cp $(BUNDLED_PLUGINS:%=$(BUILT_PLUGINS)/%.wasm) dist/airlock/plugins/
	cp examples/*.* dist/airlock/examples/
	cp $(EXAMPLE_PLUGINS:%=$(BUILT_PLUGINS)/%.wasm) dist/airlock/examples/plugins/
	cp -R $(EXAMPLE_PLUGINS:%=examples/plugins/%) dist/airlock/examples/plugins/
	cp -R examples/python dist/airlock/examples/
	cp -R README.md LICENSE docs wit dist/airlock/
	tar -C dist -czf $(TARBALL) airlock

bench: test-tools build dist
	@scripts/tools python osv-scanner renovate
	scripts/plugins workload
	.tools/python/bin/python -m bench $(PARTS)
