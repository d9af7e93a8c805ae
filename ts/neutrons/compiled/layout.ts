// Where things are in a compiled instrument's memory. The C and the card's source are given these as macros.

/** The stack fills the memory below this, as large as on Linux. Everything above it is shared among rays. */
export const STACK_TOP = 1 << 23;
/** The ray's own record lies at the stack's far end, clear of what a null pointer reaches. */
export const OWN = 1 << 12;
export const PAGE_BYTES = 1 << 16;
/** McStas's library, as the compiled code names it. */
export const LIBRARY_ROOT = '/mcstas/';
