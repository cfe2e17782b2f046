/* Rewrites two of Valgrind's x86-64 instructions into faster code. It changes no count.

   On a Valgrind that emits other code, or lays its table out otherwise, nothing matches or every
   probe misses, and it runs as it would without this. */

#include "pub_tool_basics.h"
#include "pub_tool_libcbase.h"

#include "shortcuts.h"

Int mark_offset;
Bool marks_add;

#if defined(VGA_amd64) && !defined(NO_SHORTCUTS)

#define REACHABLE(address) ((UWord)(address) != 0 && (UWord)(address) < 0x7F000000)

/* Valgrind needs four instructions to add to memory, and x86-64 has one for it. */
static const UChar MARK[] = {0x48, 0xC7, 0x85};      /* movq $amount, offset(%rbp) */
static const UChar ADD[] = {0x48, 0x81, 0x04, 0x25}; /* addq $amount, address */

static Bool is_mark(const UChar *code, Int length) {
  return length == sizeof MARK + 8 && !VG_(memcmp)(code, MARK, sizeof MARK) &&
         !VG_(memcmp)(code + sizeof MARK, &mark_offset, 4);
}

static Int write_add(UChar *code) {
  UInt operands[] = {(UWord)&balance, 0};
  VG_(memcpy)(&operands[1], code + sizeof MARK + 4, 4);
  VG_(memcpy)(code, ADD, sizeof ADD);
  VG_(memcpy)(code + sizeof ADD, operands, sizeof operands);
  marks_add = True;
  return sizeof ADD + sizeof operands;
}

/* Every return, and every step of CPython's bytecode loop, goes through one shared routine that
   looks the target up and jumps there. The processor predicts that one jump badly. So each
   translation gets its own copy of the routine's first probe, and calls the routine on a miss. */

/* 8,192 sets of 64 bytes. A set begins with an address in the program, and then its translation. */
extern char vgPlain_tt_fast[] __attribute__((weak));

/* What Valgrind emits for such a jump:
     mov %target, RIP(%rbp)
     mov $routine, %r11
     jmp *%r11 */
enum { STORE = 7, JUMP = 10 };

/* No register is live at the end of a translation. */
static const UChar PROBE[] = {
    0x48, 0x89, 0xC0,                   /* mov %target, %rax */
    0x89, 0xC1,                         /* mov %eax, %ecx */
    0xC1, 0xE9, 0x0D,                   /* shr $13, %ecx */
    0x31, 0xC1,                         /* xor %eax, %ecx */
    0x81, 0xE1, 0xFF, 0x1F, 0x00, 0x00, /* and $8191, %ecx */
    0xC1, 0xE1, 0x06,                   /* shl $6, %ecx */
    0x48, 0x3B, 0x81, 0,    0,    0, 0, /* cmp table(%rcx), %rax */
    0x75, 0x06,                         /* jne past the next one */
    0xFF, 0xA1, 0,    0,    0,    0,    /* jmp *table+8(%rcx) */
};
enum { KEY_AT = 22, TRANSLATION_AT = 30 };

static Bool jumps_to(const UChar *code, Int length, UWord routine) {
  static const UChar load[] = {0x49, 0xC7, 0xC3};
  UInt address = routine;
  return length == STORE + JUMP && (code[0] & ~4) == 0x48 && code[1] == 0x89 &&
         (code[2] & 0xC7) == 0x85 && !VG_(memcmp)(code + STORE, load, sizeof load) &&
         !VG_(memcmp)(code + STORE + sizeof load, &address, sizeof address);
}

static Int write_probe(UChar *code) {
  UChar *probe = code + STORE;
  UInt key = (UWord)vgPlain_tt_fast, translation = key + 8;
  VG_(memcpy)(probe + sizeof PROBE, probe, JUMP);
  VG_(memcpy)(probe, PROBE, sizeof PROBE);
  probe[0] = code[0]; /* The store's source register is the probe's. */
  probe[2] |= code[2] & 0x38;
  VG_(memcpy)(probe + KEY_AT, &key, sizeof key);
  VG_(memcpy)(probe + TRANSLATION_AT, &translation, sizeof translation);
  return STORE + sizeof PROBE + JUMP;
}

/* The linker sends the emitter of each machine instruction here (--wrap). The arguments that
   this does not read differ in type between releases, but each is one word. */
typedef Int Emitter(UWord, UChar *, Int, UWord, UWord, UWord, UWord, UWord, UWord, UWord);
extern Emitter __real_emit_AMD64Instr;

Int __wrap_emit_AMD64Instr(UWord a, UChar *code, Int room, UWord b, UWord c, UWord d, UWord e,
                           UWord f, UWord routine, UWord g) {
  Int length = __real_emit_AMD64Instr(a, code, room, b, c, d, e, f, routine, g);
  /* Valgrind gives each instruction 32 bytes or more, so an addition always fits. */
  if (is_mark(code, length) && REACHABLE(&balance))
    return write_add(code);
  Bool fits = length + (Int)sizeof PROBE <= room;
  if (jumps_to(code, length, routine) && REACHABLE(vgPlain_tt_fast) && fits)
    return write_probe(code);
  return length;
}

#endif
