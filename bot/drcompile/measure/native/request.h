/* The client request that asks the tool for its total. */
#define DRCOMPILE_READ VG_USERREQ_TOOL_BASE('D', 'R')
