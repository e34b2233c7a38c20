/* Switches, computed goto, variable arguments, stack objects, tail calls and setjmp. */
#include <alloca.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

static volatile long zero;
static unsigned long hash;

APART static void mix(long value) { hash = hash * 1000003 + value; }

static void report(const char *what) { printf("%s %lx\n", what, hash); }

APART static void dense(int x) {
    switch (x) {
    case -2: mix(1);
    case -1: mix(2); break;
    case 0: case 1: case 2: mix(3); break;
    case 4: mix(4); break;
    case 5: mix(5);
    default: mix(6); break;
    case 9: mix(7);
    }
}

APART static void sparse(long x) {
    switch (x) {
    case LONG_MIN: mix(1); break;
    case LONG_MAX - 1: case LONG_MAX: mix(2); break;
    case -1000: mix(3); break;
    case 1L << 40: mix(4); break;
    case 100: mix(5); break;
    case 101: mix(6); break;
    case 102: mix(7); break;
    case 104: mix(8); break;
    case 0xffffffff: mix(9); break;
    }
}

APART static void letters(unsigned char c) {
    switch (c) {
    case 'a': case 'e': case 'i': case 'o': case 'u': case 'A': case 'E': mix(1); break;
    case 'y': case 'w': mix(2); mix(3); break;
    }
    switch (c) {
    case 250 ... 255: mix(4); break;
    case 3: mix(5); mix(5);
    }
    switch ((__int128)c << 70) {
    case 0: mix(6); break;
    case (__int128)7 << 70: mix(7); mix(7);
    }
}

APART static const char *name(unsigned x) {
    switch (x) {
    case 0: return "zero";
    case 1: return "one";
    case 2: return "two";
    case 3: return "three";
    default: return "many";
    }
}

APART static long interpret(const char *code) {
    static void *const steps[] = {&&stop, &&add, &&twice, &&again};
    long value = 1, rounds = 3;
    const char *start = code;
    void *volatile first = &&add;
    goto *first;
add: value += 3; goto *steps[*code++];
twice: value *= 2; mix(value); goto *steps[*code++];
again: if (rounds--) code = start; goto *steps[*code++];
stop: return value;
}

struct mixed { double d; int i; };
struct large { long words[40]; };

APART static double sum(const char *format, ...) {
    va_list rest, copy;
    double total = 0;
    va_start(rest, format);
    va_copy(copy, rest);
    for (const char *c = format; *c; c++)
        total = total * 1.5 + (*c == 'i' ? va_arg(rest, int) : *c == 'd' ? va_arg(rest, double)
            : *c == 'm' ? va_arg(rest, struct mixed).d : va_arg(rest, struct large).words[39]);
    vprintf("%d %g\n", copy);
    va_end(copy);
    va_end(rest);
    return total;
}

APART static long nine(long a, long b, long c, long d, long e, long f, long g, long h, char *i) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + *i;
}

APART static void stack(int n) {
    _Alignas(128) char aligned[100];
    memset(aligned, n, sizeof aligned);
    mix(((uintptr_t)aligned + zero) % 128);
    for (int round = 1; round < 200; round++) {
        char sized[n + round * 1000];
        _Alignas(64) int both[round];
        memset(sized, round, sizeof sized);
        mix(((uintptr_t)both + zero) % 64);
        mix(nine(zero, n, round, zero + 1, zero + 2, zero + 3, zero + 4, zero + 5, sized) + sized[0] + aligned[zero]);
    }
    char *kept[4];
    for (int i = 0; i < 4; i++) memset(kept[i] = alloca(n + i), i, n + i);
    for (int i = 0; i < 4; i++) mix(kept[i][n + i - 1]);
}

#define COPY(n) memcpy(to + 1, from + zero, n); memmove(to + 3, to + zero, n); memset(from + n, n, n); \
    memset(to + 140, 0, n); for (int i = 0; i < 300; i++) mix(to[i] + from[i]);

APART static void copies(void) {
    char from[300], to[300];
    for (int i = 0; i < 300; i++) from[i] = i, to[i] = ~i;
    COPY(1) COPY(3) COPY(7) COPY(8) COPY(11) COPY(15) COPY(16) COPY(17) COPY(29) COPY(64) COPY(127) COPY(129)
}

static long odd(long n, long count);
APART static long even(long n, long count) { if (!n) return count; __attribute__((musttail)) return odd(n - 1, count + 1); }
APART static long odd(long n, long count) {
    long (*volatile next)(long, long) = even;
    if (!n) return -count;
    __attribute__((musttail)) return next(n - 1, count + 2);
}

static jmp_buf place;

APART static void leave(long value) { longjmp(place, value); }

#define TEN(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9)
#define EARLY(i) long early##i = zero + 11 * i;
#define LATE(i) long late##i = zero + 7 * i;
#define MIX_EARLY(i) mix(early##i);
#define MIX_LATE(i) mix(late##i);

/* The early values are dead on the path to longjmp, where the late ones want their spill slots. */
APART static void twice(void) {
    TEN(EARLY)
    if (setjmp(place)) {
        TEN(MIX_EARLY)
        return;
    }
    TEN(LATE) TEN(MIX_LATE) TEN(MIX_LATE)
    leave(1);
}

#define ALIGNED(n) _Alignas(64) volatile long aligned##n = zero + n;
#define MIX_ALIGNED(n) mix(aligned##n);

/* The same for the addresses of objects that are aligned beyond the stack. */
APART static void twice_aligned(void) {
    TEN(ALIGNED)
    if (setjmp(place)) {
        TEN(MIX_ALIGNED)
    }
    { TEN(LATE) TEN(MIX_LATE) TEN(MIX_LATE) }
    { TEN(LATE) TEN(MIX_LATE) TEN(MIX_LATE) }
    static int rounds;
    if (!rounds++) leave(1);
}

int main(void) {
    const long keys[] = {LONG_MIN, LONG_MAX, -1000, -1, 1L << 40, 0xffffffff, (1L << 32) + 101};
    for (int x = -5; x < 300; x++) dense(x), sparse(x), letters(x), mix(*name(x) + name(x)[1]);
    for (int i = 0; i < 7; i++) sparse(keys[i]), sparse(keys[i] ^ 1), dense(keys[i]);
    report("switch");
    mix(interpret("\2\1\2\3"));
    report("goto");
    struct large large = {.words[39] = 39};
    printf("%g\n", sum("idmlidididididididdm", 1, 2.5, (struct mixed){3, 4}, large, 5, 6., 7, 8., 9, 10., 11, 12., 13, 14.,
                       15, 16., 17, 18., 19., (struct mixed){20, 21}));
    stack(zero + 5);
    report("stack");
    copies();
    report("copies");
    printf("%ld\n", even(zero + 3000001, 0));
    twice();
    twice_aligned();
    report("setjmp");
    printf("%d\n", __builtin_return_address(0) != 0 && __builtin_frame_address(0) > (void *)&large);
}
