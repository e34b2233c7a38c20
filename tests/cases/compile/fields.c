// Integers wider than 128 bits: long runs of bit-fields, and what else is done with such words.
#include <stdio.h>

struct __attribute__((packed)) fields {
    int a : 29, b : 31;
    unsigned c : 27;
    long d : 53;
    int e : 22;
    unsigned f : 15;
} plain = {-5, 77, 99, -123456789012, 4, 5};
volatile struct fields shared = {1, -2, 3, -4, 5, 6};

typedef _BitInt(200) wide;
typedef unsigned _BitInt(200) unsigned_wide;
typedef unsigned _BitInt(256) wider;
wide values[6];

int main(void) {
    for (int i = 0; i < 9; i++) {
        plain.d = plain.d * -3 + plain.b, plain.e ^= plain.d, plain.f += plain.e, plain.b -= plain.c++;
        shared.d += plain.a * plain.e, shared.c = shared.b, shared.f--;
        printf("%d %d %d %ld %d %d", plain.a, plain.b, plain.c, (long)plain.d, plain.e, plain.f);
        printf(" %d %d %ld %d %d\n", shared.b, shared.c, (long)shared.d, shared.e, shared.f);
    }
    for (int i = 1; i < 6; i++)
        values[i] = (wide)((unsigned_wide)values[i - 1] << 61) ^ (plain.d >> i) * (i % 2 ? -1 : 1);
    unsigned_wide total = 0;
    for (int i = 0; i < 36; i++) {
        wide x = values[i / 6], y = values[i % 6];
        total += x < y ? (unsigned_wide)(x >> 67) - y : (unsigned_wide)x >> 128 | y;
        printf("%d%d%d%d %lx %lx %lx %lx\n", x == y, x >= y, (unsigned_wide)x > y, total <= x, (long)total,
               (long)(total >> 64), (long)((__int128)(total >> 70) >> 63), (long)((wider)(wide)total >> 195));
    }
}
