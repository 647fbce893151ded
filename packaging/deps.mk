# Dependencies in the folder DEPS, which scripts/setup fills for a user without root.
DEPS_LIBRARIES := $(DEPS)/lib $(DEPS)/debian/lib
override CPPFLAGS += -isystem $(DEPS)/include -isystem $(DEPS)/debian/usr/include
override LDFLAGS += $(foreach dir,$(DEPS_LIBRARIES),-L$(dir) -Wl,-rpath,$(dir))
ifneq ($(wildcard $(DEPS)/include/cblas.h),)
OPENBLAS_DIR ?=
LUA_CFLAGS ?=
LUA_LIBS ?= -llua
endif

# Its programs come last: they stand in only for those that the system lacks.
export PATH := $(PATH):$(DEPS)/bin
export LUA_PATH_5_4 := $(DEPS)/debian/usr/share/lua/5.4/?.lua;$(DEPS)/debian/usr/share/lua/5.4/?/init.lua;;
export LUA_CPATH_5_4 := $(DEPS)/debian/lib/lua/5.4/?.so;;
