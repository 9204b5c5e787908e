// The trial's process in its own network namespace. Its parent, outside, hands it two sockets that listen on loopback.
import { on, once } from "node:events";
import { mkdir } from "node:fs/promises";
import type { Server } from "node:net";
import { step } from "../../src/cli/text/steps.ts";
import { shellWord } from "../../src/lib/shell-word.ts";
import { takeOrders } from "./control.ts";
import { reportFailure } from "./failure.ts";
import { portOf, startFleet } from "./fleet.ts";
import { PLACE } from "./place.ts";

const stop = new AbortController();
for (const event of ["SIGINT", "SIGTERM", "SIGHUP", "disconnect"]) process.on(event, () => stop.abort());
// After a hang-up there is no terminal, and the fleet must still be removed.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => stop.abort());

function nextSteps(port: number, key: string): string {
  const trial = `sudo ${process.env.BERTH_TRIAL ? `BERTH_TRIAL=${shellWord(PLACE.root)} ` : ""}scripts/trial-fleet`;
  return `
The trial fleet is running. In another terminal, in this clone:

  export BERTH_URL=http://127.0.0.1:${port} BERTH_API_KEY=${key}
  ./berth hosts
  ./berth create dev && ./berth exec dev -- sh -c 'echo hello >note'
  ./berth move dev && ./berth exec dev -- cat note      # the first move uploads the image too
  ${trial} nomad job status
  ${trial} cut host-1      # and mend, off, on

Its machines cannot reach the internet. Ctrl-C, or \`${trial} down\`, deletes it and its machines.
`;
}

async function listeners(): Promise<{ api: Server; ssh: Server }> {
  const handed = new Map<string, Server>();
  for await (const [name, listener] of on(process, "message", { signal: stop.signal })) {
    handed.set(String(name), listener as Server);
    const [api, ssh] = [handed.get("api"), handed.get("ssh")];
    if (api && ssh) return { api, ssh };
  }
  throw new Error("the trial was handed no sockets");
}

async function serve(): Promise<void> {
  const { signal } = stop;
  const doors = await listeners();
  await mkdir(PLACE.fleet, { mode: 0o700 });
  await using fleet = await startFleet({
    directory: PLACE.fleet,
    listeners: doors,
    // Shorter than the default, so that a failure is soon over.
    env: { BERTH_FLEET_LEASE: "15s" },
    onStep: step,
    signal,
  });
  using _orders = await takeOrders(async (order) => {
    if ("fault" in order) await fleet.hosts.find(({ name }) => name === order.host)?.[order.fault]();
    else if (order.stop) stop.abort();
    return { pid: process.pid, nomadEnv: fleet.nomad.env };
  });
  process.stdout.write(nextSteps(portOf(doors.api), fleet.adminKey));
  if (!signal.aborted) await once(signal, "abort");
  step("Removing the trial fleet");
}

try {
  await serve();
  process.exit(0);
} catch (error) {
  process.exit(stop.signal.aborted && error instanceof Error && error.name === "AbortError" ? 0 : reportFailure(error));
}
