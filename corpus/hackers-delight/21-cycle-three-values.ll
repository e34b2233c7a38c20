; The value after x in the cycle a, b, c; any other x counts as c.

define i32 @src(i32 noundef %x, i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %is.a = icmp eq i32 %x, %a
  %is.b = icmp eq i32 %x, %b
  %later = select i1 %is.b, i32 1, i32 2
  %index = select i1 %is.a, i32 0, i32 %later
  %stepped = add i32 %index, 1
  %next = urem i32 %stepped, 3
  %first = icmp eq i32 %next, 0
  %second = icmp eq i32 %next, 1
  %rest = select i1 %second, i32 %b, i32 %c
  %out = select i1 %first, i32 %a, i32 %rest
  ret i32 %out
}

define i32 @tgt(i32 noundef %x, i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %is.a = icmp eq i32 %x, %a
  %is.b = icmp eq i32 %x, %b
  %rest = select i1 %is.b, i32 %c, i32 %a
  %out = select i1 %is.a, i32 %b, i32 %rest
  ret i32 %out
}
