/** Files of Refmac's monomer library by their paths in it. tools/package-restraints.js writes the module. */
declare const files: Record<string, string>;
export default files;
