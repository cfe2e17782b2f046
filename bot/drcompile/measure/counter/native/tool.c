/* A Valgrind tool that counts instructions, and does nothing else.

   It is always on: switching instrumentation throws every translation away, whereas a fork
   inherits them. The program reads the total through a client request (see client.c).
   Only this source is shipped, since the linked binary falls under Valgrind's GPL. */

#include "pub_tool_basics.h"
#include "pub_tool_clreq.h"
#include "pub_tool_options.h"
#include "pub_tool_tooliface.h"

#include "request.h"
#include "shortcuts.h"

#if defined(VG_BIGENDIAN)
#define ENDIAN Iend_BE
#else
#define ENDIAN Iend_LE
#endif

/* The total is `origin + balance`. Valgrind runs one thread at a time, so these need no lock.

   Valgrind looks for signals only between time slices, of half a million instructions or more. The
   profiler needs its timer sooner, so it may ask for the slice to end at some count. `origin` is
   that count, which makes the check for it a test of the balance's sign. */
#define NEVER (1LL << 62)
static Long origin = NEVER;
Long balance = -NEVER;

static void wake_in(Long instructions) {
  origin += balance + instructions;
  balance = -instructions;
}

static IRExpr *emit_value(IRSB *block, IRType type, IRExpr *value) {
  IRTemp held = newIRTemp(block->tyenv, type);
  addStmtToIRSB(block, IRStmt_WrTmp(held, value));
  return IRExpr_RdTmp(held);
}

static IRExpr *emit_balance(IRSB *block) {
  IRExpr *address = mkIRExpr_HWord((HWord)&balance);
  return emit_value(block, Ity_I64, IRExpr_Load(ENDIAN, Ity_I64, address));
}

/* shortcuts.c turns this into one machine instruction that adds, where it can. */
static void emit_mark(IRSB *block, ULong amount) {
  addStmtToIRSB(block, IRStmt_Put(mark_offset, IRExpr_Const(IRConst_U64(amount))));
}

static void emit_add(IRSB *block, ULong amount) {
  if (amount == 0)
    return;
  if (marks_add) {
    emit_mark(block, amount);
    return;
  }
#if defined(VGA_amd64)
  emit_mark(block, 0); /* To learn whether marks work. */
#endif
  IRExpr *sum = IRExpr_Binop(Iop_Add64, emit_balance(block), IRExpr_Const(IRConst_U64(amount)));
  IRExpr *after = emit_value(block, Ity_I64, sum);
  addStmtToIRSB(block, IRStmt_Store(ENDIAN, mkIRExpr_HWord((HWord)&balance), after));
}

/* Yields, and comes back to `start` having run and counted nothing. */
static void emit_wake(IRSB *block, Addr start, const VexGuestLayout *layout) {
  IRExpr *zero = IRExpr_Const(IRConst_U64(0));
  IRExpr *due = emit_value(block, Ity_I1, IRExpr_Binop(Iop_CmpLE64S, zero, emit_balance(block)));
  addStmtToIRSB(block, IRStmt_Exit(due, Ijk_Yield, IRConst_U64(start), layout->offset_IP));
}

/* Two stops at one count mean that the yield has been taken. */
static void stopped(ThreadId thread, ULong blocks) {
  static Long before;
  if (balance >= 0 && origin + balance == before)
    wake_in(NEVER);
  before = origin + balance;
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host,
                        IRType guest_word, IRType host_word) {
  IRSB *out = deepCopyIRSBExceptStmts(in);
  ULong pending = 0;
  mark_offset = layout->total_sizeB; /* The shadow registers, which nothing else uses. */
#if defined(VGA_amd64) || defined(VGA_arm64)
  /* Returns are frequent enough, and checking every block would slow all samples down. */
  if (in->jumpkind == Ijk_Ret)
    emit_wake(out, closure->nraddr, layout);
#endif
  for (Int i = 0; i < in->stmts_used; i++) {
    IRStmt *statement = in->stmts[i];
    if (statement->tag == Ist_IMark) {
      pending++;
    } else if (statement->tag == Ist_Exit) {
      emit_add(out, pending);
      pending = 0;
    }
    addStmtToIRSB(out, statement);
  }
  emit_add(out, pending);
  return out;
}

static Bool answer(ThreadId thread, UWord *request, UWord *result) {
  if (request[0] == DRCOMPILE_WAKE)
    wake_in(request[1]);
  else if (request[0] != DRCOMPILE_READ)
    return False;
  *result = origin + balance;
  return True;
}

/* The linker sends Valgrind's "a file was mapped" here (--wrap). Counting needs no symbols, and
   reading torch's costs time and memory in every fork server. */
ULong __wrap_vgPlain_di_notify_mmap(Addr address, Bool allow_valgrind_files, Int descriptor) {
  return 0;
}

/* And here, its self-check of every block that it translates. Importing torch is mostly code that
   runs once, where translating is the cost. */
void __wrap_sanityCheckIRSB(void) {}

static void after_options(void) {
  /* Chasing may merge both arms of a branch into one block, and count the arm not taken.
     blocks.c turns it on again for plain jumps and calls. */
  VG_(clo_vex_control).guest_chase = False;
}

static void finish(Int status) {}

static void before_options(void) {
  VG_(details_name)("drcompile");
  VG_(details_version)(NULL);
  VG_(details_description)("an instruction counter");
  VG_(details_copyright_author)("The Dr. Compile contributors");
  VG_(details_bug_reports_to)("the Dr. Compile project");
  VG_(details_avg_translation_sizeB)(250);
  VG_(basic_tool_funcs)(after_options, instrument, finish);
  VG_(needs_client_requests)(answer);
  VG_(track_stop_client_code)(stopped);
  /* No stack trace is ever taken, so registers need not be exact at each memory access. */
  VG_(clo_vex_control).iropt_register_updates_default = VexRegUpdSpAtMemAccess;
  VG_(clo_px_file_backed) = VexRegUpdSpAtMemAccess;
}

VG_DETERMINE_INTERFACE_VERSION(before_options)
