# `make demo` and `make test` set up what they need. Example: make test PYTHON=python3.12 VENV=/tmp/v
PYTHON ?= python3
VENV ?= .venv

# A stamp is written last, so an install that failed or was interrupted is done again.
INSTALLED := $(VENV)/.installed
INSTALLED_FOR_TESTS := $(VENV)/.installed-for-tests
PACKAGING := setup.cfg pyproject.toml $(wildcard build_support/*.py build_support/added/*.py)
PIP := "$(VENV)/bin/python" -m pip

.PHONY: demo test lint
.NOTPARALLEL:

demo: $(INSTALLED)
	"$(VENV)/bin/pystruct-distro" demo

test: $(INSTALLED_FOR_TESTS)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1 \
		"$(VENV)/bin/python" -m pytest -n 2 $(PYTEST_ARGS)

lint: $(INSTALLED_FOR_TESTS)
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

$(INSTALLED): $(PACKAGING)
	$(call install,.)
	@touch "$@"

$(INSTALLED_FOR_TESTS): $(PACKAGING)
	$(call install,.[test])
	@touch "$(INSTALLED)" "$@"

define install
	@$(PIP) --version >/dev/null 2>&1 || { \
		$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or later is needed: name one, as in make demo PYTHON=python3.12")' \
		&& echo "Making the virtual environment $(VENV)" && $(PYTHON) -m venv "$(VENV)"; }
	$(PIP) install --editable "$(1)"
endef
