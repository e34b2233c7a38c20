/* Everyday integer code, in the form in which people write it. main.c calls all of it. */
#ifndef SAMPLES_H
#define SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* bits.c */
uint32_t lowest_bit(uint32_t x);
uint32_t clear_lowest_bit(uint32_t x);
uint32_t merge_bits(uint32_t a, uint32_t b, uint32_t mask);
uint32_t majority(uint32_t a, uint32_t b, uint32_t c);
uint32_t copy_flag(uint32_t to, uint32_t from);
uint32_t parity(uint32_t x);
uint32_t add_carry(uint32_t a, uint32_t b);
int32_t sign_extend_12(uint32_t field);
int32_t zigzag_decode(uint32_t x);

/* ranges.c */
bool is_letter(unsigned char c);
bool is_utf8_continuation(unsigned char c);
bool is_utf8_lead(unsigned char c);
bool is_surrogate(uint32_t code);
bool same_sign(int32_t a, int32_t b);
uint8_t clamp_to_byte(int32_t x);
uint32_t time_left(uint32_t deadline, uint32_t now);
uint32_t distance(uint32_t a, uint32_t b);

/* align.c */
uint64_t padding_for(uint64_t offset);
uint64_t align_with_padding(uint64_t offset);
uint64_t align_if_needed(uint64_t size);
uint64_t round_to_pages(uint64_t size);
bool same_cache_line(uint64_t a, uint64_t b);
int32_t tile_of(int32_t coordinate);
int32_t offset_in_tile(int32_t coordinate);

/* checksums.c */
uint32_t crc32_bitwise(const unsigned char *data, size_t size);
uint32_t fletcher16(const unsigned char *data, size_t size);
uint32_t internet_checksum(const unsigned char *data, size_t size);
uint32_t luhn_remainder(const unsigned char *digits, size_t size);

/* three.c */
int equal_or_greater(int x, int y);
int above_both(int x);
int divide_masked(int x);
int divide_guarded(int x);
int divide_any(int x);

#endif
