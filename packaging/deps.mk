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

# Busted is among the unpacked packages or the system's, and conda-forge's Lua looks in neither.
lua_paths = $(subst $() ,,$(foreach root,$(DEPS)/debian/usr /usr,$(addprefix $(root)/,$(1:=;))))
LUA_C_FOLDER := lib/$(shell uname -m)-linux-gnu/lua/5.4
export LUA_PATH_5_4 := $(call lua_paths,share/lua/5.4/?.lua share/lua/5.4/?/init.lua)$(or $(LUA_PATH_5_4),$(LUA_PATH),;)
export LUA_CPATH_5_4 := $(call lua_paths,$(LUA_C_FOLDER)/?.so)$(or $(LUA_CPATH_5_4),$(LUA_CPATH),;)
