.PHONY: digests conformance memcheck

# After a deliberate change to an engine or its cases. AREAS="images merging" limits it to those.
digests: all
	@node tools/write-digests.js $(AREAS)

# On a GPU host: every engine's cases on every backend, compared byte for byte.
conformance: all native sidecar
	$(BIN)/vitest run test/conformance
	dist/cli/isobit.cjs selftest --backend cuda

memcheck: all sidecar
	tools/memcheck.sh selftest --backend cuda

.PHONY: browser package
TEST_NEEDS += package
browser: dist/browser/index.html

# The tools that bundle packages are among the sources: they decide what is shipped.
BUILD_SOURCES := $(shell find ts kernels wasm sidecar -type f) $(wildcard tools/bundle*.js) tools/package-restraints.js tools/provide.sh Makefile package-lock.json
dist/base/build.js: tools/build-id.js $(BUILD_SOURCES)
	@node $< $@ $(BUILD_SOURCES)

RESTRAINTS := dist/structure/restraints/packaged-library.js
MODULES := build/ts.stamp $(RESTRAINTS) dist/base/build.js dist/crystal/gemmi-binary.js dist/io/bzip2-binary.js dist/formula/libraries.js dist/neutrons/compiled/support.js dist/formula/asc.js dist/io/table/jsroot.js
PRODUCTS += dist/cli/isobit.cjs dist/browser/index.html dist/NOTICES.txt build/schemas.stamp

$(CODELETS): tools/fftw-codelets.js
	@node $< $(call provide,fftw) $@

DECLARATIONS := $(sort $(filter-out ts/conformance/%,$(filter %engines.ts,$(TS_SOURCES))))
$(ENGINE_CALLS): tools/engine-calls.js $(DECLARATIONS) ts/runtime/params.ts | build/ts.stamp
	@node $< $(@D) $(DECLARATIONS) && touch $@
# This makes make look at a header's time only once it has been written.
$(GENERATED)/calls/%.hpp: $(ENGINE_CALLS) ;

dist/NOTICES.txt: tools/notices.js tools/provide.sh
	@node $< $@ $(call provide,gemmi) $(call provide,fftw) $(call provide,pegtl) $(call provide,bzip2) $(call provide,monomers)

$(RESTRAINTS): tools/package-restraints.js
	@node $< $(call provide,monomers) $@

dist/io/table/jsroot.js: tools/bundle-jsroot.js node_modules/.package-lock.json
	@node $< $(call provide,jsroot) $@

build/schemas.stamp: $(MODULES) tools/json-schemas.js
	@node tools/json-schemas.js dist/schemas && touch $@

dist/cli/isobit.cjs: $(MODULES) tools/bundle.js
	@node tools/bundle.js cli && chmod +x $@

PAGE_EXAMPLES := examples/neutrons/spectrometer.instr $(wildcard examples/neutrons/can/*)
dist/page/catalogue.js: tools/page-catalogue.js $(MODULES) $(PAGE_EXAMPLES)
	@node $< $@ $(PAGE_EXAMPLES)

dist/browser/index.html: dist/page/catalogue.js tools/bundle.js dist/runtime/wasm/isobit.wasm dist/NOTICES.txt ts/page/index.html ts/page/page.css
	@node tools/bundle.js browser

# Everything that `npm pack` ships. npm runs this when it packs, and when it installs from git.
package: all build/types.stamp

build/types.stamp: $(TS_SOURCES) | all
	@$(BIN)/tsc --noCheck --incremental false --tsBuildInfoFile null && touch $@

# npm hands its own flags down to the `npm ci` of a build that it started.
export npm_config_global := false
export npm_config_dry_run := false
export npm_config_include := dev
