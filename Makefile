PYTHON ?= python3
BIN := .venv/bin

# Tests that wait for a live server leave their core idle, so four workers suit two cores.
WORKERS ?= 4

.PHONY: run test test-all lint lock

run: .venv/server
	@$(BIN)/tracelens install-encoder --optional
	@exec $(BIN)/tracelens serve --demo $(ARGS)

test: SELECT := -m "not slow"
# Tests start many Python processes, and each would otherwise compile all that it imports.
test test-all: export PYTHONDONTWRITEBYTECODE :=
test test-all: .venv/dev
	@$(BIN)/tracelens install-encoder --optional
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(SELECT) $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	TRACELENS_DATA="$$(mktemp -d)" $(BIN)/python manage.py makemigrations --check --dry-run

# Pins the dependencies that the two pyproject.toml files name.
lock:
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate -o requirements.txt
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --extra dev -c requirements.txt --no-header --no-annotate -o requirements-dev.txt
	$(BIN)/uv pip compile sdk/pyproject.toml --quiet --python-version 3.10 --group sdk/pyproject.toml:test --no-header --no-annotate -o .ci/requirements-oldest.txt

# The lock is complete. Left to resolve it, an older pip seeks the newest release of what is required with an extra.
.venv/server: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --require-hashes -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	$(BIN)/python -m compileall -q accounts ingest detection forensics evals tracelens sdk
	touch $@

.venv/dev: .venv/server requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
