import type { MachineRef } from "@berth/sdk";
import type { Model, Saved, Subject } from "../model.ts";
import type { Dice } from "../plan.ts";
import type { Viewer } from "../probes.ts";

/** A client's own machines and snapshots, oldest first. */
export interface Holdings {
  machines: Subject[];
  snapshots: Saved[];
}

/** What one try of one step has to work with. */
export interface Context extends Viewer {
  model: Model;
  client: string;
  own: Holdings;
  dice: Dice;
  /** Names what this try makes. No other has it. */
  token: string;
  subject: Subject;
  machine: MachineRef;
  /** Whether the server or the subject's agent may have died under this try, so far. */
  wasStruck: () => boolean;
}

export interface Operation {
  /** How often it comes in a round. */
  weight: number;
  /** Whose machine it takes: by default one of the client's own. */
  on?: "common" | "either";
  run(context: Context): Promise<unknown>;
}
