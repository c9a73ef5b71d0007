/* The main() of a fuzz target that is built without libFuzzer. It gives the target its standard
 * input, such as an input that scripts/fuzz has saved. */
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

int main(void)
{
    static uint8_t input[1 << 20];
    size_t bytes = fread(input, 1, sizeof input, stdin);

    if (!feof(stdin)) {
        fputs("the input cannot be read, or has 1 MiB or more\n", stderr);
        return 2;
    }
    return LLVMFuzzerTestOneInput(input, bytes);
}
