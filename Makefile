# Every target sets up .venv by itself. `make help` lists them.
BIN := .venv/bin
UV := .tools/bin/uv
# Editors, mypy and import-linter need the four folders under their import names, so links lay them out here.
SOURCE := .venv/source
FACE_MODELS := .tools/mediapipe-0.10.21-cp312-cp312-manylinux_2_28_x86_64.whl
PYTHON ?= python3

# A path reaches the shell through the environment, as typed, so it may hold spaces, quotes or dollars.
# Only variables given on make's command line count: names like MODEL and OUT are common in environments.
PATHS := VIDEOS TRAIN MODEL OUT ITEMS AUDIO GRAMMAR CLIPS FROM
given = $(and $(filter command line,$(origin $1)),$(value $1))
typed = $(if $(filter ~/%,$(firstword $(value $1))),$(HOME)$(subst <~,,<$(value $1)),$(value $1))
unexport $(PATHS)
MAKEOVERRIDES :=
$(foreach name,$(PATHS),$(eval export visemic_$(name) = $$(call typed,$(name))))
option = $(if $(call given,$2),$1="$$visemic_$2")
argument = $(if $(call given,$1),-- "$$visemic_$1")
required = $(if $(call given,$1),$(call argument,$1),$(error give a folder: make $@ $1=dir))
output = $(if $(call given,OUT),--output="$$visemic_OUT",--output=$1)
force = $(if $(filter-out 0 no,$(call given,FORCE)),--force)

.PHONY: help setup pipeline features table3 acoustic-tables bench test lint

help:
	@echo 'make pipeline [VIDEOS=dir] [TRAIN=dir] [MODEL=file] [FROM=video|audio|both] [GRAMMAR=file] [OUT=dir]'
	@echo 'make features VIDEOS=dir [MODEL=file] [OUT=dir]'
	@echo 'make table3 [VIDEOS=dir] [TRAIN=dir] [ITEMS=file] [CLIPS=file] [OUT=dir]'
	@echo 'make acoustic-tables [AUDIO=dir] [CLIPS=file] [OUT=dir]'
	@echo 'make bench [VIDEOS=dir] [CLIPS=file] [OUT=dir]'
	@echo 'make setup, make test, make lint'
	@echo 'FORCE=1 replaces files that visemic did not write, or that were edited'

setup: .venv/installed

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv

# Only its two face models are used, so any platform's wheel serves. Later releases lack them.
$(FACE_MODELS): | $(UV)
	.tools/bin/pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
		--python-version 3.12 --platform manylinux_2_28_x86_64 --dest $(@D) mediapipe==0.10.21

# uv finds the Python that .python-version names, or fetches it.
.venv/installed: requirements.txt pyproject.toml .python-version $(FACE_MODELS) | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --no-deps -r requirements.txt -e .
	rm -rf $(SOURCE) && mkdir -p $(SOURCE)/visemic
	cd $(SOURCE)/visemic && ln -s ../../../pipeline/[a-z]* ../../../pipeline/__*.py ../../../data ../../../stages ../../../models .
	(cd $(SOURCE) && pwd) > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/visemic-source.pth"
	$(BIN)/python -m visemic.warm_up $(FACE_MODELS)
	touch $@

pipeline: setup
	@$(BIN)/visemic pipeline $(call output,out) $(force) $(call option,--train,TRAIN) $(call option,--model,MODEL) \
		$(call option,--from,FROM) $(call option,--grammar,GRAMMAR) $(call argument,VIDEOS)

features: setup
	@$(BIN)/visemic export --stage normalised $(call output,out/features) $(force) $(call option,--model,MODEL) \
		$(call required,VIDEOS)

table3: setup
	@$(BIN)/visemic reproduce table3 $(call output,out) $(force) $(call option,--train,TRAIN) \
		$(call option,--items,ITEMS) $(call option,--test-clips,CLIPS) $(call argument,VIDEOS)

acoustic-tables: setup
	@$(BIN)/visemic reproduce acoustic-tables $(call output,out) $(force) $(call option,--test,CLIPS) $(call argument,AUDIO)

bench: setup
	@$(BIN)/visemic reproduce bench $(call output,out) $(force) $(call option,--clips,CLIPS) $(call argument,VIDEOS)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=$(SOURCE) $(BIN)/mypy -p visemic
	$(BIN)/lint-imports --no-cache
