/** A digest of the sources, pinned packages and build rules: all that decides results. tools/build-id.js writes it. */
export declare const BUILD: string;
