// What a machine should keep running. Definitions are settings, like its variables: a snapshot notes them for the
// machines that are made from it, and a rollback leaves them as they are.
import { SERVICES_PER_MACHINE, type ServiceDefinition } from "../../contract/api/services.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, MiB } from "../../contract/units.ts";
import type { ServiceSpec } from "../../host/interface/guest.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { MachineRow } from "../machines/rows.ts";

/** The agent is told of all services in one message. */
const SPEC_BYTES = 2 * MiB;

export async function definitionsOf(db: Database, machineId: string): Promise<Map<string, ServiceDefinition>> {
  const rows = await db.selectFrom("services").selectAll().where("machineId", "=", machineId).orderBy("name").execute();
  return new Map(rows.map((row) => [row.name, fromJson(row.definition)]));
}

export async function findDefinition(db: Database, machine: MachineRow, name: string): Promise<ServiceDefinition> {
  const definition = (await definitionsOf(db, machine.id)).get(name);
  if (definition) return definition;
  throw new BerthError("not_found", `machine "${machine.name}" has no service ${JSON.stringify(name.slice(0, 64))}`, {
    hint: `berth service ls ${machine.name}`,
  });
}

export async function serviceSpecs(db: Database, machine: MachineRow): Promise<ServiceSpec[]> {
  const { env } = fromJson(machine.settings);
  const specs = [...(await definitionsOf(db, machine.id))].map(([name, definition]) => ({
    ...definition,
    name,
    user: definition.user ?? "root",
    env: { ...env, ...definition.env },
  }));
  if (Buffer.byteLength(JSON.stringify(specs)) <= SPEC_BYTES) return specs;
  const message = `the services of "${machine.name}", each with the machine's variables, exceed ${formatSize(SPEC_BYTES)}`;
  throw new BerthError("too_large", message, { hint: "keep large values in files, or remove a service" });
}

function checkOne(name: string, { argv, shell, port, readyPath }: ServiceDefinition): void {
  if ((argv === undefined) === (shell === undefined)) {
    throw new BerthError("invalid_argument", `service "${name}" needs exactly one of argv and shell`, {
      hint: 'give argv, such as ["npm", "run", "dev"], or shell, such as "npm run dev"',
      field: "argv",
    });
  }
  if (readyPath !== undefined && port === undefined) {
    throw new BerthError("invalid_argument", `service "${name}" has a readyPath and no port to ask it on`, {
      hint: "give the port that it listens on",
      field: "port",
    });
  }
}

function checkAll(machine: Pick<MachineRow, "name">, specs: Pick<ServiceSpec, "name" | "port">[]): void {
  if (specs.length > SERVICES_PER_MACHINE) {
    throw new BerthError("invalid_argument", `a machine can have at most ${SERVICES_PER_MACHINE} services`, {
      hint: `remove one with \`berth service rm ${machine.name} NAME\`, or run some as systemd units`,
    });
  }
  for (const [port, [first, second]] of Map.groupBy(specs, (spec) => spec.port)) {
    if (port === undefined || !first || !second) continue;
    throw new BerthError("conflict", `services "${first.name}" and "${second.name}" cannot both have port ${port}`, {
      hint: "choose another port, or remove the other service",
      field: "port",
    });
  }
}

/** For services that no machine has yet. */
export function checkServices(owner: string, services: Record<string, ServiceDefinition> = {}): void {
  for (const [name, given] of Object.entries(services)) checkOne(name, given);
  checkAll(
    { name: owner },
    Object.entries(services).map(([name, { port }]) => ({ name, port })),
  );
}

/** Adds or replaces each. `db` is a transaction, so that a refusal changes nothing. */
export async function defineServices(
  db: Database,
  machine: MachineRow,
  services: Record<string, ServiceDefinition> = {},
): Promise<void> {
  for (const [name, given] of Object.entries(services)) {
    checkOne(name, given);
    const definition = toJson(given);
    await db
      .insertInto("services")
      .values({ machineId: machine.id, name, definition })
      .onConflict((conflict) => conflict.columns(["machineId", "name"]).doUpdateSet({ definition }))
      .execute();
  }
  checkAll(machine, await serviceSpecs(db, machine));
}

export async function noteServices(db: Database, from: { machineId: string; snapshotId: string }): Promise<void> {
  const rows = await db.selectFrom("services").selectAll().where("machineId", "=", from.machineId).execute();
  const copies = rows.map(({ name, definition }) => ({ snapshotId: from.snapshotId, name, definition }));
  if (copies.length > 0) await db.insertInto("snapshotServices").values(copies).execute();
}

export async function inheritServices(db: Database, to: { snapshotId: string; machineId: string }): Promise<void> {
  const rows = await db.selectFrom("snapshotServices").selectAll().where("snapshotId", "=", to.snapshotId).execute();
  const copies = rows.map(({ name, definition }) => ({ machineId: to.machineId, name, definition }));
  if (copies.length > 0) await db.insertInto("services").values(copies).execute();
}
