/* Encodes generated sound as speech, as music and as both, and decodes it with some packets lost. */
#include "include/opus.h"
#include "workload.h"

enum { RATE = 48000, FRAME = RATE / 50, CHANNELS = 2, MAX_PACKET = 1500, LOSE_ONE_IN = 17 };

static const struct Setting {
    const char *name;
    int application, signal, bitrate, complexity;
} SETTINGS[] = {
    {"speech", OPUS_APPLICATION_VOIP, OPUS_SIGNAL_VOICE, 16000, 5},
    {"hybrid", OPUS_APPLICATION_VOIP, OPUS_SIGNAL_VOICE, 40000, 10},
    {"music", OPUS_APPLICATION_AUDIO, OPUS_SIGNAL_MUSIC, 128000, 10},
    {"low delay", OPUS_APPLICATION_RESTRICTED_LOWDELAY, OPUS_AUTO, 64000, 3},
};

/* Decaying sawtooth notes over noise. It is made with integers, so it is the same with any C library. */
static opus_int16 *compose(size_t frames) {
    opus_int16 *sound = (opus_int16 *)allocate(frames * FRAME * CHANNELS * sizeof *sound).data;
    int period = 1, loudness = 0, smooth = 0;
    for (size_t i = 0; i < frames * FRAME; i++) {
        if (i % (7 * FRAME) == 0) period = 120 + (int)random_below(300), loudness = 12000;
        if (i % 64 == 0) loudness -= loudness / 64;
        int saw = loudness * (2 * (int)(i % (size_t)period) - period) / period;
        smooth += (saw - smooth) / 8;
        sound[CHANNELS * i] = (opus_int16)(smooth + (int)random_below(400) - 200);
        sound[CHANNELS * i + 1] = (opus_int16)((smooth + saw) / 3 + (int)random_below(400) - 200);
    }
    return sound;
}

int main(int argc, char **argv) {
    size_t frames = scaled(argc, argv, 800);
    opus_int16 *sound = compose(frames), heard[FRAME * CHANNELS];
    unsigned char packet[MAX_PACKET];

    for (const struct Setting *s = SETTINGS; s < SETTINGS + COUNT(SETTINGS); s++) {
        OpusEncoder *encoder = opus_encoder_create(RATE, CHANNELS, s->application, NULL);
        OpusDecoder *decoder = opus_decoder_create(RATE, CHANNELS, NULL);
        CHECK(encoder && decoder);
        CHECK(opus_encoder_ctl(encoder, OPUS_SET_SIGNAL(s->signal)) == OPUS_OK);
        CHECK(opus_encoder_ctl(encoder, OPUS_SET_BITRATE(s->bitrate)) == OPUS_OK);
        CHECK(opus_encoder_ctl(encoder, OPUS_SET_COMPLEXITY(s->complexity)) == OPUS_OK);

        uint64_t packets = CHECKSUM_START, samples = CHECKSUM_START;
        for (size_t frame = 1; frame <= frames; frame++) {
            const opus_int16 *next = sound + (frame - 1) * FRAME * CHANNELS;
            int size = opus_encode(encoder, next, FRAME, packet, MAX_PACKET);
            CHECK(size > 0);
            packets = checksum(packets, packet, (size_t)size);
            CHECK(opus_decode(decoder, frame % LOSE_ONE_IN ? packet : NULL, size, heard, FRAME, 0) == FRAME);
            samples = checksum(samples, heard, sizeof heard);
        }
        printf("%-10s packets %016" PRIx64 "  samples %016" PRIx64 "\n", s->name, packets, samples);
        opus_encoder_destroy(encoder);
        opus_decoder_destroy(decoder);
    }
}
