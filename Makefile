# One build for everything. Tools and third-party sources go to a cache outside the checkout (tools/provide.sh).
MAKEFLAGS += --no-builtin-rules -j$(shell getconf _NPROCESSORS_ONLN)
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

# $(call provide,NAME): the path of a tool, installed when a recipe first needs it.
provide = $(or $(shell tools/provide.sh $(1)),$(error could not provide $(1)))
BIN := node_modules/.bin
CCACHE := $(shell command -v ccache)
EMCC = $(eval EMCC := $(if $(CCACHE),EM_COMPILER_WRAPPER=$(CCACHE)) NODE_PATH=/usr/share/nodejs $(call provide,emcc))$(EMCC)

# The headers that a checkout writes and the package ships: FFTW's part of the transforms, and the engines' calls.
GENERATED := dist/kernels
CODELETS := $(GENERATED)/fftw/fftw-codelets.hpp
ENGINE_CALLS := $(GENERATED)/calls/written
HEADERS := $(CODELETS) $(ENGINE_CALLS)

KERNEL_INCLUDES := -Ikernels -I$(GENERATED) -isystem $(dir $(CODELETS))
# What keeps the bits equal: no contraction into fused multiply-adds, and no fast-math.
KERNEL_FLAGS := -std=c++20 -O2 -ffp-contract=off -fno-math-errno -fno-strict-aliasing -Wall -Wextra $(KERNEL_INCLUDES)
KERNEL_SOURCES := $(shell find kernels -name '*.cpp' | sort)
# These launch nothing, so the host's compiler builds them for CUDA too.
DISPATCHER_SOURCES := kernels/core/dispatcher.cpp kernels/core/engine.cpp

# The sources of a folder are compiled as one unit, as the standard headers cost more than most of them. So two files of a
# folder cannot both have a private name.
.SECONDEXPANSION:
sources_in = $(filter-out $(DISPATCHER_SOURCES),$(sort $(wildcard $(1)/*.cpp $(1)/*.cu)))
as_one_unit = $(addprefix -include ,$(wordlist 2,99,$(call sources_in,$(1)))) -c $(firstword $(call sources_in,$(1)))
units_of = $(addsuffix unit,$(sort $(dir $(1))))
KERNEL_UNITS := $(call units_of,$(KERNEL_SOURCES))

TS_SOURCES := $(shell find ts -name '*.ts' ! -name '*.d.ts')
CXX_FILES = $(shell find kernels wasm sidecar bindings -name '*.[ch]pp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh' 2>/dev/null)

# A recipe that makes its first prerequisite a JavaScript module, which Node, browsers and bundlers all load alike.
wasm_as_text = @mkdir -p $(@D) && node -p "'export default \"' + fs.readFileSync('$<', 'base64') + '\";'" >$@

# Each part adds its files to PRODUCTS, and what only the tests need to TEST_NEEDS.
PRODUCTS := build/ts.stamp
TEST_NEEDS :=
include $(wildcard */build.mk wasm/*/build.mk) $(wildcard bindings/*/build.mk)

.PHONY: all test lint format clean
all: $(PRODUCTS)

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

build/ts.stamp: $(TS_SOURCES) node_modules/.package-lock.json
	@$(BIN)/esbuild $(TS_SOURCES) --outbase=ts --outdir=dist --target=es2022 --log-level=warning
	@mkdir -p build && touch $@

test: all $(TEST_NEEDS)
	$(BIN)/vitest run

LINTERS := lint-types lint-code lint-layers lint-format
.PHONY: $(LINTERS)
lint: $(LINTERS)
$(LINTERS): node_modules/.package-lock.json

lint-types:
	$(BIN)/tsc

lint-code:
	$(BIN)/eslint --cache --cache-location build/eslint.cache .

lint-layers:
	$(BIN)/depcruise --config tools/layers.js ts
	@awk -f tools/kernel-layers.awk $(filter kernels/%,$(CXX_FILES))

lint-format:
	$(BIN)/prettier --cache --log-level warn --check .
	@$(call provide,clang-format) --dry-run --Werror $(CXX_FILES) </dev/null

format: node_modules/.package-lock.json
	$(BIN)/prettier --cache --log-level warn --write .
	@$(call provide,clang-format) -i $(CXX_FILES) </dev/null

clean:
	rm -rf build dist

# The first run builds everything; the frames are simulated anew each time.
.PHONY: demo bench
demo: all
	@rm -rf build/demo
	node dist/cli/isobit.cjs simulate sweep --out build/demo/sweep
	node dist/cli/isobit.cjs process build/demo/sweep/images --out build/demo/processed
	@echo "The report is build/demo/processed/report.html"

# `make bench JOBS="process cubes:card"` runs some areas, or some of their jobs.
bench: all
	@node bench/run.js $(JOBS)
