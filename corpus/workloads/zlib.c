/* Round trips through deflate and inflate, at each kind of level, strategy and wrapper. */
#include "workload.h"
#include "zlib.h"

enum { RAW = -15, ZLIB = 15, GZIP = 31, PIECE = 16384 };

static const struct Setting {
    const char *name;
    int level, strategy, window;
} SETTINGS[] = {
    {"stored", 0, Z_DEFAULT_STRATEGY, ZLIB}, {"fast", 1, Z_DEFAULT_STRATEGY, RAW},
    {"default", 6, Z_DEFAULT_STRATEGY, GZIP}, {"best", 9, Z_DEFAULT_STRATEGY, ZLIB},
    {"filtered", 4, Z_FILTERED, ZLIB},       {"huffman", 6, Z_HUFFMAN_ONLY, GZIP},
    {"run-length", 6, Z_RLE, RAW},           {"fixed", 3, Z_FIXED, ZLIB},
};

/* Feeds `step` a piece at a time, so that it suspends and resumes. Returns the output's size. */
static size_t pump(z_stream *stream, int (*step)(z_streamp, int), Buffer in, Buffer out) {
    int status;
    stream->next_in = in.data;
    stream->next_out = out.data;
    do {
        size_t left = in.size - stream->total_in;
        stream->avail_in = (uInt)smaller(left, PIECE);
        stream->avail_out = (uInt)smaller(out.size - stream->total_out, PIECE);
        status = step(stream, step == deflate && left <= PIECE ? Z_FINISH : Z_NO_FLUSH);
    } while (status == Z_OK);
    CHECK(status == Z_STREAM_END);
    return stream->total_out;
}

int main(int argc, char **argv) {
    Buffer input = generate(scaled(argc, argv, 4000000));
    Buffer packed = allocate(2 * input.size + 1024), restored = allocate(input.size + 1);
    printf("crc32 %08lx adler32 %08lx\n", crc32_z(0, input.data, input.size),
           adler32_z(1, input.data, input.size));

    for (const struct Setting *s = SETTINGS; s < SETTINGS + COUNT(SETTINGS); s++) {
        z_stream deflater = {0}, inflater = {0};
        CHECK(deflateInit2(&deflater, s->level, Z_DEFLATED, s->window, 8, s->strategy) == Z_OK);
        Buffer stream = {packed.data, pump(&deflater, deflate, input, packed)};
        CHECK(deflateEnd(&deflater) == Z_OK);
        report(s->name, s->level, stream.data, stream.size);

        CHECK(inflateInit2(&inflater, s->window) == Z_OK);
        check_restored(input, restored, pump(&inflater, inflate, stream, restored));
        CHECK(inflateEnd(&inflater) == Z_OK);
    }
}
