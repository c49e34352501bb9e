PROFILE ?= quick
PYTHON ?= python3
ifdef DATA
export STG_DATA := $(DATA)
endif

# An activated conda environment is used as it is, unless it is `base`. Otherwise .venv is made.
ENV := $(if $(filter-out base,$(CONDA_DEFAULT_ENV)),$(CONDA_PREFIX),$(CURDIR)/.venv)
BIN := "$(ENV)"/bin
export PATH := $(ENV)/bin:$(PATH)

# Users' text travels in the environment, so neither make nor the shell expands it.
unexport SET
export STG_SET := $(value SET)

.PHONY: reproduce notebook lab data test test-slow bench lint setup

reproduce: setup
	@$(BIN)/stg reproduce --profile "$(PROFILE)" --sets "$$STG_SET"

notebook: setup
	@$(BIN)/stg notebook "$(NAME)" --profile "$(PROFILE)" --sets "$$STG_SET"

lab: setup
	$(BIN)/jupyter lab notebooks/explore.ipynb --ServerApp.root_dir=.

data: setup
	@$(BIN)/stg data

test: setup
	$(BIN)/pytest -q -m "not slow"

test-slow: setup
	$(BIN)/pytest -q -m slow

bench: setup
	$(BIN)/python -m benchmarks $(CASES)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@test -x $(BIN)/python || $(PYTHON) -m venv "$(ENV)"
	@cat requirements.txt pyproject.toml | cmp -s - "$(ENV)/.stg-installed" || { \
		echo "Installing the tested versions into $(ENV)" && \
		$(BIN)/python -m pip install -q -r requirements.txt -e . && \
		cat requirements.txt pyproject.toml > "$(ENV)/.stg-installed"; }
