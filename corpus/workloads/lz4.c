/* Round trips through LZ4's fast, high-compression and frame interfaces. */
#include "lz4.h"
#include "lz4frame.h"
#include "lz4hc.h"
#include "workload.h"

typedef int Compress(const char *in, char *out, int size, int capacity, int setting);

static Buffer input, packed, restored;

static void block(const char *name, Compress *compress, int setting) {
    char *bytes = (char *)packed.data;
    int size = compress((char *)input.data, bytes, (int)input.size, (int)packed.size, setting);
    CHECK(size > 0);
    report(name, setting, bytes, (size_t)size);
    size = LZ4_decompress_safe(bytes, (char *)restored.data, size, (int)restored.size);
    check_restored(input, restored, (size_t)size);
}

static void frame(const char *name, LZ4F_blockMode_t mode, int level) {
    LZ4F_preferences_t preferences = {
        .frameInfo = {.blockMode = mode,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled,
                      .blockChecksumFlag = LZ4F_blockChecksumEnabled},
        .compressionLevel = level,
    };
    size_t size = LZ4F_compressFrame(packed.data, packed.size, input.data, input.size, &preferences);
    CHECK(!LZ4F_isError(size));
    report(name, level, packed.data, size);

    LZ4F_dctx *context;
    size_t written = restored.size;
    CHECK(LZ4F_createDecompressionContext(&context, LZ4F_VERSION) == 0);
    CHECK(LZ4F_decompress(context, restored.data, &written, packed.data, &size, NULL) == 0);
    LZ4F_freeDecompressionContext(context);
    check_restored(input, restored, written);
}

int main(int argc, char **argv) {
    input = generate(scaled(argc, argv, 6500000));
    packed = allocate(2 * input.size + 1024);
    restored = allocate(input.size);

    for (int acceleration = 1; acceleration <= 16; acceleration *= 2)
        block("fast", LZ4_compress_fast, acceleration);
    for (int level = 2; level <= 10; level += 4) block("high", LZ4_compress_HC, level);
    frame("independent", LZ4F_blockIndependent, 0);
    frame("linked", LZ4F_blockLinked, 0);
    frame("linked", LZ4F_blockLinked, 4);
}
