PYTHON ?= python3
# More than there are cores, since the tests mostly wait.
PROCESSES ?= 6
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
INSTALL_TAILRACE := $(INSTALL) --no-deps --no-build-isolation --editable .
PARALLEL_TESTS := $(BIN)/pytest --numprocesses $(PROCESSES) --dist loadgroup --no-loadscope-reorder
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
COMPILED := $(shell cat tools/build/modules.txt)

# Without bytecode, each of the tests' processes would parse every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench docs site chaos test-deploy test-studio demo install wheel test test-slow test-uncompiled lint broker lock

demo: .venv/uncompiled.installed  ## Watch sensor events being anonymized
	@$(BIN)/tailrace demo

install: .venv/runtime.installed  ## Install the command into .venv, compiled

wheel:  ## Build portable compiled wheels into dist (needs micromamba; ARGS=3.12 picks the Python)
	$(PYTHON) -m tools.wheel $(ARGS)

test: .venv/dev.installed  ## Run the quick tests, in parallel processes that share one broker and one registry
	$(PARALLEL_TESTS) -m "not slow" $(ARGS)

test-slow: .venv/dev.installed  ## Run the other tests
	$(PARALLEL_TESTS) -m slow $(ARGS)

test-uncompiled: .venv/dev.installed  ## Test the readers and the steps as they run where there is no C compiler
	TAILRACE_COMPILE=never $(BIN)/pytest --quiet tests/fuzz tests/processors tests/formats/test_json.py

lint: .venv/dev.installed  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: .venv/dev.installed  ## Start a real Kafka on localhost:9092
	@$(BIN)/python -m tests.servers.kafka

docs: .venv/dev.installed  ## Write the reference pages from the declarations
	$(BIN)/python -m tools.reference

site: .site/venv/installed  ## Build the manual as a site with search, and check its links
	@.site/venv/bin/python -m tools.site
	@echo "To read it at localhost:8000: $(PYTHON) -m http.server --bind 127.0.0.1 --directory .site/html"

bench: .venv/dev.installed  ## Race Kafka Streams on a real broker (needs a JDK, Maven and npm; ARGS=--help lists the others)
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/dev.installed  ## Break workers, brokers and connections, and check every record
	$(BIN)/python -m tests.chaos $(ARGS)

test-deploy: .venv/dev.installed  ## Test the image, the chart and the monitoring on real servers
	$(BIN)/pytest tests/deploy

test-studio: .venv/dev.installed  ## Drive the studio in a real browser (needs Chromium)
	$(BIN)/pytest tests/studio/browser $(ARGS)

lock:  ## Lock the versions that pyproject.toml allows (needs uv)
	$(LOCK) pyproject.toml -o requirements/runtime.txt
	$(LOCK) --group build -c requirements/runtime.txt -o requirements/build.txt
	$(LOCK) --extra all pyproject.toml -c requirements/runtime.txt -o requirements/image.txt
	$(LOCK) --group dev --extra all --extra names pyproject.toml -c requirements/image.txt -c requirements/build.txt -o requirements/dev.txt
	$(LOCK) --group site -o requirements/site.txt

.venv/dependencies.installed: requirements/runtime.txt requirements/build.txt
	@echo "Installing Tailrace into .venv"
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --require-hashes -r requirements/runtime.txt
	@$(INSTALL) --require-hashes --no-compile -r requirements/build.txt
	@touch $@

# Whatever compiles comes after this, so the demo never replaces compiled modules that are current.
.venv/uncompiled.installed: .venv/dependencies.installed pyproject.toml
	@TAILRACE_COMPILE=never $(INSTALL_TAILRACE)
	@touch $@

.venv/runtime.installed: .venv/uncompiled.installed $(wildcard tools/build/*.*) $(COMPILED)
	@echo "Compiling the code that every record passes through, which takes a minute or two"
	@$(INSTALL_TAILRACE)
	@$(BIN)/python -m compileall -q worker
	@touch $@

.venv/tools.installed: .venv/dependencies.installed requirements/dev.txt | .venv/uncompiled.installed
	@echo "Installing the test tools into .venv"
	@$(INSTALL) --require-hashes -r requirements/dev.txt
	@touch $@

.venv/dev.installed: .venv/tools.installed .venv/runtime.installed
	@touch $@

.site/venv/installed: requirements/site.txt
	@$(PYTHON) -m venv .site/venv
	@.site/venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --require-hashes -r $<
	@touch $@

.PHONY: spark-diff spark-server

spark-diff: .venv/dev.installed .spark/venv/installed  ## Compare expressions with Spark's answers (needs Java 17; ARGS=--help)
	$(BIN)/python -m tools.spark $(ARGS)

spark-server: .spark/venv/installed  ## Keep one Spark running for many runs of spark-diff
	.spark/venv/bin/python tools/spark/server.py .spark/socket

.spark/venv/installed:
	$(PYTHON) -m venv .spark/venv
	.spark/venv/bin/python -m pip install --quiet --disable-pip-version-check pyspark==4.3.0
	@touch $@
