-- The everyday functions beside Python's: a table of each group's speed over its peer, and then every loss.
-- `everyday="sorting;ts.dot"` instead lists the cases of those groups, or with that text in their code.
local groups = require("everyday_cases")
local harness = require("harness")

local AVX2 = { "TESSERA_KERNELS=avx2", "NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512_ICL AVX512_SPR",
  "OPENBLAS_CORETYPE=Haswell", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512VL" }
local SIZES = { "small", "usual", "10 × usual" }

local python = os.getenv("TESSERA_PANDAS") or harness.lines("scripts/conda-prefix", "pandas")[1] .. "/bin/python"
local match = harness.options.everyday

local function duration(seconds)
  return seconds < 1e-3 and ("%.3g us"):format(seconds * 1e6) or ("%.3g ms"):format(seconds * 1e3)
end

-- Gives each case a list, under `key`, of its timings by size. Returns the timing that belongs to none.
local function measure(key, settings)
  local command = { "env", table.unpack(settings) }
  table.move({ os.getenv("TESSERA_BIN"), "tests/bench/everyday_job.lua", "python=" .. python, "match=" .. match,
    "vectorised=" .. tostring(key == "avx2") }, 1, 5, #command + 1, command)
  for _, line in ipairs((harness.lines(table.unpack(command)))) do
    local timing = harness.fields(line)
    timing.speed = timing.peer / timing.seconds
    if not timing.group then return timing end
    local case = groups[timing.group][timing.case]
    case[key] = case[key] or {}
    case[key][timing.size] = timing
  end
end

local function figure(speed) return (speed < 9.95 and "%#.2g" or "%.0f"):format(speed) end

local function speeds(timings)
  local cells = {}
  for size, timing in ipairs(timings or {}) do
    cells[size] = figure(timing.speed)
  end
  return table.concat(cells, ", ")
end

local function geometric_means(group, key)
  local means = {}
  for size in ipairs(group[1][key] and SIZES or {}) do
    means[size] = { speed = 1 }
    for _, case in ipairs(group) do
      means[size].speed = means[size].speed * case[key][size].speed ^ (1 / #group)
    end
  end
  return means
end

local function least_speed(timings)
  local least = math.huge
  for _, timing in ipairs(timings or {}) do
    least = math.min(least, timing.speed)
  end
  return least
end

local function print_table()
  print(("| Work | Cases | Peer | Speed: %s | With AVX2 | Slower than the peer, at worst (with AVX2) |")
    :format(table.concat(SIZES, ", ")))
  print("|---|---|---|---|---|---|")
  for _, group in ipairs(groups) do
    local losses = {}
    for _, case in ipairs(group) do
      local native, avx2 = least_speed(case.native), least_speed(case.avx2)
      local other = case.avx2 and (" (%s)"):format(figure(avx2)) or ""
      local loss = ("`%s` %s%s"):format(case[1], figure(native), other)
      if math.min(native, avx2) < 0.9 then table.insert(losses, loss) end
    end
    print(("| %s | %d | %s | %s | %s | %s |"):format(group.name, #group, group.peer,
      speeds(geometric_means(group, "native")), speeds(geometric_means(group, "avx2")), table.concat(losses, ", ")))
  end
end

local function print_cases()
  for _, group in ipairs(groups) do
    for _, case in ipairs(group) do
      local times = {}
      for size, timing in ipairs(case.native or {}) do
        times[size] = duration(timing.seconds)
      end
      local ratios = ("%-18s %s"):format(speeds(case.native), speeds(case.avx2))
      if case.native then print(("%-44s %-30s %s"):format(case[1], table.concat(times, ", "), ratios)) end
    end
  end
end

local fused = measure("native", {})
if harness.options.avx2 then measure("avx2", AVX2) end
if match ~= "" then return print_cases() end
print_table()
local detail = ("%s, NumPy %s"):format(duration(fused.seconds), duration(fused.peer))
harness.report(groups.fused[1] .. ", n = 2e7", detail, fused.speed, "at least", 5)
