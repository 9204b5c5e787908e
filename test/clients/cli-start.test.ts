// What the command line loads before its first request, which every command waits for.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { load } from "../../src/start/load.ts";
import { precompile } from "../../src/start/precompile.ts";
import { cliWith } from "./cli.ts";
import { EXITED, line, RUNNING, scratch, standIn } from "./stand-in.ts";

const RECORDER = `
  const fs = require("node:fs");
  const vm = require("node:vm");
  vm.Script = class extends vm.Script {
    constructor(source, options) {
      super(source, options);
      fs.appendFileSync("loaded", JSON.stringify([options.filename, this.cachedDataRejected]) + "\\n");
    }
  };`;

test("exec runs from bytecode, and loads no schemas, prompts, tar or operator's code", async () => {
  const hook = join(scratch(), "record.cjs");
  writeFileSync(hook, RECORDER);
  const server = await standIn(async ({ request, body, json, response }) => {
    await body();
    if (request.method === "POST") json({ ...RUNNING, created: true });
    else response.end(line({ type: "end", command: EXITED, cursor: 0 }));
  });
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: "key", NODE_OPTIONS: `--require ${hook}` });
  expect((await cli.run("exec", "dev", "--", "true")).code).toBe(3);

  const scripts = readFileSync(join(cli.cwd, "loaded"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(scripts.filter(([, rejected]) => rejected !== false)).toEqual([]);
  // Each script ends with the paths of its modules.
  const sources = scripts.flatMap(([path]) => readFileSync(path, "utf8").match(/^\/\/ \S+\.[cm]?[jt]s$/gm) ?? []);
  const packages = new Set(sources.flatMap((source) => /node_modules\/([^/]+)/.exec(source)?.[1] ?? []));
  expect([...packages]).toEqual(["commander"]);
  expect(sources.filter((source) => /operator\/(?!commands)|src\/(host|server)\/|src\/local/.test(source))).toEqual([]);
});

test("a script runs as written when its bytecode is missing, or is that of another script of the same length", async () => {
  for (const stale of [false, true]) {
    const path = join(scratch(), "script.cjs");
    const [bytecode] = await precompile(path, "export const answer = 1;", { bytecode: true });
    const [, script] = await precompile(path, "export const answer = 2;", { bytecode: true });
    for (const file of stale ? [bytecode, script] : [script]) writeFileSync(file.path, file.contents);
    expect(load(path).answer).toBe(2);
  }
});
