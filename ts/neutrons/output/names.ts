// The files that a component writes.
import type { Component } from '../component.js';

interface Named {
  name: string;
  component: Component;
}

/** A monitor's table for McStas's tools and, if it has axes, its CSV file. */
export function tablesOf({ name, component: { monitor } }: Named): string[] {
  if (!monitor || monitor.unwritten) return [];
  const given = monitor.filename ?? name;
  const table = given.includes('.') ? given : `${given}.dat`;
  return monitor.axes.length > 0 ? [table, `${name}.csv`] : [table];
}

export function filesOf(station: Named): string[] {
  const { output } = station.component;
  return [...tablesOf(station), ...(output ? [output.filename] : [])];
}
