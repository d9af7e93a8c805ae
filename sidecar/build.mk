# The sidecar (Linux only): `make sidecar` with CUDA, `make native` without, `make sanitize` tests that under ASan and
# UBSan. The first two need no development packages, so they also work in an installed copy.
SIDECAR_DIR ?= build/sidecar
SANITIZED := $(SIDECAR_DIR)/sanitized
NVCC ?= nvcc
# Machine code for the local card (an H100 where there is none), and PTX that any card from sm_75 up can compile.
CUDA_ARCH ?= $(eval CUDA_ARCH := $(or $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/^\([0-9]*\)\.\([0-9]\)$$/\1\2/p'),90))$(CUDA_ARCH)
# A card that is newer than the toolkit has only the PTX.
MACHINE_CODE = $(eval MACHINE_CODE := $(if $(filter sm_$(CUDA_ARCH),$(shell $(NVCC) --list-gpu-code)),-gencode=arch=compute_75$$(COMMA)code=sm_$(CUDA_ARCH)))$(MACHINE_CODE)
COMMA := ,

CUFFT = $(eval CUFFT := $(call provide,cufft))$(CUFFT)
NVRTC = $(eval NVRTC := $(call provide,nvrtc))$(NVRTC)
MSGPACK_HEADERS ?= $(eval MSGPACK_HEADERS := $(call provide,msgpack))$(MSGPACK_HEADERS)

SERVER := sidecar/unit $(DISPATCHER_SOURCES)
NATIVE_PARTS := $(SERVER) $(KERNEL_UNITS) sidecar/native/unit
CUDA_UNITS := $(KERNEL_UNITS) $(call units_of,$(shell find sidecar/cuda -name '*.cu'))
NATIVE_OBJECTS := $(NATIVE_PARTS:%=$(SIDECAR_DIR)/native/%.o)
SANITIZED_OBJECTS := $(NATIVE_PARTS:%=$(SANITIZED)/%.o)
CUDA_OBJECTS := $(SERVER:%=$(SIDECAR_DIR)/native/%.o) $(CUDA_UNITS:%=$(SIDECAR_DIR)/cuda/%.o)

HOST_FLAGS = $(KERNEL_FLAGS) -Wno-subobject-linkage -Isidecar -isystem $(MSGPACK_HEADERS) -pthread -MMD -MP
SANITIZERS := -Og -w -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# CUDA_ARCH=none only checks that the code compiles, which is quicker unoptimised.
CUDA_LEVEL = $(if $(filter none,$(CUDA_ARCH)),-O0 -Xcicc -O0,-O2)
CUDA_FLAGS = -std=c++20 $(CUDA_LEVEL) -fmad=false --extended-lambda --expt-relaxed-constexpr $(KERNEL_INCLUDES) -Isidecar \
  -isystem $(CUFFT)/include -isystem $(NVRTC)/include -Xcompiler=-ffp-contract=off,-fno-math-errno,-fno-strict-aliasing \
  $(MACHINE_CODE) -gencode=arch=compute_75,code=compute_75

.PHONY: sidecar native sanitized sanitize addon FORCE
sidecar: $(SIDECAR_DIR)/isobit-cuda addon
native: $(SIDECAR_DIR)/isobit-native addon

sanitized: $(SANITIZED)/isobit-native addon

sanitize: all sanitized
	@cp $(SIDECAR_DIR)/shared-memory.node $(SANITIZED) && rm -f $(SANITIZED)/log.*
	ISOBIT_SIDECAR_DIR=$(SANITIZED) ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=1024:log_path=$(SANITIZED)/log \
	  $(BIN)/vitest run test/conformance test/runtime/dispatcher test/runtime/sidecar; status=$$?; \
	  ! cat $(SANITIZED)/log.* 2>/dev/null | grep -A12 -E 'ERROR|runtime error' && exit $$status

$(SIDECAR_DIR)/native/%/unit.o: $$(call sources_in,$$*) | $(HEADERS)
	@mkdir -p $(@D) && echo "$(CXX) $*"
	@$(CCACHE) $(CXX) $(HOST_FLAGS) $(call as_one_unit,$*) -o $@

$(SIDECAR_DIR)/native/%.cpp.o: %.cpp | $(HEADERS)
	@mkdir -p $(@D) && echo "$(CXX) $<"
	@$(CCACHE) $(CXX) $(HOST_FLAGS) -c $< -o $@

$(SANITIZED)/%/unit.o: $$(call sources_in,$$*) | $(HEADERS)
	@mkdir -p $(@D) && echo "$(CXX) (sanitized) $*"
	@$(CCACHE) $(CXX) $(HOST_FLAGS) $(SANITIZERS) $(call as_one_unit,$*) -o $@

$(SANITIZED)/%.cpp.o: %.cpp | $(HEADERS)
	@mkdir -p $(@D) && echo "$(CXX) (sanitized) $<"
	@$(CCACHE) $(CXX) $(HOST_FLAGS) $(SANITIZERS) -c $< -o $@

$(SIDECAR_DIR)/cuda/%/unit.o: $$(call sources_in,$$*) $(SIDECAR_DIR)/cuda-arch | $(HEADERS)
	@mkdir -p $(@D) && echo "nvcc $*"
	@$(NVCC) $(CUDA_FLAGS) -MMD -MP -MF $(@:.o=.d) -x cu $(call as_one_unit,$*) -o $@

$(SIDECAR_DIR)/isobit-native: $(NATIVE_OBJECTS) $(SIDECAR_DIR)/build-id.cpp
	@echo "$(CXX) -o $@" && $(CXX) $^ -pthread -o $@

$(SANITIZED)/isobit-native: $(SANITIZED_OBJECTS) $(SIDECAR_DIR)/build-id.cpp
	@echo "$(CXX) -o $@" && $(CXX) $(SANITIZERS) $^ -pthread -o $@

$(SIDECAR_DIR)/isobit-cuda: $(CUDA_OBJECTS) $(SIDECAR_DIR)/build-id.cpp
	@echo "nvcc -o $@"
	@$(NVCC) --no-device-link $^ $(foreach lib,$(addsuffix /lib64,$(CUFFT) $(NVRTC)) $(addsuffix /lib,$(CUFFT) $(NVRTC)),-L$(lib) -Xlinker -rpath=$(lib)) -lcufft -ldl -o $@

# $(call remember,TEXT): writes the target only if its text would change.
remember = @mkdir -p $(@D) && echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@
$(SIDECAR_DIR)/cuda-arch: FORCE
	$(call remember,$(CUDA_ARCH))

# The library accepts only a sidecar built from the same sources, in the same way.
BUILD_ID = $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' package.json)+$(shell find kernels sidecar $(GENERATED)/calls -type f | LC_ALL=C sort | xargs cat | cksum | cut -d' ' -f1)
$(SIDECAR_DIR)/build-id.cpp: FORCE $(ENGINE_CALLS)
	$(call remember,namespace isobit { extern const char BUILD_ID[] = "$(BUILD_ID)"; })
dist/runtime/sidecar/build-id.txt: FORCE $(ENGINE_CALLS)
	$(call remember,$(BUILD_ID))

PRODUCTS += dist/runtime/sidecar/build-id.txt
TEST_NEEDS += $(if $(filter Linux,$(shell uname)),native)
-include $(wildcard $(patsubst %.o,%.d,$(NATIVE_OBJECTS) $(SANITIZED_OBJECTS) $(CUDA_OBJECTS)))
include sidecar/fuzz/build.mk
