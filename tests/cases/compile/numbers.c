/* Floats, 128-bit and odd-width integers, bit-fields, and vectors that are written or that the optimizer finds. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))
#define COUNT(array) (int)(sizeof array / sizeof *array)

typedef unsigned __int128 u128;

static uint64_t hash;

APART static void mix(uint64_t value) { hash = (hash ^ hash >> 29) * 1000003 + value; }

APART static void mix_bytes(const void *bytes, size_t size) { while (size--) mix(((const char *)bytes)[size]); }

static void mix_wide(u128 value) { mix(value), mix(value >> 64); }

static void mix_real(double value) { if (value == value) mix_bytes(&value, sizeof value); else mix(1); }

static void report(const char *what) { printf("%s %lx\n", what, hash); }

static volatile double reals[] = {0, -0.0, 1, -1.5, 2.5, 0.1, 255.9, -32768.5, 4e9, 1e19, 9.3e18, 1e30, 5e-324, 1e-40, INFINITY, -INFINITY, NAN};
static volatile uint64_t words[] = {0, 1, 7, 255, 0x80000000, 0xffffff7f, 0x20000000000001, 1ull << 63, 0x8000008000000001, -3, -1};

#define REAL(name, type, f) \
    APART static void name(type a, type b) { \
        mix_real(a + b), mix_real(a - b), mix_real(a * b), mix_real(a / b), mix_real(-a), mix_real(fmod##f(a, b)); \
        mix(a < b), mix(a <= b), mix(a > b), mix(a >= b), mix(a == b), mix(a != b), mix(!(a < b)), mix(!(a >= b)); \
        mix(islessgreater(a, b)), mix(!islessgreater(a, b)), mix(isunordered(a, b)), mix(!isunordered(a, b)); \
        if (a == b) mix(3); \
        if (a < b || a > 3 * b) mix(4); \
        mix_real(a < b ? a : b), mix_real(a != b ? 2 : b), mix_real(a * 0.5 + 1), mix_real((float)a); \
        mix(!!isnan(a)), mix(!!isinf(a)), mix(!!isfinite(a)), mix(!!isnormal(a)), mix(!!signbit(a)), mix(fpclassify(a)); \
        mix(__builtin_isfpclass(a, 0x84)), mix(__builtin_isfpclass(a, 0x13a)); \
        mix_real(fabs##f(a)), mix_real(copysign##f(a, b)), mix_real(sqrt##f(a)), mix_real(floor##f(a)), mix_real(ceil##f(a)); \
        mix_real(trunc##f(a)), mix_real(rint##f(a)), mix_real(round##f(a)), mix_real(fma##f(a, b, a)), mix_real(pow##f(a, b)); \
        mix_real(fmax##f(a, 1)), mix_real(sin##f(a) + cos##f(a)), mix_real(__builtin_powi##f(a, hash % 4)); \
        int exponent; \
        type whole; \
        mix_real(frexp##f(a, &exponent)), mix(exponent), mix_real(modf##f(a, &whole)), mix_real(whole); \
        if (a > -1 && a < 256) mix((unsigned char)a); \
        if (a > -1 && a < 4294967296.0) mix((unsigned)a); \
        if (a > -1 && a < 1.8e19) mix((uint64_t)a); \
        if (fabs(a) < 2e9) mix((int)a); \
        if (fabs(a) < 9e18) mix((int64_t)a); \
        if (fabs(a) < 1e38) mix_wide((__int128)a), mix_wide((u128)fabs##f(a)); \
    } \
    APART static void to_##name(uint64_t x) { \
        type all[] = {x, (int64_t)x, (unsigned)x, (int)x, (short)x, (unsigned char)x, (_Bool)x, (u128)x * x, -(__int128)x}; \
        mix_bytes(all, sizeof all); \
    }

REAL(singles, float, f)
REAL(doubles, double, )

APART static void wide(u128 a, u128 b) {
    mix_wide(a + b), mix_wide(a - b), mix_wide(a * b), mix_wide(a << b % 128), mix_wide(a >> b % 128), mix_wide((__int128)a >> b % 128);
    mix(a < b), mix((__int128)a >= (__int128)b), mix_wide(a / 10), mix_wide((__int128)a % 16), mix_wide(a / (b | 1)), mix_wide((__int128)a % (__int128)(b >> 1 | 1));
    u128 product;
    int64_t narrow;
    mix(__builtin_mul_overflow(a, b, &product)), mix_wide(product);
    mix(__builtin_add_overflow((uint64_t)a, (int64_t)b, &narrow)), mix(narrow);
    unsigned _BitInt(77) odd = a;
    _BitInt(21) small = b;
    mix_wide(odd * odd + small), mix(small / 3);
}

struct __attribute__((packed)) fields { signed a : 3; unsigned b : 17; long c : 35; char d; unsigned long e : 20; };

APART static void bit_fields(struct fields *f, uint64_t x) {
    f->a = x, f->b += x >> 3, f->c ^= x, f->d--, f->e = f->c + f->a;
    mix(f->a), mix(f->b), mix(f->c), mix(f->e);
}

typedef int ints __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef unsigned char bytes __attribute__((vector_size(16)));
typedef long longs __attribute__((vector_size(32)));
typedef short three __attribute__((ext_vector_type(3)));
typedef _Bool flags __attribute__((ext_vector_type(16)));

APART static ints vectors(ints a, bytes b, unsigned lane) {
    static volatile ints kept;
    floats f = __builtin_convertvector(a, floats) / 3;
    longs l = __builtin_convertvector(a, longs) * 77777777777;
    three t = {a[0], a[1], b[2]};
    flags signs = __builtin_convertvector(b > 100, flags);
    t = t.zxy + t;
    kept = (a >> 3) + (ints)(b * b) + (f < 5);
    a[lane % 4] = b[lane % 16] + t.x + t.z;
    mix_bytes(&l, sizeof l), mix_bytes(&signs, sizeof signs), mix(__builtin_reduce_max(a)), mix(__builtin_reduce_xor(b));
    return __builtin_shufflevector(a, kept, 7, 0, 2, 5) + __builtin_elementwise_add_sat(a, a);
}

APART static void loops(int n, short *restrict s, unsigned char *restrict c, double *restrict d) {
    int total = 0, greatest = 0, found = 0;
    for (int i = 0; i < n; i++) s[i] = i * 331, c[i] = i * 7, d[i] = i;
    for (int i = 0; i < n; i++) total += s[i] * c[i], found |= c[i] == 77;
    for (int i = 0; i < n; i++) greatest = s[i] > greatest ? s[i] : greatest;
    for (int i = 0; i < n; i++) c[i] = c[i] > 9 ? c[i] - 9 : 0, d[i] = fabs(d[i] * 0.25 - s[n - 1 - i]);
    mix(total), mix(greatest), mix(found), mix_bytes(c, n), mix_bytes(d, n * sizeof *d);
}

int main(void) {
    for (int i = 0; i < COUNT(reals); i++)
        for (int j = 0; j < COUNT(reals); j++) singles(reals[i], reals[j]), doubles(reals[i], reals[j]);
    report("floats");
    for (int i = 0; i < COUNT(words); i++) to_singles(words[i]), to_doubles(words[i]);
    report("conversions");
    for (int i = 0; i < COUNT(words); i++)
        for (int j = 0; j < COUNT(words); j++) wide((u128)words[i] << 64 | words[j], (u128)words[j] * words[i] + i * j);
    report("wide");
    struct fields f = {0};
    for (int i = 0; i < COUNT(words); i++) bit_fields(&f, words[i]);
    report("bit-fields");
    ints v = {1, -200, 30000, 2000000000};
    for (unsigned i = 0; i < 20; i++) v = vectors(v & 0x8fffffff, (bytes)v + (unsigned char)i, i) / 4, mix_bytes(&v, sizeof v);
    report("vectors");
    short s[203];
    unsigned char c[203];
    double d[203];
    loops(203 - words[0], s, c, d);
    report("loops");
}
