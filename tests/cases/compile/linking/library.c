/* Links without -lm if the linker heeds the pragma. Prints 3. */
#pragma comment(lib, "m")
#include <math.h>
#include <stdio.h>
int main(int count, char **words) { printf("%g\n", cbrt(27.0 * count)); }
