-- The everyday functions, each beside the Python that does the same. A case is { Lua, Python }, on the inputs of
-- everyday_inputs.lua and peers/everyday.py. Results must agree, unless the case or its group says `differs`.
-- A group's `usual` is its middle size, and `small` its least; `vectorised` ones are timed again with AVX2.
local function each(names, ours, theirs)
  local cases = {}
  for word in names:gmatch("%S+") do
    local name, other = word:match("^([^=]+)=?(.*)$")
    table.insert(cases, { (ours:gsub("NAME", name)), (theirs:gsub("NAME", other ~= "" and other or name)) })
  end
  return cases
end

local function group(fields, ...)
  for _, cases in ipairs({ ... }) do
    table.move(cases, 1, #cases, #fields + 1, fields)
  end
  return fields
end

local FUSED = { "a + 2*b - ts.sin(c)", "a + 2*b - np.sin(c)" }

return {
  fused = FUSED,
  group({ name = "creation", peer = "NumPy", usual = 200003, vectorised = true }, {
    { "ts.zeros(n):assign(a)", "assign(np.zeros(n), a)" },
    { "ts.ones(n, { dtype = 'f32' })", "np.ones(n, np.float32)" },
    { "ts.full(n, 0.5)", "np.full(n, 0.5)" },
    { "ts.eye(#m)", "np.eye(len(m))" },
    { "ts.linspace(0, 1, n)", "np.linspace(0, 1, n)" },
    { "a:copy()", "a.copy()" },
    { "v:copy()", "v.copy()" },
    { "m:transpose():copy()", "m.T.copy('F')" },
    { "z:adjoint()", "z.conj().T" },
    { "a:astype('f32')", "a.astype(np.float32)" },
    { "a:astype('f16')", "a.astype(np.float16)" },
    { "k:astype('f64')", "k.astype(np.float64)" },
    { "w:astype('i32')", "w.astype(np.int32)" },
    { "out:assign(a * b + c)", "np.add(a * b, c, out=out)" },
  }),
  group({ name = "random numbers", peer = "NumPy", usual = 200003, vectorised = true, differs = true }, {
    { "ts.rand(n)", "rng.random(n)" },
    { "ts.rand(n, { dtype = 'f32' })", "rng.random(n, np.float32)" },
    { "ts.randn(n)", "rng.standard_normal(n)" },
  }),
  group({ name = "arithmetic", peer = "NumPy", usual = 200003, vectorised = true }, {
    FUSED,
    { "a + b", "a + b" },
    { "a / b", "a / b" },
    { "a ^ b", "a ** b" },
    { "a ^ 0.5", "a ** 0.5" },
    { "a ^ 3", "a ** 3" },
    { "w % 7", "w % 7" },
    { "f * 2 + 1", "f * 2 + 1" },
    { "f + a", "f + a" },
    { "v * v", "v * v" },
    { "i * 3 + i", "i * 3 + i" },
    { "i // 7", "i // 7" },
    { "k + k", "k + k" },
    { "k % 7", "k % 7" },
    { "u // 2", "u // 2" },
    { "z * z", "z * z" },
    { "ts.abs(z)", "np.abs(z)" },
    { "m + m:view({}, 1)", "m + m[:, :1]" },
    { "t - t:view(1):transpose()", "t - t[:1]" },
    { "2 * m:transpose()", "2 * m.T" },
    { "s * s:view({}, 1)", "s * s[:, :1]" },
    { "ts.gt(a, b)", "a > b" },
    { "ts.eq(k, 7)", "k == 7" },
    { "mask & ~mask", "mask & ~mask" },
    { "ts.isnan(f)", "np.isnan(f)" },
    { "ts.where(mask, a, 0)", "np.where(mask, a, 0)" },
    { "ts.maximum(a, b)", "np.maximum(a, b)" },
  }),
  group({ name = "functions", peer = "NumPy, SciPy", usual = 200003, vectorised = true },
    each("sqrt exp log sin tan asin=arcsin atan=arctan sinh tanh log10 log1p expm1", "ts.NAME(a)", "np.NAME(a)"),
    each("sqrt exp log cos tanh", "ts.NAME(f)", "np.NAME(f)"),
    each("floor round abs", "ts.NAME(w)", "np.NAME(w)"),
    each("atan2=arctan2 hypot", "ts.NAME(a, b)", "np.NAME(a, b)"), {
      { "ts.erf(a)", "scipy.special.erf(a)" },
      { "ts.exp(z)", "np.exp(z)" },
      { "ts.angle(z)", "np.angle(z)" },
      { "ts.softmax(m)", "scipy.special.softmax(m, 0)" },
      { "ts.map(blend, a, b)", "a * (1 - b) + b * b" },
      { "ts.map(blend, m, m:view({}, 1))", "m * (1 - m[:, :1]) + m[:, :1] ** 2" },
    }),
  group({ name = "reductions", peer = "NumPy", usual = 200003, vectorised = true },
    each("a f k v mask", "NAME:sum()", "NAME.sum()"),
    each("a f k u", "NAME:max()", "NAME.max()"),
    each("a f k", "NAME:argmax()", "NAME.argmax() + 1"),
    each("a f z", "ts.dot(NAME, NAME)", "np.vdot(NAME, NAME)"), {
      { "ts.dot(a, b)", "np.dot(a, b)" },
      { "a:mean()", "a.mean()" },
      { "a:std()", "a.std(ddof=1)" },
      { "a:norm()", "np.linalg.norm(a)" },
      { "((a - b) ^ 2):mean()", "((a - b) ** 2).mean()" },
      { "ts.lt(a, 2):all()", "(a < 2).all()" },
      { "mask:any()", "mask.any()" },
      { "ts.findfirst(ts.eq(a, a[n]))", "(a == a[-1]).argmax() + 1" },
    }),
  group({ name = "along an axis", peer = "NumPy", usual = 200003, vectorised = true },
    each("m t s", "NAME:sum(1)", "NAME.sum(0)"),
    each("m t s", "NAME:max(2)", "NAME.max(1)"),
    each("m s", "NAME:argmin(1)", "NAME.argmin(0) + 1"),
    each("m t", "NAME:argmin(2)", "NAME.argmin(1) + 1"),
    each("a f k", "ts.accumulate('+', NAME)", "np.cumsum(NAME, dtype=float)"),
    each("m s", "ts.accumulate('max', NAME, 2)", "np.maximum.accumulate(NAME, 1)"), {
      { "m:std(2)", "m.std(1, ddof=1)" },
      { "m:transpose():sum(1)", "m.T.sum(0)" },
      { "ts.accumulate('+', s)", "np.cumsum(s, 0)" },
    }),
  group({ name = "sorting", peer = "NumPy", usual = 200003, vectorised = true },
    each("a f k u w ordered", "ts.sort(NAME)", "np.sort(NAME)"),
    each("a f k", "ts.argsort(NAME)", "np.argsort(NAME, kind='stable') + 1"),
    each("m s", "ts.sort(NAME)", "np.sort(NAME, 0)"), {
      { "ts.sort(m, 2)", "np.sort(m, 1)" },
      { "a:quantile(0.5)", "np.quantile(a, 0.5)" },
      { "w:quantile { 0.05, 0.5, 0.95 }", "np.quantile(w, [0.05, 0.5, 0.95])" },
    }),
  group({ name = "selection", peer = "NumPy", usual = 200003, vectorised = true }, {
    { "a:take(mask)", "a[mask]" },
    { "f:take(ts.gt(b, 0.99))", "f[b > 0.99]" },
    { "a:take(places)", "a[places]" },
    { "t:take(ts.gt(t:view({}, 1), 0.5))", "t[t[:, 0] > 0.5]" },
    { "m:take { 2, 5, 11 }", "m[[1, 4, 10]]" },
  }),
  group({ name = "Fourier transforms", peer = "SciPy", usual = 200003 }, {
    { "ts.fft(a)", "scipy.fft.fft(a)" },
    { "ts.fft(smooth)", "scipy.fft.fft(smooth)" },
    { "ts.fft(smooth:astype('f32'))", "scipy.fft.fft(smooth.astype(np.float32))" },
    { "ts.ifft(smooth_z)", "scipy.fft.ifft(smooth_z)" },
    { "ts.fft(ts.fft(m), 2)", "scipy.fft.fft2(m)" },
  }),
  group({ name = "from the interpreter", peer = "NumPy", usual = 20011 }, {
    { "add_up(a)", "add_up(a)" },
    { "add_up(k)", "add_up(k)" },
    { "add_up_matrix(m)", "add_up_matrix(m)" },
    { "count_into(out)", "count_into(out)" },
    { "add_up_columns(s)", "add_up_columns(s)" },
    { "ts.array(list)", "np.array(numbers)" },
    { "a:totable()", "a.tolist()" },
    { "ts.fromfunction(n, math.sqrt)", "np.fromiter(map(math.sqrt, range(1, n + 1)), float, n)" },
  }),
  group({ name = "printing", peer = "NumPy, pandas", usual = 20011, differs = true },
    each("a m z d", "tostring(NAME)", "str(NAME)")),
  group({ name = "frames", peer = "pandas", usual = 50021 }, {
    { "ts.frame { x = a, site = d.site }", "pd.DataFrame({'x': a, 'site': sites})" },
    { "ts.take(d, mask)", "d[mask]" },
    { "ts.eq(d.site, 'site 7')", "d.site == 'site 7'" },
    { "ts.split(d, 0.3)", "split(d, 0.3)", differs = true },
    { "ts.grid { { 'x', 1, #m, 1 }, { 'y', 1, #m, 1 } }", "grid(len(m))" },
    { "ts.summarize(d, { by = 'site' })", "summarize(d, ['site'], ['mean', 'std'])" },
    { "ts.summarize(d, { by = 'k', stats = 'median' })", "summarize(d, ['k'], ['median'])" },
    { "ts.summarize(d, { by = { 'site', 'k' }, stats = 'max' })", "summarize(d, ['site', 'k'], ['max'])" },
  }),
  group({ name = "text files", peer = "pandas, SciPy", usual = 30011 },
    each("exact_csv rounded_csv mixed_csv", "ts.read_csv(NAME)", "pd.read_csv(NAME)"), {
      { "ts.read_csv(european_csv)", "pd.read_csv(european_csv, sep=';', decimal=',')" },
      { "ts.write_csv(path 'out.csv', d)", "d.to_csv(path('out.csv'), index=False)", differs = true },
      { "ts.read_mtx(mtx)", "scipy.io.mmread(mtx, spmatrix=False).tocsr()" },
      { "ts.write_mtx(path 'out.mtx', A)", "scipy.io.mmwrite(path('out.mtx'), A)", differs = true },
    }),
  group({ name = "NetCDF", peer = "netCDF4, xarray", usual = 200003 },
    each("plain_nc packed_nc", "read_netcdf(NAME)", "read_netcdf(NAME)"), {
      { "read_netcdf(plain_nc, { x = 3 })", "read_netcdf(plain_nc, np.s_[:, 2])" },
      { "netcdf_frame(plain_nc)", "netcdf_frame(plain_nc)" },
      { "write_netcdf(m)", "write_netcdf(m)", differs = true },
      { "write_netcdf(m, true)", "write_netcdf(m, True)", differs = true },
      { "write_snapshots(m)", "write_snapshots(m)", differs = true },
    }),
  group({ name = "plots", peer = "matplotlib", usual = 20011, differs = true }, {
    { "ts.plot.line(ordered, a, file 'png')", "draw('png', 'plot', ordered, a)" },
    { "ts.plot.line(ordered, a, file 'svg')", "draw('svg', 'plot', ordered, a)" },
    { "ts.plot.scatter(a, b, file 'png')", "draw('png', 'plot', a, b, '.')" },
    { "ts.plot.heatmap(m, file 'png')", "draw('png', 'imshow', m)" },
    { "ts.plot.histogram(w, file 'pdf')", "draw('pdf', 'hist', w, 50)" },
    { "ts.plot.box(t, file 'png')", "draw('png', 'boxplot', t)" },
  }),
  group({ name = "small linear algebra", peer = "NumPy", usual = 1009, small = 9, vectorised = true },
    each("inv det eigvalsh svdvals", "ts.linalg.NAME(S)", "np.linalg.NAME(S)"), {
      { "ts.linalg.matmul(S, S)", "S @ S" },
      { "ts.linalg.matmul(S, y)", "S @ y" },
      { "ts.linalg.solve(S, y)", "np.linalg.solve(S, y)" },
      { "ts.linalg.cholesky(S):lower()", "np.linalg.cholesky(S)" },
      { "ts.linalg.lstsq(S, y)", "np.linalg.lstsq(S, y)[0]" },
    }),
  group({ name = "sparse matrices", peer = "SciPy", usual = 50021 }, {
    { "ts.sparse(rows, columns, a, order)", "sparse(rows, columns, a, order)" },
    { "ts.sparse(thinned)", "scipy.sparse.csr_array(thinned)" },
    { "ts.linalg.matmul(A, x)", "A @ x" },
    { "ts.linalg.matmul(A, X)", "A @ X" },
    { "ts.linalg.matmul(ts.sparse(rows, columns, a, order), x)", "sparse(rows, columns, a, order) @ x" },
    { "A:transpose()", "A.T.tocsr()" },
    { "A + At", "A + At" },
    { "2 * A", "2 * A" },
    { "A:diagonal()", "A.diagonal()" },
    { "select(3, A:triplets())", "A.tocoo().data" },
  }),
}
