; The unsigned average of x and y, rounded up, without overflow.

define i32 @src(i32 noundef %x, i32 noundef %y) {
  %wide.x = zext i32 %x to i64
  %wide.y = zext i32 %y to i64
  %sum = add i64 %wide.x, %wide.y
  %biased = add i64 %sum, 1
  %half = udiv i64 %biased, 2
  %out = trunc i64 %half to i32
  ret i32 %out
}

define i32 @tgt(i32 noundef %x, i32 noundef %y) {
  %either = or i32 %x, %y
  %differ = xor i32 %x, %y
  %half = lshr i32 %differ, 1
  %out = sub i32 %either, %half
  ret i32 %out
}
