#include "samples.h"

enum { ALIGNMENT = 16, CACHE_LINE = 64, PAGE = 4096, TILE = 32 };

uint64_t padding_for(uint64_t offset) {
    uint64_t excess = offset % ALIGNMENT;
    return excess ? ALIGNMENT - excess : 0;
}

uint64_t align_with_padding(uint64_t offset) { return offset + (-offset & (ALIGNMENT - 1)); }

uint64_t align_if_needed(uint64_t size) {
    if (size % ALIGNMENT) size += ALIGNMENT - size % ALIGNMENT;
    return size;
}

uint64_t round_to_pages(uint64_t size) { return (size / PAGE + (size % PAGE != 0)) * PAGE; }

bool same_cache_line(uint64_t a, uint64_t b) { return a / CACHE_LINE == b / CACHE_LINE; }

/* Tiles extend to the left of zero, so this rounds down and not towards zero. */
int32_t tile_of(int32_t coordinate) { return coordinate / TILE - (coordinate % TILE < 0); }

int32_t offset_in_tile(int32_t coordinate) { return (coordinate % TILE + TILE) % TILE; }
