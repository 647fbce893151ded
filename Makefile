# This checkout's own settings, which git ignores.
DEPS :=
-include config.mk
ifdef DEPS
include packaging/deps.mk
endif

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

# Debian keeps OpenBLAS's OpenMP build in a folder of its own, beside builds that are unsafe to
# call from our threads.
OPENBLAS_DIR ?= $(wildcard /usr/lib/$(shell $(CC) -print-multiarch 2>/dev/null)/openblas-openmp)
BLAS_LIBS ?= $(foreach dir,$(OPENBLAS_DIR),-L$(dir) -Wl,-rpath,$(dir)) -lopenblas
LUA_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags lua5.4 2>/dev/null)
LUA_LIBS ?= $(shell $(PKG_CONFIG) --libs lua5.4 2>/dev/null)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
TS_CPPFLAGS := -D_GNU_SOURCE -Isrc -I. -Iinclude $(LUA_CFLAGS) $(CPPFLAGS)
TS_CFLAGS := -std=c11 -fopenmp -fno-math-errno $(WARNINGS) $(CFLAGS)
# OpenBLAS is loaded on first use, so only its run path is linked in.
CORE_LIBS := $(filter-out -lopenblas,$(BLAS_LIBS)) -lnlopt -lcsv -lxxhash -ldl -lm

FRONT_SOURCES := $(wildcard src/bind/*.c src/cli/*.c)
CORE_SOURCES := $(filter-out $(FRONT_SOURCES),$(wildcard src/*/*.c))
C_LIBRARY_OBJECT := $(BUILD)/obj/src/bind/c_library.o $(BUILD)/obj/src/bind/c_solver.o
FRONT_OBJECTS := $(filter-out $(C_LIBRARY_OBJECT),$(FRONT_SOURCES:%.c=$(BUILD)/obj/%.o))
GENERATED_OBJECTS := $(BUILD)/gen/lua_sources.o
CORE_OBJECTS := $(CORE_SOURCES:%.c=$(BUILD)/obj/%.o)

.PHONY: all clean
all: $(BUILD)/bin/tessera

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/lib/libtessera.a: $(CORE_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

# The module's Lua half goes into the binary. The folders are listed so that a removal is noticed.
LUA_FOLDERS := $(shell find lua/tessera -name types -prune -o -type d -print)
LUA_SOURCES := $(sort $(wildcard $(LUA_FOLDERS:=/*.lua)))

$(BUILD)/gen/lua_sources.c: $(LUA_SOURCES) $(LUA_FOLDERS)
	@mkdir -p $(@D)
	@{ echo '#include "bind/modules.h"'; echo 'const ts_lua_source ts_lua_sources[] = {'; \
	for file in $(LUA_SOURCES); do \
		module=$$(echo "$$file" | sed 's|^lua/||; s|\.lua$$||; s|/init$$||; s|/|.|g'); \
		echo "{\"$$module\", (const unsigned char[]){"; \
		od -An -v -tu1 "$$file" | sed 's/[0-9][0-9]*/&,/g'; \
		echo "0}, $$(wc -c < "$$file")},"; \
	done; echo '{0}};'; } > $@.tmp && mv $@.tmp $@

$(BUILD)/gen/lua_sources.o: $(BUILD)/gen/lua_sources.c src/bind/modules.h | $(BUILD)/dependencies-found
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) -c $< -o $@

$(BUILD)/bin/tessera: $(FRONT_OBJECTS) $(GENERATED_OBJECTS) $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CFLAGS) $(LDFLAGS) $^ $(LUA_LIBS) $(CORE_LIBS) -o $@

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)

include src/comm/flags.mk
include kernels/flags.mk packaging/install.mk packaging/gpu.mk tests/vendor/vendor.mk tests/robust/robust.mk

# Dependencies. A target that installs them builds in a sub-make, which sees the new packages.
SETUP = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' LUA_CFLAGS='$(LUA_CFLAGS)' \
	BLAS_LIBS='$(BLAS_LIBS)' DEPS='$(DEPS)' scripts/setup
MAKEFLAGS += --no-print-directory

$(FRONT_OBJECTS) $(C_LIBRARY_OBJECT) $(CORE_OBJECTS): | $(BUILD)/dependencies-found
$(BUILD)/dependencies-found: third_party/apt-build.txt
	@$(SETUP) --check build
	@mkdir -p $(@D) && touch $@

# Set only on the command line, so that a stray variable in the environment narrows no check.
SPEC :=
CHECKS :=
ARGS :=
VARIANTS :=
JOBS := 1

.PHONY: setup setup-user demo test test-full run-tests lint run-lint format bench peers
export TESSERA_BIN := $(abspath $(BUILD)/bin/tessera)

setup:
	@$(SETUP) build

setup-user:
	@$(SETUP) --user build

demo:
	@$(SETUP) build
	@$(MAKE) all
	$(BUILD)/bin/tessera examples/wind.lua pictures=$(BUILD)

SELECTED := $(sort $(wildcard tests/c/*$(SPEC)* tests/spec/*$(SPEC)*))
C_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter tests/c/test_%.c,$(SELECTED)))
SPECS := $(filter tests/spec/%_spec.lua,$(SELECTED))

$(BUILD)/tests/c/%: tests/c/%.c $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) $(LDFLAGS) -MMD -MP $< $(BUILD)/lib/libtessera.a \
		$(CORE_LIBS) -o $@
-include $(wildcard $(BUILD)/tests/c/*.d)

USUAL_VARIANTS := plain device evict cuda hip ranks2 ranks3
FULL_VARIANTS := plain all+device evict ranks1 ranks2 ranks3 ranks4 ranks6 mpich2 mpich3 ranks2+device \
	device+cuda evict+cuda hip

test test-full:
	@$(SETUP) build test
	@SLOW=$(if $(filter test-full,$@),1,0) $(MAKE) -s run-tests \
		VARIANTS='$(or $(VARIANTS),$(if $(filter test-full,$@),$(FULL_VARIANTS),$(USUAL_VARIANTS)))'

run-tests: $(if $(SPECS),all) $(if $(filter %/install_spec.lua,$(SPECS)),libraries) $(C_TESTS)
	@TESSERA_CACHE='$(abspath $(BUILD)/cache)' VARIANTS='$(VARIANTS)' JOBS='$(JOBS)' \
		tests/run $(C_TESTS) $(SPECS)

C_FILES = $(sort $(shell find $(wildcard src kernels tests include examples packaging) -name '*.[ch]' -o -name '*.inc'))

lint:
	@$(SETUP) build lint bench
	@$(MAKE) run-lint

run-lint:
	@C_FILES='$(filter-out $(UNBUILDABLE),$(C_FILES))' \
		TIDY_FLAGS='$(TS_CPPFLAGS) $(VENDOR_CPPFLAGS) $(subst \,,$(MPI_CPPFLAGS)) -DTESSERA_VERSION="" -std=c11 -fopenmp' \
		scripts/lint $(CHECKS)

format:
	@$(SETUP) lint
	@clang-format -i $(C_FILES)

# The peer is built twice: on the system's OpenBLAS and, with micromamba, on a current one.
BASELINE := $(abspath $(BUILD)/peers/baseline)
BASELINES = $(BASELINE) $(if $(shell command -v micromamba),$(BASELINE)-conda)
LINK_BASELINE = mkdir -p $(@D) && $(CC) -D_GNU_SOURCE $(CPPFLAGS) $(TS_CFLAGS) $(LDFLAGS) $< -o $@

KERNEL_PEER := $(abspath $(BUILD)/peers/kernels)
PEAK := $(abspath $(BUILD)/peers/peak)

LINALG_PEER := $(abspath $(BUILD)/peers/linalg)$(if $(shell command -v micromamba),-conda)
DECOMPOSITIONS_PEER := $(subst peers/linalg,peers/decompositions,$(LINALG_PEER))
LAPACK_PEERS := $(abspath $(BUILD)/peers/linalg $(BUILD)/peers/decompositions)

$(LAPACK_PEERS): $(abspath $(BUILD))/peers/%: tests/bench/peers/%.c
	$(LINK_BASELINE) $(BLAS_LIBS) -ldl -lm

$(LAPACK_PEERS:=-conda): $(abspath $(BUILD))/peers/%-conda: tests/bench/peers/%.c \
		third_party/conda-forge.txt
	prefix=$$(scripts/conda-prefix libopenblas) && \
		$(LINK_BASELINE) "$$prefix/lib/libopenblas.so.0" -Wl,-rpath,"$$prefix/lib" -ldl -lm

peers: $(BASELINE) $(KERNEL_PEER) $(PEAK)

$(KERNEL_PEER) $(PEAK): $(abspath $(BUILD))/peers/%: tests/bench/peers/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(CPPFLAGS) $(TS_CFLAGS) -O3 -march=native -ffp-contract=fast \
		-fno-trapping-math $(LDFLAGS) $< -o $@ -lm

# OpenBLAS comes before GSL, which would otherwise supply its own slow CBLAS.
$(BASELINE): tests/bench/peers/baseline.c
	$(LINK_BASELINE) $(BLAS_LIBS) -lgsl -lnlopt -lm

$(BASELINE)-conda: tests/bench/peers/baseline.c third_party/conda-forge.txt
	prefix=$$(scripts/conda-prefix libopenblas) && \
		$(LINK_BASELINE) "$$prefix/lib/libopenblas.so.0" -Wl,-rpath,"$$prefix/lib" -lgsl -lnlopt -lm

TASKS_PEER := $(BUILD)/peers/tasks

peers: $(TASKS_PEER)

$(TASKS_PEER): tests/bench/peers/tasks.c $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) $(LDFLAGS) $^ $(CORE_LIBS) -o $@

include tests/bench/ranks.mk

# A Python with NumPy and Numba.
TESSERA_PYTHON ?= $(if $(shell command -v micromamba),$$(scripts/conda-prefix numba)/bin/python,python3)

bench:
	@$(SETUP) build bench
	@$(MAKE) all $(TASKS_PEER) $(RANK_PROGRAMS) $(BASELINES) $(LINALG_PEER) $(DECOMPOSITIONS_PEER) \
		$(KERNEL_PEER) $(PEAK)
	python="$(TESSERA_PYTHON)" && env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
		TESSERA_PYTHON="$$python" TESSERA_BASELINES='$(BASELINES)' \
		TESSERA_LINALG_PEER='$(LINALG_PEER)' TESSERA_DECOMPOSITIONS_PEER='$(DECOMPOSITIONS_PEER)' \
		TESSERA_KERNEL_PEER='$(KERNEL_PEER)' TESSERA_CACHE='$(abspath $(BUILD)/cache)' \
		TESSERA_SCALAPACKS='$(SCALAPACKS)' TESSERA_BUILD='$(BUILD)' \
		$(BUILD)/bin/tessera tests/bench/run.lua $(ARGS)

.PHONY: validate
validate:
	@$(SETUP) build test
	@$(MAKE) all
	@TESSERA_CACHE='$(abspath $(BUILD)/cache)' TEST_TIMEOUT=3600 tests/run $(wildcard tests/validate/*.lua)

.PHONY: reference
reference: all
	$(BUILD)/bin/tessera -e 'io.write(require("tessera.help").reference())' > docs/reference.md
