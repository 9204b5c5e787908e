// What the command line does with wrong usage, and with answers that a real server will not give on demand.
import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { cliWith } from "./cli.ts";
import { EXITED, type Exchange, line, outputLine, problem, RUNNING, standIn } from "./stand-in.ts";

const ESCAPE = "\x1b]0;owned\x07\x9b";

async function cliAgainst(answer: (exchange: Exchange) => unknown, settings?: Record<string, string>) {
  const server = await standIn(answer);
  return { server, cli: cliWith({ BERTH_URL: server.url, BERTH_API_KEY: "key", ...settings }) };
}

const commandThatSays =
  (output: string) =>
  async ({ request, body, json, response }: Exchange) => {
    await body();
    if (request.method === "POST") json({ ...RUNNING, created: true });
    else response.end(output + line({ type: "end", command: EXITED, cursor: 0 }));
  };

test.for([
  ["nonsense", "unknown command"],
  ["create --cpus many", "--cpus"],
  ["create --label bare", "KEY=VALUE"],
  ["create --if-missing", "needs a name"],
  ["exec dev", "argv"],
  ["exec dev --tiemout 1s -- true", "--timeout"],
  ["run dev -- true", "berth exec dev"],
  ["update dev", "nothing to change"],
  ["rm", "name the machines"],
  ["rm dev --label a=b", "not both"],
  ["cp a b", "MACHINE:PATH"],
  ["cp a dev@ready:/a", "cannot be changed"],
] as const)("`berth %s` exits 2, says why, and asks nothing of the server", async ([words, why]) => {
  const { cli, server } = await cliAgainst(({ json }) => json({}));
  const { code, stdout, stderr } = await cli.run(...words.split(" "));
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toContain(why);
  expect(stderr).toContain("hint: ");
  expect(server.seen).toHaveLength(0);
});

test("with no server, exec exits 125 and ls exits 1, saying how to start one", async () => {
  const { cli, server } = await cliAgainst(() => {});
  server.stop();
  const stderr = expect.stringContaining("berth serve");
  expect(await Promise.all([cli.run("exec", "dev", "--", "true"), cli.run("ls")])).toMatchObject([
    { code: 125, stderr },
    { code: 1, stderr },
  ]);
});

test("exec's flags end at the command's first word, with or without --", async () => {
  const { cli, server } = await cliAgainst(commandThatSays(""));
  await cli.run("exec", "--cwd", "/a", "dev", "--project", "web", "grep", "-i", "--", "--json");
  await cli.run("exec", "dev", "-e", "A=b=c", "--", "--help");
  const bodies = await Promise.all([0, 2].map(async (at) => JSON.parse(String(await server.seen[at]?.body()))));
  expect(bodies).toEqual([
    { argv: ["grep", "-i", "--", "--json"], cwd: "/a", attach: true },
    { argv: ["--help"], env: { A: "b=c" }, attach: true },
  ]);
  expect(server.seen[0]?.request.headers["berth-project"]).toBe("web");
});

test("a cut is marked on stderr, and stdout stays exact", async () => {
  const cut = line({ type: "cut", bytes: 2048, cursor: 2049 });
  const { cli } = await cliAgainst(commandThatSays(outputLine("a", 1) + cut + outputLine("z", 2050)));
  expect(await cli.run("exec", "dev", "--", "make")).toEqual({
    code: 3,
    stdout: "az",
    stderr: expect.stringContaining("2 KiB of output was dropped"),
  });
});

test("logs fails if the end of the output cannot be read, and not for a cut in the middle", async () => {
  const cut = line({ type: "cut", bytes: 2048, cursor: 2049 });
  const end = line({ type: "end", command: EXITED, cursor: 0 });
  const outputs = [outputLine("a", 1) + cut, outputLine("a", 1) + cut + outputLine("z", 2050)];
  const { cli } = await cliAgainst(({ path, json, response }) =>
    path.endsWith("/output") ? response.end(`${outputs.shift()}${end}`) : json(EXITED),
  );
  expect(await cli.run("logs", "c-1")).toEqual({ code: 1, stdout: "a", stderr: expect.stringContaining("lost host") });
  expect(await cli.run("logs", "c-1")).toMatchObject({ code: 0, stdout: "az" });
});

test("escapes in an error or a listing never reach the terminal", async () => {
  const { cli } = await cliAgainst(({ path, json, response }) => {
    if (path === "/v1/machines/dev") {
      return response.writeHead(409).end(JSON.stringify({ ...problem(409, "conflict"), detail: ESCAPE, hint: ESCAPE }));
    }
    json({ items: [{ ...EXITED, shell: ESCAPE, reason: ESCAPE, startedAt: new Date() }], nextCursor: null });
  });
  for (const words of [["inspect", "dev"], ["ps", "dev"], ["ps", "dev", "--json"], [ESCAPE]]) {
    const { stdout, stderr } = await cli.run(...words);
    expect(stdout + stderr).toContain("owned");
    expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  }
});

test("a partial fork prints the forks that were made, names each failure, and exits 1", async () => {
  const forks = [
    { name: "try-1", machine: { id: "m-1", name: "try-1" }, error: null },
    { name: "try-2", machine: null, error: problem(503, "no_capacity") },
  ];
  const { cli } = await cliAgainst(({ json }) => json({ forks }));
  expect(await cli.run("fork", "dev", "try", "--count", "2")).toEqual({
    code: 1,
    stdout: "try-1\n",
    stderr: expect.stringContaining("try-2: it is no_capacity"),
  });
});

test("Ctrl-C during an export leaves no file behind", async () => {
  const { cli } = await cliAgainst(({ send }) => send("half"));
  const exporting = cli.start("export", "dev", "dev.berth");
  await vi.waitUntil(() => readdirSync(cli.cwd).length > 0, 10_000);
  exporting.child.kill("SIGINT");
  await exporting.ended;
  expect(exporting.child.signalCode).toBe("SIGINT");
  expect(readdirSync(cli.cwd)).toEqual([]);
});

test("export and import carry exact bytes, through a file or a pipe", async () => {
  const archive = Buffer.from(Array.from({ length: 500_000 }, (_, at) => at % 251));
  const { cli } = await cliAgainst(async ({ request, response, query, body, json }) => {
    if (request.method === "GET") return response.end(archive);
    json({ id: "m-1", name: archive.equals(await body()) ? query.name : "damaged" });
  });
  const script =
    "berth export dev file; stat -c %a file; berth import file one; berth export dev - | berth import - two";
  expect(await cli.script(script)).toEqual({ code: 0, stdout: "600\none\ntwo\n", stderr: "" });
});
