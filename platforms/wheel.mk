# A wheel for other people's Linux, and the check of the hosted workflow. Both take their tools from conda-forge.

ACTIONLINT := build/actionlint/bin/actionlint

.PHONY: wheel test-wheel lint-workflow

wheel:
	@scripts/install-packages build
	scripts/make-wheel build/manylinux "$(PACKAGES)"

test-wheel: wheel demo-files
	@scripts/install-requirements $(VENV) module test
	WHEELS="$(PACKAGES)" $(PYTHON) -m pytest tests/packaging/manylinux_suite.py $(ARGS)

lint-workflow: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml

$(ACTIONLINT):
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/actionlint" --channel conda-forge actionlint=1.7.12

test-all: test-wheel lint-workflow
