# Every target sets up .venv first, so a bare clone and Python 3.11 or later are enough.
PYTHON ?= python3
PACKAGES = boards cli hdl model sim
RUN = .venv/bin/python -P -m
READY = .venv/.ready

.PHONY: demo test pytest lint types setup tools

demo: tools
	$(RUN) xnorforge.cli.main demo

test: lint types pytest

# The workers fill the cores, so each keeps to one thread.
pytest: tools
	OMP_NUM_THREADS=1 $(RUN) pytest -n auto --dist worksteal -ra

lint: $(READY)
	$(RUN) ruff check .
	$(RUN) ruff format --check .

# mypy cannot follow setuptools' package-dir, so it is shown the folders under their import names.
types: $(READY)
	mkdir -p .typecheck/xnorforge
	for name in $(PACKAGES); do ln -sfn ../../$$name .typecheck/xnorforge/$$name; done
	cd .typecheck && ../$(RUN) mypy --config-file ../pyproject.toml -p xnorforge

setup: tools

# Without a network this fails, and only what needs the missing program should stop.
tools: $(READY)
	-$(RUN) xnorforge.cli.main tools install

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("xnorforge needs Python 3.11 or later: run make PYTHON=python3.11")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(RUN) pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
