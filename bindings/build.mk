# The shared-memory addon. It is optional: without it, bulk data go through the socket.
SIDECAR_DIR ?= build/sidecar
package_folder = $(shell node -p "path.dirname(require.resolve('$(1)/package.json'))" 2>/dev/null)

addon: $(SIDECAR_DIR)/shared-memory.node

# Only a checkout has a lock file, and packages to install.
$(SIDECAR_DIR)/shared-memory.node: bindings/shared_memory.cpp | $(if $(wildcard package-lock.json),node_modules/.package-lock.json)
	@mkdir -p $(@D) && echo "$(CXX) $<"
	@$(CXX) -std=c++20 -O1 -Wall -Wextra -shared -fPIC -fvisibility=hidden -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS \
	  -isystem "$(call package_folder,node-addon-api)" -isystem "$(call package_folder,node-api-headers)/include" $< -o $@ || \
	  echo "isobit: the shared-memory addon was not built, so transfers will be slower"
