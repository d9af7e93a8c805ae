// The evidence for the space group, in a report.
import { fixed } from '../../../report/numbers.js';
import type { Block, Plot, Table } from '../../../report/report.js';
import type { MergingResult } from '../result-schemas.js';
import { describePseudoTranslation } from './pseudo-translation.js';

const SOURCES = {
  intensities: 'The Laue group was found from the intensities',
  option: 'The space group was given',
  reference: "The space group and the indexing are the reference's",
  file: "The space group is the input file's",
  metric: 'The lattice was found from the cell',
};

export function symmetryBlocks(symmetry: MergingResult['symmetry']): Block[] {
  const { operators, laueGroups, axes, indexings, possible, smallMolecule } = symmetry;
  const table = <Row>(
    title: string,
    columns: string[],
    rows: Row[],
    cells: (row: Row) => string[],
    marked?: (row: Row, i: number) => boolean,
  ): Table[] =>
    rows.length === 0
      ? []
      : [
          {
            kind: 'table',
            title,
            columns,
            rows: rows.map(cells),
            marked: rows.flatMap((row, i) => (marked?.(row, i) ? [i] : [])),
          },
        ];
  const opening = `${SOURCES[symmetry.source]}. The cell allows at most ${symmetry.metricLattice}, and the indices were changed as ${symmetry.reindex}.`;
  const measured = axes.filter(({ reflections }) => reflections.length > 0);
  const axial: Plot = {
    kind: 'plot',
    title: 'Axial reflections',
    x: { label: 'Index', min: 0 },
    y: { label: 'I/σ' },
    series: measured.map(({ axis, reflections }) => ({
      name: axis,
      style: 'points',
      x: reflections.map(({ index }) => index),
      y: reflections.map(({ iOverSigma }) => iOverSigma),
    })),
    guides: [{ y: 0 }],
  };
  return [
    {
      kind: 'text',
      text: [
        opening,
        ...symmetry.pseudoTranslations.map(describePseudoTranslation),
        ...symmetry.undecided,
        possible.length ? `The data allow ${possible.join(', ')}.` : '',
        smallMolecule
          ? `The cell is a small molecule's. Its ⟨|E² − 1|⟩ is ${fixed(smallMolecule.meanDeviation, 3)}: 0.968 with an inversion, 0.736 without.`
          : '',
      ].join(' '),
    },
    ...table(
      'Rotations of the lattice',
      ['Rotation', 'Pairs', 'CC'],
      operators,
      ({ name, pairs, cc }) => [name, String(pairs), fixed(cc, 3)],
      (row) => row.inGroup,
    ),
    ...table(
      'Laue groups',
      ['Group', 'Probability'],
      laueGroups,
      ({ name, probability }) => [name, fixed(probability, 3)],
      (row) => row.chosen,
    ),
    ...table('Screw axes', ['Axis', 'Reflections', 'Verdict'], axes, ({ axis, reflections, verdict }) => [
      axis,
      String(reflections.length),
      verdict,
    ]),
    ...table(
      'Glide planes',
      ['Zone', 'Forbidden', 'Their ⟨I/σ⟩', 'Allowed', 'Their ⟨I/σ⟩'],
      smallMolecule?.zones ?? [],
      ({ zone, forbidden, allowed }) => [
        zone,
        ...[forbidden, allowed].flatMap(({ reflections, iOverSigma }) => [String(reflections), fixed(iOverSigma, 1)]),
      ],
    ),
    ...(measured.length > 0 ? [axial] : []),
    ...table(
      'Indexing against the reference',
      ['Indices', 'Pairs', 'CC'],
      indexings,
      ({ reindex, pairs, cc }) => [reindex, String(pairs), fixed(cc, 3)],
      (_, i) => i === 0,
    ),
  ];
}
