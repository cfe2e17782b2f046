/* The client request that asks the tool for its total. */
#define DRCOMPILE_READ VG_USERREQ_TOOL_BASE('D', 'R')
/* The one that has pending signals delivered after so many more instructions. */
#define DRCOMPILE_WAKE (DRCOMPILE_READ + 1)
