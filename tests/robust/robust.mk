# The checks of robustness; docs/development.md describes them.
.PHONY: test-asan test-tsan soak check-netcdf
wrap = $(1:%=-Wl,--wrap=%)

# A copy of the command in which scripts can make allocations and writes fail.
FAULTY := $(BUILD)/bin/tessera-faulty

$(FAULTY): $(BUILD)/obj/tests/robust/faults.o $(FRONT_OBJECTS) $(GENERATED_OBJECTS) $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CFLAGS) $(LDFLAGS) $(call wrap,malloc calloc realloc strdup posix_memalign luaL_newstate) \
		$^ $(LUA_LIBS) $(CORE_LIBS) -o $@

run-tests: $(if $(filter tests/spec/robust_%,$(wildcard tests/spec/*$(SPEC)*)),$(FAULTY))

# The vector instruction sets take minutes to compile with a sanitizer. They have the same text as
# the baseline set, which is checked in their place.
ASAN_OBJECTS := $(filter-out %avx2.o %avx512.o %vnni.o,$(FRONT_OBJECTS) $(C_LIBRARY_OBJECT) $(CORE_OBJECTS))

# The engine, and what its tasks share.
TSAN_OBJECTS := $(filter-out $(KERNEL_OBJECT)%,$(filter $(BUILD)/obj/src/task/% $(BUILD)/obj/src/tile/% \
	$(BUILD)/obj/src/linalg/% $(BUILD)/obj/src/base/%,$(CORE_OBJECTS)))
SCHEDULES := $(BUILD)/obj/tests/robust/schedules.o

ifeq ($(SANITIZE),address)
$(ASAN_OBJECTS) $(BUILD)/obj/tests/robust/faults.o: TS_CFLAGS += -g1 -Wno-error -fsanitize=address,undefined \
	$(if $(filter %baseline.o,$@),-O0,-O1)
override LDFLAGS += -fsanitize=address,undefined
export CASE_SECONDS ?= $(if $(TESSERA_KERNELS),60,15)
export SANITIZER_LIBRARY := $(shell $(CC) -print-file-name=libasan.so)
export GOMP_SPINCOUNT ?= 2000
export ASAN_OPTIONS ?= allocator_may_return_null=1:detect_leaks=0
export UBSAN_OPTIONS ?= halt_on_error=1:print_stacktrace=1
else ifeq ($(SANITIZE),thread)
$(TSAN_OBJECTS): TS_CFLAGS += -O0 -g1 -fsanitize=thread
$(BUILD)/lib/libtessera.a: $(SCHEDULES)
override LDFLAGS += -fsanitize=thread $(call wrap,pthread_mutex_lock pthread_mutex_unlock GOMP_parallel GOMP_barrier)
export OMP_NUM_THREADS := 4
export TSAN_OPTIONS ?= halt_on_error=1:allocator_may_return_null=1:ignore_noninstrumented_modules=1
endif

ASAN_MAKE = TEST_TIMEOUT=3600 $(MAKE) BUILD=$(BUILD)/asan SANITIZE=address

# The checked baseline kernels are too slow for the slow specs, and get the quick ones.
test-asan:
	@$(ASAN_MAKE) test-full
	@TESSERA_KERNELS=baseline $(ASAN_MAKE) test VARIANTS=plain

test-tsan:
	@for name in $(or $(SPEC),test_graph.c tasks_ cholesky_ linalg_ decompositions_); do \
		TEST_TIMEOUT=3600 $(MAKE) test BUILD=$(BUILD)/tsan SANITIZE=thread SPEC=$$name VARIANTS=plain || exit; done

soak: all
	TESSERA_CACHE='$(abspath $(BUILD)/cache)' $(BUILD)/bin/tessera --quiet tests/robust/soak.lua $(ARGS)

check-netcdf:
	@$(SETUP) build test
	@$(MAKE) all
	prefix=$$(scripts/pypi-prefix netCDF4) && $(BUILD)/bin/tessera tests/robust/netcdf_files.lua \
		"$$prefix/bin/python" /usr/share/ferret-vis /usr/share/ncarg
