; Sections and symbols that only instrumentation or other front ends ask for.
target triple = "x86_64-unknown-linux-gnu"

$unnamed = comdat any
$both = comdat nodeduplicate
$"odd name" = comdat any
$helper = comdat any

@first = weak_odr global i32 1, comdat($unnamed)
@second = weak_odr constant [2 x i32] [i32 2, i32 3], comdat($unnamed)
@both = global i32 0, section "counters", comdat
@"odd name" = linkonce_odr hidden global i32 4, comdat
@follower = internal global ptr @first, section "followers", comdat($unnamed), !associated !0
@other_follower = global i64 1, section "followers", !associated !1
@left_out = constant [3 x i8] c"abc", section "for_tools", !exclude !2
@empty_common = common global [0 x i8] zeroinitializer
@weak_key = weak global i32 0
@declared_key = external global i32
@constant_own = thread_local constant i32 0
@read_only = constant i32 1, section "shared_name"
@written = global i32 1, section "shared_name"
@llvm.embedded.module = private constant [2 x i8] c"BC", section ".llvmbc"
@llvm.used = appending global [2 x ptr] [ptr @helper, ptr @second], section "llvm.metadata"
@llvm.compiler.used = appending global [1 x ptr] [ptr @follower], section "llvm.metadata"
@llvm.global_ctors = appending global [5 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 1, ptr @helper, ptr @helper },
  { i32, ptr, ptr } { i32 2, ptr @leader, ptr @weak_key },
  { i32, ptr, ptr } { i32 3, ptr @leader, ptr @declared_key },
  { i32, ptr, ptr } { i32 4, ptr null, ptr null },
  { i32, ptr, ptr } { i32 5, ptr @leader, ptr null }]

define internal void @helper() comdat {
  store i32 1, ptr @both
  ret void
}

define void @leader() {
  ret void
}

!llvm.linker.options = !{!3}
!llvm.commandline = !{!4}
!0 = !{ptr @first}
!1 = !{ptr @leader}
!2 = !{}
!3 = !{!"option", !"value"}
!4 = !{!"front-end \22quoted\22"}
