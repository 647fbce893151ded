# The programs that tests/bench/ranks.lua runs.
SCALAPACK := $(abspath $(BUILD)/peers/scalapack)
SCALAPACKS = $(SCALAPACK) $(if $(shell command -v micromamba),$(SCALAPACK)-conda)
SCALAPACK_LIBS ?= -lscalapack-openmpi
GRAPH_WALK := $(BUILD)/peers/graph_walk
RANK_PROGRAMS = $(SCALAPACKS) $(GRAPH_WALK) $(BUILD)/tests/c/test_graph_ranks

peers: $(SCALAPACK) $(GRAPH_WALK)

# OpenBLAS comes first, so that ScaLAPACK's calls reach this copy and no other.
$(SCALAPACK): tests/bench/peers/scalapack.c
	$(LINK_BASELINE) $(BLAS_LIBS) $(SCALAPACK_LIBS) -lm

$(SCALAPACK)-conda: tests/bench/peers/scalapack.c third_party/conda-forge.txt
	prefix=$$(scripts/conda-prefix libopenblas) && $(LINK_BASELINE) "$$prefix/lib/libopenblas.so.0" \
		-Wl,-rpath,"$$prefix/lib",--allow-shlib-undefined $(SCALAPACK_LIBS) -lm

$(GRAPH_WALK): WRAPPED := rank rank_count send probe submit courier_poll courier_retire
$(GRAPH_WALK): tests/bench/graph_walk.c $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) $(LDFLAGS) $^ $(CORE_LIBS) -o $@ \
		$(WRAPPED:%=-Wl,--wrap=ts_%)
