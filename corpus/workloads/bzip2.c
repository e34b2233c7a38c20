/*
 * Round trips through bzip2's own main, which reads standard input and writes standard output.
 * The linker's --wrap=main enters here first and leaves that one as __real_main.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

int __real_main(int argc, char **argv);

/* Runs `bzip2 OPTION` as a filter, in a child because it keeps global state and calls exit. */
static Buffer bzip2(char *option, Buffer input) {
    FILE *in = tmpfile(), *out = tmpfile();
    CHECK(in && out && fwrite(input.data, 1, input.size, in) == input.size);
    rewind(in);
    fflush(stdout);

    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(dup2(fileno(in), STDIN_FILENO) >= 0 && dup2(fileno(out), STDOUT_FILENO) >= 0);
        exit(__real_main(2, (char *[]){"bzip2", option, NULL}));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    CHECK(fseek(out, 0, SEEK_END) == 0);
    Buffer output = allocate((size_t)ftell(out));
    rewind(out);
    CHECK(fread(output.data, 1, output.size, out) == output.size);
    fclose(in);
    fclose(out);
    return output;
}

static void round_trip(Buffer input, int level, char *decompress) {
    Buffer packed = bzip2((char[]){'-', (char)('0' + level), '\0'}, input);
    report("level", level, packed.data, packed.size);
    Buffer restored = bzip2(decompress, packed);
    check_restored(input, restored, restored.size);
}

int __wrap_main(int argc, char **argv) {
    /* bzip2 takes further options from these. */
    unsetenv("BZIP");
    unsetenv("BZIP2");

    Buffer input = generate(scaled(argc, argv, 3500000));
    round_trip(input, 1, "-ds");
    round_trip(input, 9, "-d");
    return 0;
}
