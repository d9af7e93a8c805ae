/** The package's version. A test holds it equal to package.json's. */
export const VERSION = '0.1.0';
