local help = require("tessera.help")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local topics = help.topics()

-- Runs each example with only `ts` set, and prints the methods of the object that it is about.
local RUNNER = [[
local function methods(object)
  local index = debug.getmetatable(object).__index
  return type(index) == "table" and index or select(2, debug.getupvalue(index, 1))
end
local report = assert(io.open("methods", "w"))
for name, topic in pairs(require("tessera.help").topics()) do
  local owner = name:match("^[^.]*")
  local env = setmetatable({ ts = ts }, { __index = _G })
  local object = assert(load(topic.example .. "\nreturn " .. owner, "=" .. name, "t", env))()
  for method, value in pairs(owner ~= "ts" and methods(object) or {}) do
    if type(value) == "function" and not method:find("^__") then report:write(owner, ".", method, "\n") end
  end
end
report:close()]]

local function public_names(module, prefix, names)
  for key, value in pairs(module) do
    if type(value) == "table" then
      public_names(value, prefix .. key .. ".", names)
    else
      names[prefix .. key] = true
    end
  end
  return names
end

local function missing(names, from)
  local absent = {}
  for name in pairs(names) do
    if not from[name] then absent[#absent + 1] = name end
  end
  table.sort(absent)
  return absent
end

describe("help", function()
  teardown(scratch.remove)

  it(
    "is what docs/reference.md says (else run `make reference`)",
    function() assert.is_true(scratch.read("docs/reference.md") == help.reference()) end
  )

  it("has a working example for every public name and method, and for nothing else", function()
    if not pcall(ts.fft, { 1 }) then return pending("needs FFTW") end
    local code, _, err = shell.run(("cd %s && %s -e %s"):format(scratch.path(""), shell.tessera, shell.quote(RUNNER)))
    assert.equal(0, code, err)
    local names = public_names(ts, "ts.", {})
    for name in io.lines(scratch.path("methods")) do
      names[name] = true
    end
    assert.same({}, missing(names, topics))
    assert.same({}, missing(topics, names))
  end)

  it("uses each name in its example, and points to a page that exists", function()
    for name, topic in pairs(topics) do
      assert.matches("[.:]" .. name:match("[^.]*$") .. "%f[^%w_]", topic.example)
      assert(io.open("docs/" .. topic.section.page)):close()
    end
  end)

  it("finds a name in full, by its end, or through the kind of a variable", function()
    assert.matches("^ts.geo.model%(options%).*Example:.*geostatistics.md", help.text("ts.geo.model", 80))
    assert.matches("^fit:predict", help.text("fit:predict(", 80))
    assert.matches("fit:predict%(targets.*model:predict%(params", help.text("predict", 80))
    assert.matches("^model:predict", help.text("m.predict", 80, "model"))
    assert.matches("ts.geo.score", help.text("ts.geo", 80), 1, true)
    assert.matches("^Members:\n  ts.plot.box", help.text("ts.plot", 80))
    assert.matches("cholesky.solve", help.text("F", 80, "Cholesky factorization"), 1, true)
    assert.equal("No help on 'ts.zeroes'; did you mean 'ts.zeros'?", help.text("ts.zeroes", 80))
  end)

  it("lists every name within the width", function()
    local overview = help.text("", 60)
    for name in pairs(topics) do
      assert.matches(name, overview, 1, true)
    end
    assert.is_nil(overview:find(("[^\n]"):rep(61)))
  end)
end)
