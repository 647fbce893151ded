local ts = require("tessera")
local random_program = require("random_program")
local support = require("kernel_support")

local random = math.random

local function eighths() return random(-127, 127) / 8 end
local DRAWS = {
  { "f64", eighths }, { "f32", eighths }, { "f16", eighths }, { "bf16", eighths },
  { "i64", function() return random(3) == 1 and random(0) or random(-9, 9) end },
  { "i32", function() return random(3) == 1 and random(-(1 << 31), (1 << 31) - 1) or random(-9, 9) end },
  { "u8", function() return random(0, 255) end },
  { "bool", function() return random(2) == 1 end },
}

-- Runs a program on data drawn from the seed, and returns all that it made, as lists by name.
local function run(program, seed)
  math.randomseed(seed)
  local m, n = program.rank == 1 and random(30, 150) or random(5, 20), random(5, 9)
  local shape, input, out = { m, program.rank == 2 and n or nil }, {}, {}
  for _, draw in ipairs(DRAWS) do
    input[draw[1]] = ts.fromfunction(shape, draw[2], { dtype = draw[1] })
  end
  local dtypes = { int = "i64", float = "f64", bool = "bool", trace = "i64", loose = "f64", narrow = program.narrow }
  for name, dtype in pairs(dtypes) do
    out[name] = support.zeros(dtype, shape)
  end
  local record = { size = random(9), list = { 1, random(0) }, inner = { rate = eighths() }, flag = seed % 4 < 2 }
  local range, kernel = assert(load(program.source, "=program"))(input, out, m, n, random(-9, 9), eighths(), record)
  local launch = program.reduces and ts.parallel_reduce or ts.parallel_for
  local made = { result = { launch(range, kernel, random(-99, 99), eighths()) } }
  for name, array in pairs(out) do
    made[name] = array:reshape(m * (shape[2] or 1)):totable()
  end
  return made
end

local function compare(program, seed)
  local expected = support.on_device("interpreter", run, program, seed)
  local actual = support.on_device(support.compiled, run, program, seed)
  for name, values in pairs(expected) do
    for k, value in ipairs(values) do
      if not support.close(value, actual[name][k], name == "loose" and 1e-11 or nil) then
        error(("%s[%d] is %s, not %s"):format(name, k, actual[name][k], value), 0)
      end
    end
  end
end

-- Each program runs on two sets of data, the second time from code that is already compiled.
local function check_programs(first, last)
  local failed, report = {}, nil
  for seed = first, last do
    local program = random_program(seed)
    local ok, message = pcall(function()
      compare(program, 4 * seed + seed % 2 * 2)
      compare(program, 4 * seed + seed % 2 * 2 + 1)
    end)
    if not ok then
      failed[#failed + 1] = ("seed %d: %s"):format(seed, message)
      if not report or #program.source < #report.source then report = { seed = seed, source = program.source } end
    end
  end
  if report then
    error(("%s\nThe shortest is seed %d:\n%s"):format(table.concat(failed, "\n"), report.seed, report.source), 0)
  end
end

describe("a random program", function()
  it("gives what the interpreter gives", function() check_programs(1, support.compiled == "cpu" and 60 or 15) end)
  it("does so in many more cases #slow", function() check_programs(61, support.compiled == "cpu" and 1060 or 100) end)
end)
