/* What the drivers share: the scale argument, generated input, and checksums. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    unsigned char *data;
    size_t size;
} Buffer;

static inline void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    exit(1);
}

/* `full` multiplied by the first argument, which may be a fraction; never less than 1. */
static inline size_t scaled(int argc, char **argv, size_t full) {
    char *end = NULL;
    double scale = argc > 1 ? strtod(argv[1], &end) : 1;
    if ((end && *end) || !(scale > 0 && scale <= 100)) {
        fprintf(stderr, "the scale must be a number above 0 and at most 100\n");
        exit(2);
    }
    size_t size = (size_t)(scale * (double)full);
    return size ? size : 1;
}

static inline Buffer allocate(size_t size) {
    Buffer buffer = {malloc(size), size};
    CHECK(buffer.data);
    return buffer;
}

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* One fixed pseudo-random sequence: the high half of a 64-bit congruential generator. */
static inline uint32_t random32(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

static inline uint32_t random_below(uint32_t limit) {
    return (uint32_t)((uint64_t)random32() * limit >> 32);
}

/* Writes one of 4,096 words, a few of them far likelier than the rest. Returns its length. */
static inline size_t random_word(char *out) {
    uint32_t rank = random_below(2u << random_below(12));
    uint64_t letters = (rank + 1) * 0x9e3779b97f4a7c15u;
    size_t length = 2 + rank % 8;
    for (size_t i = 0; i < length; i++, letters >>= 5)
        out[i] = "eeettaaooiinnsshrdlcumwfgypbvkxz"[letters & 31];
    return length;
}

/* Text, binary records, noise, runs and distant repeats, so that a compressor takes every path. */
static inline Buffer generate(size_t size) {
    enum { SECTION = 4096, SLACK = 16 };
    unsigned char *data = allocate(size + SECTION + SLACK).data;
    size_t at = 0;
    while (at < size) {
        size_t end = at + 1 + random_below(SECTION);
        uint32_t kind = random_below(16);
        if (kind == 0) {
            while (at < end) data[at++] = (unsigned char)random32();
        } else if (kind == 1) {
            memset(data + at, (int)random_below(256), end - at);
            at = end;
        } else if (kind == 2 && at > 0) {
            size_t distance = 1 + random_below((uint32_t)smaller(at, 1 << 18));
            for (; at < end; at++) data[at] = data[at - distance];
        } else if (kind < 6) {
            for (uint64_t record = random32(); at < end; at += sizeof record) {
                record += random_below(300);
                memcpy(data + at, &record, sizeof record);
            }
        } else {
            while (at < end) {
                at += random_word((char *)data + at);
                data[at++] = random_below(12) ? ' ' : '\n';
            }
        }
    }
    return (Buffer){data, size};
}

/* FNV-1a. Pass CHECKSUM_START, or an earlier result to continue it. */
#define CHECKSUM_START UINT64_C(0xcbf29ce484222325)
static inline uint64_t checksum(uint64_t sum, const void *data, size_t size) {
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++) sum = (sum ^ bytes[i]) * 0x100000001b3u;
    return sum;
}

static inline void report(const char *label, int setting, const void *data, size_t size) {
    printf("%-16s %3d %9zu bytes  %016" PRIx64 "\n", label, setting, size,
           checksum(CHECKSUM_START, data, size));
}

/* Checks a round trip, then wipes the copy so that the next one cannot pass on these bytes. */
static inline void check_restored(Buffer original, Buffer copy, size_t size) {
    CHECK(size == original.size && memcmp(original.data, copy.data, size) == 0);
    memset(copy.data, 0, size);
}

#endif
