-- What Lua's table library lacks.
local tables = {}

---{ item(1), ..., item(count) }
function tables.list_of(count, item)
  local list = {}
  for i = 1, count do
    list[i] = item(i)
  end
  return list
end

---Adds the items of `more` at the end of `list`, and returns `list`.
function tables.append(list, more) return table.move(more, 1, #more, #list + 1, list) end

---A new table with the entries of all these. A later entry replaces an earlier one.
function tables.merged(...)
  local all = {}
  for _, part in ipairs({ ... }) do
    for key, value in next, part do
      all[key] = value
    end
  end
  return all
end

function tables.product(numbers)
  local product = 1
  for _, number in ipairs(numbers) do
    product = product * number
  end
  return product
end

return tables
