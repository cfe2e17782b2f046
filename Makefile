# Every target installs what it needs: system packages first, then .venv.

export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)
PIP := .venv/bin/pip --disable-pip-version-check install --quiet
TORCH := torch==2.13.0+cpu
CPU_INDEX := https://download.pytorch.org/whl/cpu
PYTEST := .venv/bin/pytest -q -n 2 --dist loadgroup --durations 10

.PHONY: demo test test-long test-tools lint calibrate calibrate-history bench bench-history check-install system-demo system-test

demo: .venv/.runtime
	.venv/bin/drcompile demo

test: lint | test-tools
	$(PYTEST) -m "not long"

test-long: | test-tools
	$(PYTEST) -m long

test-tools: | system-test
	tools/install/install-schema.sh
	tools/install/install-act.sh || [ -z "$$DRCOMPILE_REQUIRE_TOOLS" ]

lint: .venv/.dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# The long measurements. `make calibrate RESUME=1` keeps the cases that are done.
calibrate: .venv/.runtime
	$(if $(RESUME),,rm -rf build/calibration)
	.venv/bin/python -m tools.calibration build/calibration $(PARTS)

calibrate-history: .venv/.runtime
	$(if $(RESUME),,rm -rf build/history)
	.venv/bin/python -m tools.calibration.history build/history

bench: .venv/.dev
	tools/install/install-schema.sh
	.venv/bin/python -m tools.speed $(PARTS)

bench-history: | system-test
	.venv/bin/python -m tools.speed.history_scale

check-install: .venv/.runtime
	tools/install/check-install.sh

system-test: .venv/.dev
system-demo system-test: system-%:
	@tools/install/install-system.sh $*

# PyPI's torch brings gigabytes of CUDA. Take the CPU build from pip's own sources if they have it.
.venv/.runtime: pyproject.toml | system-demo
	[ -x .venv/bin/pip ] || "$$(tools/install/find-python.sh)" -m venv .venv
	$(PIP) $(TORCH) 2>/dev/null || $(PIP) $(TORCH) --index-url $(CPU_INDEX)
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.runtime
	$(PIP) --editable '.[dev]'
	touch $@
