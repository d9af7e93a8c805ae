// What the page knows before it loads any analysis. tools/page-catalogue.js writes it.
import type { CommandDescription } from '../serve/catalogue.js';

export declare const CATALOGUE: Record<string, CommandDescription>;
/** Files of the repository's examples/, by path. */
export declare const EXAMPLE_FILES: Record<string, string>;
