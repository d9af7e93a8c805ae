# `make fuzz`: libFuzzer on the dispatcher and the engines, under ASan and UBSan. It needs clang++ with its runtimes.
FUZZ_SECONDS ?= 60
FUZZ_SOURCES := $(KERNEL_SOURCES) sidecar/native/device.cpp sidecar/fuzz/dispatcher_target.cpp
FUZZ_OBJECTS := $(FUZZ_SOURCES:%=build/fuzz/%.o)

build/fuzz/%.o: % | $(HEADERS)
	@mkdir -p $(@D) && echo "clang++ (fuzzer) $<"
	@$(CCACHE) clang++ $(HOST_FLAGS) $(SANITIZERS) -fsanitize=fuzzer-no-link -c $< -o $@

build/fuzz/dispatcher: $(FUZZ_OBJECTS)
	@clang++ $(SANITIZERS) -fsanitize=fuzzer $^ -pthread -o $@

# A valid request may ask for long work, so only crashes count. What found one is left as build/fuzz/crash-*.
.PHONY: fuzz
fuzz: all build/fuzz/dispatcher
	node tools/fuzz-seeds.js build/fuzz/corpus
	cd build/fuzz && ./dispatcher -fork=1 -timeout=5 -ignore_timeouts=1 -ignore_ooms=1 -max_total_time=$(FUZZ_SECONDS) corpus

# The readers written in TypeScript, from a new seed each time. A failure prints the seed for PROPERTY_SEED.
.PHONY: fuzz-readers
fuzz-readers: all
	FUZZ_SECONDS=$(FUZZ_SECONDS) PROPERTY_SEED=$${PROPERTY_SEED:-$$(date +%s)} $(BIN)/vitest run --testTimeout 0 test/damaged-files

-include $(wildcard $(FUZZ_OBJECTS:.o=.d))
