; The larger of x and y, unsigned.

define i32 @src(i32 noundef %x, i32 noundef %y) {
  %wide.x = zext i32 %x to i64
  %wide.y = zext i32 %y to i64
  %difference = sub i64 %wide.x, %wide.y
  %less = icmp slt i64 %difference, 0
  %out = select i1 %less, i32 %y, i32 %x
  ret i32 %out
}

define i32 @tgt(i32 noundef %x, i32 noundef %y) {
  %out = call i32 @llvm.umax.i32(i32 %x, i32 %y)
  ret i32 %out
}

declare i32 @llvm.umax.i32(i32, i32)
