PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
FOR_DEMO := .venv/installed-for-demo
PYTEST_ARGS ?=

.PHONY: help install browser demo lint style types serverless-tests check teardown-tests test faults systems service clouds conformance soak bench

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 13

install: $(INSTALLED) ## Make .venv, with the teardown command and the tools

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(FOR_DEMO)

$(FOR_DEMO): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[sandbox]'
	touch $@

demo: $(FOR_DEMO) ## Tear down a cluster in a sandbox on this machine
	$(BIN)/teardown demo

lint: style types ## Check style, types and layers

style: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: $(INSTALLED)
	$(BIN)/mypy --strict -p kube_teardown

serverless-tests: $(INSTALLED)
	$(BIN)/pytest --quiet -m 'not server and not conformance' $(PYTEST_ARGS)

check: $(INSTALLED) ## Lint, and run the tests that need no server
	@$(MAKE) --no-print-directory --keep-going --jobs 2 serverless-tests types style

browser: $(INSTALLED) ## Get a Chromium for the UI's tests, unless there is one
	@{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null || \
	[ -n "$$KUBE_TEARDOWN_CHROMIUM" ] || \
	if [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium >/dev/null; \
	else $(BIN)/playwright install --no-shell chromium; fi

teardown-tests: $(INSTALLED)
	$(BIN)/pytest -n 4 --dist worksteal $(addprefix --ignore=tests/,faults systems conformance service clouds) $(PYTEST_ARGS)

test: style ## Lint, and run the tests on real control planes
	@$(MAKE) --no-print-directory --keep-going --jobs 2 teardown-tests types

faults: $(INSTALLED) ## Test kills, failing requests, hangs and random clusters: a sample of the soak
	$(BIN)/pytest -n 4 --dist worksteal tests/faults $(PYTEST_ARGS)

systems: $(INSTALLED) ## Test EKS, Cluster API, Gardener, Kubermatic, kind, the operators and the other systems
	$(BIN)/pytest -n 4 --dist worksteal -m 'not conformance' tests/systems tests/conformance $(PYTEST_ARGS)

service: $(INSTALLED) browser ## Test serve, sweeps, workers, history and both of Prefect's UIs
	$(BIN)/pytest -n 2 --dist loadfile tests/service $(PYTEST_ARGS)

clouds: $(INSTALLED) ## Test each cloud's own rules on its stand-in
	$(BIN)/pytest -n 4 --dist worksteal tests/clouds $(PYTEST_ARGS)

conformance: $(INSTALLED) ## Run the scenarios on OpenTofu, the clouds' providers and CONTROLLERS=FOLDER
	$(BIN)/python -m pip install --quiet --editable '.[conformance]'
	$(BIN)/pytest -n 2 --dist worksteal -rs -m conformance --controllers='$(CONTROLLERS)' tests/conformance $(PYTEST_ARGS)

soak: $(INSTALLED) ## Kill a teardown at every write, and run every seed of failing requests and random clusters
	SOAK=1 $(BIN)/pytest -n 4 --dist worksteal tests/faults/test_faults.py tests/faults/test_random_clusters.py \
		tests/faults/test_any_cluster.py tests/clouds/test_aws_teardown.py tests/systems/test_eks.py \
		tests/scenarios/test_saved_plans_by_target.py tests/service/test_outage.py \
		tests/clouds/test_random_clusters.py $(PYTEST_ARGS)

bench: $(INSTALLED) ## Measure against a kubectl script and the floor
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks $(SUITES)
