# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
SUITE ?= sample
CLUSTER ?=
WORKERS ?= auto
ARGS ?=

BIN = $(VENV)/bin
READY = $(VENV)/.installed
RESULTS = reports/allure-results
TESTS = suites/test_$(SUITE).py
E2E = rm -rf $(RESULTS) && exec $(BIN)/pytest $(TESTS) -n $(WORKERS) --seatrial-fit-workers --maxschedchunk=1 \
	$(if $(CLUSTER),--seatrial-cluster=$(CLUSTER)) --alluredir=$(RESULTS) --junitxml=reports/junit.xml
PROOF = exec $(BIN)/pytest
SHARE = --splitting-algorithm=least_duration --splits=$(1) \
	--group=$$((0x$$(cat $$(find harness -name '*.py' | LC_ALL=C sort) | sha256sum | cut -c1-6) % $(1) + 1))

.PHONY: help e2e e2e-full e2e-share report flakes test lint docs test-cluster proof-share prove-diagnosis \
	prove-variants prove-interrupts prove-checks prove-faults prove-recipes prove-engine prove-gke prove-triage \
	prove-adoption prove-dependencies prove-lanes prove-misfits prove-sharing prove-disks search prove-searches bench clean

help: ## This list. Variables: SUITE=sample|tidb|kubeblocks|cnpg|mariadb CLUSTER=kind|gke|FILE WORKERS=auto ARGS=...
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-19s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

e2e: $(READY) ## Create, force upgrade, node reboot and API-server outage, on a real cluster
	$(E2E) -m essential --maxprocesses=4 $(ARGS)

e2e-full: $(READY) ## Every scenario
	$(E2E) $(ARGS)

e2e-share: $(READY) ## A twelfth of the other scenarios. Each change of the source draws anew which
	$(E2E) -m 'not essential and not crash_points' $(call SHARE,12) $(ARGS)

search: TESTS = suites/searches/$(SUITE).py
search: $(READY) ## Disturbed writes, generated changes, settings, related objects and random faults (hours)
	$(E2E) $(ARGS)

report: $(READY) ## One Allure page of the last run, with history: reports/report.html
	$(BIN)/seatrial report $(RESULTS)

flakes: $(READY) ## Add the last run to the flake history, and judge it
	$(BIN)/seatrial flakes $(RESULTS) --history reports/flakes.sqlite

test: $(READY) ## The harness's own tests; they need neither root nor Docker
	$(BIN)/pytest tests -n $(WORKERS) --dist loadfile $(ARGS)

lint: $(READY) ## ruff, strict mypy and the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY) ## The manual, in site/; fails on a broken link or anchor
	$(BIN)/mkdocs build

test-cluster: $(READY) ## The harness's own tests that need a cluster
	$(PROOF) proofs/test_cluster.py $(ARGS)

proof-share: $(READY) ## One or two of the brief proofs. Each change of the source draws anew which
	$(PROOF) proofs -m brief -v $(call SHARE,20) $(ARGS)

prove-misfits: $(READY) ## Each mistake in a profile ends its wait early, and names the method to mend
	$(PROOF) proofs/test_misfits.py -v $(ARGS)

prove-recipes: $(READY) ## Each example of docs/how-to/recipes.md passes on a cluster, and a shared database blames the right test
	$(PROOF) proofs/test_recipes.py proofs/test_shared_database.py $(ARGS)

prove-diagnosis: $(READY) ## Stage each diagnosis case live, and check its finding and its early stop
	$(PROOF) proofs/test_diagnosis.py -n 4 $(ARGS)

prove-variants: $(READY) ## Each broken variant of the sample operator turns the right scenario red
	$(PROOF) proofs/test_variants.py proofs/test_maintenance.py proofs/test_components.py -v $(ARGS)

prove-searches: $(READY) ## The searches find flaws that no scenario does, and leave the healthy sample green (hours)
	$(PROOF) proofs/test_searches.py -v -rP $(ARGS)

prove-checks: $(READY) ## Real damage to a database turns each check red, and its undamaged twin stays green
	$(PROOF) proofs/test_checks.py proofs/test_exam.py -v $(ARGS)

prove-faults: $(READY) ## Faults that overlap do not heal each other, and one that ends early is inconclusive
	$(PROOF) proofs/test_faults.py -v $(ARGS)

prove-lanes: $(READY) ## A fault stays in its lane, and no copy or relay outlives a run
	$(PROOF) proofs/test_lanes.py -v $(ARGS)

prove-disks: $(READY) ## A power cut drops unsynced data, and each scenario of volumes catches its flaw
	$(PROOF) proofs/test_disk_program.py proofs/test_disks.py -v $(ARGS)

prove-interrupts: $(READY) ## Ctrl-C, SIGTERM, SIGKILL and a failed teardown leak nothing
	$(PROOF) proofs/test_interrupts.py -v $(ARGS)

prove-sharing: $(READY) ## One run on two clusters, and two runs that take turns on one
	$(PROOF) proofs/test_sharing.py -v $(ARGS)

prove-engine: $(READY) ## A running Docker engine, a non-root user and a local registry (needs root)
	$(PROOF) proofs/test_own_engine.py -v $(ARGS)

prove-gke: $(READY) ## The four scenarios through the GKE provider, against a stand-in (needs root)
	$(PROOF) proofs/test_gke.py -v $(ARGS)

prove-triage: $(READY) ## Ten real runs with a flake, a regression and an infrastructure failure
	$(PROOF) proofs/test_triage.py -v $(ARGS)

prove-adoption: $(READY) ## The wheel and a git install each run a suite outside the checkout
	$(PROOF) proofs/test_adoption.py -v $(ARGS)

prove-dependencies: $(READY) ## The tests, on the oldest and on the newest versions that we declare
	$(BIN)/tox run -e oldest,newest

bench: $(READY) ## The benchmarks; ARGS names some of them
	$(BIN)/python -m benchmarks $(ARGS)

clean: ## Delete kept clusters, reports and the virtual environment
	if [ -x $(BIN)/seatrial ]; then $(BIN)/seatrial gc && $(BIN)/seatrial down; fi
	find reports -mindepth 1 -maxdepth 1 ! -name README.md -exec rm -rf {} +
	rm -rf $(VENV) .tox dist site .hypothesis .*_cache

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "seatrial needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
