/* What tool.c and shortcuts.c share. */

extern Long balance;

/* A mark is a store of a constant to this offset in the guest's state. */
extern Int mark_offset;

/* Whether marks are known to come out as additions to `balance`. */
extern Bool marks_add;
