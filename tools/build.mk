.PHONY: digests conformance memcheck

# After a deliberate change to an engine or its cases. AREAS="images merging" limits it to those.
digests: all
	@node tools/write-digests.js $(AREAS)

# On a GPU host: every engine's cases on every backend, compared byte for byte.
conformance: all native sidecar
	node dist/cli/main.js selftest --backend native
	node dist/cli/main.js selftest --backend cuda

memcheck: all sidecar
	tools/memcheck.sh selftest --backend cuda

.PHONY: browser package
TEST_NEEDS += browser
browser: dist/browser/index.html

# The static page and the library, as one flat folder that any host can serve.
dist/browser/index.html: ts/page/index.html $(TS_SOURCES) $(shell find kernels wasm -type f) | all
	@rm -rf $(@D)
	@$(BIN)/esbuild isobit=dist/index.js page=dist/page/page.js job=dist/page/job.js \
	  browser-worker=dist/runtime/wasm/browser-worker.js --bundle --splitting --format=esm --platform=browser \
	  --target=es2022 --minify-whitespace --outdir=$(@D) --log-level=warning
	@cp dist/runtime/wasm/isobit.wasm $< $(@D)

# Everything that `npm pack` ships. npm runs this when it packs, and when it installs from git.
package: all browser build/types.stamp

build/types.stamp: $(TS_SOURCES) | all
	@$(BIN)/tsc --noCheck --incremental false --tsBuildInfoFile null && touch $@

# npm hands its own flags down to the `npm ci` of a build that it started.
export npm_config_global := false
export npm_config_dry_run := false
export npm_config_include := dev
