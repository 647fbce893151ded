-- Whole jobs: how they start, and every way in which they end.
local ranks = require("ranks")
local scratch = require("scratch")
local shell = require("shell")
local support = require("sweep_support")

local function messages(err)
  local found = {}
  for message in err:gmatch("tessera: ([^\n]*)") do
    found[#found + 1] = message
  end
  return found
end

local function sorted_lines(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  table.sort(lines)
  return lines
end

local function describe_jobs(launcher)
  local options = { launcher = launcher }

  local function ends(expected, pattern, count, script)
    local code, out, err = ranks.eval(count, script, options)
    assert.equal(expected, code, err)
    assert.equal(1, #messages(err), err)
    assert.matches(pattern, err)
    return out
  end

  -- Does `action` once both ranks are under way; $job is the launcher, and files hold ranks' ids.
  local function disturb(body, action)
    local script = [[local id = io.open("/proc/self/stat"):read("n")
      ts.mpi.barrier() io.open("rank" .. ts.mpi.rank, "w"):write(id):close() ]] .. body
    return support.sh(
      ([[rm -f rank0 rank1; %s </dev/null & job=$!
      await '[ -s rank0 ] && [ -s rank1 ]'; %s; wait $job; code=$?
      await '! alive $(cat rank0) && ! alive $(cat rank1)'; exit $code]]):format(
        ranks.command(2, "-e " .. shell.quote(script), options),
        action
      )
    )
  end

  it("prints and records once, but for ts.mpi.print, io and the processes that ranks start", function()
    local code, out, err = ranks.eval(
      3,
      [[
      print("once") ts.record({ x = 1 }) ts.mpi.print("rank", ts.mpi.rank) io.write("io\n")
      os.execute(("'%s' -e 'print(ts.mpi.size)'"):format(os.getenv("TESSERA_BIN")))]],
      options
    )
    assert.equal(0, code, err)
    assert.same({ "1", "1", "1", "io", "io", "io", "once", "rank\t0", "rank\t1", "rank\t2", "x=1" }, sorted_lines(out))
    assert.same({}, messages(err))
  end)

  it(
    "gives an error on all ranks once",
    function() assert.equal("before\n", ends(1, "%(command line%):1: boom", 3, "print('before') error('boom')")) end
  )

  it(
    "gives one rank's error while the others wait or compute",
    function()
      ends(
        1,
        "rank 1: %(command line%):1: boom",
        3,
        [[if ts.mpi.rank == 1 then error("boom") end
      while ts.mpi.rank == 0 do end ts.mpi.barrier()]]
      )
    end
  )

  it(
    "ends with one rank's exit code",
    function()
      ends(3, "rank 1 has ended the job with status 3", 2, "if ts.mpi.rank == 1 then os.exit(3) end ts.mpi.barrier()")
    end
  )

  it(
    "tells ranks that wait for one that has ended",
    function()
      ends(
        1,
        "rank 0: the end of the script\n  rank 1: mpi.barrier at %(command line%):2",
        2,
        "if ts.mpi.rank == 0 then os.exit(0) end\nts.mpi.barrier()"
      )
    end
  )

  it(
    "ends when ranks keep catching the error of one that has ended",
    function()
      ends(
        1,
        "rank 0: mpi.barrier at %(command line%):1\n  ranks 1 to 2: the end of the script",
        3,
        "while ts.mpi.rank == 0 and not pcall(ts.mpi.barrier) do end"
      )
    end
  )

  it(
    "gives the first error, though closing things then fails",
    function()
      ends(
        1,
        "boom",
        2,
        [[local _ <close> = setmetatable({}, { __close = function() ts.mpi.allreduce(1) end })
      if ts.mpi.rank == 1 then error("boom") end ts.mpi.barrier()]]
      )
    end
  )

  it("ends when a rank is killed", function()
    local code, out, err = disturb("while true do ts.mpi.barrier() end", "kill -9 $(cat rank1)")
    assert.is_true(code ~= 0 and code ~= 99 and code ~= 124, err)
    assert.matches("signal 9", out .. err)
    assert.is_true(#messages(err) <= 1, err)
  end)

  it("ends when its ranks are interrupted", function()
    local code, _, err =
      disturb("while ts.mpi.rank == 1 do end ts.mpi.barrier()", "kill -INT $(cat rank0) $(cat rank1)")
    assert.equal(130, code, err)
    assert.equal(1, #messages(err), err)
    assert.matches("interrupted", err)
  end)

  it("ends when the launcher is interrupted #slow", function()
    local code, _, err = disturb("while ts.mpi.rank == 1 do end ts.mpi.barrier()", "kill -INT $job")
    assert.is_true(code ~= 0 and code ~= 99 and code ~= 124, err)
    assert.equal(1, #messages(err), err)
  end)

  it("says so though rank 0 is in a call that cannot be interrupted #slow", function()
    local endless = 'if ts.mpi.rank == 0 then ("a"):rep(1e4):find(".-.-.-b") end ts.mpi.barrier()'
    local code, _, err = disturb(endless, "sleep 0.5; kill -INT $job")
    assert.is_true(code ~= 0 and code ~= 99 and code ~= 124, err)
    assert.equal(1, #messages(err), err)
  end)

  it(
    "ends when ranks wait for each other outside a meeting #slow",
    function()
      ends(
        1,
        "each waits for another.*rank 0: .* at %(command line%):1.*rank 1: the end of the script",
        2,
        "if ts.mpi.rank == 0 then require('tessera.core.mpi').broadcast_text(nil, 1) end"
      )
    end
  )

  it("waits for a slow rank without using a core #slow", function()
    local code, out, err = ranks.eval(
      2,
      [[if ts.mpi.rank == 1 then os.execute("sleep 7") end
      local start = os.clock() ts.mpi.barrier() print(os.clock() - start)]],
      options
    )
    assert.equal(0, code, err)
    assert.is_true(tonumber(out) < 2, out)
  end)

  it("shares a sweep's runs, gives one process's rows, and resumes", function()
    support.script(
      "n = 1",
      [[io.open(os.getenv("OMPI_COMM_WORLD_RANK") or os.getenv("PMI_RANK") or "alone", "w")
      print(ts.mpi.size) assert(p.n ~= 5, "five") ts.record({ square = p.n ^ 2, long = ("x"):rep(40000) })]]
    )
    local function sweep(values)
      local code, _, err = support.sh(ranks.command(3, "sweep s.lua -j 2 n=" .. values, options) .. " </dev/null")
      return code, err
    end
    support.sweep(1, "n=1:12 -o alone.csv")
    support.ran()
    assert.equal(0, (sweep("1:4")))
    local code, err = sweep("1:12")
    assert.equal(1, code, err)
    assert.equal(1, select(2, err:gsub("1 of 12 runs failed", "")), err)
    assert.equal(12, #support.ran())
    assert.same(sorted_lines(support.results("alone.csv")), sorted_lines(support.results()))
    assert.same({ "", "", "" }, { support.read("0"), support.read("1"), support.read("2") })
    assert.equal("1\n", support.read("results.csv.sweep/logs/n=2.out"))
  end)

  it("keeps a sweep's finished runs when it is stopped #slow", function()
    support.script(
      "n = 1",
      [[while p.n > 4 and not io.open("go") do os.execute("sleep 0.05") end ts.record({ m = p.n })]]
    )
    local command = ranks.command(2, "sweep s.lua n=1:8", options) .. " </dev/null"
    local code, _, err = support.sh(command .. [[ & job=$!
      await 'grep -qs n=5 ran && grep -qs n=6 ran'; kill -INT $job; wait $job]])
    assert.is_true(code ~= 0 and code ~= 99 and code ~= 124, err)
    assert.equal(6, #support.ran())
    assert.equal(0, (support.sh("touch go; " .. command)))
    assert.same({ "n=5", "n=6", "n=7", "n=8" }, support.ran())
    assert.equal(8, #support.column("m"))
  end)
end

for name, launcher in pairs({ ["Open MPI"] = ranks.open_mpi or false, ["MPICH #slow"] = ranks.mpich or false }) do
  describe("a job under " .. name, function()
    after_each(scratch.remove)
    if launcher then return describe_jobs(launcher) end
    pending("needs " .. name)
  end)
end

describe("the launcher", function()
  local function under(variables, arguments)
    return shell.run(("env %s %s %s"):format(variables, shell.tessera, arguments or "-e 'print(ts.mpi.size)'"))
  end

  it("is not a batch script, a shell under srun, or one that is waived", function()
    for _, variables in ipairs({
      "SLURM_JOB_ID=1 SLURM_NTASKS=4 SLURM_PROCID=0",
      "SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1 PMIX_RANK=0",
      "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
      "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 TESSERA_MPI=none",
    }) do
      assert.same({ 0, "1\n", "" }, { under(variables) })
    end
  end)

  it("is refused if its tasks cannot reach each other", function()
    local code, out, err = under("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0")
    assert.same({ 1, "" }, { code, out })
    assert.matches("--mpi=pmix", err, 1, true)
  end)

  it("cannot run the REPL or a script from standard input", function()
    for _, arguments in ipairs({ "", "-", "-i script.lua" }) do
      local code, _, err = under("OMPI_COMM_WORLD_SIZE=2", arguments)
      assert.equal(2, code)
      assert.matches("several ranks need a script's file", err)
    end
  end)

  if not (ranks.open_mpi and ranks.mpich) then return pending("needs Open MPI and MPICH") end

  it("may be MPICH's, with the same build", function()
    local code, out = ranks.eval(2, "print(ts.mpi.allreduce(1))", { launcher = ranks.mpich })
    assert.same({ 0, "2\n" }, { code, out })
  end)

  it("is refused once if the library belongs to another MPI", function()
    local code, out, err = ranks.eval(2, "io.write('ran')", { env = "TESSERA_MPI_LIBRARY=libmpich.so.12" })
    assert.same({ 1, "" }, { code, out })
    assert.same({ "libmpich.so.12 is not a library of Open MPI with MPI-3, which this launcher needs" }, messages(err))
  end)

  it("has the node's memory divided", function()
    local script = "print(select(2, pcall(ts.zeros, 1e13, { device = 'cpu' })))"
    local function available(count)
      local amount, unit = select(2, ranks.eval(count, script)):match("only ([%d.]+) (%a)iB")
      return amount * ({ M = 1, G = 2 ^ 10, T = 2 ^ 20 })[unit]
    end
    assert.near(0.5, available(2) / available(1), 0.2)
  end)

  it("has its cores divided, and its binding widened only if nobody chose it", function()
    local function threads(count, flags)
      local _, out = ranks.run(count, "info", { flags = flags, env = "-u OMP_NUM_THREADS" })
      return tonumber(out:match("threads +(%d+)"))
    end
    local alone = tonumber(select(2, under("-u OMP_NUM_THREADS", "info")):match("threads +(%d+)"))
    assert.equal(alone, threads(1, ""))
    assert.equal(1, threads(1, "--bind-to hwthread"))
    assert.near(alone / 2, threads(2, "--bind-to none"), 0.5)
  end)
end)
