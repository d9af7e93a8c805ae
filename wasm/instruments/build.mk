# The C and C++ that a McStas instrument is compiled with on the user's machine, shipped as text inside a JavaScript module.
INSTRUMENT_SUPPORT := dist/neutrons/compiled/support.js
PRODUCTS += $(INSTRUMENT_SUPPORT)

$(INSTRUMENT_SUPPORT): tools/instrument-support.js $(wildcard wasm/instruments/* sidecar/programs/* kernels/core/*.hpp)
	@mkdir -p $(@D) && node $< >$@
