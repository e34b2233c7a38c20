-- Arrays, hash tables, metatables and the garbage collector.
local size = ...

local values = {}
for i = 1, size * 50 do values[i] = math.random(1 << 40) end
table.sort(values, function(a, b) return a > b end)
report("sorted", table.concat(values, ","))

local Node = {}
Node.__index = Node
Node.__len = function(node) return 1 + (node.left and #node.left or 0) + (node.right and #node.right or 0) end

function Node.new(key, left, right)
  return setmetatable({ key = key, left = left, right = right }, Node)
end

-- Copies the path to the new key, which leaves the old path as garbage.
function Node.insert(node, key)
  if not node then return Node.new(key) end
  if key < node.key then return Node.new(node.key, Node.insert(node.left, key), node.right) end
  return Node.new(node.key, node.left, Node.insert(node.right, key))
end

local shapes = {}
for _, mode in ipairs({ "incremental", "generational" }) do
  collectgarbage(mode)
  local tree
  for _ = 1, size * 6 do tree = Node.insert(tree, math.random(1 << 20)) end
  while tree do
    shapes[#shapes + 1] = #tree
    tree = tree.left
  end
end
report("trees", table.concat(shapes, ","))

local present, total = {}, 0
for i = 1, size * 300 do
  local key = math.random(20000) * 7919
  present[key] = not present[key] and i or nil
end
for key, i in pairs(present) do total = total + key * i end
report("hashed", tostring(total))
