-- Tensors in three dimensions, built from functions of their indices. The compiler unrolls all of it.
local tensors = {}

function tensors.sum(f) return f(1) + f(2) + f(3) end
function tensors.vector(f) return { f(1), f(2), f(3) } end

local sum, vector = tensors.sum, tensors.vector

function tensors.matrix(f)
  return vector(function(i) return { f(i, 1), f(i, 2), f(i, 3) } end)
end

local function from_six(xx, xy, xz, yy, yz, zz) return { { xx, xy, xz }, { xy, yy, yz }, { xz, yz, zz } } end

function tensors.symmetric(f) return from_six(f(1, 1), f(1, 2), f(1, 3), f(2, 2), f(2, 3), f(3, 3)) end

function tensors.dot(a, b) return a[1] * b[1] + a[2] * b[2] + a[3] * b[3] end

local dot = tensors.dot

function tensors.apply(m, v) return { dot(m[1], v), dot(m[2], v), dot(m[3], v) } end

---The sum of a_ij b_ij, for symmetric tensors.
function tensors.contract(a, b)
  local diagonal = sum(function(i) return a[i][i] * b[i][i] end)
  return diagonal + 2 * (a[1][2] * b[1][2] + a[1][3] * b[1][3] + a[2][3] * b[2][3])
end

---The inverse of a symmetric tensor, and its determinant.
function tensors.inverse(m)
  local cofactors = tensors.symmetric(function(i, j)
    local a, b, c, d = i % 3 + 1, (i + 1) % 3 + 1, j % 3 + 1, (j + 1) % 3 + 1
    return m[a][c] * m[b][d] - m[a][d] * m[b][c]
  end)
  local determinant = dot(m[1], cofactors[1])
  local scale = 1 / determinant
  return tensors.symmetric(function(i, j) return scale * cofactors[i][j] end), determinant
end

function tensors.trace_free(t, metric, inverse)
  local third = tensors.contract(inverse, t) * (1 / 3)
  return tensors.symmetric(function(i, j) return t[i][j] - third * metric[i][j] end)
end

---These take the tensor whose components are `item(at)`, `item(at + 1)` and so on.
function tensors.read_vector(item, at) return { item(at), item(at + 1), item(at + 2) } end
function tensors.read_symmetric(item, at)
  return from_six(item(at), item(at + 1), item(at + 2), item(at + 3), item(at + 4), item(at + 5))
end

function tensors.write_vector(list, at, v)
  list[at], list[at + 1], list[at + 2] = v[1], v[2], v[3]
end

function tensors.write_symmetric(list, at, t)
  tensors.write_vector(list, at, t[1])
  tensors.write_vector(list, at + 3, { t[2][2], t[2][3], t[3][3] })
end

return tensors
