BIN := .venv/bin

.PHONY: lint
# mypy and import-linter need the four folders under their import names.
lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@rm -rf build/lint && mkdir -p build/lint/visemic
	@ln -s "$$PWD"/pipeline/* "$$PWD"/data "$$PWD"/stages "$$PWD"/models build/lint/visemic/
	MYPYPATH=build/lint $(BIN)/mypy -p visemic
