; The absolute value of x; the most negative number gives itself.

define i32 @src(i32 noundef %x) {
  %sign = lshr i32 %x, 31
  %negative = icmp ne i32 %sign, 0
  %not = xor i32 %x, -1
  %negated = add i32 %not, 1
  %out = select i1 %negative, i32 %negated, i32 %x
  ret i32 %out
}

define i32 @tgt(i32 noundef %x) {
  %out = call i32 @llvm.abs.i32(i32 %x, i1 false)
  ret i32 %out
}

declare i32 @llvm.abs.i32(i32, i1)
