#ifndef TS_EMBED_H
#define TS_EMBED_H

/* Defines `const char name[]`, private to this file: the text of the file at `path`, from the top
 * of the project. The Makefile reads the path from this line, to rebuild when the file changes. */
#define TS_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    __attribute__((visibility("hidden"))) extern const char(name)[]
#endif
