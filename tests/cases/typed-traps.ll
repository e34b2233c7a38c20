; True rules on floats and vectors that a careless rewriter would apply wrongly. A blank line ends each.

define half @src(half %x, half %y) { %n = fneg half %y  %r = fadd half %x, %n  ret half %r }
define half @tgt(half %x, half %y) { %r = fsub half %x, %y  ret half %r }

define half @src(half %x) { %n = fneg half %x  %r = fneg half %n  ret half %r }
define half @tgt(half %x) { ret half %x }

define half @src(half %x) { %r = fadd nsz half %x, 0.0  ret half %r }
define half @tgt(half %x) { ret half %x }

define half @src(half nofpclass(nzero) %x) { %r = fadd half %x, 0.0  ret half %r }
define half @tgt(half %x) { ret half %x }

define half @src(half %x) { %r = fsub nnan half %x, %x  ret half %r }
define half @tgt(half %x) { ret half 0.0 }

define half @src(half %x) { %m = fmul half %x, 1.0  %r = fneg half %m  ret half %r }
define half @tgt(half %x) { %r = fneg half %x  ret half %r }

define half @src(half nofpclass(nan ninf nnorm nsub nzero) %x) { %r = call half @llvm.fabs.f16(half %x)  ret half %r }
define half @tgt(half %x) { ret half %x }

define i1 @src(half nofpclass(nan) %x, half nofpclass(nan) %y) { %c = fcmp olt half %x, %y  %r = xor i1 %c, true  ret i1 %r }
define i1 @tgt(half %x, half %y) { %r = fcmp oge half %x, %y  ret i1 %r }

define half @src(half %x) {
  %n = fneg half %x  %c = fcmp uno half %x, 0.0  %r = select i1 %c, half %n, half %n  ret half %r
}
define half @tgt(half %x) { %n = fneg half %x  ret half %n }

define half @src(half %x) { %b = bitcast half %x to i16  %f = xor i16 %b, -32768  %r = bitcast i16 %f to half  ret half %r }
define half @tgt(half %x) { %r = fneg half %x  ret half %r }

define <2 x i8> @src(<2 x i8> %x) {
  %s = shufflevector <2 x i8> %x, <2 x i8> poison, <2 x i32> <i32 1, i32 0>
  %r = shufflevector <2 x i8> %s, <2 x i8> poison, <2 x i32> <i32 1, i32 0>
  ret <2 x i8> %r
}
define <2 x i8> @tgt(<2 x i8> %x) { ret <2 x i8> %x }

define i8 @src(<2 x i8> %x, i8 %y) {
  %i = insertelement <2 x i8> %x, i8 %y, i32 0  %r = extractelement <2 x i8> %i, i32 1  ret i8 %r
}
define i8 @tgt(<2 x i8> %x, i8 %y) { %r = extractelement <2 x i8> %x, i32 1  ret i8 %r }

define <2 x i8> @src(i8 %x, i8 %y) {
  %v = insertelement <2 x i8> poison, i8 %x, i32 0
  %s = shufflevector <2 x i8> %v, <2 x i8> poison, <2 x i32> zeroinitializer
  %a = add <2 x i8> %s, splat (i8 1)
  %r = and <2 x i8> %a, %a
  ret <2 x i8> %r
}
define <2 x i8> @tgt(i8 %x, i8 %y) {
  %v = insertelement <2 x i8> poison, i8 %x, i32 0
  %s = shufflevector <2 x i8> %v, <2 x i8> poison, <2 x i32> zeroinitializer
  %a = add <2 x i8> %s, splat (i8 1)
  %r = shufflevector <2 x i8> %a, <2 x i8> poison, <2 x i32> <i32 1, i32 0>
  ret <2 x i8> %r
}
