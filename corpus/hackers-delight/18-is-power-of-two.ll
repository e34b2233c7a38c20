; Whether x is a power of two.

define i1 @src(i32 noundef %x) {
  %is0 = icmp eq i32 %x, 1
  %is1 = icmp eq i32 %x, 2
  %any1 = or i1 %is0, %is1
  %is2 = icmp eq i32 %x, 4
  %any2 = or i1 %any1, %is2
  %is3 = icmp eq i32 %x, 8
  %any3 = or i1 %any2, %is3
  %is4 = icmp eq i32 %x, 16
  %any4 = or i1 %any3, %is4
  %is5 = icmp eq i32 %x, 32
  %any5 = or i1 %any4, %is5
  %is6 = icmp eq i32 %x, 64
  %any6 = or i1 %any5, %is6
  %is7 = icmp eq i32 %x, 128
  %any7 = or i1 %any6, %is7
  %is8 = icmp eq i32 %x, 256
  %any8 = or i1 %any7, %is8
  %is9 = icmp eq i32 %x, 512
  %any9 = or i1 %any8, %is9
  %is10 = icmp eq i32 %x, 1024
  %any10 = or i1 %any9, %is10
  %is11 = icmp eq i32 %x, 2048
  %any11 = or i1 %any10, %is11
  %is12 = icmp eq i32 %x, 4096
  %any12 = or i1 %any11, %is12
  %is13 = icmp eq i32 %x, 8192
  %any13 = or i1 %any12, %is13
  %is14 = icmp eq i32 %x, 16384
  %any14 = or i1 %any13, %is14
  %is15 = icmp eq i32 %x, 32768
  %any15 = or i1 %any14, %is15
  %is16 = icmp eq i32 %x, 65536
  %any16 = or i1 %any15, %is16
  %is17 = icmp eq i32 %x, 131072
  %any17 = or i1 %any16, %is17
  %is18 = icmp eq i32 %x, 262144
  %any18 = or i1 %any17, %is18
  %is19 = icmp eq i32 %x, 524288
  %any19 = or i1 %any18, %is19
  %is20 = icmp eq i32 %x, 1048576
  %any20 = or i1 %any19, %is20
  %is21 = icmp eq i32 %x, 2097152
  %any21 = or i1 %any20, %is21
  %is22 = icmp eq i32 %x, 4194304
  %any22 = or i1 %any21, %is22
  %is23 = icmp eq i32 %x, 8388608
  %any23 = or i1 %any22, %is23
  %is24 = icmp eq i32 %x, 16777216
  %any24 = or i1 %any23, %is24
  %is25 = icmp eq i32 %x, 33554432
  %any25 = or i1 %any24, %is25
  %is26 = icmp eq i32 %x, 67108864
  %any26 = or i1 %any25, %is26
  %is27 = icmp eq i32 %x, 134217728
  %any27 = or i1 %any26, %is27
  %is28 = icmp eq i32 %x, 268435456
  %any28 = or i1 %any27, %is28
  %is29 = icmp eq i32 %x, 536870912
  %any29 = or i1 %any28, %is29
  %is30 = icmp eq i32 %x, 1073741824
  %any30 = or i1 %any29, %is30
  %is31 = icmp eq i32 %x, -2147483648
  %any31 = or i1 %any30, %is31
  ret i1 %any31
}

define i1 @tgt(i32 noundef %x) {
  %count = call i32 @llvm.ctpop.i32(i32 %x)
  %out = icmp eq i32 %count, 1
  ret i1 %out
}

declare i32 @llvm.ctpop.i32(i32)
