; Two rounds of a multiplicative hash. No search here comes near a shorter form.
define i32 @src(i32 noundef %x, i32 noundef %y) {
  %a = mul i32 %x, -1640531535
  %b = lshr i32 %a, 15
  %c = xor i32 %a, %b
  %d = add i32 %c, %y
  %e = mul i32 %d, 1274126177
  %f = lshr i32 %e, 13
  %g = xor i32 %e, %f
  %h = mul i32 %g, 668265263
  %i = lshr i32 %h, 16
  %j = xor i32 %h, %i
  ret i32 %j
}
