PYTHON ?= python3
# More than there are cores, since the tests mostly wait.
PROCESSES ?= 6
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
COMPILED := $(shell cat tools/build/modules.txt)

.PHONY: bench docs chaos test-deploy demo test lint broker lock

demo: .venv/runtime.installed  ## Watch sensor events being anonymized
	@$(BIN)/tailrace demo

test: .venv/dev.installed  ## Run the tests, in parallel processes that share one broker and one registry
	$(BIN)/pytest --numprocesses $(PROCESSES) --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/dev.installed  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: .venv/dev.installed  ## Start a real Kafka on localhost:9092
	@$(BIN)/python -m tests.servers.kafka

docs: .venv/dev.installed  ## Write the reference pages from the declarations
	$(BIN)/python -m tools.reference

bench: .venv/dev.installed  ## Race Kafka Streams on a real broker (needs a JDK, Maven and npm; ARGS=--help lists the others)
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/dev.installed  ## Break workers, brokers and connections, and check every record
	$(BIN)/python -m tests.chaos $(ARGS)

test-deploy: .venv/dev.installed  ## Test the image, the chart and the monitoring on real servers
	$(BIN)/pytest tests/deploy

lock:  ## Lock the versions that pyproject.toml allows (needs uv)
	$(LOCK) pyproject.toml -o requirements/runtime.txt
	$(LOCK) --group build -c requirements/runtime.txt -o requirements/build.txt
	$(LOCK) --extra all pyproject.toml -c requirements/runtime.txt -o requirements/image.txt
	$(LOCK) --group dev --extra all pyproject.toml -c requirements/image.txt -c requirements/build.txt -o requirements/dev.txt

.venv/dependencies.installed: requirements/runtime.txt requirements/build.txt
	@echo "Installing Tailrace into .venv"
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --require-hashes -r requirements/runtime.txt -r requirements/build.txt
	@touch $@

.venv/runtime.installed: .venv/dependencies.installed pyproject.toml $(wildcard tools/build/*.*) $(COMPILED)
	@echo "Compiling the code that every record passes through, which takes a minute or two"
	@$(INSTALL) --no-deps --no-build-isolation --editable .
	@touch $@

.venv/dev.installed: .venv/runtime.installed requirements/dev.txt
	@echo "Installing the test tools into .venv"
	@$(INSTALL) --require-hashes -r requirements/dev.txt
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
