import { setTimeout as sleep } from "node:timers/promises";
import type { Service } from "../../contract/api/services.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatDuration } from "../../contract/units.ts";
import type { Core } from "../core.ts";
import type { Visit } from "../machines/reach.ts";
import { reload } from "../machines/rows.ts";
import { isPending, packageReport } from "../packages/report.ts";
import { findDefinition } from "./definitions.ts";
import { logTail } from "./logs.ts";
import { presentService } from "./status.ts";

const POLL_MS = 50;
/** A program that is about to fail looks ready for a moment, if it has no port or another program holds that port. */
const STEADY_MS = 500;
/** After this many restarts, there is no point in waiting out the time. */
const HOPELESS_RESTARTS = 4;

async function whyNotReady(here: Visit, { state, port, readyPath, lastExit }: Service): Promise<string> {
  if (lastExit && (state === "backoff" || port === null)) {
    if (lastExit.error !== null) return `it cannot be started: ${lastExit.error}`;
    return lastExit.signal === null ? `it exited with code ${lastExit.code}` : `it was killed by ${lastExit.signal}`;
  }
  if (port === null) return "it has not started yet";
  const open = [...new Set((await (await here.guest()).ports()).map((each) => each.port))];
  if (!open.includes(port)) {
    return `nothing listens on port ${port}${open.length > 0 ? ` (in use: ${open.slice(0, 10).join(", ")})` : ""}`;
  }
  return readyPath === null
    ? `port ${port} takes no connection`
    : `GET ${readyPath} on port ${port} gets no answer with a status below 400`;
}

async function notReady(here: Visit, service: Service, waited: number | undefined): Promise<BerthError> {
  const why = await whyNotReady(here, service);
  const tail = await logTail(await here.guest(), service.name);
  const verdict = waited === undefined ? "keeps failing" : `is not ready after ${formatDuration(waited)}`;
  const log = tail.length > 0 ? ["its log ends:", ...tail.map((line) => `  ${line}`)] : ["its log is empty"];
  const which = `${here.machine.name} ${service.name}`;
  return new BerthError(
    waited === undefined ? "guest_error" : "deadline_exceeded",
    [`service "${service.name}" ${verdict}: ${why}`, ...log].join("\n"),
    {
      hint: `Berth keeps trying: see \`berth service logs ${which} -f\`, add it again with --replace, or \`berth service rm ${which}\``,
    },
  );
}

/** `wait` is in seconds. With 0, it only looks. */
export async function untilReady(
  core: Core,
  here: Visit,
  name: string,
  { wait, signal }: { wait: number; signal: AbortSignal },
): Promise<Service> {
  const deadline = performance.now() + wait * 1000;
  const awaitsPackages = async () => isPending(packageReport(await reload(core.db, here.machine)));
  let ready: { pid: number | null; since: number } | undefined;
  for (;;) {
    const definition = await findDefinition(core.db, here.machine, name);
    const status = (await (await here.guest()).services()).find((each) => each.name === name);
    const service = presentService(here.machine, name, definition, status);
    if (wait === 0) return service;

    const now = performance.now();
    if (service.state === "ready") {
      if (ready?.pid !== service.pid) ready = { pid: service.pid, since: now };
      if (now - ready.since >= STEADY_MS || now > deadline) return service;
    } else if (service.state === "backoff" && service.restarts >= HOPELESS_RESTARTS && !(await awaitsPackages())) {
      throw await notReady(here, service, undefined);
    } else if (now > deadline) {
      throw await notReady(here, service, wait);
    }
    await sleep(POLL_MS, undefined, { signal });
  }
}
