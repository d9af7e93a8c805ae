# The Python package. `make` writes its typed functions from the schemas; `make wheel` packs it with the JavaScript.
PYTHON_TOOLS = $(eval PYTHON_TOOLS := $(call provide,python-tools))$(PYTHON_TOOLS)
IN_PYTHON = cd bindings/python && $(PYTHON_TOOLS)

PRODUCTS += bindings/python/isobit/commands.py
bindings/python/isobit/commands.py: $(MODULES) $(wildcard tools/python-*.js)
	@node tools/python-bindings.js $(@D)

.PHONY: wheel test-python lint-python format-python
wheel: all
	+@$(PYTHON_TOOLS)/python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir build/wheel ./bindings/python
	@ls build/wheel/*.whl

test-python: all
	$(IN_PYTHON)/python -m pytest --quiet

lint-python: bindings/python/isobit/commands.py
	$(IN_PYTHON)/ruff check --quiet
	$(IN_PYTHON)/ruff format --check --quiet
	$(IN_PYTHON)/mypy --cache-dir ../../build/mypy

format-python:
	$(IN_PYTHON)/ruff check --quiet --fix-only
	$(IN_PYTHON)/ruff format --quiet
