; What a native Bril program needs besides the C library. It is optimized together with the program.

target triple = "x86_64-unknown-linux-gnu"

@stderr = external global ptr
@allocations = internal global i64 0

@int = private constant [7 x i8] c"%lld%c\00"
@fixed = private constant [8 x i8] c"%.17f%c\00"
@exponent = private constant [8 x i8] c"%.17e%c\00"
@nines = private constant [22 x i8] c"%d.999999999%.0fe+9%c\00"
@word = private constant [5 x i8] c"%s%c\00"
@true = private constant [5 x i8] c"true\00"
@false = private constant [6 x i8] c"false\00"
@nan = private constant [4 x i8] c"NaN\00"
@infinity = private constant [10 x i8] c"-Infinity\00"
@pointer = private constant [16 x i8] c"[object Object]\00"

@by_zero = private constant [25 x i8] c"error: division by zero\0A\00"
@not_char = private constant [47 x i8] c"error: value %lld cannot be converted to char\0A\00"
@no_memory = private constant [35 x i8] c"error: cannot allocate %lld items\0A\00"
@no_result = private constant [52 x i8] c"error: a function ended without returning anything\0A\00"
@leak = private constant [70 x i8] c"error: memory has not been freed by the end of execution (%lld left)\0A\00"
@arity = private constant [40 x i8] c"error: @main expected %lld argument(s)\0A\00"
@bad_value = private constant [50 x i8] c"error: argument %lld of @main is not of its type\0A\00"
@no_output = private constant [32 x i8] c"error: cannot write the output\0A\00"

declare i32 @printf(ptr, ...)
declare i32 @fprintf(ptr, ptr, ...)
declare i32 @putchar(i32)
declare i32 @fflush(ptr)
declare i32 @strcmp(ptr, ptr)
declare i64 @strlen(ptr)
declare i64 @strtoll(ptr, ptr, i32)
declare double @strtod(ptr, ptr)
declare double @log10(double)
declare double @ldexp(double, i32)
declare double @fmod(double, double)
declare i32 @fesetround(i32)
declare ptr @__errno_location()
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare void @exit(i32) noreturn
declare i32 @llvm.ctlz.i32(i32, i1)

define internal void @bril.fail(ptr %format, i64 %detail) cold noreturn {
  call i32 @fflush(ptr null)
  %stream = load ptr, ptr @stderr
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr %format, i64 %detail)
  call void @exit(i32 2)
  unreachable
}

define internal void @bril.require(i1 %holds, ptr %format, i64 %detail) alwaysinline {
  br i1 %holds, label %good, label %bad, !prof !0
good:
  ret void
bad:
  call void @bril.fail(ptr %format, i64 %detail)
  unreachable
}

define internal void @bril.no_result() {
  call void @bril.fail(ptr @no_result, i64 0)
  unreachable
}

define internal i64 @bril.div(i64 %a, i64 %b) alwaysinline {
  %nonzero = icmp ne i64 %b, 0
  call void @bril.require(i1 %nonzero, ptr @by_zero, i64 0)
  %ordinary = icmp ne i64 %b, -1
  br i1 %ordinary, label %divide, label %negate, !prof !0
divide:
  %quotient = sdiv i64 %a, %b
  ret i64 %quotient
negate:
  %negated = sub i64 0, %a
  ret i64 %negated
}

define internal i32 @bril.int2char(i64 %code) {
  %in_range = icmp ule i64 %code, u0x10FFFF
  %block = and i64 %code, -2048
  %no_surrogate = icmp ne i64 %block, u0xD800
  %valid = and i1 %in_range, %no_surrogate
  call void @bril.require(i1 %valid, ptr @not_char, i64 %code)
  %char = trunc i64 %code to i32
  ret i32 %char
}

define internal ptr @bril.alloc(i64 %count) {
  %positive = icmp sgt i64 %count, 0
  call void @bril.require(i1 %positive, ptr @no_memory, i64 %count)
  %memory = call ptr @calloc(i64 %count, i64 8)
  %granted = icmp ne ptr %memory, null
  call void @bril.require(i1 %granted, ptr @no_memory, i64 %count)
  %before = load i64, ptr @allocations
  %after = add i64 %before, 1
  store i64 %after, ptr @allocations
  ret ptr %memory
}

define internal void @bril.free(ptr %memory) {
  call void @free(ptr %memory)
  %before = load i64, ptr @allocations
  %after = sub i64 %before, 1
  store i64 %after, ptr @allocations
  ret void
}

; Alone, this is the `print` of nothing. Each of the others prints one value and then the byte `end`.
define internal void @bril.print() {
  call i32 @putchar(i32 10)
  ret void
}

define internal void @bril.print.word(ptr %word, i32 %end) {
  call i32 (ptr, ...) @printf(ptr @word, ptr %word, i32 %end)
  ret void
}

define internal void @bril.print.int(i64 %value, i32 %end) {
  call i32 (ptr, ...) @printf(ptr @int, i64 %value, i32 %end)
  ret void
}

define internal void @bril.print.bool(i1 %value, i32 %end) {
  %word = select i1 %value, ptr @true, ptr @false
  call void @bril.print.word(ptr %word, i32 %end)
  ret void
}

define internal void @bril.print.ptr(ptr %value, i32 %end) {
  call void @bril.print.word(ptr @pointer, i32 %end)
  ret void
}

; The reference rounds a half away from zero, for which `printf` needs another rounding mode.
define internal void @bril.print.float(double %value, i32 %end) {
  %bits = bitcast double %value to i64
  %size = and i64 %bits, u0x7FFFFFFFFFFFFFFF
  %finite = icmp ult i64 %size, u0x7FF0000000000000
  br i1 %finite, label %number, label %special
number:
  %magnitude = bitcast i64 %size to double
  %log = call double @log10(double %magnitude)
  %large = fcmp oge double %log, 10.0
  %below_large = fcmp olt double %magnitude, 1.0e10
  %short_exponent = and i1 %large, %below_large
  br i1 %short_exponent, label %nearly_large, label %usual
nearly_large:
  %fraction = fsub double %magnitude, 9999999999.0
  %digits = fmul double %fraction, 1.0e8
  %negative = icmp slt i64 %bits, 0
  %leading = select i1 %negative, i32 -9, i32 9
  call i32 (ptr, ...) @printf(ptr @nines, i32 %leading, double %digits, i32 %end)
  ret void
usual:
  %tiny = fcmp ole double %log, -10.0
  %nonzero = icmp ne i64 %size, 0
  %small = and i1 %tiny, %nonzero
  %extreme = or i1 %large, %small
  %format = select i1 %extreme, ptr @exponent, ptr @fixed
  %moved = select i1 %large, double %log, double 0.0
  %shift = fptosi double %moved to i32
  %places = sub i32 18, %shift
  %halves = call double @ldexp(double %magnitude, i32 %places)
  %parity = call double @fmod(double %halves, double 2.0)
  %is_half = fcmp oeq double %parity, 1.0
  %downward = icmp slt i64 %bits, 0
  %away = select i1 %downward, i32 u0x400, i32 u0x800
  %mode = select i1 %is_half, i32 %away, i32 0
  call i32 @fesetround(i32 %mode)
  call i32 (ptr, ...) @printf(ptr %format, double %value, i32 %end)
  call i32 @fesetround(i32 0)
  ret void
special:
  %positive = icmp sge i64 %bits, 0
  %skip = zext i1 %positive to i64
  %signed = getelementptr i8, ptr @infinity, i64 %skip
  %is_nan = icmp ugt i64 %size, u0x7FF0000000000000
  %word = select i1 %is_nan, ptr @nan, ptr %signed
  call void @bril.print.word(ptr %word, i32 %end)
  ret void
}

; UTF-8: a first byte that has the length, and then six bits a byte.
define internal void @bril.print.char(i32 %char, i32 %end) {
start:
  %zeros = call i32 @llvm.ctlz.i32(i32 %char, i1 false)
  %spare = sub i32 30, %zeros
  %more = udiv i32 %spare, 5
  %ascii = icmp ult i32 %char, 128
  %count = select i1 %ascii, i32 0, i32 %more
  %marks = lshr i32 u0xFF80, %count
  %mark = select i1 %ascii, i32 0, i32 %marks
  %first_shift = mul i32 %count, 6
  %top = lshr i32 %char, %first_shift
  %first = or i32 %mark, %top
  br label %put
put:
  %byte = phi i32 [ %first, %start ], [ %next, %continue ]
  %shift = phi i32 [ %first_shift, %start ], [ %next_shift, %continue ]
  call i32 @putchar(i32 %byte)
  %last = icmp eq i32 %shift, 0
  br i1 %last, label %done, label %continue
continue:
  %next_shift = sub i32 %shift, 6
  %moved = lshr i32 %char, %next_shift
  %six = and i32 %moved, 63
  %next = or i32 %six, 128
  br label %put
done:
  call i32 @putchar(i32 %end)
  ret void
}

define internal void @bril.start(i32 %argc, i64 %expected) {
  %wide = sext i32 %argc to i64
  %given = sub i64 %wide, 1
  %right = icmp eq i64 %given, %expected
  call void @bril.require(i1 %right, ptr @arity, i64 %expected)
  ret void
}

define internal void @bril.finish() {
  %status = call i32 @fflush(ptr null)
  %written = icmp eq i32 %status, 0
  call void @bril.require(i1 %written, ptr @no_output, i64 0)
  %left = load i64, ptr @allocations
  %none = icmp eq i64 %left, 0
  call void @bril.require(i1 %none, ptr @leak, i64 %left)
  ret void
}

; Each of the functions below reads argument `number`, counted from 1.
define internal ptr @bril.argument(ptr %argv, i64 %number) {
  %place = getelementptr ptr, ptr %argv, i64 %number
  %text = load ptr, ptr %place
  ret ptr %text
}

define internal void @bril.require_parsed(ptr %text, ptr %end_place, i1 %valid, i64 %number) {
  %end = load ptr, ptr %end_place
  %rest = load i8, ptr %end
  %whole = icmp eq i8 %rest, 0
  %some = icmp ne ptr %end, %text
  %parsed = and i1 %whole, %some
  %good = and i1 %parsed, %valid
  call void @bril.require(i1 %good, ptr @bad_value, i64 %number)
  ret void
}

define internal i64 @bril.read.int(ptr %argv, i64 %number) {
  %end = alloca ptr
  %text = call ptr @bril.argument(ptr %argv, i64 %number)
  %errno = call ptr @__errno_location()
  store i32 0, ptr %errno
  %value = call i64 @strtoll(ptr %text, ptr %end, i32 10)
  %error = load i32, ptr %errno
  %fits = icmp eq i32 %error, 0
  call void @bril.require_parsed(ptr %text, ptr %end, i1 %fits, i64 %number)
  ret i64 %value
}

define internal double @bril.read.float(ptr %argv, i64 %number) {
  %end = alloca ptr
  %text = call ptr @bril.argument(ptr %argv, i64 %number)
  %value = call double @strtod(ptr %text, ptr %end)
  %is_number = fcmp ord double %value, %value
  call void @bril.require_parsed(ptr %text, ptr %end, i1 %is_number, i64 %number)
  ret double %value
}

define internal i1 @bril.read.bool(ptr %argv, i64 %number) {
  %text = call ptr @bril.argument(ptr %argv, i64 %number)
  %from_true = call i32 @strcmp(ptr %text, ptr @true)
  %from_false = call i32 @strcmp(ptr %text, ptr @false)
  %is_true = icmp eq i32 %from_true, 0
  %is_false = icmp eq i32 %from_false, 0
  %either = or i1 %is_true, %is_false
  call void @bril.require(i1 %either, ptr @bad_value, i64 %number)
  ret i1 %is_true
}

define internal ptr @bril.read.ptr(ptr %argv, i64 %number) {
  call void @bril.fail(ptr @bad_value, i64 %number)
  unreachable
}

define internal i32 @bril.read.char(ptr %argv, i64 %number) {
start:
  %text = call ptr @bril.argument(ptr %argv, i64 %number)
  %lead = load i8, ptr %text
  %first = zext i8 %lead to i32
  %high = shl i32 %first, 24
  %inverted = xor i32 %high, -1
  %ones = call i32 @llvm.ctlz.i32(i32 %inverted, i1 false)
  %ascii = icmp eq i32 %ones, 0
  %count = select i1 %ascii, i32 1, i32 %ones
  %expected = zext i32 %count to i64
  %length = call i64 @strlen(ptr %text)
  %single = icmp eq i64 %length, %expected
  call void @bril.require(i1 %single, ptr @bad_value, i64 %number)
  %mask = lshr i32 127, %ones
  %top = and i32 %first, %mask
  br label %test
test:
  %code = phi i32 [ %top, %start ], [ %longer, %take ]
  %at = phi i64 [ 1, %start ], [ %after, %take ]
  %ended = icmp eq i64 %at, %length
  br i1 %ended, label %done, label %take
take:
  %place = getelementptr i8, ptr %text, i64 %at
  %byte = load i8, ptr %place
  %six = and i8 %byte, 63
  %low = zext i8 %six to i32
  %moved = shl i32 %code, 6
  %longer = or i32 %moved, %low
  %after = add i64 %at, 1
  br label %test
done:
  %wide = zext i32 %code to i64
  %char = call i32 @bril.int2char(i64 %wide)
  ret i32 %char
}

!0 = !{!"branch_weights", !"expected", i32 2000, i32 1}
