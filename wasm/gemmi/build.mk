# gemmi as a module of its own: no threads and no JavaScript glue, so it starts in milliseconds. It is shipped as
# text inside a JavaScript module, which Node, browsers and bundlers all load alike.
GEMMI_BINARY := dist/crystal/gemmi-binary.js
PRODUCTS += $(GEMMI_BINARY)
GEMMI_OBJECTS := $(patsubst wasm/gemmi/%.cpp,build/gemmi/%.o,$(wildcard wasm/gemmi/*.cpp))

build/gemmi/module.o build/gemmi/models.o: $(wildcard wasm/gemmi/*.hpp)

build/gemmi/%.o: wasm/gemmi/%.cpp wasm/gemmi/build.mk
	@mkdir -p $(@D)
	NODE_PATH=/usr/share/nodejs $(call provide,emcc) -std=c++17 -Oz -DNDEBUG -DUSE_STD_SNPRINTF -Wall -Wextra \
	  -isystem $(call provide,gemmi)/include -isystem $(call provide,gemmi) -isystem $(call provide,pegtl)/include \
	  -isystem wasm/gemmi -c $< -o $@

build/gemmi.wasm: $(GEMMI_OBJECTS)
	NODE_PATH=/usr/share/nodejs $(call provide,emcc) -Os $^ -o $@ -lc++ -lc++abi \
	  --no-entry -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -sALLOW_MEMORY_GROWTH -sASSERTIONS=0 \
	  -Wl,--strip-all,--wrap=__cxa_throw,--wrap=__cxa_allocate_exception

$(GEMMI_BINARY): build/gemmi.wasm
	@mkdir -p $(@D)
	@node -p "'export default \"' + fs.readFileSync('$<', 'base64') + '\";'" >$@
