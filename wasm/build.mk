# The engines as one WebAssembly module with SIMD and shared memory. It has no Emscripten loader:
# ts/runtime/wasm instantiates it, in Node and in browsers alike.
WASM_UNITS := $(KERNEL_UNITS) $(call units_of,$(shell find wasm -name '*.cpp' ! -path 'wasm/gemmi/*' ! -path 'wasm/bzip2/*' ! -path 'wasm/instruments/*'))
WASM_OBJECTS := $(patsubst %,build/wasm/%.o,$(WASM_UNITS) $(DISPATCHER_SOURCES))
WASM_FLAGS := -msimd128 -matomics -mbulk-memory -mnontrapping-fptoint -msign-ext -fwasm-exceptions
MSGPACK_HEADERS = $(eval MSGPACK_HEADERS := $(call provide,msgpack))$(MSGPACK_HEADERS)

WASM_COMPILE = $(EMCC) $(KERNEL_FLAGS) -O3 $(WASM_FLAGS) -Iwasm -isystem $(MSGPACK_HEADERS) -MMD -MP

build/wasm/%/unit.o: $$(call sources_in,$$*) wasm/build.mk | $(HEADERS)
	@mkdir -p $(@D) && echo "emcc $*"
	@$(WASM_COMPILE) $(call as_one_unit,$*) -o $@

build/wasm/%.cpp.o: %.cpp wasm/build.mk | $(HEADERS)
	@mkdir -p $(@D) && echo "emcc $<"
	@$(WASM_COMPILE) -c $< -o $@

# Linking at -O0 skips Binaryen, which gains nothing measurable and takes longer than all else in a rebuild.
dist/runtime/wasm/isobit.wasm: $(WASM_OBJECTS) wasm/stack.s
	@mkdir -p $(@D) && echo "emcc -o $@"
	@$(EMCC) -O0 -Wno-unused-command-line-argument $(WASM_FLAGS) $^ -o $@ --no-entry -sDEFAULT_TO_CXX -sSTANDALONE_WASM -sWASM_BIGINT -sASSERTIONS=0 \
	  -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=16MB \
	  -sMAXIMUM_MEMORY=4GB -sTOTAL_STACK=1MB --profiling-funcs -Wl,--import-memory,--shared-memory,--no-check-features \
	  -sALLOW_TABLE_GROWTH -Wl,--export-table

PRODUCTS += dist/runtime/wasm/isobit.wasm
-include $(WASM_OBJECTS:.o=.d)
