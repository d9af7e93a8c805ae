// Which stage needs which, and so in what order they run.
import type { Expr } from '../../formula/expression.js';
import { symbolsOf } from '../../formula/graph.js';
import { range } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';

/** Where a model is evaluated: the free parameters, and values for any of its row inputs. */
export interface Row {
  values: Vector;
  inputs?: ReadonlyMap<Expr, number>;
}

/** The values of every host symbol, for one row. */
export type State = number[];

export interface Stage {
  /** What it computes from. */
  roots: readonly Expr[];
  /** Whether it gives numbers to the host, so that later stages must wait for them, and not only follow it. */
  repliesToHost: boolean;
  /** Called before its first run, and again after a setting that it rests on has changed. */
  setUp(state: State): Promise<void>;
  /** Sends its requests before it first waits, so that later stages follow it in order. */
  run(states: readonly State[]): Promise<unknown>;
}

export interface StageNode {
  stage: Stage;
  /** The stages of one round are sent together, after the replies of the round before. */
  round: number;
  /** Whether it must run for each row. */
  varies: boolean;
  /** The settings that it rests on, also through other stages. */
  settings: Expr[];
  /** Their values when it was last set up. */
  setUpFor?: string;
}

export class StageGraph {
  /** Each comes after those that it needs. */
  private readonly nodes: StageNode[] = [];
  private readonly producers = new Map<Expr, StageNode>();

  /** The stages that must run for each row, round by round. */
  static roundsOf(nodes: readonly StageNode[]): Stage[][] {
    const count = nodes.reduce((most, { round }) => Math.max(most, round + 1), 0);
    return range(count).map((round) =>
      nodes.filter((node) => node.varies && node.round === round).map(({ stage }) => stage),
    );
  }

  add(stage: Stage, products: readonly Expr[], varies: boolean, allSettings: ReadonlySet<Expr>): void {
    const needs = this.producersOf(stage.roots);
    const roundAfter = (need: StageNode): number =>
      need.stage.repliesToHost && need.varies ? need.round + 1 : need.round;
    const ownSettings = symbolsOf(stage.roots).filter((symbol) => allSettings.has(symbol));
    const settings = [...new Set([...ownSettings, ...needs.flatMap((need) => need.settings)])];
    const node = { stage, round: Math.max(0, ...needs.map(roundAfter)), varies, settings };
    this.nodes.push(node);
    for (const product of products) this.producers.set(product, node);
  }

  /** The stages whose products the expressions hold. */
  producersOf(roots: readonly Expr[]): StageNode[] {
    return symbolsOf(roots).flatMap((symbol) => this.producers.get(symbol) ?? []);
  }

  /** Those, and all that they need in turn. */
  neededFor(roots: readonly Expr[]): StageNode[] {
    const needed = new Set(this.producersOf(roots));
    // The loop also visits what it adds.
    for (const { stage } of needed) for (const need of this.producersOf(stage.roots)) needed.add(need);
    return this.nodes.filter((node) => needed.has(node));
  }
}
