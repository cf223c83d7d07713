.PHONY: demo test test-slow lint setup pin

BIN := .venv/bin
INSTALLED := .venv/installed

demo: $(INSTALLED)
	@$(BIN)/python scripts/demo.py

test: $(INSTALLED)
	@python3 scripts/install_test_tools.py
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -ra -m "not slow"

test-slow: $(INSTALLED)
	@python3 scripts/install_test_tools.py
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -ra -m slow

# mypy names the package after its folder, so it reads the checkout through a link.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .tools/mypy && ln -sfn ../.. .tools/mypy/shelfsight
	cd .tools/mypy && ../../$(BIN)/mypy --config-file ../../pyproject.toml shelfsight
	$(BIN)/lint-imports

setup: $(INSTALLED)

pin:
	python3 scripts/pin.py

$(INSTALLED): requirements.txt pyproject.toml
	@python3 scripts/make_venv.py
	@touch $@
