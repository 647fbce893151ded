-- Control flow: edges, labels and loops.
--
-- The compiler runs a function's instructions in order on what it knows of the values. `P.state` is
-- nil where no path arrives. A jump leaves an edge in `frame.waiting`, under its target.
local State = require("tessera.kernel.state")
local bytecode = require("tessera.kernel.bytecode")
local values = require("tessera.kernel.values")

local flow = {}

local MOST_LOOP_PASSES = 12

local function edge_here(P, state) return { state = state, hole = P:hole(), moves = {} } end

---Leaves for `target`: always, or only if the C condition holds. Returns the state that leaves.
function flow.jump(P, frame, target, condition)
  if condition then P:emit("if (%s) {", condition) end
  local state = assert(P.state)
  local edge = edge_here(P, condition and state:copy() or state)
  if condition then P:emit("}") end
  P.state = condition and state or nil
  frame.waiting[target] = frame.waiting[target] or {}
  table.insert(frame.waiting[target], edge)
  return edge.state
end

-- The assignments happen at once, since one may read what another writes.
local function finish_edge(edge, label)
  local reads, writes = {}, {}
  for i, move in ipairs(edge.moves) do
    reads[i] = ("const %s w%d = %s; "):format(values.C_TYPES[move[1].kind], i, move[2].code)
    writes[i] = ("%s = w%d; "):format(move[1].code, i)
  end
  if #reads == 1 then table.insert(edge.hole, ("%s = %s;"):format(edge.moves[1][1].code, edge.moves[1][2].code)) end
  if #reads > 1 then table.insert(edge.hole, ("{ %s%s}"):format(table.concat(reads), table.concat(writes))) end
  table.insert(edge.hole, label and ("goto %s;"):format(label))
end

local function liveness(frame, pc)
  return function(register) return type(pc) == "number" and bytecode.is_live(frame.proto, pc, register) end
end

---Joins the edges that wait at `target` to the current path.
function flow.arrive(P, frame, target)
  local edges = frame.waiting[target]
  if not edges then return end
  frame.waiting[target] = nil
  if #edges == 1 and not P.state and edges[1].hole == P.statements[#P.statements] and #edges[1].hole == 0 then
    P.state, P.statements[#P.statements] = edges[1].state, nil -- a jump to the next statement
    return
  end
  local falling = P.state and edge_here(P, P.state)
  edges[#edges + 1] = falling
  P.state = #edges == 1 and edges[1].state or State.merge(P, edges, frame, liveness(frame, target))
  local label = P:new_name("L")
  for _, edge in ipairs(edges) do
    finish_edge(edge, edge ~= falling and label or nil)
  end
  P:emit("%s:;", label)
end

---Returns a function that takes back all that has been compiled since.
function flow.checkpoint(P, frame)
  local undo, state, waiting = P:checkpoint(), P.state:copy(), {}
  for target, edges in pairs(frame.waiting) do
    waiting[target] = table.move(edges, 1, #edges, 1, {})
  end
  return function()
    undo()
    P.state, frame.waiting = state:copy(), {}
    for target, edges in pairs(waiting) do
      frame.waiting[target] = table.move(edges, 1, #edges, 1, {})
    end
  end
end

---Compiles a loop. `pass` compiles its body from `P.state`, leaving the edges that lead back under
---`head`; `live_at` is the instruction from which liveness counts. What changes in a pass, and to
---which type, shows only afterwards, so passes are tried until the head allows for their edges.
function flow.loop(P, frame, loop, head, live_at, pass)
  local undo, earlier, is_live = flow.checkpoint(P, frame), {}, liveness(frame, live_at)
  for _ = 1, MOST_LOOP_PASSES do
    local entry = edge_here(P, P.state)
    local edges = { entry }
    for i, state in ipairs(earlier) do
      edges[i + 1] = { state = state, hole = {}, moves = {} }
    end
    local state, fresh = State.merge(P, edges, frame, is_live)
    finish_edge(entry)
    local label = P:new_name("L")
    loop.parent, P.loop, P.state = P.loop, P:add("loops", loop), state:copy()
    loop.id = #P.loops
    loop.opening = P:add("statements", { opens_loop = true })
    P:emit("%s:;", label)
    pass()
    local returning, settled = frame.waiting[head] or {}, true
    frame.waiting[head], P.loop = nil, loop.parent
    for _, edge in ipairs(returning) do
      settled = settled and State.fits(P, state, fresh, edge, frame, is_live)
      earlier[#earlier + 1] = edge.state
      finish_edge(edge, label)
    end
    P:add("statements", { closes_loop = true })
    if settled then return end
    undo()
  end
  P:fail("the kinds of this loop's variables do not settle; give each one kind, and keep tables one size")
end

return flow
