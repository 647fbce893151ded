# One set of objects serves the command and the shared libraries.
TS_CFLAGS += -fPIC -fno-semantic-interposition
$(FRONT_OBJECTS) $(C_LIBRARY_OBJECT) $(CORE_OBJECTS) $(GENERATED_OBJECTS): kernels/flags.mk \
	$(wildcard config.mk)

# The kernels are compiled once for each instruction set, and chosen at run time.
KERNEL_OBJECT := $(BUILD)/obj/src/tile/kernels_
$(KERNEL_OBJECT)%.o: TS_CFLAGS += -O3 -ffp-contract=fast -fno-trapping-math -fno-strict-aliasing
# These are unrolled by hand, and take minutes to compile if the compiler does more.
$(KERNEL_OBJECT)dense_%.o: TS_CFLAGS += -O2 -g1

SPARSE_OBJECT := $(BUILD)/obj/src/sparse/kernels_
$(SPARSE_OBJECT)%.o: TS_CFLAGS += -O3 -ffp-contract=fast -fno-trapping-math -fno-strict-aliasing

# So are the arrays' loops, but with no fused products: a sum has the same bits on every CPU.
LOOP_OBJECT := $(BUILD)/obj/src/parallel/loops_
$(LOOP_OBJECT)%.o: TS_CFLAGS += -ffp-contract=off -fno-trapping-math -fpeel-loops

# Conversions that branch can then share vectors.
$(BUILD)/obj/src/array/convert.o $(BUILD)/obj/src/bind/sparse.o: TS_CFLAGS += -fno-trapping-math

PASS_OBJECT := $(BUILD)/obj/src/krylov/passes_
$(PASS_OBJECT)%.o: TS_CFLAGS += -g1 -ffp-contract=fast -fno-trapping-math -fno-strict-aliasing

ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
AVX512_FLAGS := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512
$(KERNEL_OBJECT)avx2.o $(LOOP_OBJECT)avx2.o: TS_CFLAGS += -mavx2 -mfma
$(KERNEL_OBJECT)avx512.o $(LOOP_OBJECT)avx512.o: TS_CFLAGS += $(AVX512_FLAGS)
$(SPARSE_OBJECT)avx2.o: TS_CFLAGS += -mavx2 -mfma
$(SPARSE_OBJECT)avx512.o: TS_CFLAGS += $(AVX512_FLAGS)
$(KERNEL_OBJECT)dense_avx2.o: TS_CFLAGS += -mavx2 -mfma
$(KERNEL_OBJECT)dense_avx512.o: TS_CFLAGS += $(AVX512_FLAGS)
$(KERNEL_OBJECT)avx512_vnni.o: TS_CFLAGS += $(AVX512_FLAGS) -mavx512vnni
$(KERNEL_OBJECT)reflect_avx2.o: TS_CFLAGS += -mavx2 -mfma
$(KERNEL_OBJECT)reflect_avx512.o: TS_CFLAGS += $(AVX512_FLAGS)
$(PASS_OBJECT)avx2.o: TS_CFLAGS += -mavx2 -mfma -mf16c
$(PASS_OBJECT)avx512.o: TS_CFLAGS += $(AVX512_FLAGS)
endif

# An object depends on the files that it embeds as text.
EMBEDDED := $(shell grep -H '^TS_EMBED' src/*/*.c | sed 's/\.c:[^"]*"/.o:/; s/".*//')
$(foreach pair,$(EMBEDDED),$(eval $(BUILD)/obj/$(pair)))
