// A report as one HTML file that needs no network and runs no script. Equal reports give equal bytes.
import { drawCorner } from './corner.js';
import { Markup, element, figure } from './markup.js';
import { drawPicture } from './picture.js';
import { drawPlot } from './plot.js';
import { drawRanking } from './ranking.js';
import type { Block, Facts, Report, Table } from './report.js';
import { STYLE } from './style.js';

function drawFacts({ title, rows }: Facts): Markup {
  const lines = rows.map(([name, value]) =>
    element('tr', {}, element('th', { scope: 'row' }, name), element('td', {}, value)),
  );
  return figure('table', title, undefined, element('table', {}, element('tbody', {}, lines)));
}

function drawTable({ title, caption, columns, rows, marked }: Table): Markup {
  const classes = columns.map((_, j) =>
    rows.every((row) => /^[-−+–\d.\s%e]*$/.test(row[j] ?? '')) ? 'number' : undefined,
  );
  const line = (tag: string, cells: readonly string[], emphasised?: boolean): Markup =>
    element(
      'tr',
      { class: emphasised ? 'marked' : undefined },
      cells.map((cell, j) => element(tag, { class: classes[j] }, cell)),
    );
  const body = element(
    'tbody',
    {},
    rows.map((row, i) => line('td', row, marked?.includes(i))),
  );
  return figure(
    columns.length > 6 ? 'wide' : 'table',
    title,
    caption,
    element('table', {}, element('thead', {}, line('th', columns)), body),
  );
}

function drawBlock(block: Block): Markup {
  switch (block.kind) {
    case 'text':
      return element('p', {}, block.text);
    case 'facts':
      return drawFacts(block);
    case 'table':
      return drawTable(block);
    case 'plot':
      return drawPlot(block);
    case 'picture':
      return drawPicture(block);
    case 'corner':
      return drawCorner(block);
    case 'ranking':
      return drawRanking(block);
  }
}

export function renderReport({ title, subtitle, verdict, warnings, sections }: Report): string {
  const head = element(
    'head',
    {},
    element('meta', { charset: 'utf-8' }),
    element('meta', { name: 'viewport', content: 'width=device-width,initial-scale=1' }),
    element('meta', {
      'http-equiv': 'Content-Security-Policy',
      content: "default-src 'none';img-src data:;style-src 'unsafe-inline'",
    }),
    element('title', {}, title),
    element('style', {}, new Markup(STYLE)),
  );
  const links = sections.map((section, i) => element('a', { href: `#section${i}` }, section.title));
  const body = element(
    'body',
    {},
    element(
      'header',
      {},
      element('h1', {}, title),
      subtitle && element('p', {}, subtitle),
      links.length > 2 && element('nav', {}, links),
    ),
    verdict && element('p', { class: verdict.failed ? 'verdict failed' : 'verdict' }, verdict.text),
    warnings.length > 0 &&
      element(
        'ul',
        { class: 'warnings', 'aria-label': 'Warnings' },
        warnings.map((text) => element('li', {}, text)),
      ),
    sections.map((section, i) =>
      element(
        'section',
        { id: `section${i}` },
        element('h2', {}, section.title),
        element('div', { class: 'blocks' }, section.blocks.map(drawBlock)),
      ),
    ),
  );
  return `<!doctype html>\n${element('html', { lang: 'en' }, head, body).source}\n`;
}
