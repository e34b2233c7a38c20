; The unsigned average of x and y, rounded down, without overflow.

define i32 @src(i32 noundef %x, i32 noundef %y) {
  %wide.x = zext i32 %x to i64
  %wide.y = zext i32 %y to i64
  %sum = add i64 %wide.x, %wide.y
  %half = udiv i64 %sum, 2
  %out = trunc i64 %half to i32
  ret i32 %out
}

define i32 @tgt(i32 noundef %x, i32 noundef %y) {
  %both = and i32 %x, %y
  %differ = xor i32 %x, %y
  %half = lshr i32 %differ, 1
  %out = add i32 %both, %half
  ret i32 %out
}
