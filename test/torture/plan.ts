// What each client does, and where each fault falls. It follows from the seed alone.
import { hash } from "node:crypto";

/** Gives a whole number below `limit`. */
export type Dice = (limit: number) => number;

export function diceFor(...seed: (string | number)[]): Dice {
  let rolls = 0;
  return (limit) => hash("sha256", `${seed.join(" ")} ${rolls++}`, "buffer").readUInt32BE() % limit;
}

export const pick = <T>(dice: Dice, items: readonly T[]): T | undefined => items[dice(items.length || 1)];

/** How many of each there are in a round. */
export type Deck = Record<string, { weight: number }>;

export interface Step {
  number: number;
  operation: string;
  /** It strikes this long after the operation begins. */
  fault?: { name: string; afterMs: number } | undefined;
}

export const cardsOf = (deck: Deck): string[] =>
  Object.entries(deck).flatMap(([name, { weight }]) => Array.from({ length: weight }, () => name));

function shuffled<T>(dice: Dice, items: T[]): T[] {
  const left = [...items];
  return items.flatMap(() => left.splice(dice(left.length), 1));
}

/** Dealt and not drawn, so that no seed leaves out an operation or a fault. */
export function dealRound(dice: Dice, first: number, operations: string[], faults: string[]): Step[] {
  const strikes = shuffled(
    dice,
    operations.map((_, index) => faults[index]),
  );
  return shuffled(dice, operations).map((operation, index) => {
    const name = strikes[index];
    // As likely to fall within a quick call as within a boot.
    const afterMs = dice(2 ** (3 + dice(7)));
    return { number: first + index, operation, fault: name === undefined ? undefined : { name, afterMs } };
  });
}

/** One round after another, without end. */
export function* planSteps(seed: number, operations: Deck, faults: Deck): Generator<Step> {
  const [dice, cards] = [diceFor(seed, "plan"), cardsOf(operations)];
  for (let first = 1; ; first += cards.length) yield* dealRound(dice, first, cards, cardsOf(faults));
}
