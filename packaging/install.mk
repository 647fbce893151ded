# The shared libraries, and the ways to install. They link the same objects as the command.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define TS_VERSION "\(.*\)"/\1/p' src/*/*.h)

# Until version 1, each minor version has an interface of its own.
SONAME := libtessera.so.$(basename $(VERSION))
C_LIBRARY := $(BUILD)/lib/$(SONAME)
LUA_MODULE := $(BUILD)/lib/lua/5.4/tessera.so
SHARED_INPUTS := $(filter $(BUILD)/obj/src/bind/%,$(FRONT_OBJECTS)) $(GENERATED_OBJECTS) \
	$(BUILD)/lib/libtessera.a

# $(call link_shared,EXPORTS). The library is never unloaded, since OpenMP's idle threads outlive
# the dlclose in lua_close.
link_shared = mkdir -p $(@D) && echo '{ global: $(1); local: *; };' > $@.map && \
	$(CC) $(TS_CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,--version-script=$@.map $^ -o $@

$(C_LIBRARY_OBJECT): TS_CPPFLAGS += -DTESSERA_VERSION=\"$(VERSION)\"
$(C_LIBRARY_OBJECT): $(shell grep -l '^.define TS_VERSION' src/*/*.h)

$(C_LIBRARY): $(C_LIBRARY_OBJECT) $(SHARED_INPUTS)
	$(call link_shared,tessera_*) -Wl,-z,defs,-soname,$(SONAME) $(LUA_LIBS) $(CORE_LIBS)

# The interpreter that loads it supplies Lua.
$(LUA_MODULE): $(SHARED_INPUTS)
	$(call link_shared,luaopen_tessera) $(CORE_LIBS)

$(BUILD)/tests/c/test_library $(BUILD)/tests/c/test_library_solver: \
		$(BUILD)/tests/c/%: tests/c/%.c tests/c/check.h $(C_LIBRARY)
	@mkdir -p $(@D)
	$(CC) -Iinclude -std=c11 $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< $(C_LIBRARY) \
		-Wl,-rpath,'$$ORIGIN/../../lib' -lm -o $@

.PHONY: module libraries install uninstall dist
module: $(LUA_MODULE)
libraries: $(C_LIBRARY) $(LUA_MODULE)

# Some shells leave the tilde of PREFIX=~/x to us.
install uninstall: export TARGET = $(DESTDIR)$(if $(filter ~%,$(PREFIX)),$(subst ~/,$(HOME)/,$(PREFIX)),$(PREFIX))

install:
	@$(SETUP) build
	@$(MAKE) -s all libraries
	@scripts/install "$$TARGET" $(BUILD) $(VERSION)

uninstall:
	@scripts/install --remove "$$TARGET"

dist:
	@$(SETUP) build test dist
	@$(MAKE) -s all libraries gpu-programs
	@CC='$(CC)' scripts/dist $(BUILD) $(VERSION)
