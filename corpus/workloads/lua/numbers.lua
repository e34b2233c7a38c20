-- Integer, bitwise and floating-point arithmetic in the interpreter loop.
local size = ...

local limit, composite, primes = size * 400, {}, {}
for n = 1, limit do composite[n] = false end
for n = 2, limit do
  if not composite[n] then
    primes[#primes + 1] = n
    for multiple = n * n, limit, n do composite[multiple] = true end
  end
end
report("primes", table.concat(primes, ","))

local state, mixed = 0x2545f4914f6cdd1d, 0
for i = 1, size * 500 do
  state = state ~ (state << 13)
  state = state ~ (state >> 7)
  state = state ~ (state << 17)
  local divisor = (i % 201 - 100) | 1
  mixed = mixed * 31 + state // divisor + state % divisor + (state >> (i % 140 - 70))
end
report("integers", string.pack("<i8", mixed))

local escapes = {}
for point = 0, size * 20 do
  local cx, cy = point % 200 / 80 - 2, point // 200 % 100 / 80
  local x, y, steps = 0.0, 0.0, 0
  while steps < 100 and x * x + y * y <= 4 do
    x, y, steps = x * x - y * y + cx, 2 * x * y + cy, steps + 1
  end
  escapes[#escapes + 1] = string.pack("<Bi4", steps, math.floor(math.sqrt(x * x + y * y) * 1000))
end
report("floats", table.concat(escapes))
