-- Calls, closures, coroutines and errors, and the compiler and bytecode loader.
local size = ...

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
local calls = 0
for i = 1, size do calls = calls + fibonacci(10 + i % 6) end
report("calls", tostring(calls))

local function running_sum(source)
  return coroutine.wrap(function()
    local sum = 0
    for value in source do
      sum = (sum + value) % 1000003
      coroutine.yield(sum)
    end
  end)
end
local pipeline = coroutine.wrap(function()
  for i = 1, size * 30 do coroutine.yield(i) end
end)
for _ = 1, 4 do pipeline = running_sum(pipeline) end
local last
for value in pipeline do last = value end
report("coroutines", tostring(last))

local closed, caught = 0, 0
local guard = setmetatable({}, { __close = function() closed = closed + 1 end })
for i = 1, size * 50 do
  local ok, problem = pcall(function(...)
    local _ <close> = guard
    if i % 3 == 0 then error({ code = select("#", ...) + i }) end
  end, i, nil, i)
  if not ok then caught = caught + problem.code end
end
report("errors", closed .. " " .. caught)

local operators = { "+", "-", "*", "&", "|", "~", "<<", ">>" }
local function expression(depth)
  if depth == 0 then return math.random(2) == 1 and "x" or tostring(math.random(300)) end
  return ("(%s %s %s)"):format(expression(depth - 1), operators[math.random(#operators)], expression(depth - 1))
end
local compiled = {}
for i = 1, size do
  local source = ("local x = ... if x %% 2 == 0 then return %s end return %s"):format(expression(4), expression(4))
  local bytecode = string.dump(assert(load(source)), true)
  compiled[i] = bytecode .. assert(load(bytecode, "dumped", "b"))(i)
end
report("compiled", table.concat(compiled))
