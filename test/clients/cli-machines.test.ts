import { expect } from "vitest";
import { cliWith } from "./cli.ts";
import { test } from "./fixtures.ts";

test("a machine is created, changed, stopped and deleted", async ({ cli }) => {
  const flags = "--memory 512M --pids 500 -e A=1 -e B=2 --label team=web --label old=x --ttl 1h --no-auto-resume";
  expect(await cli.json("create", "web", ...flags.split(" "))).toMatchObject({
    name: "web",
    created: true,
    memory: 512 << 20,
    pids: 500,
    autoResume: false,
    expiresAt: expect.any(String),
  });
  expect(await cli.json("create", "web", "--if-missing")).toMatchObject({ created: false });
  expect(await cli.run("create", "web")).toMatchObject({ code: 1, stdout: "" });
  expect(await cli.run("create", "--memory", "lots")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("memory"),
  });

  await cli.ok("update", "web", ..."--ttl never --unset A --remove-label old --sleep-after 1h30m".split(" "));
  const { env, labels, ...rest } = JSON.parse(await cli.ok("inspect", "web"));
  expect({ env, labels }).toEqual({ env: { B: "2" }, labels: { team: "web" } });
  expect(rest).toMatchObject({ expiresAt: null, sleepAfter: 5400, autoResume: false });

  for (const [verb, state] of Object.entries({
    sleep: "asleep",
    archive: "archived",
    resume: "running",
    restart: "running",
  })) {
    await cli.ok(verb, "web");
    expect(await cli.ok("ls", "--state", state, "--label", "team")).toMatch(new RegExp(`^web +m-\\w+ +${state}`, "m"));
  }
  expect((await cli.run("rm", "nobody", "web")).code).toBe(1);
  expect(await cli.json("ls", "--label", "team=web")).toEqual([]);
  await cli.ok("rm", "-f", "web");
});

test("a snapshot is compared with the present, and read without being started", async ({ cli }) => {
  await cli.ok("create", "base");
  await cli.ok("exec", "base", "--", "sh", "-c", "mkdir /w; echo one > /w/kept; echo x > /w/gone");
  const id = await cli.ok("snapshot", "base", "first");
  await cli.ok(
    "exec",
    "base",
    "--",
    "bash",
    "-c",
    String.raw`echo $'two\e[2J' > /w/kept; rm /w/gone; touch /w/$'new\e'`,
  );

  const changes = (await cli.ok("diff", "base", "--path", "/w")).split("\n");
  expect(changes).toEqual(expect.arrayContaining(["D /w/gone", "C /w/kept", String.raw`A /w/new\x1b`]));
  expect(await cli.ok("diff", "base", "first", "--path", "/w/kept", "--patch")).toContain("-one\n+two\x1b[2J");
  const terminal = await cli.terminal();
  await terminal.type("berth diff base --path /w --patch");
  await terminal.shows(String.raw`+two\x1b[2J`);
  expect(await cli.ok("cat", "base@first:/w/kept", `${id}:/w/gone`)).toBe("one\nx");
  const restore =
    "berth cp base@first:/w/gone .; berth cp base@first:/w/gone base:/w; cat gone; berth cat base:/w/gone";
  expect(await cli.script(restore)).toMatchObject({ code: 0, stdout: "x\nx\n" });
});

test("a snapshot is rolled back to, forked, drawn and deleted", async ({ cli }) => {
  await cli.ok("create", "base", "--label", "family=base");
  await cli.script("echo one | berth cp - base:/w/kept");
  const id = await cli.ok("snapshot", "base", "first");
  await cli.script("echo two | berth cp - base:/w/kept");
  const { undo } = await cli.json("rollback", "base", "first");
  expect(await cli.ok("cat", "base:/w/kept")).toBe("one");
  expect(await cli.ok("fork", "base", "try", "--count", "2")).toBe("try-1\ntry-2");
  expect(await cli.ok("tree", "base")).toMatch(/^○ base@first .*\n(.*\n)*.*● try-2 {2}\(running\)/);
  expect(await cli.ok("snapshots", "base")).toMatch(new RegExp(`^${id} +base +first`, "m"));

  await cli.ok("snapshots", "rm", "base@first", undo.id);
  expect(await cli.json("snapshots", "base")).toMatchObject([{ cause: "fork" }]);
  await cli.ok("rm", "--label", "family=base");
  expect(await cli.ok("ls", "-q", "--label", "family")).toBe("");
});

test("images and space are listed", async ({ cli, dev }) => {
  const [image] = await cli.json("image", "ls");
  expect(await cli.ok("image", "ls")).toContain(image.name);
  expect(await cli.ok("df")).toMatch(new RegExp(`^The pool .*^${dev} `, "ms"));
  expect(await cli.ok("prune", "--dry-run")).toContain("would free");
  expect(await cli.json("prune")).toMatchObject({ freed: expect.any(Number) });
});

test("a login is checked, saved, confined to its project, and ends with its key", async ({ cli, dev, server }) => {
  const { url } = server;
  await cli.ok("project", "create", "shop");
  expect(await cli.ok("project", "ls")).toMatch(/^shop /m);
  const key = await cli.ok("key", "create", "ci", "--project", "shop", "--scope", "read");
  expect(await cli.ok("--project", "shop", "key", "ls")).toMatch(/ ci +shop +read /);

  const visitor = cliWith({ BERTH_URL: url });
  expect((await visitor.script(`echo wrong | berth login ${url} || ls -A`)).stdout).toBe("");
  const terminal = await visitor.terminal();
  await terminal.type(`berth login ${url}`);
  await terminal.shows("API key");
  await terminal.type(key);
  await terminal.shows("project shop");
  expect(await terminal.screen()).not.toContain(key);
  expect(await visitor.json("whoami")).toMatchObject({ server: url, project: "shop", scope: "read" });
  expect((await visitor.run("inspect", dev)).code).toBe(1);

  await cli.ok("key", "rm", "ci", "--project", "shop");
  expect((await visitor.run("ls")).code).toBe(1);
  expect((await visitor.run("logout")).stderr).toContain(url);
  await cli.ok("project", "rm", "shop");
});

test("root on the server's host needs no key", async ({ server, dev }) => {
  const root = cliWith({ BERTH_HOME: server.home.root });
  expect(await root.json("whoami")).toMatchObject({ server: server.home.socket, keyId: null });
  expect(await root.ok("exec", dev, "--", "hostname")).toBe(dev);
});
