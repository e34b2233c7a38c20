#include "samples.h"

uint32_t crc32_bitwise(const unsigned char *data, size_t size) {
    uint32_t crc = 0xffffffff;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xedb88320 : crc >> 1;
    }
    return ~crc;
}

uint32_t fletcher16(const unsigned char *data, size_t size) {
    uint32_t low = 0, high = 0;
    for (size_t i = 0; i < size; i++) {
        low = (low + data[i]) % 255;
        high = (high + low) % 255;
    }
    return high << 8 | low;
}

uint32_t internet_checksum(const unsigned char *data, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++) {
        sum += i % 2 ? data[i] : data[i] * 256u;
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return ~sum & 0xffff;
}

/* Zero for a valid card number. */
uint32_t luhn_remainder(const unsigned char *digits, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++) {
        uint32_t digit = (digits[size - 1 - i] - '0') & 15;
        if (i % 2) digit *= 2;
        sum = (sum + (digit > 9 ? digit - 9 : digit)) % 10;
    }
    return sum;
}
