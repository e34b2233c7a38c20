; The next larger number with as many ones as x; poison if there is none.

define i32 @src(i32 noundef %x) {
  %start = call i32 @llvm.cttz.i32(i32 %x, i1 true)
  %aligned = lshr i32 %x, %start
  %inverted = xor i32 %aligned, -1
  %length = call i32 @llvm.cttz.i32(i32 %inverted, i1 false)
  %end = add i32 %start, %length
  %above.mask = shl i32 -1, %end
  %above = and i32 %x, %above.mask
  %moved = shl i32 1, %end
  %others = sub i32 %length, 1
  %limit = shl i32 1, %others
  %packed = sub i32 %limit, 1
  %upper = or i32 %above, %moved
  %out = or i32 %upper, %packed
  ret i32 %out
}

define i32 @tgt(i32 noundef %x) {
  %start = call i32 @llvm.cttz.i32(i32 %x, i1 true)
  %lowest = shl i32 1, %start
  %upper = add i32 %x, %lowest
  %changed = xor i32 %x, %upper
  %aligned = lshr i32 %changed, %start
  %packed = lshr i32 %aligned, 2
  %out = or i32 %upper, %packed
  ret i32 %out
}

declare i32 @llvm.cttz.i32(i32, i1)
