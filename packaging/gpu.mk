# The targets for a machine with a GPU. GPU names its device; the default is the first GPU found.
GPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/c/test_device*.c))
GPU_PEER := $(abspath $(BUILD)/peers/gpu)

$(GPU_PEER): tests/bench/peers/gpu.c $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) $(LDFLAGS) $^ $(CORE_LIBS) -o $@

.PHONY: gpu-programs test-gpu bench-gpu
gpu-programs: $(GPU_TESTS) $(GPU_PEER)
peers: $(GPU_PEER)

test-gpu:
	@$(SETUP) build test
	@$(MAKE) -s run-tests VARIANTS='device+gpu evict+gpu' JOBS=4 TARGETS=

bench-gpu:
	@$(SETUP) build
	@$(MAKE) -s all $(GPU_PEER)
	@TESSERA_GPU_PEER='$(GPU_PEER)' TESSERA_CACHE='$(abspath $(BUILD)/cache)' \
		$(BUILD)/bin/tessera --device $(or $(GPU),auto) tests/bench/gpu.lua $(ARGS)
