.PHONY: digests conformance

# After a deliberate change to an engine or its cases. AREAS="images merging" limits it to those.
digests: all
	@node tools/write-digests.js $(AREAS)

# On a GPU host: every engine's cases on every backend, compared byte for byte.
conformance: all native sidecar
	node dist/cli/main.js selftest --backend native
	node dist/cli/main.js selftest --backend cuda
