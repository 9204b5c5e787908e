import { cp, mkdir, readdir, readFile, symlink, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Berth, type BuildOptions, type Recipe } from "@berth/sdk";
import { expect } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, ROOT, sh, type TestServer, testWith } from "../harness/index.ts";
import { createOutside, curl, SECRET } from "../network/outside.ts";
import { filesHolding } from "../network/traces.ts";

const { directory, upstreams, host } = await createOutside();
const [api, other, git] = [host("api"), host("other"), host("git")];
const test = testWith({
  config: { allowPrivate: [`${upstreams.address}/32`], buildGrace: 5 },
  env: { NODE_EXTRA_CA_CERTS: upstreams.caFile, NO_PROXY: "*", no_proxy: "*" },
});

const cliOf = (server: TestServer) => cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
const stored = (server: TestServer, kind: "disks" | "snapshots") => readdir(join(server.home.pool, kind));
const ran = ({ steps }: { steps: { cached: boolean }[] }) => steps.map(({ cached }) => !cached);
const requestsFor = (path: string) => upstreams.seen.filter(({ url }) => url.startsWith(path)).length;

/** A step that prints a line, and then waits for `upstreams.release()`. */
const HELD = `curl -sSN https://${api}/held; echo released`;

function watch(berth: Berth, recipe: Recipe, options: BuildOptions = {}) {
  let log = "";
  const built = berth.environments.build(recipe, {
    ...options,
    onEvent: (event) => (log += event.type === "step" ? `[${event.number}]` : event.text),
  });
  built.catch(() => "each test awaits it, later");
  return { built, log: () => log, isHeld: () => expect.poll(() => log, PATIENCE).toContain("data:") };
}

/** Deletes what a test made, and checks that the pool holds nothing of it. */
async function expectNothingLeft(server: TestServer, ...environments: string[]) {
  const { berth } = server;
  await Promise.all((await berth.machines.list().toArray()).map((machine) => machine.delete()));
  for (const name of environments) await berth.environments.delete(name);
  expect([await stored(server, "disks"), await stored(server, "snapshots")]).toEqual([[], []]);
}

test("the notes example builds once, and an edit redoes only the steps after it", async ({ server, berth }) => {
  const cli = cliOf(server);
  await cp(join(ROOT, "examples/notes"), join(cli.cwd, "notes"), { recursive: true });
  const first = await cli.run("env", "build", "notes");
  expect(first).toMatchObject({ code: 0, stdout: "notes\n" });
  expect(first.stderr).toContain("[1/3] copy to /srv/notes/schema.sql\n[2/3] run sqlite3");
  const { snapshotId } = await berth.environments.get("notes");

  // Sizes, rules, services, lifetimes and the files' times are in no key.
  const recipe = join(cli.cwd, "notes/berth.yaml");
  const text = await readFile(recipe, "utf8");
  await writeFile(
    recipe,
    `${text.replace("512M", "600M").replace("10m", "20m")}  idle: { run: sleep 600 }\nallow: ${api}\n`,
  );
  await utimes(join(cli.cwd, "notes/server.py"), 1, 1);
  const second = await cli.json("env", "build", recipe);
  expect([ran(second), second.snapshotId]).toEqual([[false, false, false], snapshotId]);
  await writeFile(join(cli.cwd, "notes/server.py"), "# edited\n", { flag: "a" });
  expect(
    ran(
      await berth.environments.build(JSON.parse(await cli.ok("env", "build", "notes", "--check")), {
        directory: join(cli.cwd, "notes"),
      }),
    ),
  ).toEqual([false, false, true]);

  const info = await cli.json("create", "one", "--env", "notes", "--cpus", "1", "-e", "MORE=1");
  expect(info).toMatchObject({ environment: "notes", cpus: 1, memory: 600 * 2 ** 20, sleepAfter: 1200 });
  expect(Object.keys(info.env)).toEqual(["NOTES_DATABASE", "MORE"]);
  const machine = berth.machines.ref("one");
  await expect
    .poll(() => curl(machine, "localhost:8000"), PATIENCE)
    .toBe('["Every machine starts with this note."] 200');
  await sh(machine, "echo new > /root/mine");
  expect((await machine.diff().toArray()).map(({ path }) => path).filter((path) => /^\/(root|srv)/.test(path))).toEqual(
    ["/root/mine"],
  );
  expect(await cli.ok("run", "--env", "notes", "--", "tail", "-1", "/srv/notes/server.py")).toBe("# edited");

  expect(await cli.ok("env", "ls")).toMatch(/^NAME.*\nnotes +\S+ .* 1 /);
  expect(await berth.snapshots.list().toArray()).toEqual([]);
  expect(await berth.snapshots.lineage()).toMatchObject({ snapshots: [], machines: [{ name: "one" }] });
  await expect(berth.snapshots.delete(info.snapshotId)).rejects.toMatchObject({ code: "in_use" });
  expect(await stored(server, "snapshots")).toHaveLength(4);
  expect((await berth.storage.prune()).removed).toMatchObject([
    { name: expect.stringMatching(/^1 cached build step/) },
  ]);
  expect(await stored(server, "snapshots")).toHaveLength(3);
  // Those of the two machines made here, and none of a build step.
  expect(await berth.tasks.list({ state: "open" }).toArray()).toMatchObject([{ machines: [] }, { id: info.taskId }]);
  await cli.ok("env", "rm", "notes");
  expect(await sh(machine, "cat /root/mine")).toBe("new");
  await expectNothingLeft(server);
});

test("files are read beside the recipe, and mistakes are named with their lines", async ({ server, berth }) => {
  const cli = cliOf(server);
  const app = join(cli.cwd, "project/app");
  await mkdir(join(app, "node_modules"), { recursive: true });
  await writeFile(join(app, "large"), Buffer.alloc(3 * 2 ** 20, "x"));
  await writeFile(join(app, "start"), "#!/bin/sh\n", { mode: 0o755 });
  await writeFile(join(cli.cwd, "private"), "not for the recipe");
  await symlink("../private", join(cli.cwd, "project/link"));
  async function build(...lines: string[]) {
    await writeFile(join(cli.cwd, "project/berth.yaml"), ["name: files", ...lines].join("\r\n"));
    return cli.run("env", "build", "project");
  }
  const files = [
    "files:",
    "  - { source: app, exclude: node_modules, user: user }",
    "  - { path: /etc/motd, content: hi, mode: 0600 }",
  ];

  expect((await build("files:", "  - app", "  - link")).stderr).toMatch(/berth.yaml:4: link is outside .*project\n/);
  expect((await build("", "secret: NONE")).stderr).toContain('berth.yaml:3: there is no secret "NONE"');
  const failed = await build(
    ...files,
    "setup:",
    "  - |",
    "    printf '\\033]0;title\\a\\n'",
    `    curl -fsS https://${other}/`,
    "    echo unreached",
  );
  expect(failed.code).toBe(1);
  expect(failed.stderr).toMatch(
    /berth.yaml:6: the step "run printf.*" failed: it exited with code \d+\nhint: the gateway refused GET other\./,
  );
  expect(failed.stderr).toContain("\\x1b]0;title");
  expect(failed.stderr).not.toContain("unreached");
  expect(await berth.environments.list().toArray()).toEqual([]);

  await writeFile(join(app, "node_modules/ignored"), "");
  await utimes(join(app, "start"), 1, 1);
  expect((await build(...files)).stderr).toBe("[1/2] copy to app (cached)\n[2/2] copy to /etc/motd (cached)\n");
  const machine = await berth.machines.create({ environment: "files" });
  expect(await sh(machine, "cd /home/user/app; stat -c '%n %s %U' *; stat -c %a start /etc/motd")).toBe(
    "large 3145728 user\nstart 10 user\n755\n600",
  );

  // Bytes that are not those of the digest never enter the cache.
  const upload = { kind: "file", digest: "0".repeat(64) };
  const stream = await server.fetch("/v1/builds", {
    json: { recipe: { name: "files", files: [{ path: "a", upload }] } },
  });
  const reader = stream.body!.pipeThrough(new TextDecoderStream()).getReader();
  let said = "";
  while (!said.includes('"upload"')) said += (await reader.read()).value;
  const path = `/v1/builds/${JSON.parse(said.split("\n")[0]!).build}`;
  expect((await server.fetch(`${path}/uploads/${upload.digest}`, { method: "PUT", body: "other" })).status).toBe(409);
  expect((await server.fetch(path, { method: "DELETE" })).status).toBe(204);
  expect((await reader.read()).value).toContain("the build was cancelled");
  await expectNothingLeft(server, "files");
});

test("a private repository is cloned through the vault, and stays at its commit until refreshed", async ({
  server,
  berth,
}) => {
  const work = join(directory, "work");
  const inWork = (...args: string[]) =>
    run("git", ["-C", work, "-c", "user.name=t", "-c", "user.email=t@example.test", ...args]);
  async function commit(message: string) {
    await inWork("commit", "-q", "--allow-empty", "-m", message);
    await inWork("push", "-q", "--follow-tags", "../store.git", "main");
    return (await inWork("rev-parse", "HEAD")).trim();
  }
  await run("git", ["init", "-q", "-b", "main", work]);
  await run("git", ["init", "-q", "--bare", "-b", "main", join(directory, "store.git")]);
  const first = await commit("first");
  await inWork("tag", "-a", "-m", "v1", "v1");
  await berth.secrets.set("TOKEN", { value: SECRET, hosts: [git, api] });
  const repo = `https://${git}/store.git`;
  const setup = [`curl -sS -H "Authorization: $TOKEN" https://${api}/echo | tee answer; env > variables`];
  const recipe = { name: "store", packages: ["git"], repo: `${repo}#main`, secrets: ["TOKEN"], setup };

  const build = watch(berth, recipe);
  expect((await build.built).commit).toBe(first);
  expect(upstreams.seen.at(-1)?.headers.authorization).toBe(SECRET);
  expect(build.log()).toContain("<berth_placeholder_");
  expect(await filesHolding(server, SECRET)).toBe("");

  const second = await commit("second");
  upstreams.seen.length = 0;
  expect([ran(await berth.environments.build(recipe)), upstreams.seen]).toEqual([[false, false, false], []]);
  const refreshed = await berth.environments.build(recipe, { refresh: true });
  expect([ran(refreshed), refreshed.commit]).toEqual([[false, true, true], second]);
  const machine = await berth.machines.create({ environment: "store" });
  expect(await sh(machine, "cd store; git pull -q; git status -sb; git rev-parse HEAD")).toBe(
    `## main...origin/main\n${second}`,
  );

  const head = await cliOf(server).ok(
    "run",
    "--repo",
    `${repo}#v1`,
    "--secret",
    "TOKEN",
    "--",
    "git",
    "-C",
    "store",
    "rev-parse",
    "HEAD",
  );
  expect(head).toBe(first);
  await berth.environments.build({ name: "tools", files: [{ path: "tool", content: "here\n" }], secrets: ["TOKEN"] });
  const plain = await berth.machines.create({ repo, environment: "tools" });
  expect(await sh(plain, "cat tool; git -C store status -sb")).toBe("here\n## main...origin/main");
  await expect(berth.machines.create({ repo: `${repo}#gone`, secrets: ["TOKEN"] })).rejects.toThrow(
    'no branch or tag "gone"',
  );
  // Naming it opens its host for the clone, which then lacks a password; `closed` opens nothing.
  upstreams.seen.length = 0;
  await expect(berth.machines.create({ repo, net: "closed" })).rejects.toMatchObject({ code: "build_failed" });
  expect(requestsFor("/store.git")).toBe(0);
  await expect(berth.machines.create({ repo })).rejects.toThrow("could not read Username");
  await plain.delete();
  await berth.storage.prune();
  await expectNothingLeft(server, "store", "tools");
});

test("machines and their forks follow an environment's rules live, beside their own", async ({ server, berth }) => {
  await berth.secrets.set("KEY", { value: "a-value", hosts: [host("www")] });
  const build = (rules: Partial<Recipe>) => berth.environments.build({ name: "rules", ...rules });
  const reaches = async (machine: Parameters<typeof curl>[0], name: string) =>
    (await curl(machine, `http://${name}/`)).endsWith(" 200");
  await build({ allow: [api] });
  const machine = await berth.machines.create({ environment: "rules", allow: [git] });
  const fork = (await machine.fork())[0]!;
  const reach = () => Promise.all([api, other, git, host("www")].map((name) => reaches(fork, name)));
  expect(await reach()).toEqual([true, false, true, false]);
  await expect(fork.network.update({ remove: [api] })).rejects.toThrow('from environment "rules"');

  expect(await build({ allow: [other], secrets: ["KEY"] })).toMatchObject({ machines: 2, steps: [{ cached: true }] });
  expect(await reach()).toEqual([false, true, true, true]);
  await build({ net: "open", deny: [git] });
  expect(await reach()).toEqual([true, true, false, true]);
  expect(await fork.network.show()).toMatchObject({
    secrets: [],
    environment: { name: "rules", allow: [], deny: [git] },
  });
  await machine.network.update({ net: "closed" });
  expect(await reaches(machine, api)).toBe(false);

  const project = await berth.projects.create({ name: "rival" });
  const rival = new Berth({
    url: server.url,
    apiKey: (await berth.keys.create({ scope: "admin", project: "rival" })).key,
  });
  await expect(
    rival.machines.create({ environment: (await berth.environments.get("rules")).id }),
  ).rejects.toMatchObject({ code: "not_found" });
  await expect(rival.environments.build({ name: "rules", secrets: ["KEY"] })).rejects.toMatchObject({
    code: "not_found",
  });
  expect(ran(await rival.environments.build({ name: "rules" }))).toEqual([true]);
  await expect(berth.projects.delete(project.id)).rejects.toThrow("still has environments");
  await rival.environments.delete("rules");
  await berth.projects.delete(project.id);

  await berth.environments.delete("rules");
  await fork.network.update({ allow: [api] });
  expect([await reach(), (await fork.refresh()).environment]).toEqual([[true, true, false, true], null]);
  await expectNothingLeft(server);
});

test("machines follow an environment's settings for writes live, and their own win", async ({ server, berth }) => {
  const build = (rules: Partial<Recipe>) => berth.environments.build({ name: "writes", allow: [api, other], ...rules });
  await build({ writes: "pass" });
  const machine = await berth.machines.create({ environment: "writes" });
  const post = () =>
    Promise.all([api, other].map(async (name) => (await curl(machine, `-d x http://${name}/`)).slice(-3)));
  expect(await post()).toEqual(["200", "200"]);
  await build({ writes: "deny" });
  expect(await post()).toEqual(["403", "403"]);
  await expect(machine.network.update({ writes: null })).rejects.toThrow('from environment "writes"');

  await build({ writeRules: [api, other].map((rule) => ({ rule, writes: "deny" })) });
  await machine.network.update({ writeRules: [{ rule: other, writes: "pass" }] });
  expect([await post(), (await machine.network.show()).writes]).toEqual([["403", "200"], null]);
  expect(await cliOf(server).ok("net", "show", machine.name)).toContain(`${api}: deny  (from environment writes)`);
  await berth.environments.delete("writes");
  expect(await post()).toEqual(["403", "200"]);
  await expectNothingLeft(server);
});

test("two builds share a step, which outlives the one that is cancelled and the server too", async ({
  server,
  berth,
}) => {
  const recipe = { allow: [api], setup: [HELD] };
  const cancel = new AbortController();
  const first = watch(berth, { ...recipe, name: "first" }, { signal: cancel.signal });
  await first.isHeld();
  const second = watch(berth, { ...recipe, name: "second", setup: [HELD, "echo more"] });
  await second.isHeld();
  expect([await berth.machines.list().toArray(), (await stored(server, "disks")).length]).toEqual([[], 1]);
  cancel.abort(new Error("enough"));
  await expect(first.built).rejects.toThrow("enough");

  await server.crash();
  upstreams.release();
  expect(ran(await second.built)).toEqual([true, true]);
  expect(second.log()).toMatch(/^\[1\]data: \w+\s+data: \w+\s+released\n\[2\]more\n$/);
  expect(requestsFor("/held")).toBe(1);
  await expectNothingLeft(server, "second");
});

test("a build that fails, is cancelled or loses its client leaves no machine, and the last good build", async ({
  server,
  berth,
}) => {
  const recipe = { name: "kept", allow: [api], memory: "300M", setup: ["head -c 8 /dev/urandom | base64 > token"] };
  const good = await berth.environments.build(recipe);
  const timedOut = berth.environments.build({
    ...recipe,
    stepTimeout: 1,
    allow: [],
    setup: [...recipe.setup, "echo slow; sleep 600"],
  });
  await expect(timedOut).rejects.toMatchObject({
    code: "build_failed",
    field: "setup.1",
    message: expect.stringMatching(/ran past its timeout\nits output ends:\n {2}slow$/),
  });
  expect(await stored(server, "disks")).toEqual([]);

  const cli = cliOf(server);
  await writeFile(join(cli.cwd, "berth.yaml"), JSON.stringify({ ...recipe, setup: [HELD] }));
  for (const signal of ["SIGINT", "SIGKILL"] as const) {
    const client = cli.start("env", "build");
    await client.says("data:");
    client.child.kill(signal);
    await client.ended;
    if (signal === "SIGINT") expect(await stored(server, "disks")).toEqual([]);
    else await expect.poll(() => stored(server, "disks"), PATIENCE).toEqual([]);
  }
  expect(await berth.environments.get("kept")).toEqual({ ...good, steps: undefined });

  // Nor does the size of the machine that ran a cached step pass to another recipe's machines.
  await berth.environments.build({ name: "twin", setup: recipe.setup });
  const twin = await berth.machines.create({ environment: "twin" });
  expect([twin.snapshotId, twin.memory > 300 * 2 ** 20]).toEqual([good.snapshotId, true]);
  expect(ran(await berth.environments.build(recipe, { noCache: true }))).toEqual([true]);
  expect(await sh(await berth.machines.create({ environment: "kept" }), "cat token")).not.toBe(
    await sh(twin, "cat token"),
  );
  await expectNothingLeft(server, "kept", "twin");
});

test("the server gives editors the schema that the repository holds", async ({ server }) => {
  const published = JSON.parse(await readFile(join(ROOT, "schemas/berth.schema.json"), "utf8"));
  const served = await (await server.fetch("/v1/berth.schema.json", { key: null })).json();
  expect(published, "run: scripts/node scripts/write-schema.ts").toEqual(served);
});
