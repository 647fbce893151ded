#include "jit/cpu.h"

#include <xxhash.h>

#if defined(__x86_64__)
#include <cpuid.h>

uint64_t ts_cpu_identity(void)
{
    enum { EAX, EBX, ECX, EDX, MODEL = 1 };
    /* Leaves and subleaves: the vendor, the model and the features. */
    static const unsigned LEAVES[][2] = {{0, 0}, {1, 0}, {7, 0}, {7, 1}, {0x80000001, 0}};
    enum { COUNT = sizeof LEAVES / sizeof *LEAVES };
    unsigned words[COUNT][4] = {{0}}, enabled_registers = 0;
    for (int i = 0; i < COUNT; i++)
        __get_cpuid_count(LEAVES[i][0], LEAVES[i][1], &words[i][EAX], &words[i][EBX],
                          &words[i][ECX], &words[i][EDX]);
    words[MODEL][EBX] = 0; /* the number of the core that answered */
    if (words[MODEL][ECX] & bit_OSXSAVE)
        __asm__("xgetbv" : "=a"(enabled_registers) : "c"(0) : "edx");
    return XXH3_64bits_withSeed(words, sizeof words, enabled_registers);
}
#else
#include <stdio.h>
#include <sys/auxv.h>

uint64_t ts_cpu_identity(void)
{
    const unsigned long features[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    char model[64] = "";
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "re");
    const size_t length = file ? fread(model, 1, sizeof model, file) : 0;
    if (file) fclose(file);
    return XXH3_64bits_withSeed(model, length, XXH3_64bits(features, sizeof features));
}
#endif
