// The contents of the asymmetric unit as a search fills it: which copies are still needed, and which would fit.
import { sum } from '../../numeric/linalg.js';
import type { ReflectionData } from '../reflections.js';
import { solventContent } from './component.js';
import type { Copy, SearchBody } from './search-body.js';

/** How many more copies of a component a solution needs. Without a count from the user, one will do. */
export function copiesLacking(component: SearchBody, placed: readonly Copy[]): number {
  const found = placed.filter((copy) => copy.component === component).length;
  return Math.max(0, (component.copies ?? 1) - found);
}

/** The solvent content with these copies, and all that are still needed. */
export function solventLeft(data: ReflectionData, components: readonly SearchBody[], placed: readonly Copy[]): number {
  const present = placed.map(({ component }) => component.mass);
  const needed = components.map((component) => component.mass * copiesLacking(component, placed));
  return solventContent(data, sum([...present, ...needed]));
}

/** The components that are needed, or else those of which one more would leave `leastSolvent`. The heaviest come first. */
export function componentsToSeek(
  data: ReflectionData,
  components: readonly SearchBody[],
  placed: readonly Copy[],
  leastSolvent: number,
): SearchBody[] {
  const heaviestFirst = components.toSorted((a, b) => b.mass - a.mass);
  const needed = heaviestFirst.filter((component) => copiesLacking(component, placed) > 0);
  if (needed.length) return needed;
  const solvent = solventLeft(data, components, placed);
  const volumeOf = ({ mass }: SearchBody): number => 1 - solventContent(data, mass);
  return heaviestFirst.filter((component) => !component.copies && solvent - volumeOf(component) >= leastSolvent);
}
