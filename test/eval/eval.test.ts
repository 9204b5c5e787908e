import { mkdir, readdir, readFile, readlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { scratch } from "../clients/stand-in.ts";
import { PATIENCE } from "../harness/index.ts";
import { createOutside } from "../network/outside.ts";

const { test, host, upstreams } = await createOutside();
const [api, other] = [host("api"), host("other")];
const BYTES = new Uint8Array([0, 255, 128]);

/** The process ids in this server's eval cgroups. */
async function workersOf(server) {
  const directory = join(server.home.run, "eval");
  const pids = (await readdir(directory)).map((name) => readFile(join(directory, name, "pid"), "utf8").catch(() => ""));
  return (await Promise.all(pids)).filter(Boolean);
}
const isAlive = async (pid) => /^State:\s+[^Z]/m.test(await readFile(`/proc/${pid}/status`, "utf8").catch(() => ""));

test("Bash takes files, stdin and variables, and gives back what it changed", async ({ berth }) => {
  const result = await berth.eval({
    bash: `jq -r '.[].name' in/people.json | sort > names; cp raw copy; rm old; cat; echo "$WHO é" >&2
           for i in $(seq 20000); do n=$i; done; echo $n; tar czf /tmp/a.tgz in && tar tzf /tmp/a.tgz | tail -1; exit 3`,
    files: { "in/people.json": '[{"name":"Zoë"},{"name":"Al"}]', raw: BYTES, old: "" },
    stdin: "from stdin\n",
    env: { WHO: "$(me)" },
    timeout: "2m",
  });
  expect(result).toMatchObject({
    exitCode: 3,
    stdout: "from stdin\n20000\nin/people.json\n",
    stderr: "$(me) é\n",
    deleted: ["old"],
    reason: null,
  });
  expect(result.files).toEqual({ names: "Al\nZoë\n", copy: Buffer.from(BYTES) });
});

test("a file may have a name that objects inherit, and a variable that cannot is refused", async ({ berth }) => {
  const named = (content) => Object.fromEntries(["__proto__", "constructor"].map((name) => [name, content]));
  for (const code of [
    { bash: "for name in *; do echo -n out >> $name; done" },
    { ts: 'for (const name of files.list()) files.write(name, files.read(name) + "out")' },
  ]) {
    const { files } = await berth.eval({ ...code, files: named("in ") });
    expect(new Map(Object.entries(files))).toEqual(new Map(Object.entries(named("in out"))));
  }
  await expect(berth.eval({ bash: ":", env: named("") })).rejects.toMatchObject({ field: "env.__proto__" });
});

test("TypeScript gives its last expression, after its timers, and nothing stays for the next", async ({ berth }) => {
  const result = await berth.eval({
    ts: `const rows: number[] = JSON.parse(files.read("in.json"));
         await new Promise((resolve) => setTimeout(resolve, 5));
         setTimeout(() => files.write("out/raw", files.readBytes("raw")), 20);
         console.log({ stdin, who: env.WHO }, new URL("../b?x=1", "https://a.test/a/").searchParams.get("x"));
         globalThis.left = 1;
         ({ sum: rows.reduce((a, b) => a + b), text: new TextDecoder().decode(new TextEncoder().encode(atob("aGk="))) })`,
    files: { "in.json": "[1,2,3]", raw: BYTES },
    stdin: "in",
    env: { WHO: "me" },
  });
  expect(result).toMatchObject({
    stderr: "",
    exitCode: 0,
    stdout: "{ stdin: 'in', who: 'me' } 1\n",
    value: { sum: 6, text: "hi" },
  });
  expect(result.files).toEqual({ "out/raw": Buffer.from(BYTES) });
  const next = await berth.eval({ ts: "[typeof left, typeof process, typeof require, files.list().length]" });
  expect(next.value).toEqual(["undefined", "undefined", "undefined", 0]);
});

test("a mistake in the code is its result, and a bad request is refused", async ({ berth }) => {
  for (const [ts, said] of [
    ['console.log("a");\nthrow new RangeError("b")', /^RangeError: b\n +at .*code\.ts:2:/],
    ["const = 1", /^SyntaxError: line 1/],
    ['files.read("/etc/passwd")', /not a file in the working directory/],
    ["await new Promise(() => {})", /nothing will settle/],
    ['setTimeout(() => { throw new Error("late") })', /^Error: late/],
    ['Promise.reject(new Error("unheard")); 1', /^Error: unheard\n$/],
    ["const o = { n: 1n, f() {} }; o.o = o; console.error(o); throw 1", /n: 1n, f: '\[Function: f\]', o: \[Circular/],
  ]) {
    expect(await berth.eval({ ts })).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(said) });
  }
  // The interpreter itself fails, on a file that it put under a link.
  expect(await berth.eval({ bash: "ln -s l l; echo > l/y" })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("/work/l/y"),
  });
  for (const request of [
    {},
    { ts: "1", bash: ":" },
    { ts: "1", files: { "../a": "" } },
    { ts: "1", files: { a: "", "a/b": "" } },
  ]) {
    await expect(berth.eval(request)).rejects.toMatchObject({ code: "invalid_argument" });
  }
});

test("an endless loop, a memory bomb and a flood each get a clear end, while the server answers", async ({
  server,
  berth,
}) => {
  const stop = new AbortController();
  const endless = berth.eval({ ts: "for (;;);", timeout: "5m", signal: stop.signal });
  endless.catch(() => {});

  const late = { exitCode: 124, timedOut: true, reason: expect.stringContaining("ran for more than 1s") };
  const large = { exitCode: 137, reason: expect.stringContaining("more than 32") };
  const small = { memory: "32M", timeout: "2m" };
  for (const [request, outcome] of [
    [
      { ts: 'console.log("before"); for (;;);', timeout: 1 },
      { ...late, stdout: "before\n" },
    ],
    [{ bash: "while :; do :; done", timeout: 1 }, late],
    [{ ts: "const all = []; for (;;) all.push(new Array(1e5).fill(1))", ...small }, large],
    [{ ts: "new Uint8Array(new WebAssembly.Memory({ initial: 30000 }).buffer).fill(1); 1", ...small }, large],
    [{ bash: "seq 500000 > a; for i in $(seq 999); do sed s/^/$i/ a > $i; done", ...small }, large],
    [{ ts: 'for (let i = 0; i < 3; i++) console.log("x".repeat(1e6))' }, { exitCode: 0, truncated: true }],
    [
      { ts: 'files.write("a", "x".repeat(9e6))' },
      { exitCode: 1, files: {}, reason: expect.stringContaining("changed files") },
    ],
    [{ ts: 'files.write("a".repeat(1025), "")' }, { exitCode: 1, reason: expect.stringContaining("1024 bytes") }],
    [{ ts: 'files.write("a", "\\x01".repeat(6e6))', timeout: "2m" }, { exitCode: 0 }],
  ]) {
    expect(await berth.eval(request), JSON.stringify(request)).toMatchObject(outcome);
  }

  // The first is still spinning, behind these walls.
  const ticks = async (pid) =>
    Number((await readFile(`/proc/${pid}/stat`, "utf8").catch(() => "")).split(" ")[13] ?? 0);
  const pids = await workersOf(server);
  const used = await Promise.all(pids.map(ticks));
  const pid = pids[used.indexOf(Math.max(...used))];
  const status = await readFile(`/proc/${pid}/status`, "utf8");
  for (const line of [/^Uid:\s+6\d{4}\s/m, /^CapBnd:\s+0+$/m, /^NoNewPrivs:\s+1/m, /^Seccomp:\s+2/m])
    expect(status).toMatch(line);
  expect(await readlink(`/proc/${pid}/ns/net`)).not.toBe(await readlink("/proc/self/ns/net"));
  expect(await readdir(`/proc/${pid}/root/etc`)).toEqual(["resolv.conf"]);
  await expect(writeFile(`/proc/${pid}/root/new`, "")).rejects.toMatchObject({ code: "EROFS" });
  stop.abort();
  await expect.poll(() => isAlive(pid), PATIENCE).toBe(false);
});

test("it has no network but what rules allow, by the gateway's policy", async ({ berth }) => {
  const closed = await berth.eval({ ts: `await fetch("https://${api}/")` });
  expect(closed).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`--allow ${api}`) });
  expect(upstreams.seen).toEqual([]);

  const ts = `const ask = async (...args) => { const answer = await fetch(...args); return answer.status + " " + await answer.text() };
    [await ask("https://${api}/"), await ask("https://${api}/", { method: "POST", body: "x" }), await ask("https://${other}/")]`;
  const { value, denied } = await berth.eval({ ts, allow: [`GET ${api}/*`] });
  expect(value).toEqual(["200 hello", expect.stringMatching(/^403 /), expect.stringContaining(`--allow ${other}`)]);
  expect(denied).toContain(`POST ${api}:443/`);
  expect(await berth.eval({ bash: `curl -sS https://${api}/`, allow: [api] })).toMatchObject({ stdout: "hello" });
  const inside = await berth.eval({ bash: "curl -fs http://berth.internal/v1/tasks", allow: [api] });
  expect([inside.stdout, inside.exitCode > 0]).toEqual(["", true]);
  expect(upstreams.seen.map(({ method }) => method)).toEqual(["GET", "GET"]);
  const events = await berth.timeline.list({ kind: ["eval.ended"] }).toArray();
  expect(events.flatMap(({ data }) => data.network)).toContainEqual(
    expect.objectContaining({ kind: "allowed", rule: api }),
  );
});

test("the command line gives files, prints the value, saves files and exits as the code did", async ({ server }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const directory = scratch();
  await mkdir(join(directory, "data"));
  await writeFile(join(directory, "data/a"), "one\n");
  expect(await cli.ok("eval", "--ts", "[1, 2].map((n: number) => n * 2)")).toBe("[2,4]");
  const copied = await cli.run("eval", "-f", join(directory, "data"), "-o", directory, "--bash", "cp data/a b; exit 4");
  expect([copied.code, await readFile(join(directory, "b"), "utf8")]).toEqual([4, "one\n"]);
  expect(await cli.run("eval", "--ts", "1", "--memory", "1T")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("memory"),
  });
});

test("a server that was killed leaves no worker behind", async ({ server, berth }) => {
  const spinning = berth.eval({
    bash: `curl -s https://${api}/; while :; do :; done`,
    timeout: "5m",
    allow: [api],
    signal: AbortSignal.timeout(60_000),
  });
  spinning.catch(() => {});
  await expect.poll(() => upstreams.seen.length, PATIENCE).toBe(1);
  const pids = await workersOf(server);
  await server.crash();
  expect(await Promise.all(pids.map(isAlive))).not.toContain(true);
});
