// The gateway's cost, passed through and intercepted, beside the same curl command run on the host.
// The upstream is a Node server on loopback, so it bounds the direct figures too.
import { ok, strictEqual } from "node:assert";
import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { run } from "../src/lib/programs.ts";
import { eventually } from "../src/lib/waiting.ts";
import { updateConfig } from "../src/server/config.ts";
import { createNames } from "../test/gateway/world/names.ts";
import { startUpstreams } from "../test/gateway/world/upstreams.ts";
import type { TestServer } from "../test/harness/server.ts";
import { execTimes } from "./exec-times.ts";
import type { Measure } from "./samples.ts";

export interface GatewayLoad {
  downloadBytes: number;
  downloads: number;
  requests: number;
  connections: number;
}

const LOAD: GatewayLoad = { downloadBytes: 200_000_000, downloads: 7, requests: 500, connections: 100 };
const WARM_UP = 2;

/** Runs curl with these arguments, and returns what it printed. */
type Curl = (args: string[]) => Promise<string>;

/** The seconds that each of `count` transfers took. One curl makes them all, so its own start is not counted. */
async function transfers(curl: Curl, url: string, count: number, bytes: number, flags: string[]): Promise<number[]> {
  const format = "%{http_code} %{size_download} %{time_total}\\n";
  const fixed = ["-sS", "--noproxy", "*", "--http1.1", "-o", "/dev/null", "-w", format];
  const lines = (await curl([...fixed, ...flags, `${url}?[1-${WARM_UP + count}]`])).trim().split("\n");
  strictEqual(lines.length, WARM_UP + count);
  return lines.slice(WARM_UP).map((line) => {
    const [status, size, seconds] = line.split(" ").map(Number);
    strictEqual(`${status} ${size}`, `200 ${bytes}`);
    return seconds ?? Number.NaN;
  });
}

/** Starts the server again, so that it may reach the upstream and trusts its certificate. */
async function admitUpstream(server: TestServer, upstream: { address: string; caFile: string }): Promise<void> {
  await server.stop("SIGTERM");
  await updateConfig(server.home, { allowPrivate: [`${upstream.address}/32`] });
  const before = process.env;
  process.env = { ...before, NODE_EXTRA_CA_CERTS: upstream.caFile, NO_PROXY: "*", no_proxy: "*" };
  await server.start().finally(() => {
    process.env = before;
  });
}

/** A command's time alone, and while `download` runs in the same machine. `requests` counts what the upstream was asked. */
async function execDuring(
  server: TestServer,
  machine: Machine,
  download: string[],
  requests: () => number,
  count: number,
): Promise<Measure> {
  const job = { url: server.url, apiKey: server.adminKey, machine: machine.id, count, warmUp: 200 };
  const alone = await execTimes(job);
  const before = requests();
  const downloading = await machine.commands.start(download);
  ok(await eventually(async () => requests() > before, 10_000), "the download did not begin");
  const berth = await execTimes(job);
  strictEqual((await downloading.refresh()).state, "running");
  ok(requests() > before + 1, "no download ended while the commands ran");
  await downloading.kill();
  const name = "Run `true` during a download that is passed through";
  return { name, unit: "ms", berth, peer: { name: "alone", samples: alone } };
}

export async function* gateway(server: TestServer, load = LOAD): AsyncGenerator<Measure> {
  await using held = new AsyncDisposableStack();
  const directory = held.adopt(await mkdtemp(join(tmpdir(), "berth-bench-")), (path) => rm(path, { recursive: true }));
  const names = await createNames(directory);
  const upstreams = held.adopt(await startUpstreams({ directory, names, gitPassword: "" }), (each) => each.close());
  upstreams.files.set("/large", { type: "application/octet-stream", body: randomBytes(load.downloadBytes) });
  await admitUpstream(server, upstreams);

  const [plain, opened] = [`www.${names.domain}`, `api.${names.domain}`];
  const value = randomBytes(20).toString("hex");
  const { placeholder } = await server.berth.secrets.set("BENCH", { value, hosts: [opened] });
  held.defer(() => server.berth.secrets.delete("BENCH"));
  const machine = await server.berth.machines.create({ allow: [plain], secrets: ["BENCH"] });
  held.defer(() => machine.delete());
  await machine.exec("systemctl is-system-running --wait");

  // Each reads a short list of authorities, since loading the system's would outweigh a handshake.
  const onHost: Curl = (args) => run("curl", ["--cacert", upstreams.caFile, ...args]);
  const inMachine: Curl = async (args) =>
    (await machine.exec(["curl", "--cacert", "/etc/berth/ca.crt", ...args])).stdout;
  const authorization = ["-H", `Authorization: Bearer ${placeholder}`];
  const milliseconds = (seconds: number) => seconds * 1000;
  const small = { unit: "ms", path: "/", bytes: "hello".length, convert: milliseconds } as const;
  const cases = [
    {
      name: "HTTPS download",
      unit: "MB/s",
      path: "/large",
      bytes: load.downloadBytes,
      count: load.downloads,
      flags: [],
      convert: (seconds: number) => load.downloadBytes / 1e6 / seconds,
    },
    { ...small, name: "HTTPS request on an open connection", count: load.requests, flags: [] },
    {
      ...small,
      name: "HTTPS request on a new connection",
      count: load.connections,
      flags: ["-H", "Connection: close", "--no-sessionid"],
    },
  ] as const;

  for (const { name, unit, path, bytes, count, flags, convert } of cases) {
    const measure = async (curl: Curl, host: string) =>
      (await transfers(curl, `https://${host}${path}`, count, bytes, [...authorization, ...flags])).map(convert);
    const peer = { name: "direct", samples: await measure(onHost, plain) };
    for (const [manner, host, sent] of [
      ["passed through", plain, placeholder],
      ["intercepted, with a secret", opened, value],
    ] as const) {
      const berth = await measure(inMachine, host);
      strictEqual(upstreams.seen.at(-1)?.headers.authorization, `Bearer ${sent}`);
      yield { name: `${name}, ${manner}`, unit, berth, peer };
    }
  }

  const again = [
    "-fsS",
    "--fail-early",
    "--noproxy",
    "*",
    "--http1.1",
    "-o",
    "/dev/null",
    `https://${plain}/large?[1-1000]`,
  ];
  const download = ["curl", "--cacert", "/etc/berth/ca.crt", ...again];
  yield await execDuring(server, machine, download, () => upstreams.seen.length, load.requests);
}
