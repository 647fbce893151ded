-- For `luarocks --lua-version 5.4 make`, run in this folder after `scripts/setup`.
rockspec_format = "3.0"
package = "tessera"
version = "dev-1"
source = { url = "file://." }
description = {
  summary = "Scientific computing in Lua, on a parallel C runtime",
  detailed = "Arrays, data frames, mixed-precision linear algebra, geostatistics and compiled parallel kernels.",
  license = "BSD-3-Clause",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }
build = {
  type = "make",
  build_target = "module",
  build_variables = { CFLAGS = "$(CFLAGS)", LUA_CFLAGS = "-I$(LUA_INCDIR)" },
  install_pass = false,
  install = { lib = { tessera = "build/lib/lua/5.4/tessera.so" } },
}
