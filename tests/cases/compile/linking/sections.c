/* Each way in which C chooses a section or a symbol. */
#define IN(name) __attribute__((used, section(name)))
extern int outside, optional __attribute__((weak));
int zero, one = 1, none[0], *pointer = &optional;
const int fixed = 2, fixed_zero, *const relocated = &outside;
__thread int own_zero, own = 3;
__attribute__((tls_model("initial-exec"))) __thread int early;
__attribute__((weak, visibility("protected"))) int replaceable = 4;
__attribute__((visibility("hidden"), aligned(256))) char aligned[3];
__attribute__((used, retain)) static int kept_zero, kept = 5;
__attribute__((used, retain)) static int kept_code(void) { return own + early; }
extern int other_name __attribute__((alias("one")));
IN("mixed") static int *const plain = 0;
IN("table") static int in_table, nothing[0];
IN("table") __attribute__((retain)) static int also_in_table = 1;
IN("threads") static __thread int in_threads;
IN(".bss.mine") static int named_zero;
IN(".bssx") static int not_bss;
IN(".tbss.mine") static __thread int named_own_zero;
IN(".ldata") static int far = 1;
IN("odd name,\"") static int oddly_placed = 1;
IN("code") static void placed(void) { zero++; }
IN(".init_array.7") static void (*first)(void) = placed;
IN(".preinit_array") static void (*before)(void) = placed;
IN(".init_arrays") static void (*no_list)(void) = placed;
__attribute__((constructor(200))) static void start(void) { outside++; }
__attribute__((destructor)) static void finish(void) { outside--; }
#pragma clang section bss = "my_bss" data = "my_data" rodata = "my_rodata" relro = "my_relro" text = "my_text"
int pragma_zero, pragma_one = 1;
const int pragma_fixed = 1, pragma_fixed_zero, *const pragma_relocated = &outside;
__thread int pragma_own;
IN("table") int pragma_overruled;
int pragma_code(int (*call)(void)) { return call() + 1; }
