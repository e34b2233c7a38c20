#include "samples.h"

bool is_letter(unsigned char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_utf8_continuation(unsigned char c) { return (c & 0xc0) == 0x80; }

bool is_utf8_lead(unsigned char c) {
    return (c & 0xe0) == 0xc0 || (c & 0xf0) == 0xe0 || (c & 0xf8) == 0xf0;
}

bool is_surrogate(uint32_t code) {
    bool high = code >= 0xd800 && code <= 0xdbff;
    bool low = code >= 0xdc00 && code <= 0xdfff;
    return high || low;
}

bool same_sign(int32_t a, int32_t b) { return (a < 0 && b < 0) || (a >= 0 && b >= 0); }

uint8_t clamp_to_byte(int32_t x) {
    if (x & ~0xff) return x < 0 ? 0 : 255;
    return (uint8_t)x;
}

uint32_t time_left(uint32_t deadline, uint32_t now) {
    int64_t left = (int64_t)deadline - now;
    return left > 0 ? (uint32_t)left : 0;
}

uint32_t distance(uint32_t a, uint32_t b) { return (a > b ? a : b) - (a < b ? a : b); }
