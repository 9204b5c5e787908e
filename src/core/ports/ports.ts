import type { ListeningPort } from "../../contract/api/previews.ts";
import type { Page } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { reach } from "../machines/reach.ts";
import { findMachine } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { issuePass, type Pass } from "./pass.ts";

export function parsePort(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new BerthError("invalid_argument", `port must be from 1 to 65535, not ${JSON.stringify(text.slice(0, 40))}`, {
    hint: "give the number of the port that the program listens on",
    field: "port",
  });
}

export async function listPorts(core: Core, caller: Caller, reference: string): Promise<Page<ListeningPort>> {
  using here = await reach(core, caller, reference, "read");
  const ports = await (await here.guest()).ports();
  return { items: ports.toSorted((a, b) => a.port - b.port), nextCursor: null };
}

export async function admitToTunnel(core: Core, caller: Caller, reference: string, port: number): Promise<Pass> {
  const machine = await findMachine(core, caller, reference, "operate");
  await record(core.db, caller, { kind: "port.connected", machineId: machine.id, data: { port } });
  return issuePass(core, caller, machine, { kind: "tunnel", port, keyId: caller.keyId });
}
