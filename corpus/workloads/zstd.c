/* Round trips through each of zstd's match finders, and through a trained dictionary. */
#include "workload.h"
#include "zdict.h"
#include "zstd.h"

enum { SAMPLES = 200, SAMPLE_SIZE = 1000, DICTIONARY_SIZE = 8192 };

static Buffer packed, restored;

static void round_trip(const char *name, Buffer input, int level, int strategy, Buffer dictionary) {
    ZSTD_CCtx *encoder = ZSTD_createCCtx();
    ZSTD_DCtx *decoder = ZSTD_createDCtx();
    CHECK(encoder && decoder);
    CHECK(!ZSTD_isError(ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, level)));
    CHECK(!ZSTD_isError(ZSTD_CCtx_setParameter(encoder, ZSTD_c_strategy, strategy)));
    CHECK(!ZSTD_isError(ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, 1)));
    CHECK(!ZSTD_isError(ZSTD_CCtx_loadDictionary(encoder, dictionary.data, dictionary.size)));
    CHECK(!ZSTD_isError(ZSTD_DCtx_loadDictionary(decoder, dictionary.data, dictionary.size)));

    size_t size = ZSTD_compress2(encoder, packed.data, packed.size, input.data, input.size);
    CHECK(!ZSTD_isError(size));
    report(name, level, packed.data, size);
    size = ZSTD_decompressDCtx(decoder, restored.data, restored.size, packed.data, size);
    check_restored(input, restored, size);

    ZSTD_freeCCtx(encoder);
    ZSTD_freeDCtx(decoder);
}

static Buffer train_dictionary(void) {
    Buffer samples = generate(SAMPLES * SAMPLE_SIZE), dictionary = allocate(DICTIONARY_SIZE);
    size_t sizes[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) sizes[i] = SAMPLE_SIZE;
    dictionary.size =
        ZDICT_trainFromBuffer(dictionary.data, dictionary.size, samples.data, sizes, SAMPLES);
    CHECK(!ZDICT_isError(dictionary.size));
    report("trained", 0, dictionary.data, dictionary.size);
    return dictionary;
}

int main(int argc, char **argv) {
    Buffer input = generate(scaled(argc, argv, 6500000)), none = {NULL, 0};
    /* The tree searches are slow enough to drown out the others on the whole input. */
    Buffer part = {input.data, (input.size + 7) / 8};
    packed = allocate(ZSTD_compressBound(input.size));
    restored = allocate(input.size);

    round_trip("fast", input, -3, ZSTD_fast, none);
    round_trip("fast", input, 1, ZSTD_fast, none);
    round_trip("double-fast", input, 3, ZSTD_dfast, none);
    round_trip("greedy", input, 5, ZSTD_greedy, none);
    round_trip("lazy", input, 6, ZSTD_lazy, none);
    round_trip("lazy2", input, 9, ZSTD_lazy2, none);
    round_trip("tree-lazy2", part, 13, ZSTD_btlazy2, none);
    round_trip("tree-optimal", part, 16, ZSTD_btopt, none);
    round_trip("tree-ultra2", part, 19, ZSTD_btultra2, none);
    round_trip("dictionary", input, 3, ZSTD_dfast, train_dictionary());
}
