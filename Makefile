PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
TORCH := torch==2.16.0
BIN := .venv/bin
INSTALLED := .venv/.installed

# On Linux, the usual torch brings gigabytes of CUDA libraries. So uv first tries the build that
# suits the machine, from PyTorch's own index. If that is out of reach, pip takes the usual one.
install = $(1)/bin/pip install --quiet uv \
	&& { $(1)/bin/uv pip install --python $(1) --torch-backend auto $(2) \
	|| $(1)/bin/pip install --no-compile $(2); }

.PHONY: setup demo test lint types unit wheel

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(call install,.venv,--editable '.[dev]' $(TORCH))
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

# RecBole and RecTools need NumPy 1 and an older Python, so each gets an environment of its own.
# A failed install leaves no folder behind.
PEER_PYTHON ?= python3.11
.venv-rectools: PACKAGES = 'rectools[torch]==0.19.0' seq2pat==2.0.0 'pyarrow<21'
.venv-recbole: PACKAGES = recbole==1.2.1 'numpy<2' 'pandas<3' 'setuptools<81'
.venv-rectools .venv-recbole:
	$(PEER_PYTHON) -m venv $@ && $(call install,$@,$(PACKAGES) $(TORCH)) || { rm -rf $@; exit 1; }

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
