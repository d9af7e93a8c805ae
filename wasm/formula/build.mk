# The source that surrounds every compiled program, shipped as text inside a JavaScript module.
FORMULA_LIBRARIES := dist/formula/libraries.js
PRODUCTS += $(FORMULA_LIBRARIES)

$(FORMULA_LIBRARIES): tools/formula-libraries.js $(wildcard wasm/formula/*.as sidecar/programs/* kernels/core/*.hpp kernels/formula/*.hpp)
	@mkdir -p $(@D) && node $< >$@

PRODUCTS += dist/formula/asc.js
dist/formula/asc.js: tools/bundle-assemblyscript.js node_modules/.package-lock.json
	@node $< $@
