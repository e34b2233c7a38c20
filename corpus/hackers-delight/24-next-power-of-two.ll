; The smallest power of two that is at least x; poison if it does not fit.

define i32 @src(i32 noundef %x) {
  %short0 = icmp ult i32 1, %x
  %power0 = select i1 %short0, i32 2, i32 1
  %short1 = icmp ult i32 %power0, %x
  %doubled1 = shl nuw i32 %power0, 1
  %power1 = select i1 %short1, i32 %doubled1, i32 %power0
  %short2 = icmp ult i32 %power1, %x
  %doubled2 = shl nuw i32 %power1, 1
  %power2 = select i1 %short2, i32 %doubled2, i32 %power1
  %short3 = icmp ult i32 %power2, %x
  %doubled3 = shl nuw i32 %power2, 1
  %power3 = select i1 %short3, i32 %doubled3, i32 %power2
  %short4 = icmp ult i32 %power3, %x
  %doubled4 = shl nuw i32 %power3, 1
  %power4 = select i1 %short4, i32 %doubled4, i32 %power3
  %short5 = icmp ult i32 %power4, %x
  %doubled5 = shl nuw i32 %power4, 1
  %power5 = select i1 %short5, i32 %doubled5, i32 %power4
  %short6 = icmp ult i32 %power5, %x
  %doubled6 = shl nuw i32 %power5, 1
  %power6 = select i1 %short6, i32 %doubled6, i32 %power5
  %short7 = icmp ult i32 %power6, %x
  %doubled7 = shl nuw i32 %power6, 1
  %power7 = select i1 %short7, i32 %doubled7, i32 %power6
  %short8 = icmp ult i32 %power7, %x
  %doubled8 = shl nuw i32 %power7, 1
  %power8 = select i1 %short8, i32 %doubled8, i32 %power7
  %short9 = icmp ult i32 %power8, %x
  %doubled9 = shl nuw i32 %power8, 1
  %power9 = select i1 %short9, i32 %doubled9, i32 %power8
  %short10 = icmp ult i32 %power9, %x
  %doubled10 = shl nuw i32 %power9, 1
  %power10 = select i1 %short10, i32 %doubled10, i32 %power9
  %short11 = icmp ult i32 %power10, %x
  %doubled11 = shl nuw i32 %power10, 1
  %power11 = select i1 %short11, i32 %doubled11, i32 %power10
  %short12 = icmp ult i32 %power11, %x
  %doubled12 = shl nuw i32 %power11, 1
  %power12 = select i1 %short12, i32 %doubled12, i32 %power11
  %short13 = icmp ult i32 %power12, %x
  %doubled13 = shl nuw i32 %power12, 1
  %power13 = select i1 %short13, i32 %doubled13, i32 %power12
  %short14 = icmp ult i32 %power13, %x
  %doubled14 = shl nuw i32 %power13, 1
  %power14 = select i1 %short14, i32 %doubled14, i32 %power13
  %short15 = icmp ult i32 %power14, %x
  %doubled15 = shl nuw i32 %power14, 1
  %power15 = select i1 %short15, i32 %doubled15, i32 %power14
  %short16 = icmp ult i32 %power15, %x
  %doubled16 = shl nuw i32 %power15, 1
  %power16 = select i1 %short16, i32 %doubled16, i32 %power15
  %short17 = icmp ult i32 %power16, %x
  %doubled17 = shl nuw i32 %power16, 1
  %power17 = select i1 %short17, i32 %doubled17, i32 %power16
  %short18 = icmp ult i32 %power17, %x
  %doubled18 = shl nuw i32 %power17, 1
  %power18 = select i1 %short18, i32 %doubled18, i32 %power17
  %short19 = icmp ult i32 %power18, %x
  %doubled19 = shl nuw i32 %power18, 1
  %power19 = select i1 %short19, i32 %doubled19, i32 %power18
  %short20 = icmp ult i32 %power19, %x
  %doubled20 = shl nuw i32 %power19, 1
  %power20 = select i1 %short20, i32 %doubled20, i32 %power19
  %short21 = icmp ult i32 %power20, %x
  %doubled21 = shl nuw i32 %power20, 1
  %power21 = select i1 %short21, i32 %doubled21, i32 %power20
  %short22 = icmp ult i32 %power21, %x
  %doubled22 = shl nuw i32 %power21, 1
  %power22 = select i1 %short22, i32 %doubled22, i32 %power21
  %short23 = icmp ult i32 %power22, %x
  %doubled23 = shl nuw i32 %power22, 1
  %power23 = select i1 %short23, i32 %doubled23, i32 %power22
  %short24 = icmp ult i32 %power23, %x
  %doubled24 = shl nuw i32 %power23, 1
  %power24 = select i1 %short24, i32 %doubled24, i32 %power23
  %short25 = icmp ult i32 %power24, %x
  %doubled25 = shl nuw i32 %power24, 1
  %power25 = select i1 %short25, i32 %doubled25, i32 %power24
  %short26 = icmp ult i32 %power25, %x
  %doubled26 = shl nuw i32 %power25, 1
  %power26 = select i1 %short26, i32 %doubled26, i32 %power25
  %short27 = icmp ult i32 %power26, %x
  %doubled27 = shl nuw i32 %power26, 1
  %power27 = select i1 %short27, i32 %doubled27, i32 %power26
  %short28 = icmp ult i32 %power27, %x
  %doubled28 = shl nuw i32 %power27, 1
  %power28 = select i1 %short28, i32 %doubled28, i32 %power27
  %short29 = icmp ult i32 %power28, %x
  %doubled29 = shl nuw i32 %power28, 1
  %power29 = select i1 %short29, i32 %doubled29, i32 %power28
  %short30 = icmp ult i32 %power29, %x
  %doubled30 = shl nuw i32 %power29, 1
  %power30 = select i1 %short30, i32 %doubled30, i32 %power29
  %short31 = icmp ult i32 %power30, %x
  %doubled31 = shl nuw i32 %power30, 1
  %power31 = select i1 %short31, i32 %doubled31, i32 %power30
  ret i32 %power31
}

define i32 @tgt(i32 noundef %x) {
  %below = add i32 %x, -1
  %zeros = call i32 @llvm.ctlz.i32(i32 %below, i1 false)
  %out = call i32 @llvm.fshr.i32(i32 1, i32 1, i32 %zeros)
  ret i32 %out
}

declare i32 @llvm.ctlz.i32(i32, i1)
declare i32 @llvm.fshr.i32(i32, i32, i32)
