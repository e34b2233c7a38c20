; As LLVM 14 and earlier wrote it: typed pointers, casts between them, and attributes that have since been renamed.
%struct.pair = type { i32, i32 }

@pair = internal global %struct.pair { i32 6, i32 3 }, align 4
@second = internal global i32* getelementptr inbounds (%struct.pair, %struct.pair* @pair, i32 0, i32 1), align 8

define internal i32 @mix(i32* nocapture readonly %p, i32* nocapture readonly %q) #0 {
  %x = load i32, i32* %p, align 4
  %y = load i32, i32* %q, align 4
  %either = or i32 %x, %y
  %both = and i32 %x, %y
  %r = sub i32 %either, %both
  ret i32 %r
}

define i32 @main() {
  %copy = alloca %struct.pair, align 4
  %bytes = bitcast %struct.pair* %copy to i8*
  call void @llvm.lifetime.start.p0i8(i64 8, i8* %bytes)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %bytes, i8* bitcast (%struct.pair* @pair to i8*), i64 8, i1 false)
  %p = getelementptr inbounds %struct.pair, %struct.pair* %copy, i64 0, i32 0
  %q = load i32*, i32** @second, align 8
  %r = call i32 @mix(i32* %p, i32* %q)
  call void @llvm.lifetime.end.p0i8(i64 8, i8* %bytes)
  ret i32 %r
}

declare void @llvm.lifetime.start.p0i8(i64 immarg, i8* nocapture)
declare void @llvm.lifetime.end.p0i8(i64 immarg, i8* nocapture)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8* noalias nocapture writeonly, i8* noalias nocapture readonly, i64, i1 immarg)

attributes #0 = { argmemonly nounwind readonly uwtable }
