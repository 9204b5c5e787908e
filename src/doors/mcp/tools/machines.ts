import { z } from "zod";
import { CreateMachine, type Machine } from "../../../contract/api/machines.ts";
import { BerthError } from "../../../contract/errors.ts";
import { formatSize } from "../../../contract/units.ts";
import { createMachine } from "../../../core/machines/create.ts";
import { deleteMachine } from "../../../core/machines/delete.ts";
import { getMachine, listMachines } from "../../../core/machines/inspect.ts";
import { archiveMachine } from "../../../core/machines/lifecycle.ts";
import { getNetwork } from "../../../core/network/network.ts";
import { pageOf } from "../budget.ts";
import { type Context, checked, tool } from "../tool.ts";
import { cursor, machine } from "./arguments.ts";

export function machineLine({ name, state, image, cpus, memory, taskId, speculative, reason }: Machine): string {
  const facts = [state + (reason ? ` (${reason})` : ""), image, `${cpus} cpu`, formatSize(memory), `task ${taskId}`];
  return `${name}: ${[...facts, ...(speculative ? ["speculative"] : [])].join(", ")}`;
}

export function required<Value>(value: Value | undefined, name: string, action: string): Value {
  if (value !== undefined) return value;
  throw new BerthError("invalid_argument", `${action} needs ${name}`, { hint: `call it again with ${name}` });
}

async function describe({ core, caller, involved }: Context, found: Machine): Promise<string> {
  involved.machines.add(found.id);
  const { mode, allow, secrets, environment } = await getNetwork(core, caller, found.id);
  const reach = [...allow, ...(environment?.allow ?? []), ...secrets.flatMap(({ hosts }) => hosts)];
  return [
    machineLine(found),
    `network: ${mode}${mode === "allowlist" ? `: ${reach.slice(0, 50).join(", ")}` : ""}`,
    ...secrets.map(({ variable, hosts }) => `$${variable} works as a credential at ${hosts.join(", ")}`),
  ].join("\n");
}

export const machinesTool = tool({
  name: "machines",
  description:
    "List, create, inspect, archive or delete machines. A machine is a persistent Linux computer in which you are root. " +
    "`create` returns the machine of that name if there is one. An archived machine keeps its disk, and wakes when you use it.",
  input: z.object({
    action: z.enum(["list", "create", "inspect", "archive", "delete"]),
    machine: machine.optional(),
    image: z.string().optional().describe("For create."),
    from: z.string().optional().describe("For create: a snapshot's id, or MACHINE@NAME."),
    task: z.string().optional().describe("For create: the id of a task to continue."),
    cpus: z.number().optional(),
    memory: z.string().optional().describe("Such as 2G."),
    cursor,
  }),
  async run({ action, machine: name, cursor: skipped, ...wanted }, context) {
    const { core, caller, settings } = context;
    if (action === "list") {
      const { items, nextCursor } = await listMachines(core, caller, { limit: 1000 });
      const lines = [...items.map(machineLine), ...(nextCursor ? ["[and more]"] : [])];
      return pageOf(lines, skipped, settings.budget, "no machines; create one");
    }
    if (action === "create") {
      const { env: environment, image, isolation, ttl, writes, allow, deny, secret: secrets } = settings;
      const basis = wanted.image === undefined && wanted.from === undefined ? { environment, image } : {};
      const request = {
        ...basis,
        ...wanted,
        isolation,
        ttl,
        writes,
        allow,
        deny,
        secrets,
        name,
        ifMissing: name !== undefined,
      };
      const { created, ...made } = await createMachine(core, caller, checked(CreateMachine, request));
      return `${created ? "created" : "found"} ${await describe(context, made)}`;
    }
    const reference = required(name, "machine", action);
    if (action === "inspect") return describe(context, await getMachine(core, caller, reference));
    if (action === "archive") return machineLine(await archiveMachine(core, caller, reference, {}));
    await deleteMachine(core, caller, reference);
    return `deleted ${reference}`;
  },
});
