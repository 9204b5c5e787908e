import type { Machine } from "@berth/sdk";
import { createContext, use } from "react";

export const CurrentMachine = createContext<Machine | undefined>(undefined);

/** The machine whose tab this is. */
export function useMachine(): Machine {
  const machine = use(CurrentMachine);
  if (!machine) throw new Error("this belongs in a machine's page");
  return machine;
}
