// A command's output, kept until the host says that it has stored it.
import { KiB, MiB } from "../../contract/units.ts";

export type OutputType = "bytes" | "errorBytes";

const COMMAND_BYTES = 16 * MiB;
/** A command may always hold this much, so that stalled ones never stop it. */
const RESERVED_BYTES = 32 * KiB;
/** About what the engine spends on a piece. */
const PIECE_COST = 256;
const SMALL_PIECE_BYTES = 4 * KiB;

/** What all of a machine's commands hold together. */
export interface OutputBudget {
  held: number;
  limit(): number;
}

export interface Output {
  /** Copies `data`. */
  append(type: OutputType, data: Uint8Array): void;
  hasRoom(): boolean;
  /** The bytes from `offset` to the end of the piece that it lies in, or undefined if there are none yet. */
  at(offset: number): { type: OutputType; data: Uint8Array } | undefined;
  /** The offsets that can still be read from. */
  range(): { start: number; end: number };
  dropBefore(offset: number): void;
}

export function createOutput(budget: OutputBudget): Output {
  const pieces: { type: OutputType; offset: number; data: Uint8Array }[] = [];
  let end = 0;
  let held = 0;

  function charge(bytes: number): void {
    held += bytes;
    budget.held += bytes;
  }

  /** How many pieces lie wholly before `offset`. */
  function countBefore(offset: number): number {
    let [low, high] = [0, pieces.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const piece = pieces[middle];
      if (piece && piece.offset + piece.data.length <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  return {
    append(type, data) {
      if (data.length === 0) return;
      const last = pieces.at(-1);
      if (last?.type === type && last.data.length + data.length <= SMALL_PIECE_BYTES) {
        last.data = Buffer.concat([last.data, data]);
      } else {
        pieces.push({ type, offset: end, data: new Uint8Array(data) });
        charge(PIECE_COST);
      }
      charge(data.length);
      end += data.length;
    },
    hasRoom: () => held < RESERVED_BYTES || (held < COMMAND_BYTES && budget.held < budget.limit()),
    at(offset) {
      const piece = pieces[countBefore(offset)];
      if (!piece || piece.offset > offset) return undefined;
      return { type: piece.type, data: piece.data.subarray(offset - piece.offset) };
    },
    range: () => ({ start: pieces[0]?.offset ?? end, end }),
    dropBefore(offset) {
      for (const piece of pieces.splice(0, countBefore(offset))) charge(-piece.data.length - PIECE_COST);
    },
  };
}
