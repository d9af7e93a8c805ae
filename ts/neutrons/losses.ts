// Where rays are lost: the beam is counted after each component that acts on it, and after each GROUP.
import type { Beamline, Station } from './beamline.js';
import type { Component } from './component.js';
import type { Loss } from './result-schemas.js';

const PROBE: Component = {
  monitor: { title: 'The beam', axes: [], unwritten: true, takesNone: true, isProbe: true },
  trace: (_, { record }) => record([]),
};

function probeAfter({ name, type, placement, entry: { group } }: Station): Station {
  const named = group === undefined ? { name, type } : { name: group, type: 'GROUP' };
  return { ...named, placement, entry: named, component: PROBE };
}

export const isProbe = ({ component }: Station): boolean => component === PROBE;

export function withProbes(beamline: Beamline): Beamline {
  const stations = beamline.stations.flatMap((station, i, all) => {
    const { group } = station.entry;
    const acts =
      group === undefined ? (station.component.trace ?? station.component.host) : all[i + 1]?.entry.group !== group;
    return acts ? [station, probeAfter(station)] : [station];
  });
  return { ...beamline, stations };
}

/** From what leaves each, in the order of the beam. */
export const lossesOf = (leaving: readonly Omit<Loss, 'lost'>[]): Loss[] =>
  leaving.map(({ name, type, intensity, error, count }, i) => {
    const arriving = leaving[i - 1]?.intensity;
    return { name, type, intensity, error, count, lost: arriving ? 1 - intensity / arriving : null };
  });
