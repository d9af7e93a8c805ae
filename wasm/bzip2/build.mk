# libbzip2's decoder, shipped like gemmi as text inside a JavaScript module.
BZIP2_BINARY := dist/io/bzip2-binary.js
PRODUCTS += $(BZIP2_BINARY)

build/bzip2.wasm: wasm/bzip2/module.cpp wasm/bzip2/build.mk
	@mkdir -p $(@D) && echo "emcc -o $@"
	@source=$(call provide,bzip2) && $(EMCC) -Os -w -DBZ_NO_STDIO -I$$source $< $$source/bzlib.c $$source/decompress.c $$source/huffman.c \
	  $$source/crctable.c $$source/randtable.c -o $@ --no-entry -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -sASSERTIONS=0

$(BZIP2_BINARY): build/bzip2.wasm
	$(wasm_as_text)
