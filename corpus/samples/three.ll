; The functions of three.c, with each operation still in place.

source_filename = "three.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

define i32 @equal_or_greater(i32 noundef %x, i32 noundef %y) {
  %equal = icmp eq i32 %x, %y
  %greater = icmp sgt i32 %x, %y
  %either = or i1 %equal, %greater
  %out = zext i1 %either to i32
  ret i32 %out
}

define i32 @above_both(i32 noundef %x) {
  %above3 = icmp sgt i32 %x, 3
  %above10 = icmp sgt i32 %x, 10
  %both = and i1 %above3, %above10
  %out = zext i1 %both to i32
  ret i32 %out
}

define i32 @divide_masked(i32 noundef %x) {
  %masked = and i32 %x, 2147483647
  %out = sdiv i32 %masked, 16
  ret i32 %out
}

define i32 @divide_guarded(i32 noundef %x) {
entry:
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %refuse, label %divide

refuse:
  ret i32 -1

divide:
  %out = sdiv i32 %x, 16
  ret i32 %out
}

define i32 @divide_any(i32 noundef %x) {
  %out = sdiv i32 %x, 16
  ret i32 %out
}
