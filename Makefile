PYTHON ?= python3
TORCH := torch==2.13.0
BIN := .venv/bin
INSTALLED := .venv/.installed

# On Linux, pip's usual torch brings gigabytes of CUDA libraries and cannot start without them. So
# a machine with no GPU gets the CPU build: from pip's own sources if they have it, or else through
# uv, which knows where PyTorch publishes it. `TORCH_BUILD=usual` or `=cpu` overrides the choice.
TORCH_BUILD ?= $(shell [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1 && echo cpu)
ifeq ($(TORCH_BUILD),cpu)
install_torch = { $(1)/bin/pip install --no-compile $(TORCH)+cpu 2>/dev/null \
	|| { $(1)/bin/pip install uv \
	&& $(1)/bin/uv pip install --python $(1) --no-deps --torch-backend cpu $(TORCH); }; }
else
install_torch = $(1)/bin/pip install $(TORCH)
endif

.PHONY: setup demo test lint types unit wheel

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(call install_torch,.venv)
	$(BIN)/pip install --no-compile --editable '.[dev]' $(TORCH)
	touch $@

demo: setup
	$(BIN)/dr4sr run demo --preset quick

test: lint unit types wheel

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: setup
	$(BIN)/mypy

unit: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile

wheel: setup
	.ci/check-wheel

.PHONY: docs
docs: setup
	$(BIN)/python docs/make_reference.py

# Runs the tests, or those in TESTS, with each dependency at the oldest release that pyproject.toml
# allows. Not part of CI.
MINIMUMS = $(subst >=,==,$(shell sed -n '/^dependencies/,/^dev /p' pyproject.toml \
	| grep -oE '[A-Za-z][A-Za-z0-9_-]*>=[0-9.]+'))
.venv-minimums/.installed: TORCH = $(filter torch==%,$(MINIMUMS))
.venv-minimums/.installed: pyproject.toml
	[ -x $(@D)/bin/pip ] || $(PYTHON) -m venv $(@D)
	$(call install_torch,$(@D))
	$(@D)/bin/pip install --no-compile --editable '.[dev]' $(MINIMUMS)
	touch $@

.PHONY: minimums
minimums: .venv-minimums/.installed
	OMP_NUM_THREADS=1 .venv-minimums/bin/pytest $(TESTS)

# RecBole and RecTools need old libraries, so each gets an environment of its own. Torch goes in
# first, or they would bring their own choice of it. A failed install leaves no folder behind.
.venv-rectools: PACKAGES = 'rectools[torch]==0.19.0' seq2pat==2.0.0 'pyarrow<21'
.venv-recbole: PACKAGES = recbole==1.2.1 'numpy<2' 'pandas<3' 'setuptools<81'
.venv-rectools .venv-recbole:
	$(PYTHON) -m venv $@ && $(call install_torch,$@) \
		&& $@/bin/pip install $(PACKAGES) || { rm -r $@; exit 1; }

# Trains on the exports in the real RecBole and RecTools. Not part of CI.
.PHONY: interop
interop: .venv-recbole .venv-rectools
	OMP_NUM_THREADS=1 .venv/bin/python benchmarks/interop/run.py

# These want an otherwise idle machine. Each takes 5 to 10 minutes on two cores.
.PHONY: bench verdict-cost race features growth
bench: setup .venv-rectools
	$(BIN)/python benchmarks/speed/run.py

verdict-cost: setup
	$(BIN)/python benchmarks/speed/verdict.py

race: setup .venv-rectools
	$(BIN)/python benchmarks/speed/race.py

features: setup
	$(BIN)/python benchmarks/speed/features.py

growth: setup
	$(BIN)/python benchmarks/speed/growth.py

# It installs nothing, so it runs without a network, in .venv or else in PYTHON's own environment.
.PHONY: gpu-check
gpu-check:
	PYTHONPATH=$(CURDIR):$$PYTHONPATH $(firstword $(wildcard $(BIN)/python) $(PYTHON)) benchmarks/gpu_check.py
