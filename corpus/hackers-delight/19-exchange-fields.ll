; x with the field under mask m exchanged with the field k bits above it.

define i32 @src(i32 noundef %x, i32 noundef %m, i32 noundef %k) {
  %high.mask = shl i32 %m, %k
  %low = and i32 %x, %m
  %high = and i32 %x, %high.mask
  %down = lshr i32 %x, %k
  %lowered = and i32 %down, %m
  %raised = shl i32 %low, %k
  %without.low = xor i32 %x, %low
  %without.both = xor i32 %without.low, %high
  %with.low = xor i32 %without.both, %lowered
  %out = xor i32 %with.low, %raised
  ret i32 %out
}

define i32 @tgt(i32 noundef %x, i32 noundef %m, i32 noundef %k) {
  %down = lshr i32 %x, %k
  %differ = xor i32 %x, %down
  %flip.low = and i32 %differ, %m
  %flip.high = shl i32 %flip.low, %k
  %half = xor i32 %x, %flip.low
  %out = xor i32 %half, %flip.high
  ret i32 %out
}
