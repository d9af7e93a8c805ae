// The build makes this module from wasm/instruments/ and sidecar/programs/instrument.hpp.

/** What an instrument's C is compiled with, by file name. */
export const SUPPORT_FILES: Record<string, string>;
/** What its translation for a card is compiled with. */
export const CARD_MACHINE: string;
