// Inline assembly without instructions. What is printed does not depend on which registers are chosen.
#include <stdio.h>

#define APART __attribute__((noinline))

typedef float Floats __attribute__((vector_size(16)));
typedef struct { int low, high; } Pair;
typedef struct { long words[5]; } Large;

static int global = 3;

APART static void tied(long x, signed char byte, _Bool flag, double real, Floats lanes, unsigned __int128 wide) {
    const char *text = "text";
    unsigned char low = x;
    __asm__("" : "+r"(x), "+q"(byte), "+r"(flag), "+x"(real), "+x"(lanes), "+r"(text), "+&r"(low));
    __asm__("" : "+A"(wide));
    printf("%ld %d %d %g %g %s %lu %lu\n", x, byte, flag, real, lanes[3], text, (long)low, (long)(wide >> 64));
}

APART static void crossed(int a, int b) {
    int first, second, unused;
    long bits, named;
    __asm__("" : "=r"(first), "=r"(unused), "=r"(second) : "2"(a), "r"(a + b), "0"(b));
    __asm__("" : "=r"(bits) : "0"((char *)0x1234567890 + a));
    __asm__("" : "=a"(named) : "a"(bits + 1));
    register long pinned __asm__("r10") = a;
    __asm__("" : "+r"(pinned), "+c"(b));
    printf("%d %d %lx %lx %ld %d\n", first, second, bits, named, pinned, b);
}

APART static void in_memory(int x, Pair pair) {
    Large large = {{1, 2, 3, 4, x}};
    int copy = 0, kept = x;
    __asm__ volatile("" : "+m"(large), "+m"(global) : "m"(pair), "i"(42), "i"(&global), "X"(x));
    __asm__("" : "=rm"(copy) : "0"(x + 1));
    __asm__ volatile("" : "+r,m"(kept) : : "memory");
    __asm__ volatile("" : "+g,g"(x), "+m,r"(pair) : : "memory");
    __asm__ volatile("" : : "r,m"(kept), "g,g"(&large) : "memory");
    printf("%ld %d %d %d %d %d\n", large.words[4], global, copy, kept, x, pair.high);
}

APART static double clobbering(long x, double real) {
    for (int round = 0; round < 3; round++) {
        __asm__ volatile("# a comment; ud2\n\t/* and\nanother */" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8",
                         "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "cc", "memory");
        real += x++;
    }
    return real;
}

int main(int count, char **words) {
    tied(0x1234 * count, -count, count, 2.5, (Floats){1, 2, 3, 4}, (unsigned __int128)count << 70);
    crossed(count, count + 6);
    in_memory(count + 10, (Pair){count, 9});
    printf("%g\n", clobbering(count, 0.5));
}
