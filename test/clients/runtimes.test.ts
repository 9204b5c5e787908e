import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { EXITED, type Exchange, line, outputLine, RUNNING, scratch, standIn } from "./stand-in.ts";

const root = join(import.meta.dirname, "../..");
const cache = join(root, "node_modules/.cache/sdk-runtimes");
const [NODE, DENO] = [`node-linux-${process.arch}`, `@deno/linux-${process.arch}-glibc`];
const BUN = process.arch === "arm64" ? "bun-linux-aarch64" : "bun-linux-x64-baseline";

const RUNTIMES = {
  "Node 20": [join(cache, "node_modules", NODE, "bin/node")],
  "this Node": [process.execPath],
  Bun: [join(root, "node_modules/@oven", BUN, "bin/bun"), "--no-install"],
  Deno: [join(cache, "node_modules", DENO, "deno"), "run", "--allow-all", "--cached-only"],
};

/** A user's project, with the SDK as `npm pack` ships it. */
const project = mkdtempSync(join(tmpdir(), "berth-sdk-"));
afterAll(() => rmSync(project, { recursive: true, force: true }));

beforeAll(async () => {
  const packed = await run("npm", ["pack", "--silent", "--pack-destination", project], {
    cwd: join(root, "sdk/typescript"),
  });
  const installed = join(project, "node_modules/@berth/sdk");
  mkdirSync(installed, { recursive: true });
  await run("tar", ["-xf", join(project, packed.trim()), "-C", installed, "--strip-components=1"]);
  symlinkSync(join(root, "node_modules/tar"), join(project, "node_modules/tar"));
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  copyFileSync(join(import.meta.dirname, "runtime-scenario.mjs"), join(project, "scenario.mjs"));
});

function faultyServer() {
  const stored = new Map<string, Buffer>();
  const tried = new Set<unknown>();
  return async ({ request, response, path, query, body, json, problem, send, drop }: Exchange) => {
    const file = query.path ?? "";
    if (request.method === "POST") {
      await body();
      const key = request.headers["idempotency-key"];
      if (!tried.has(key)) return tried.add(key) && drop();
      return json(path.endsWith("/exec") ? EXITED : RUNNING);
    }
    if (path.endsWith("/output")) {
      if (query.cursor === "0") return send(outputLine("before ", 7)).then(() => setTimeout(drop, 20));
      return response.end(outputLine("after", 12) + line({ type: "end", command: EXITED, cursor: 12 }));
    }
    if (file === "/silent") return;
    if (file === "/cut") return send("half").then(() => setTimeout(drop, 20));
    if (file === "/full") return setTimeout(() => problem(507, "disk_full"), 200);
    if (request.method === "PUT") return stored.set(file, await body()) && json({});
    if (!path.endsWith("/stat")) return response.end(stored.get(file));
    json({ type: file === "/tree" ? "directory" : "file", mode: 0o644, modifiedAt: new Date(), target: null });
  };
}

test.for(Object.entries(RUNTIMES))("the packed SDK retries, resumes, streams and aborts on %s", async ([, argv]) => {
  const home = scratch();
  const socketPath = join(home, "berth.sock");
  const [tcp, , closed] = await Promise.all([
    standIn(faultyServer()),
    standIn(faultyServer(), { socketPath }),
    standIn(() => {}),
  ]);
  closed.stop();
  const env = {
    HOME: home,
    DENO_NO_UPDATE_CHECK: "1",
    DO_NOT_TRACK: "1",
    STAND_IN_URL: tcp.url,
    STAND_IN_SOCKET: socketPath,
    CLOSED_URL: closed.url,
  };
  const [program = "", ...flags] = argv;
  expect(existsSync(program), `${program} is missing: run test/clients/fetch-runtimes`).toBe(true);
  const options = { cwd: project, env, signal: AbortSignal.timeout(30_000) };
  expect(await run(program, [...flags, "scenario.mjs"], options)).toBe("ok\n");
});

test("its declarations stand alone, without Node's types", async () => {
  writeFileSync(
    join(project, "use.ts"),
    `import { Berth } from "@berth/sdk";
    const machine = await new Berth().machines.get("dev");
    export const text: string = (await machine.exec("date")).stdout;
    export const bytes: Uint8Array = (await machine.exec(["date"], { encoding: "bytes" })).stdout;
    // @ts-expect-error: proves that the types were found, and are not \`any\`.
    await machine.update({ memroy: "2G" });`,
  );
  const flags = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "use.ts"];
  expect(await run(join(root, "node_modules/.bin/tsc"), flags, { cwd: project })).toBe("");
});
