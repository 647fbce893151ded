-- The values of variables at one point of a kernel, and their merging where paths meet.
--
-- A state maps containers (call frames, local tables, closed upvalues) to their contents. States
-- share contents until one of them writes. An edge is a state, and a hole for the statements that
-- carry it to its destination. `fixed` has, by dimension, the one value that tests such as `i == 1`
-- have left to an index of the launch; and by a uniform test's code, that test or its negation,
-- whichever holds here. `path` says how a state is reached, unless it always is: `from` another path,
-- where a `test` `holds` or not; or by any of a list of paths.
local alternatives = require("tessera.kernel.alternatives")
local complex = require("tessera.kernel.complex")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local State = {}
State.__index = State

local DEEPEST_TABLE = 8

function State.new() return setmetatable({ contents = {}, owned = {}, fixed = {} }, State) end

local function copy_of(t)
  local copy = {}
  for key, value in pairs(t) do
    copy[key] = value
  end
  return copy
end

function State:copy()
  self.owned = {}
  return setmetatable({ contents = copy_of(self.contents), owned = {}, fixed = self.fixed, path = self.path }, State)
end

function State:fix(key, value)
  self.fixed = copy_of(self.fixed)
  self.fixed[key] = value
end

function State:get(container, key)
  local contents = self.contents[container]
  return contents and contents[key] or values.NIL
end

---A container's contents, for writing.
function State:open(container)
  if not self.owned[container] then
    self.contents[container], self.owned[container] = copy_of(self.contents[container] or {}), true
  end
  return self.contents[container]
end

function State:set(container, key, value) self:open(container)[key] = value ~= values.NIL and value or nil end

function State:drop(container)
  self.contents[container], self.owned[container] = nil, nil
end

local function precedes(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  return type(a) == "table" and a.serial < b.serial or type(a) ~= "table" and a < b
end

---The keys of some tables, in an order that is the same in every run, as the cache needs.
function State.ordered_keys(...)
  local keys, seen = {}, {}
  for _, t in ipairs({ ... }) do
    for key in pairs(t) do
      keys[#keys + 1] = not seen[key] and key or nil
      seen[key] = true
    end
  end
  table.sort(keys, precedes)
  return keys
end

---A uniform boolean that is false in launches that never come here; nil if there is no such test.
function State:reached(P)
  local reached
  for _, key in ipairs(State.ordered_keys(self.fixed)) do
    local test = type(key) == "string" and self.fixed[key]
    if test then reached = reached and P:compute("boolean", "$1 & $2", reached, test) or test end
  end
  return reached
end

local function map(list, f)
  local mapped = {}
  for i, item in ipairs(list) do
    mapped[i] = f(item, i)
  end
  return mapped
end

local function all(list, test)
  for _, item in ipairs(list) do
    if not test(item) then return false end
  end
  return true
end

local function assign(P, edge, variable, v)
  edge.moves[#edge.moves + 1] = { variable, P:into(edge.hole, scalars.as, P, variable.kind, v) }
end

local function disagreement(list)
  for _, v in ipairs(list) do
    if v.reason then return v.reason end
  end
  local first = values.describe({ kind = list[1].kind, indices = {} })
  for _, v in ipairs(list) do
    local other = values.describe({ kind = v.kind, indices = {} })
    if other ~= first then return ("is %s on one path and %s on another"):format(first, other) end
  end
  return ("is %s, but not the same one on every path"):format(first)
end

local function may_be_nil(v) return v.kind == "nil" or v.may_be_nil end

local function conflict(list)
  local never_nil = all(list, function(v) return not may_be_nil(v) end)
  return { kind = "conflict", reason = disagreement(list), may_be_nil = not never_nil }
end

-- Merges the edges' states into `state`. `fresh` collects the values that it makes.
local Merger = {}
Merger.__index = Merger

function Merger:fields(container, contents, depth, is_live)
  for _, key in ipairs(State.ordered_keys(table.unpack(contents))) do
    local list = map(contents, function(fields) return fields[key] or values.NIL end)
    local agree = all(list, function(v) return values.same(v, list[1]) end)
    self.state:set(container, key, agree and list[1] or is_live(key) and self:value(list, depth) or values.NIL)
  end
end

local function always() return true end

-- Different tables become a copy of whichever came. No name could then see a write through
-- another, so all of them are read-only from here on.
function Merger:tables(list, depth)
  local merged = { kind = "table", serial = self.P:new_name("t"), frozen = true }
  local contents = map(list, function(t, i)
    t.frozen = true
    return self.edges[i].state.contents[t]
  end)
  self.state:open(merged)
  self:fields(merged, contents, depth + 1, always)
  return merged
end

function Merger:optional(list, depth, absent)
  local presents, numbers, zero = {}, {}, values.ZERO
  for i, v in ipairs(list) do
    presents[i], numbers[i] = alternatives.split(v)
    if numbers[i] and numbers[i].kind == "float" and not numbers[i].mixed then zero = values.constant(0.0) end
  end
  return {
    kind = "optional",
    present = self:value(presents, depth),
    value = self:value(map(list, function(_, i) return numbers[i] or zero end), depth),
    absent = absent,
    reason = disagreement(list),
    may_be_nil = absent.kind == "nil",
  }
end

-- A uniform test that holds on the first of two edges and fails on the second.
function Merger:parting_test()
  if #self.edges ~= 2 then return nil end
  local first, second = self.edges[1].state.fixed, self.edges[2].state.fixed
  for _, key in ipairs(State.ordered_keys(first)) do
    if type(key) == "string" and second[key] and not values.same(first[key], second[key]) then return first[key] end
  end
end

function Merger:either(list, depth, options)
  local function position(v, i) return self.P:into(self.edges[i].hole, alternatives.position, self.P, options, v) end
  local positions, test = map(list, position), self:parting_test()
  if test and positions[1].uniform and positions[2].uniform then
    return { kind = "either", options = options, index = scalars.select(self.P, test, positions[1], positions[2]) }
  end
  return { kind = "either", options = options, index = self:value(positions, depth) }
end

function Merger:differing(list, depth)
  local P, first = self.P, list[1]
  local kind, mixed = scalars.common_kind(list)
  if kind then
    local variable = P:variable(kind)
    variable.mixed, variable.edges = mixed, {}
    for i, edge in ipairs(self.edges) do
      assign(P, edge, variable, list[i])
      variable.edges[i] = { path = edge.state.path, value = edge.moves[#edge.moves][2] }
    end
    return variable
  elseif all(list, values.is_numeric) then
    list = map(list, function(v, i) return P:into(self.edges[i].hole, complex.from, P, v) end)
    local function part(name)
      return self:value(map(list, function(v) return v[name] end), depth)
    end
    return { kind = "complex", re = part("re"), im = part("im") }
  elseif depth < DEEPEST_TABLE and all(list, function(v) return v.kind == "table" end) then
    return self:tables(list, depth)
  elseif
    first.kind == "array"
    and all(list, function(v) return v.array == first.array and v.kind == "array" and #v.indices == #first.indices end)
  then
    local indices = map(first.indices, function(_, axis)
      return self:value(map(list, function(v) return v.indices[axis] end), depth)
    end)
    return { kind = "array", array = first.array, indices = indices, name = first.name, read_only = first.read_only }
  end
  local absent, arrays = alternatives.absent_of(list), alternatives.arrays_of(P, list)
  return absent and self:optional(list, depth, absent) or arrays and self:either(list, depth, arrays) or conflict(list)
end

function Merger:value(list, depth)
  if all(list, function(v) return values.same(v, list[1]) or v.kind == "nil" and list[1].kind == "nil" end) then
    return list[1]
  end
  local merged = self:differing(list, depth)
  self.fresh[merged] = true
  return merged
end

local function joined_path(edges)
  local paths = map(edges, function(edge) return edge.state.path or {} end)
  local first, second = paths[1], paths[2]
  if #paths == 2 and first.test and first.test == second.test and first.from == second.from then return first.from end
  return paths
end

---The state after the edges meet, and the set of the values that were made for it. Notes on each
---edge the assignments that it needs. `is_live` says which of `frame`'s registers still matter.
function State.merge(P, edges, frame, is_live)
  local merger = setmetatable({ P = P, edges = edges, state = edges[1].state:copy(), fresh = {} }, Merger)
  merger.state.path = joined_path(edges)
  for dimension, value in pairs(edges[1].state.fixed) do
    local function agrees(edge) return values.same(value, edge.state.fixed[dimension] or values.NIL) end
    if not all(edges, agrees) then merger.state:fix(dimension, nil) end
  end
  local changed = {}
  for container, fields in pairs(edges[1].state.contents) do
    for _, edge in ipairs(edges) do
      if edge.state.contents[container] ~= fields then changed[container] = true end
    end
  end
  for _, container in ipairs(State.ordered_keys(changed)) do
    if all(edges, function(edge) return edge.state.contents[container] end) then
      local contents = map(edges, function(edge) return edge.state.contents[container] end)
      merger:fields(container, contents, 0, container == frame and is_live or always)
    elseif container.kind ~= "table" then
      merger.state:drop(container)
    end
  end
  -- A table that only some paths made may still be reached through a merged one.
  for i = 2, #edges do
    for container, fields in pairs(edges[i].state.contents) do
      if container.kind == "table" and not merger.state.contents[container] then
        merger.state.contents[container] = fields
      end
    end
  end
  return merger.state, merger.fresh
end

-- Whether the head of a loop allows for what an edge brings back; notes the edge's assignments.
local Fitter = {}
Fitter.__index = Fitter

function Fitter:fields(expected, found, is_live)
  for _, key in ipairs(State.ordered_keys(expected, found)) do
    local a, b = expected[key] or values.NIL, found[key] or values.NIL
    if a ~= b and is_live(key) and not self:value(a, b) then return false end
  end
  return true
end

function Fitter:value(expected, found)
  if values.same(expected, found) then return true end
  if expected.kind == "conflict" then return expected.may_be_nil or not may_be_nil(found) end
  if not self.fresh[expected] then return expected.kind == "nil" and found.kind == "nil" end
  if expected.code then
    local kind, mixed = scalars.common_kind({ expected, found })
    if kind ~= expected.kind or mixed ~= expected.mixed then return false end
    assign(self.P, self.edge, expected, found)
    return true
  elseif expected.kind == "complex" and values.is_numeric(found) then
    found = self.P:into(self.edge.hole, complex.from, self.P, found)
    return self:value(expected.re, found.re) and self:value(expected.im, found.im)
  elseif expected.kind == "optional" then
    if not alternatives.absent_of({ expected, found }) then return false end
    local present, number = alternatives.split(found)
    return self:value(expected.present, present) and self:value(expected.value, number or expected.value)
  elseif expected.kind == "either" then
    local options = alternatives.arrays_of(self.P, { expected, found })
    if not options or #options > #expected.options then return false end
    return self:value(expected.index, self.P:into(self.edge.hole, alternatives.position, self.P, options, found))
  elseif expected.kind == "table" and found.kind == "table" then
    found.frozen = true
    return self:fields(self.head.contents[expected], self.edge.state.contents[found], always)
  end
  return expected.kind == "array"
    and found.kind == "array"
    and expected.array == found.array
    and self:fields(expected.indices, found.indices, always)
end

function State.fits(P, head, fresh, edge, frame, is_live)
  local fitter, changed = setmetatable({ P = P, head = head, fresh = fresh, edge = edge }, Fitter), {}
  for container, fields in pairs(head.contents) do
    local found = edge.state.contents[container]
    changed[container] = found and found ~= fields or nil
  end
  for _, container in ipairs(State.ordered_keys(changed)) do
    if
      not fitter:fields(
        head.contents[container],
        edge.state.contents[container],
        container == frame and is_live or always
      )
    then
      return false
    end
  end
  return true
end

return State
