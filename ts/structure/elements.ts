// The chemical elements, as model files name them.

/** By atomic number, from 1. */
const SYMBOLS =
  `H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr Rb Sr Y
  Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au
  Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf`.split(/\s+/);

const NUMBERS = new Map([...SYMBOLS.map((symbol, i): [string, number] => [symbol, i + 1]), ['D', 1]]);
/** X is the PDB's unknown atom, which scatters as oxygen. */
const BY_CAPITALS = new Map([...NUMBERS.keys(), 'X'].map((symbol) => [symbol.toUpperCase(), symbol]));
const NON_METALS = new Set('H D He B C N O F Ne Si P S Cl Ar As Se Br Kr Te I Xe At Rn X'.split(' '));

/** `Fe` for `FE`; undefined if there is no such element. */
export const elementSymbol = (text: string): string | undefined => BY_CAPITALS.get(text.toUpperCase());
export const atomicNumber = (symbol: string): number => NUMBERS.get(symbol) ?? 8;
export const isMetal = (symbol: string): boolean => !NON_METALS.has(symbol);

const ORGANIC_RESIDUE =
  /^(ALA|ARG|ASN|ASP|CYS|GLN|GLU|GLY|HI[SDEP]|ILE|LEU|LYS|MET|PHE|PRO|SER|THR|TRP|TYR|VAL|UNK|HOH|WAT|D?[ACGTU])$/;

/**
 * The element of an atom whose file gives none. `field` is the name with its padding: in a PDB file's four columns a
 * one-letter element starts in the second, but many programs shift names, so the residue is asked first.
 */
export function guessElement(field: string, residue: string): string | undefined {
  const name = field.trim().toUpperCase();
  const letters = /[A-Z]{1,2}/.exec(name)?.[0] ?? '';
  const [single, double] = [elementSymbol(letters.slice(0, 1)), elementSymbol(letters)];
  if (ORGANIC_RESIDUE.test(residue)) return single;
  if (name === 'SE' || name === residue.replace(/\d/g, '')) return double ?? single;
  if (/^[ \d]/.test(field) || (name.length === 4 && /^[HD]/.test(name))) return single ?? double;
  // Without padding, CA and NE of an unusual amino acid are far likelier than calcium and neon.
  const doubtful = field.length < 4 && /^[HCNOSP]/.test(name) && letters !== 'CL';
  return doubtful ? single : (double ?? single);
}
