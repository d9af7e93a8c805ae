# gemmi as a module of its own: no threads and no JavaScript glue, so it starts in milliseconds. It is shipped as
# text inside a JavaScript module.
GEMMI_BINARY := dist/crystal/gemmi-binary.js
PRODUCTS += $(GEMMI_BINARY)
GEMMI_OBJECTS := $(patsubst wasm/gemmi/%.cpp,build/gemmi/%.o,$(wildcard wasm/gemmi/*.cpp))

build/gemmi/module.o build/gemmi/models.o: $(wildcard wasm/gemmi/*.hpp)

# This one holds a kernel's arithmetic, so it is compiled as the kernels are.
build/gemmi/amplitudes.o: GEMMI_FLAGS = $(KERNEL_FLAGS) -msimd128
build/gemmi/amplitudes.o: wasm/gemmi/exchange.hpp kernels/crystal/french_wilson.hpp $(wildcard kernels/core/math*.hpp)
GEMMI_FLAGS := -std=c++17 -Oz -Wall -Wextra

build/gemmi/%.o: wasm/gemmi/%.cpp wasm/gemmi/build.mk
	@mkdir -p $(@D) && echo "emcc $<"
	@$(EMCC) $(GEMMI_FLAGS) -DNDEBUG -DUSE_STD_SNPRINTF \
	  -isystem $(call provide,gemmi)/include -isystem $(call provide,gemmi) -isystem $(call provide,pegtl)/include \
	  -isystem wasm/gemmi -c $< -o $@

build/gemmi.wasm: $(GEMMI_OBJECTS)
	@$(EMCC) -Os $^ -o $@ -lc++ -lc++abi \
	  --no-entry -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -sALLOW_MEMORY_GROWTH -sASSERTIONS=0 \
	  -Wl,--strip-debug,--wrap=__cxa_throw,--wrap=__cxa_allocate_exception

$(GEMMI_BINARY): build/gemmi.wasm
	$(wasm_as_text)
