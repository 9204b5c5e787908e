// What a run did and found.
import { BerthError } from "@berth/sdk";
import { messageOf } from "../../src/lib/system-errors.ts";

export type Tally = Record<"operations" | "faults" | "setbacks", Record<string, number>>;

export function openJournal() {
  const tally: Tally = { operations: {}, faults: {}, setbacks: {} };
  const findings: string[] = [];
  const lines: string[] = [];
  // In milliseconds, as the server's log has it.
  const note = (who: string, what: string): void => void lines.push(`${Date.now()} ${who} ${what}`);
  function find(where: string, what: string): void {
    findings.push(`${where}: ${what}`);
    note(where, `FOUND ${what}`);
  }
  return {
    tally,
    findings,
    lines,
    note,
    count(kind: keyof Tally, name: string): void {
      tally[kind][name] = (tally[kind][name] ?? 0) + 1;
    },
    /** Whatever `work` throws is a finding, and so is each text that it returns. */
    check: async (where: string, work: () => Promise<string[] | void>): Promise<void> => {
      try {
        for (const what of (await work()) ?? []) find(where, what);
      } catch (error) {
        find(where, error instanceof BerthError ? `${error.code}: ${error.message}` : messageOf(error));
      }
    },
    /** After a finding the model is in doubt, so no further step is taken. */
    isHalted: (): boolean => findings.length > 0,
  };
}
export type Journal = ReturnType<typeof openJournal>;
