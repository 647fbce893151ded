-- The shortest useful script, timed from outside. peers/first_result.py is the same.
local ts = require("tessera")

local x, y = ts.ones(1000), ts.ones(1000)
ts.parallel_for(#x, function(i) y[i] = y[i] + 2.5 * x[i] end)
print(y:sum())
