/* Round trips through the .xz format, with each match finder and each kind of check. */
#include "workload.h"
#include "xz-5.2/src/liblzma/api/lzma.h"

enum { DICTIONARY_SIZE = 1 << 18 };

static const struct Setting {
    const char *name;
    uint32_t preset;
    lzma_match_finder finder;
    lzma_check check;
} SETTINGS[] = {
    {"chain of 3", 0, LZMA_MF_HC3, LZMA_CHECK_CRC32},
    {"chain of 4", 2, LZMA_MF_HC4, LZMA_CHECK_SHA256},
    {"tree of 3", 4, LZMA_MF_BT3, LZMA_CHECK_NONE},
    {"tree of 4", 6, LZMA_MF_BT4, LZMA_CHECK_CRC64},
};

int main(int argc, char **argv) {
    Buffer input = generate(scaled(argc, argv, 1200000));
    Buffer packed = allocate(lzma_stream_buffer_bound(input.size)), restored = allocate(input.size);

    for (const struct Setting *s = SETTINGS; s < SETTINGS + COUNT(SETTINGS); s++) {
        lzma_options_lzma options;
        CHECK(!lzma_lzma_preset(&options, s->preset));
        options.dict_size = DICTIONARY_SIZE;
        options.mf = s->finder;
        lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, NULL}};
        size_t size = 0, read = 0, written = 0;
        CHECK(lzma_stream_buffer_encode(filters, s->check, NULL, input.data, input.size, packed.data,
                                        &size, packed.size) == LZMA_OK);
        report(s->name, (int)s->preset, packed.data, size);

        uint64_t memory = UINT64_MAX;
        CHECK(lzma_stream_buffer_decode(&memory, 0, NULL, packed.data, &read, size, restored.data,
                                        &written, restored.size) == LZMA_OK);
        check_restored(input, restored, written);
    }
}
