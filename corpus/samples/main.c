/* Prints a few results of the samples, then a digest of all of them over many inputs. */
#include <stdio.h>

#include "samples.h"

static uint64_t digest;

static void record(uint64_t result) { digest = (digest ^ result) * 0x100000001b3 + (digest >> 32); }

static void record_all(uint32_t a, uint32_t b, uint32_t c) {
    uint64_t wide = (uint64_t)b << 32 | a;

    record(lowest_bit(a));
    record(clear_lowest_bit(a));
    record(merge_bits(a, b, c));
    record(majority(a, b, c));
    record(copy_flag(a, b));
    record(parity(a));
    record(add_carry(a, b));
    record(sign_extend_12(a));
    record(zigzag_decode(a));

    record(is_letter(c));
    record(is_utf8_continuation(c));
    record(is_utf8_lead(c));
    record(is_surrogate(c >> 16));
    record(same_sign(a, b));
    record(clamp_to_byte(a));
    record(time_left(a, b));
    record(distance(a, b));

    record(padding_for(wide));
    record(align_with_padding(wide));
    record(align_if_needed(wide));
    record(round_to_pages(wide));
    record(same_cache_line(a, b));
    record(tile_of(a));
    record(offset_in_tile(a));

    record(equal_or_greater(a, b));
    record(above_both(a));
    record(divide_masked(a));
    record(divide_guarded(a));
    record(divide_any(a));
}

/* The values around each power of two and its negation, where a wrong rewrite tends to show. */
enum { CORNERS = 32 * 7 * 2 };

static uint32_t corner(unsigned index) {
    uint32_t value = (1u << index % 32) + index / 32 % 7 - 3;
    return index < CORNERS / 2 ? value : -value;
}

int main(void) {
    static const unsigned char text[] = "123456789", card[] = "79927398713";

    printf("lowest_bit(40)        = %u\n", lowest_bit(40));
    printf("clamp_to_byte(300)    = %u\n", clamp_to_byte(300));
    printf("align_if_needed(100)  = %llu\n", (unsigned long long)align_if_needed(100));
    printf("tile_of(-1)           = %d\n", tile_of(-1));
    printf("checksums             = %08x %04x %04x %u\n", crc32_bitwise(text, sizeof text - 1),
           fletcher16(text, sizeof text - 1), internet_checksum(text, sizeof text - 1),
           luhn_remainder(card, sizeof card - 1));

    uint32_t noise = 1;
    for (unsigned i = 0; i < CORNERS * CORNERS; i++) {
        noise = noise * 1664525 + 1013904223;
        record_all(corner(i % CORNERS), corner(i / CORNERS), noise);
        record_all(noise, corner(i % CORNERS), (uint32_t)digest);
    }
    printf("digest of all results = %016llx\n", (unsigned long long)digest);
    return 0;
}
