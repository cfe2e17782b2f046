/* Makes Valgrind's blocks of x86-64 longer, so that fewer jumps join them. It changes no count.

   Valgrind ends a block at every branch. Here one goes on past a forward branch, which becomes an
   exit from its middle, and follows plain jumps and calls. */

#include "pub_tool_basics.h"

#include "libvex.h"

/* Valgrind's DisResult. Its header is not installed, so valgrind.py links this file only against
   the releases where it is known. */
typedef struct {
  UInt length;
  UInt what_next;
  UInt hint;
  IRJumpKind jump; /* Ijk_INVALID if the block goes on. */
} Decoded;

extern VexControl vex_control;

static Bool may_exit(const IRSB *block, Int from) {
  for (Int i = from; i < block->stmts_used; i++)
    if (block->stmts[i]->tag == Ist_Exit)
      return True;
  return False;
}

/* A branch is an exit, and then a write of the other address to RIP. If it leads forward, make
   that write the one of `after`. A backward branch is a loop, and mostly taken. */
static Bool fall_through(IRStmt *exit, IRStmt *write, Addr after) {
  if (exit->tag != Ist_Exit || exit->Ist.Exit.jk != Ijk_Boring || write->tag != Ist_Put ||
      write->Ist.Put.data->tag != Iex_Const)
    return False;
  Addr out = exit->Ist.Exit.dst->Ico.U64, on = write->Ist.Put.data->Iex.Const.con->Ico.U64;
  if (out == after && on > after) {
    exit->Ist.Exit.guard = IRExpr_Unop(Iop_Not1, exit->Ist.Exit.guard);
    exit->Ist.Exit.dst = IRConst_U64(on);
    write->Ist.Put.data = IRExpr_Const(IRConst_U64(after));
    return True;
  }
  return on == after && out > after;
}

/* The linker sends the decoder of each instruction here (--wrap). */
typedef Decoded Decoder(IRSB *, UWord, UWord, Addr, UWord, UWord, UWord, UWord, UWord);
extern Decoder __real_disInstr_AMD64;

Decoded __wrap_disInstr_AMD64(IRSB *block, UWord a, UWord b, Addr address, UWord c, UWord d,
                              UWord e, UWord f, UWord g) {
  static Decoded plain; /* Shows how this release says "go on". */
  Int first = block->stmts_used;
  Decoded decoded = __real_disInstr_AMD64(block, a, b, address, c, d, e, f, g);
  IRStmt **end = block->stmts + block->stmts_used;
  Bool ends = decoded.jump != Ijk_INVALID, branches = ends && may_exit(block, first);
  /* Valgrind reads this after a block's last instruction. tool.c says why a branch is not chased. */
  vex_control.guest_chase = ends && !branches;
  if (!ends) {
    plain = decoded;
  } else if (branches && decoded.jump == Ijk_Boring && plain.length &&
             fall_through(end[-2], end[-1], address + decoded.length)) {
    decoded.what_next = plain.what_next;
    decoded.jump = Ijk_INVALID;
  }
  return decoded;
}
