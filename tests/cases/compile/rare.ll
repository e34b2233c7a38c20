; Instructions and types that other front ends, or rare C, produce.

@format = private constant [13 x i8] c"%ld %ld %ld\0A\00"
@one = global i64 1
@own = thread_local global [2 x i64] [i64 5, i64 6]
@table = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]

declare i32 @printf(ptr, ...)

define void @show(i64 %a, i64 %b, i64 %c) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i64 %a, i64 %b, i64 %c)
  ret void
}

define { i8, { double, i64 } } @nested({ i8, { double, i64 } } %in, i1 %keep) noinline {
  %changed = insertvalue { i8, { double, i64 } } %in, i64 77, 1, 1
  %out = select i1 %keep, { i8, { double, i64 } } %in, { i8, { double, i64 } } %changed
  ret { i8, { double, i64 } } %out
}

define void @aggregates(i1 %keep) {
entry:
  %slot = alloca { i8, { double, i64 } }
  br label %loop
loop:
  %value = phi { i8, { double, i64 } } [ { i8 -3, { double, i64 } { double 2.5, i64 4 } }, %entry ], [ %next, %loop ]
  %again = phi i1 [ true, %entry ], [ false, %loop ]
  %next = call { i8, { double, i64 } } @nested({ i8, { double, i64 } } %value, i1 %keep)
  store { i8, { double, i64 } } %next, ptr %slot
  br i1 %again, label %loop, label %done
done:
  %back = load { i8, { double, i64 } }, ptr %slot
  %a = extractvalue { i8, { double, i64 } } %back, 0
  %b = extractvalue { i8, { double, i64 } } %back, 1, 0
  %c = extractvalue { i8, { double, i64 } } %back, 1, 1
  %wide = sext i8 %a to i64
  %bits = bitcast double %b to i64
  call void @show(i64 %wide, i64 %bits, i64 %c)
  ret void
}

define void @saturate(double %x) noinline {
  %a = call i8 @llvm.fptosi.sat.i8.f64(double %x)
  %b = call i32 @llvm.fptoui.sat.i32.f64(double %x)
  %c = call i64 @llvm.fptosi.sat.i64.f64(double %x)
  %wide.a = sext i8 %a to i64
  %wide.b = zext i32 %b to i64
  call void @show(i64 %wide.a, i64 %wide.b, i64 %c)
  ret void
}

define void @lanes(i32 %x) {
  %start = insertelement <4 x i32> <i32 3, i32 0, i32 -1, i32 2>, i32 %x, i32 2
  %pointers = getelementptr i32, ptr @table, <4 x i32> %start
  %pointer = extractelement <4 x ptr> %pointers, i32 %x
  %a = load i32, ptr %pointer
  %small = icmp ult <4 x i32> %start, splat (i32 2)
  %b = bitcast <4 x i1> %small to i4
  %both = call { <4 x i32>, <4 x i1> } @llvm.usub.with.overflow.v4i32(<4 x i32> %start, <4 x i32> splat (i32 3))
  %borrows = extractvalue { <4 x i32>, <4 x i1> } %both, 1
  %spread = sext <4 x i1> %borrows to <4 x i16>
  %c = bitcast <4 x i16> %spread to i64
  %wide.a = zext i32 %a to i64
  %wide.b = zext i4 %b to i64
  call void @show(i64 %wide.a, i64 %wide.b, i64 %c)
  ret void
}

; A cycle with two entries, an empty endless loop that never runs, and a block that nothing reaches.
define i64 @tangle(i64 %n) {
entry:
  switch i64 %n, label %left [ i64 1, label %right
                               i64 2, label %right
                               i64 9, label %stuck ]
left:
  %l = phi i64 [ 0, %entry ], [ %r.next, %right ], [ %orphan, %nowhere ]
  %l.next = add i64 %l, 3
  br label %right
right:
  %r = phi i64 [ %n, %entry ], [ %n, %entry ], [ %l.next, %left ]
  %r.next = mul i64 %r, 2
  %more = icmp slt i64 %r.next, 100
  br i1 %more, label %left, label %done
stuck:
  br label %still
still:
  br label %stuck
nowhere:
  %orphan = add i64 %orphan, 1
  br label %left
done:
  ret i64 %r.next
}

; Each of these becomes several instructions that read the undefined operand.
define i32 @remainder(i64, i64, i64, i64, i64, i64) noinline {
  %r = urem i32 undef, 7
  ret i32 %r
}

define i32 @least(i32 %bound, i64, i64, i64, i64, i64) noinline {
  %r = call i32 @llvm.umin.i32(i32 undef, i32 %bound)
  ret i32 %r
}

define void @undefined() {
  %r = call i32 @remainder(i64 100, i64 2000, i64 30000, i64 400000, i64 5000000, i64 60000000)
  %a = udiv i32 %r, 7
  %l = call i32 @least(i32 6, i64 0, i64 30000, i64 400000, i64 5000000, i64 60000000)
  %b = udiv i32 %l, 7
  %wide.a = zext i32 %a to i64
  %wide.b = zext i32 %b to i64
  call void @show(i64 %wide.a, i64 %wide.b, i64 0)
  ret void
}

define void @two_results_for_each_lane(<2 x double> %x) noinline {
  %angles = call { <2 x double>, <2 x double> } @llvm.sincos.v2f64(<2 x double> %x)
  %parts = call { <2 x double>, <2 x double> } @llvm.modf.v2f64(<2 x double> %x)
  %short = fptrunc <2 x double> %x to <2 x float>
  %four = shufflevector <2 x float> %short, <2 x float> poison, <4 x i32> <i32 0, i32 1, i32 1, i32 0>
  %scaled = call { <4 x float>, <4 x i32> } @llvm.frexp.v4f32.v4i32(<4 x float> %four)
  %cosines = extractvalue { <2 x double>, <2 x double> } %angles, 1
  %wholes = extractvalue { <2 x double>, <2 x double> } %parts, 1
  %exponents = extractvalue { <4 x float>, <4 x i32> } %scaled, 1
  %floats = shufflevector <2 x double> %cosines, <2 x double> %wholes, <2 x i32> <i32 1, i32 3>
  %bits = bitcast <2 x double> %floats to <2 x i64>
  %a = extractelement <2 x i64> %bits, i32 0
  %b = extractelement <2 x i64> %bits, i32 1
  %pairs = bitcast <4 x i32> %exponents to <2 x i64>
  %c = extractelement <2 x i64> %pairs, i32 0
  call void @show(i64 %a, i64 %b, i64 %c)
  ret void
}

; These recurse too deeply for the stack, unless the calls are jumps.
define { i64, i64 } @ping(i64 %left, i64 %sum) noinline {
  %next = add i64 %sum, %left
  %r = musttail call { i64, i64 } @pong(i64 %left, i64 %next)
  ret { i64, i64 } %r
}

define { i64, i64 } @pong(i64 %left, i64 %sum) noinline {
  %done = icmp eq i64 %left, 0
  br i1 %done, label %end, label %more
more:
  %less = sub i64 %left, 1
  %r = musttail call { i64, i64 } @ping(i64 %less, i64 %sum)
  ret { i64, i64 } %r
end:
  %pair = insertvalue { i64, i64 } { i64 8, i64 0 }, i64 %sum, 1
  ret { i64, i64 } %pair
}

define i32 @main() {
  call void @undefined()
  call void @two_results_for_each_lane(<2 x double> <double 0.125, double 41.5>)
  %pair = call { i64, i64 } @ping(i64 3000000, i64 0)
  %first = extractvalue { i64, i64 } %pair, 0
  %second = extractvalue { i64, i64 } %pair, 1
  call void @show(i64 %first, i64 %second, i64 0)
  %one = load volatile i64, ptr @one
  %narrow = trunc i64 %one to i32
  %yes = trunc i64 %one to i1
  call void @aggregates(i1 %yes)
  call void @aggregates(i1 false)
  call void @saturate(double -1.0e30)
  call void @saturate(double 200.7)
  call void @saturate(double 1.0e19)
  call void @saturate(double 0x7FF8000000000000)
  call void @lanes(i32 %narrow)
  %a = call i64 @tangle(i64 %one)
  %b = load i64, ptr getelementptr (i8, ptr @own, i64 8)
  %far = getelementptr i8, ptr getelementptr (i8, ptr @table, i64 5000000004), i64 -5000000000
  %c = load i64, ptr %far
  call void @show(i64 %a, i64 %b, i64 %c)
  ret i32 0
}
