/* Loaded into the worker. It returns 0 unless the program runs under the tool. */

#include "valgrind.h"

#include "request.h"

unsigned long long drcompile_count(void) {
  return VALGRIND_DO_CLIENT_REQUEST_EXPR(0, DRCOMPILE_READ, 0, 0, 0, 0, 0);
}

void drcompile_wake(unsigned long instructions) {
  VALGRIND_DO_CLIENT_REQUEST_STMT(DRCOMPILE_WAKE, instructions, 0, 0, 0, 0);
}
