#include "samples.h"

enum { FLAG_DIRTY = 0x20 };

uint32_t lowest_bit(uint32_t x) { return x ^ (x & (x - 1)); }

uint32_t clear_lowest_bit(uint32_t x) { return x ? x & ~(1u << __builtin_ctz(x)) : 0; }

uint32_t merge_bits(uint32_t a, uint32_t b, uint32_t mask) { return (a & ~mask) | (b & mask); }

uint32_t majority(uint32_t a, uint32_t b, uint32_t c) { return (a & b) | (a & c) | (b & c); }

uint32_t copy_flag(uint32_t to, uint32_t from) {
    return from & FLAG_DIRTY ? to | FLAG_DIRTY : to & ~(uint32_t)FLAG_DIRTY;
}

uint32_t parity(uint32_t x) {
    x ^= x >> 16;
    x ^= x >> 8;
    x ^= x >> 4;
    x ^= x >> 2;
    x ^= x >> 1;
    return x & 1;
}

uint32_t add_carry(uint32_t a, uint32_t b) { return ((a & b) | ((a | b) & ~(a + b))) >> 31; }

int32_t sign_extend_12(uint32_t field) {
    int32_t value = field & 0xfff;
    return value & 0x800 ? value - 0x1000 : value;
}

int32_t zigzag_decode(uint32_t x) { return x % 2 ? -(int32_t)(x / 2) - 1 : (int32_t)(x / 2); }
