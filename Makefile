BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

# Debian keeps OpenBLAS's OpenMP build in a folder of its own, beside builds that are unsafe to
# call from our threads.
OPENBLAS_DIR ?= $(wildcard /usr/lib/$(shell $(CC) -print-multiarch)/openblas-openmp)
BLAS_LIBS ?= $(foreach dir,$(OPENBLAS_DIR),-L$(dir) -Wl,-rpath,$(dir)) -lopenblas
LUA_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags lua5.4)
LUA_LIBS ?= $(shell $(PKG_CONFIG) --libs lua5.4)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
TS_CPPFLAGS := -D_GNU_SOURCE -Isrc -I. $(LUA_CFLAGS) $(CPPFLAGS)
TS_CFLAGS := -std=c11 -fopenmp -fno-math-errno $(WARNINGS) $(CFLAGS)
CORE_LIBS := $(BLAS_LIBS) -lnlopt -lcsv -ldl -lm

FRONT_SOURCES := $(wildcard src/bind/*.c src/cli/*.c)
CORE_SOURCES := $(filter-out $(FRONT_SOURCES),$(wildcard src/*/*.c))
FRONT_OBJECTS := $(FRONT_SOURCES:%.c=$(BUILD)/obj/%.o)
CORE_OBJECTS := $(CORE_SOURCES:%.c=$(BUILD)/obj/%.o)

.PHONY: all clean
all: $(BUILD)/bin/tessera

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/lib/libtessera.a: $(CORE_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/bin/tessera: $(FRONT_OBJECTS) $(BUILD)/lib/libtessera.a
	@mkdir -p $(@D)
	$(CC) $(TS_CFLAGS) $(LDFLAGS) $^ $(LUA_LIBS) $(CORE_LIBS) -o $@

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
