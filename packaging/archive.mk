# The checks that run from this archive, on generated data. See share/tessera/docs/devices.md.
SPEC :=
ARGS :=

.PHONY: test test-gpu bench-gpu
test:
	@share/tessera/run-specs $(SPEC)

test-gpu:
	@VARIANTS='device+gpu evict+gpu' JOBS=4 share/tessera/run-specs $(SPEC)

bench-gpu:
	@cd share/tessera && TESSERA_BIN=../../bin/tessera TESSERA_GPU_PEER=../../libexec/gpu \
		../../bin/tessera --device $(or $(GPU),auto) tests/bench/gpu.lua $(ARGS)
