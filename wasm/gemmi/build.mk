# gemmi as a module of its own: no threads and no JavaScript glue, so it starts in milliseconds. It is shipped as
# text inside a JavaScript module, which Node, browsers and bundlers all load alike.
GEMMI_BINARY := dist/diffraction/crystal/gemmi-binary.js
PRODUCTS += $(GEMMI_BINARY)

build/gemmi.wasm: $(wildcard wasm/gemmi/*.[ch]pp) wasm/gemmi/build.mk
	@mkdir -p $(@D)
	NODE_PATH=/usr/share/nodejs $(call provide,emcc) -std=c++17 -Oz -DNDEBUG -DUSE_STD_SNPRINTF -Wall -Wextra \
	  -isystem $(call provide,gemmi)/include $(filter %.cpp,$^) -o $@ \
	  --no-entry -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -sALLOW_MEMORY_GROWTH -Wl,--wrap=__cxa_throw,--wrap=__cxa_allocate_exception

$(GEMMI_BINARY): build/gemmi.wasm
	@mkdir -p $(@D)
	@node -p "'export default \"' + fs.readFileSync('$<', 'base64') + '\";'" >$@
