return {
  title = "Ranks",
  page = "ranks.md",
  {
    usage = "ts.mpi.rank",
    text = [[This process's rank in a job that mpirun or srun has started, from 0.]],
    example = [[print(ts.mpi.rank)]],
  },
  {
    usage = "ts.mpi.size",
    text = [[The number of ranks; 1 without a launcher.]],
    example = [[print(ts.mpi.size)]],
  },
  {
    usage = "ts.mpi.allreduce(x, op)",
    text = [[Combines the ranks' numbers, or their arrays by element, with "+" (the default), "*", "min" or "max".
      Every rank gets the same result.]],
    example = [[print(ts.mpi.allreduce(ts.mpi.rank, "max"))]],
  },
  {
    usage = "ts.mpi.broadcast(x, root)",
    text = [[Gives every rank the value of rank `root` (0 by default): a number, text, a boolean, an array, a frame,
      or tables of them.]],
    example = [[print(ts.mpi.broadcast({ started = os.time() }).started)]],
  },
  {
    usage = "ts.mpi.barrier()",
    text = [[Returns once every rank has called it.]],
    example = [[ts.mpi.barrier()]],
  },
  {
    usage = "ts.mpi.print(...)",
    text = [[Prints on every rank that calls it, where `print` acts on rank 0 alone.]],
    example = [[ts.mpi.print("rank", ts.mpi.rank)]],
  },
}
