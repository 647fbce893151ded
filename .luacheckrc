std = "lua54"
max_line_length = 120
include_files = { "lua/**/*.lua", "examples/**/*.lua", "tests/**/*.lua" }
files["tests/spec"] = { std = "+busted" }
files["tests/robust"] = { read_globals = { "faults" } }
-- Declarations of functions written in C: their arguments and tables go unused.
files["lua/tessera/types"] = { unused = false }
