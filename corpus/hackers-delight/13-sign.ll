; -1, 0 or 1, as x is negative, zero or positive.

define i32 @src(i32 noundef %x) {
  %negative = icmp slt i32 %x, 0
  %positive = icmp sgt i32 %x, 0
  %otherwise = select i1 %positive, i32 1, i32 0
  %out = select i1 %negative, i32 -1, i32 %otherwise
  ret i32 %out
}

define i32 @tgt(i32 noundef %x) {
  %out = call i32 @llvm.scmp.i32.i32(i32 %x, i32 0)
  ret i32 %out
}

declare i32 @llvm.scmp.i32.i32(i32, i32)
