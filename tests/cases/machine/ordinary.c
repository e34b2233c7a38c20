// Nothing here is hand-written, and each compiler leaves some waste in it.
int printf(const char *, ...);
void fail(const char *) __attribute__((cold, noreturn));
unsigned table[64];

static unsigned mix(unsigned char *p, int n) {
  unsigned h = 7;
  while (n--)
    if (*p++ & 1) h = (h + 5) * 4 + *p;
  return h;
}

int step(int op, int x) {
  if (x < 0) fail("negative");
  switch (op) {
    case 0: return x + 1;
    case 1: return table[2] += x;
    case 2: return x * table[3];
    case 3: return printf("%d;\n", x);
    case 4: return mix((unsigned char *)"a: b", x);
    case 5: return x / 3;
  }
  return 0;
}

int run(const char *code, int x) {
  static void *const labels[] = {&&more, &&done};
more:
  x = step(*code, x) + 1;
  goto *labels[!*code++];
done:
  return x;
}

int (*const steps[])(int, int) = {step};
int second(int, int) __attribute__((alias("step")));
