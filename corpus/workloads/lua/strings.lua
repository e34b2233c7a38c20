-- Building, matching, formatting and converting strings.
local size = ...

local vocabulary = {}
for i = 1, 2000 do
  local letters = {}
  for j = 1, math.random(2, 9) do letters[j] = math.random(97, 122) end
  vocabulary[i] = string.char(table.unpack(letters))
end

local words = {}
for i = 1, size * 80 do words[i] = vocabulary[math.random(math.random(#vocabulary))] end
local text = table.concat(words, " ")

local counts, ranked = {}, {}
for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
for word, count in pairs(counts) do ranked[#ranked + 1] = ("%06d %s"):format(count, word) end
table.sort(ranked)
report("frequencies", table.concat(ranked, "\n"))

report("substitutions", (text:gsub("(%a)(%a*)", function(first, rest)
  return rest:reverse() .. first:upper()
end):gsub("%f[%a][aeiou]%l-%u", "<%0>")))

local lines = {}
for i = 1, size * 20 do
  local number = math.random(-1000000, 1000000)
  assert(tonumber(tostring(number)) == number and tonumber(("%a"):format(number / 7)) == number / 7)
  lines[i] = ("%8d %x %.5g %q %s"):format(number, number, number / 7, words[i], utf8.char(i % 0xd800))
end
local listing = table.concat(lines, "\n")
report("formats", listing .. utf8.len(listing))
