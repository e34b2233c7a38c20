; The high 32 bits of the unsigned product of x and y.

define i32 @src(i32 noundef %x, i32 noundef %y) {
  %x.low = and i32 %x, 65535
  %x.high = lshr i32 %x, 16
  %y.low = and i32 %y, 65535
  %y.high = lshr i32 %y, 16
  %low.low = mul i32 %x.low, %y.low
  %high.low = mul i32 %x.high, %y.low
  %low.high = mul i32 %x.low, %y.high
  %high.high = mul i32 %x.high, %y.high
  %carry0 = lshr i32 %low.low, 16
  %middle1 = add i32 %high.low, %carry0
  %digit1 = and i32 %middle1, 65535
  %carry1 = lshr i32 %middle1, 16
  %middle2 = add i32 %low.high, %digit1
  %carry2 = lshr i32 %middle2, 16
  %carries = add i32 %carry1, %carry2
  %out = add i32 %high.high, %carries
  ret i32 %out
}

define i32 @tgt(i32 noundef %x, i32 noundef %y) {
  %wide.x = zext i32 %x to i64
  %wide.y = zext i32 %y to i64
  %product = mul i64 %wide.x, %wide.y
  %high = lshr i64 %product, 32
  %out = trunc i64 %high to i32
  ret i32 %out
}
