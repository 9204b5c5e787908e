// The set of services that the host has asked for.
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { BerthError } from "../../contract/errors.ts";
import type { ServiceSpec, ServiceStatus } from "../../contract/guest/calls.ts";
import type { Boot } from "../boot/boot.ts";
import { createChanges } from "../changes.ts";
import { attempt, report } from "../failures.ts";
import { readSmallFile } from "../linux/small-files.ts";
import type { Handlers } from "../serve.ts";
import { STATE_DIRECTORY } from "../state.ts";
import { openServiceLog, type ServiceLog } from "./log.ts";
import { type Service, superviseService, treeOfService } from "./service.ts";

/** For the next agent of this boot, which is always of the same version. */
const SAVED = `${STATE_DIRECTORY}/services.json`;
const STOP_GRACE_MS = 5000;

interface Entry {
  spec: ServiceSpec;
  service: Service;
  log: ServiceLog;
}

function validate(specs: ServiceSpec[]): void {
  const refuse = (message: string, field: string, hint: string) => {
    throw new BerthError("invalid_argument", message, { field, hint });
  };
  const names = new Set<string>();
  for (const { name, argv, shell, port, readyPath } of specs) {
    const service = `service ${JSON.stringify(name)}`;
    if (!/^[\w-]{1,64}$/.test(name)) refuse(`${service} has a bad name`, "name", "Use letters, digits and hyphens.");
    if (names.has(name)) refuse(`${service} is named twice`, "name", "Give each service its own name.");
    if (!argv?.length && shell === undefined) refuse(`${service} has nothing to run`, "argv", "Give argv or shell.");
    if (readyPath !== undefined && (port === undefined || !readyPath.startsWith("/"))) {
      refuse(`${service} cannot be checked at that path`, "readyPath", "Give a port, and a path that starts with /.");
    }
    names.add(name);
  }
}

export function createServices(boot: Boot) {
  const entries = new Map<string, Entry>();
  const logChanges = createChanges();
  let turn: Promise<unknown> = Promise.resolve();
  let shuttingDown = false;

  /** One change at a time, or two copies of a service could run. */
  function inTurn(change: () => Promise<void>): Promise<void> {
    const result = turn.then(change);
    turn = Promise.allSettled([result]);
    return result;
  }

  function start(spec: ServiceSpec, previous?: Pick<ServiceStatus, "restarts" | "lastExit">): void {
    if (shuttingDown) return;
    const log = entries.get(spec.name)?.log ?? openServiceLog(spec.name, () => logChanges.announce());
    entries.set(spec.name, { spec, log, service: superviseService({ spec, log, boot, previous }) });
  }

  function find(name: string): Entry {
    const entry = entries.get(name);
    if (entry) return entry;
    const hint = "List the machine's services with `berth service ls`.";
    throw new BerthError("not_found", `the machine has no service ${JSON.stringify(name)}`, { hint });
  }

  async function apply(specs: ServiceSpec[]): Promise<void> {
    attempt("saving the services", () => {
      mkdirSync(STATE_DIRECTORY, { recursive: true });
      writeFileSync(`${SAVED}.new`, JSON.stringify(specs), { mode: 0o600 });
      renameSync(`${SAVED}.new`, SAVED);
    });
    const wanted = new Map(specs.map((spec) => [spec.name, spec]));
    const outdated = [...entries.values()].filter(({ spec }) => !Bun.deepEquals(spec, wanted.get(spec.name)));
    // All stop before any starts, since a port may pass from one to another.
    await Promise.all(outdated.map(({ service }) => service.stop(STOP_GRACE_MS)));
    for (const { spec, log } of outdated.filter((entry) => !wanted.has(entry.spec.name))) {
      entries.delete(spec.name);
      logChanges.announce();
      await log.remove().catch((error: unknown) => report(`removing the log of ${spec.name}`, error));
    }
    for (const spec of specs) if (!Bun.deepEquals(entries.get(spec.name)?.spec, spec)) start(spec);
  }

  attempt("recovering services", () => {
    const saved: ServiceSpec[] = JSON.parse(readSmallFile(SAVED) ?? "[]");
    for (const spec of saved) start(spec);
  });

  const handlers = {
    setServices({ specs }) {
      validate(specs);
      return inTurn(() => apply(specs));
    },
    services: () => [...entries.values()].map(({ service }) => service.status),
    restartService: ({ name }) =>
      inTurn(async () => {
        const { spec, service } = find(name);
        await service.stop(STOP_GRACE_MS);
        start(spec, { ...service.status, restarts: service.status.restarts + 1 });
      }),
    async serviceLogs({ name, cursor, follow }, channel) {
      const { log } = find(name);
      channel.onClose(() => logChanges.announce());
      for (let told: number | undefined; entries.get(name)?.log === log && !channel.closed(); ) {
        const changed = logChanges.next();
        const piece = await log.read(told ?? cursor);
        if (piece.cursor !== told) await channel.send({ cursor: piece.cursor });
        await channel.write(piece.data);
        told = piece.cursor + piece.data.length;
        if (piece.data.length > 0) continue;
        if (!follow) return;
        await changed;
      }
    },
  } satisfies Partial<Handlers>;

  return {
    handlers,
    /** Returns the trees that it stops. */
    stopAll(graceMs: number): Map<string, Promise<void>> {
      shuttingDown = true;
      attempt("forgetting the services", () => rmSync(SAVED, { force: true }));
      return new Map([...entries].map(([name, { service }]) => [treeOfService(name), service.stop(graceMs)]));
    },
  };
}
