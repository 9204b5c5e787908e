import { mkdir, readFile, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterEach, expect, onTestFinished } from "vitest";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { networkLayout } from "../../src/host/network/layout.ts";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh, type TestServer } from "../harness/index.ts";
import { createOutside, curl, SECRET } from "./outside.ts";
import { filesHolding, processesHolding } from "./traces.ts";

const { test, host, upstreams, directory, lastAuthorization } = await createOutside();
const [api, git, other] = [host("api"), host("git"), host("other")];
const CALL = `-H "Authorization: Bearer $TOKEN" https://${api}/echo`;
/** With the placeholder that was once written to the disk. */
const SAVED_CALL = `-H "Authorization: $(cat saved)" https://${api}/`;

afterEach<{ server: TestServer }>(async ({ server }) => {
  for await (const { name } of server.berth.secrets.list()) await server.berth.secrets.delete(name);
});

test("git push and an API call succeed, and the secret's bytes are nowhere", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey, VALUE: SECRET });
  await run("git", ["init", "-q", "--bare", "-b", "main", join(directory, "shop.git")]);
  const set = await cli.script(
    `echo "$VALUE" | berth secret set shop --host ${api} --host ${git}/shop.git --json
     berth create dev --secret TOKEN=shop --allow ${other}; berth secret ls; berth net show dev; berth inspect dev`,
  );
  expect(set).toMatchObject({ code: 0, stdout: expect.not.stringContaining(SECRET) });
  const dev = await berth.machines.get("dev");
  const placeholder = await sh(dev, "echo $TOKEN");
  expect(await berth.secrets.list().toArray()).toMatchObject([{ name: "shop", placeholder, machines: ["dev"] }]);

  expect(await curl(dev, CALL)).toBe(`<Bearer ${placeholder}> 200`);
  expect(lastAuthorization()).toBe(`Bearer ${SECRET}`);
  await curl(dev, `-H "Authorization: $TOKEN" https://${other}/`);
  expect(lastAuthorization()).toBe(placeholder);
  const head = await sh(
    dev,
    `git clone -q https://${git}/shop.git a; head -c 2000000 /dev/urandom > a/blob; git -C a add blob
     git -C a -c user.name=t -c user.email=t@example.test commit -qm blob; git -C a push -q origin HEAD:main
     git clone -q "https://me:$TOKEN@${git}/shop.git" b; cmp a/blob b/blob; git -C b rev-parse HEAD`,
  );
  expect(`${head}\n`).toBe(await run("git", ["-C", join(directory, "shop.git"), "rev-parse", "main"]));

  const reader = `import os, time, urllib.request as u
kept = u.urlopen(u.Request("https://${api}/echo", headers={"Authorization": os.environ["TOKEN"]}))
kept = (kept.headers, kept.read()); print(kept[1], flush=True); time.sleep(600)`;
  await (await dev.commands.start(["python3", "-c", reader])).output().next();
  await dev.snapshot("after");
  await dev.network.show();
  // The same searches do find the placeholder.
  expect(await filesHolding(server, placeholder)).toMatch(/snapshots\/.*b\/\.git\/config/);
  expect(await processesHolding(server, dev.id, placeholder)).not.toEqual([]);
  expect(await filesHolding(server, SECRET)).toBe("");
  expect(await processesHolding(server, dev.id, SECRET)).toEqual([]);
  expect((await stat(server.home.vaultKey)).mode & 0o777).toBe(0o600);
});

test("forks inherit a grant, rotation reaches them, and no snapshot brings one back", async ({ berth }) => {
  await berth.secrets.set("TOKEN", { value: "first-value", hosts: [api] });
  await berth.secrets.set("LATER", { value: "later-value", hosts: [git] });
  const dev = await berth.machines.create({ secrets: ["TOKEN"], allow: [other] });
  await sh(dev, "echo $TOKEN > saved");
  const before = await dev.snapshot("granted");
  const fork = (await dev.fork())[0]!;
  await dev.secrets.grant("LATER");
  await fork.sleep();
  await berth.secrets.set("TOKEN", { value: "second-value" });
  expect((await fork.refresh()).state).toBe("asleep");
  for (const machine of [dev, fork]) {
    upstreams.seen.length = 0;
    await curl(machine, SAVED_CALL);
    expect(lastAuthorization()).toBe("second-value");
  }
  expect(await fork.network.show()).toMatchObject({ allow: [other], secrets: [{ name: "TOKEN" }] });

  await dev.network.update({ revoke: ["TOKEN"], remove: [other] });
  await dev.rollback(before, { snapshotFirst: false });
  const copy = await berth.machines.create({ from: before.id });
  expect(await copy.network.show()).toMatchObject({ mode: "closed", allow: [], secrets: [] });
  for (const machine of [dev, copy]) {
    expect(await curl(machine, SAVED_CALL)).toMatch(/ 403$/);
    expect(await curl(machine, `http://${other}/`)).toMatch(/ 403$/);
    expect(await sh(machine, "printenv TOKEN || echo unset")).toBe("unset");
  }

  await berth.secrets.delete("TOKEN");
  expect(await curl(fork, SAVED_CALL)).toMatch(/ 403$/);
  expect(await fork.secrets.list().toArray()).toEqual([]);
});

test("rotating and revoking apply to the next request of an open connection", async ({ berth }) => {
  await berth.secrets.set("TOKEN", { value: "first-value", hosts: [api] });
  const dev = await berth.machines.create({ secrets: ["TOKEN"] });
  const script = `import http.client, os, sys
connection = http.client.HTTPSConnection("${api}"); connection.connect(); connection.auto_open = 0
for line in sys.stdin:
    connection.request("GET", "/", headers={"Authorization": os.environ["TOKEN"]})
    response = connection.getresponse(); response.read(); print(response.status)`;
  const client = await dev.commands.start(["python3", "-uc", script], { interactive: true });
  await client.write("\n");
  await expect.poll(lastAuthorization, PATIENCE).toBe("first-value");
  await berth.secrets.set("TOKEN", { value: "second-value" });
  await client.write("\n");
  await expect.poll(lastAuthorization, PATIENCE).toBe("second-value");
  await dev.secrets.revoke("TOKEN");
  await client.write("\n");
  await client.closeStdin();
  expect((await client.result()).stdout).toBe("200\n200\n403\n");
});

test("a service gets a placeholder, and is not restarted by a rule or a rotation", async ({ berth }) => {
  await berth.secrets.set("TOKEN", { value: "first-value", hosts: [api] });
  const dev = await berth.machines.create({
    secrets: ["TOKEN"],
    services: { noter: { shell: "echo $TOKEN >> /root/saved; sleep 600" } },
  });
  await expect.poll(async () => (await dev.exec("cat saved")).stdout, PATIENCE).toMatch(/^berth_placeholder_/);
  const pid = await sh(dev, "pgrep -nf '^sleep 600'");
  await dev.network.allow("@npm");
  await berth.secrets.set("TOKEN", { value: "second-value" });
  await curl(dev, SAVED_CALL);
  expect(lastAuthorization()).toBe("second-value");
  expect(await sh(dev, `test -d /proc/${pid}; wc -l < saved`)).toBe("1");
});

test("a machine that cannot be told of a rotation is cut off, and the others get it", async ({ server }) => {
  // Not the fixture, which allows no error in the log.
  const { berth } = server;
  const logged = server.log().length;
  await berth.secrets.set("TOKEN", { value: "first-value", hosts: [api] });
  const create = (name: string) => berth.machines.create({ name, secrets: ["TOKEN"] });
  const [stuck, fine] = await Promise.all([create("stuck"), create("fine")]);
  onTestFinished(() => Promise.all([stuck.delete(), fine.delete()]).then(() => undefined));
  const obstacle = `${bootPaths(server.home, stuck.id).record}.new`;
  await mkdir(obstacle);
  // After limits that could not be applied, every change begins with them, and fails.
  await expect(stuck.update({ pids: 999 })).rejects.toMatchObject({ code: "internal" });
  await expect(berth.secrets.set("TOKEN", { value: "second-value" })).rejects.toThrow(/"stuck".*cut off/);
  expect(await curl(stuck, CALL)).toMatch(/closed.* 403$/s);
  await curl(fine, CALL);
  expect(upstreams.seen.map(({ headers }) => headers.authorization)).toEqual(["Bearer second-value"]);

  await rmdir(obstacle);
  process.kill(Number(await readFile(networkLayout(server.home).pidFile, "utf8")), "SIGKILL");
  await berth.secrets.set("TOKEN", { value: "third-value" });
  await curl(stuck, CALL);
  expect(lastAuthorization()).toBe("Bearer third-value");
  const errors = server
    .log()
    .slice(logged)
    .match(/^.*"level":"(error|fatal)".*$/gm);
  expect(errors).toEqual([expect.stringContaining('"method":"PATCH"')]);
});

test("without its key the vault is locked, and machines carry on with no secret", async ({ server, berth }) => {
  const { vaultKey } = server.home;
  await berth.secrets.set("TOKEN", { value: "first-value", hosts: [api] });
  const dev = await berth.machines.create({ secrets: ["TOKEN"], allow: [other] });
  const uptime = await dev.commands.start("sleep 600");
  await rename(vaultKey, `${vaultKey}.kept`);
  await server.crash();

  expect(await curl(dev, CALL)).toMatch(/ 403$/);
  expect(await curl(dev, `https://${other}/`)).toBe("hello 200");
  expect((await berth.commands.get(uptime.id)).state).toBe("running");
  expect((await dev.network.show()).secrets[0]?.problem).toContain("vault.key is missing");
  await expect(berth.machines.create({ secrets: ["TOKEN"] })).rejects.toThrow("vault.key is missing");
  await expect(berth.secrets.set("NEW", { value: "a-new-value", hosts: [api] })).rejects.toThrow("is missing");
  await writeFile(vaultKey, `berth-vault-key-v1 ${"0".repeat(64)}\n`);
  await expect(berth.secrets.set("NEW", { value: "a-new-value", hosts: [api] })).rejects.toThrow("not the key");
  await writeFile(vaultKey, "rubbish");
  expect((await berth.secrets.list().toArray())[0]?.problem).toContain("damaged");

  await rm(vaultKey);
  await rename(`${vaultKey}.kept`, vaultKey);
  await server.crash();
  await curl(dev, CALL);
  expect(lastAuthorization()).toBe("Bearer first-value");

  // Nor can a secret be sent elsewhere by editing the database.
  using database = new DatabaseSync(server.home.database, { timeout: 10_000 });
  database.prepare("update secrets set hosts = ?").run(JSON.stringify([other]));
  await dev.network.allow(git);
  await curl(dev, `-H "Authorization: $TOKEN" https://${other}/`);
  expect(lastAuthorization()).toMatch(/^berth_placeholder_/);
});

test("what cannot be a secret, or be granted, is refused without being quoted", async ({ server, berth, machine }) => {
  for (const value of [
    "",
    "\n",
    "hunter2\r\nX-Evil: 1",
    "hunter2\0",
    " hunter2",
    "hunter2\n\n",
    "hunter2".repeat(3000),
  ]) {
    const answer = await server.fetch("/v1/secrets/BAD", { method: "PUT", json: { value, hosts: [api] } });
    const text = await answer.text();
    expect([answer.status, JSON.parse(text).field]).toEqual([400, "value"]);
    expect(text).not.toContain("hunter2");
  }
  for (const hosts of [undefined, [], ["*"], ["*.com"], ["api.*"], ["*example.test"], ["0.0.0.0/0:443"]]) {
    await expect(berth.secrets.set("BAD", { value: "hunter2", hosts })).rejects.toMatchObject({ field: "hosts" });
  }
  await expect(berth.secrets.set("a b", { value: "hunter2", hosts: [api] })).rejects.toThrow("a secret's name");
  expect(await berth.secrets.list().toArray()).toEqual([]);

  for (const name of ["A", "B"]) await berth.secrets.set(name, { value: "hunter2", hosts: [`*.${api}`] });
  const rebind = await server.fetch("/v1/secrets/A", { method: "PUT", json: { hosts: [other] } });
  expect(await rebind.json()).toMatchObject({ status: 400, field: "value" });
  await machine.update({ secrets: ["A", "ALSO=A"], env: { MINE: "1" } });
  await expect(machine.secrets.grant("B", { variable: "A" })).rejects.toThrow("already holds the secret A");
  await expect(machine.secrets.grant("B", { variable: "MINE" })).rejects.toMatchObject({ code: "conflict" });
  await expect(machine.secrets.grant("B", { variable: "PATH" })).rejects.toThrow("a machine needs PATH");
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const { stderr } = await cli.run("secret", "set", "A", "hunter2");
  expect([stderr.includes("does not go on the command line"), stderr.includes("hunter2")]).toEqual([true, false]);
  expect(await sh(machine, 'test "$A" = "$ALSO"; echo $A')).toMatch(/^berth_placeholder_/);
  expect(server.log()).not.toContain("hunter2");
});

test("at a terminal, the value is asked for and not shown", async ({ server, berth }) => {
  const terminal = await cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey }).terminal();
  await terminal.type(`berth secret set TOKEN --host ${api}`);
  await terminal.shows("Value of TOKEN");
  await terminal.type("typed-value");
  await terminal.shows("berth secret grant");
  expect(await terminal.screen()).not.toContain("typed-value");
  await curl(await berth.machines.create({ secrets: ["TOKEN"] }), CALL);
  expect(lastAuthorization()).toBe("Bearer typed-value");
});
