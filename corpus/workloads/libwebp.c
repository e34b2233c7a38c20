/* Encodes a generated picture with and without loss, at several efforts, and decodes each result. */
#include "src/webp/decode.h"
#include "src/webp/encode.h"
#include "workload.h"

enum { WIDTH = 256, CHANNELS = 4, TILE = 24 };

static const struct Setting {
    const char *name;
    int lossless, method, quality, sharp;
} SETTINGS[] = {
    {"lossy", 0, 1, 50, 0},    {"lossy", 0, 4, 75, 0},    {"sharp", 0, 6, 90, 1},
    {"lossless", 1, 1, 25, 0}, {"lossless", 1, 4, 75, 0},
};

/* Tiles of gradients, grain, stripes and flat colour, some of them translucent. */
static Buffer paint(int height) {
    Buffer pixels = allocate((size_t)height * WIDTH * CHANNELS);
    unsigned char *at = pixels.data;
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int kind = (x / TILE + 3 * (y / TILE)) % 5;
            for (int channel = 0; channel < 3; channel++) {
                int smooth = (x * (channel + 1) + y * (3 - channel)) / 3;
                int shades[] = {smooth, smooth + (int)random_below(8), smooth + (int)random_below(48),
                                (x + y) / 3 % 2 * 200, 40 + 70 * channel};
                *at++ = (unsigned char)shades[kind];
            }
            *at++ = kind == 4 ? (unsigned char)(128 + x / 2) : 255;
        }
    }
    return pixels;
}

int main(int argc, char **argv) {
    int height = (int)smaller(scaled(argc, argv, 2000), WEBP_MAX_DIMENSION);
    Buffer pixels = paint(height), decoded = allocate(pixels.size);

    for (const struct Setting *s = SETTINGS; s < SETTINGS + COUNT(SETTINGS); s++) {
        WebPConfig config;
        WebPPicture picture;
        WebPMemoryWriter packed;
        CHECK(WebPConfigInit(&config) && WebPPictureInit(&picture));
        config.lossless = s->lossless;
        config.method = s->method;
        config.quality = (float)s->quality;
        config.use_sharp_yuv = s->sharp;
        WebPMemoryWriterInit(&packed);
        picture.use_argb = 1;
        picture.width = WIDTH;
        picture.height = height;
        picture.writer = WebPMemoryWrite;
        picture.custom_ptr = &packed;
        CHECK(WebPPictureImportRGBA(&picture, pixels.data, WIDTH * CHANNELS));
        CHECK(WebPEncode(&config, &picture));
        report(s->name, s->method, packed.mem, packed.size);

        CHECK(WebPDecodeRGBAInto(packed.mem, packed.size, decoded.data, decoded.size, WIDTH * CHANNELS));
        report("decoded", s->method, decoded.data, decoded.size);
        if (s->lossless) check_restored(pixels, decoded, decoded.size);
        WebPPictureFree(&picture);
        WebPMemoryWriterClear(&packed);
    }
}
