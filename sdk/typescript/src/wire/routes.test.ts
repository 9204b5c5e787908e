import { expect, test } from "vitest";
import type { z } from "zod";
import { routeGroups } from "../../../../src/contract/api/index.ts";
import type { Route } from "../../../../src/contract/api/route.ts";
import { EXITED, line, standIn } from "../../../../test/clients/stand-in.ts";
import { Berth } from "../index.ts";

const routes: [string, Route][] = Object.values(routeGroups).flatMap((group) => Object.entries(group));

async function callEverything(berth: Berth): Promise<void> {
  const machine = await berth.machines.create({ name: "dev", memory: "2G", ttl: null });
  const { files, desktop, browser } = machine;
  const viewer = crypto.randomUUID();
  const command = await machine.commands.start(["cat"], { interactive: true, tty: { cols: 80, rows: 24 } });
  await Promise.all([
    berth.whoAmI(),
    berth.consoleLink({ page: "machines/dev" }),
    berth.machines.getOrCreate({ name: "dev" }),
    berth.machines.get("dev"),
    berth.machines.list({ labels: ["a=b", "c"], state: "running" }).toArray(),
    berth.machines.import(new Uint8Array(1), { name: "copy" }),
    berth.commands.get("c-1"),
    berth.snapshots.get("dev@ready"),
    berth.snapshots.delete({ id: "s-1" }),
    berth.snapshots.read("s-1", "/etc/hosts"),
    berth.snapshots.lineage({ machine: "dev" }),
    expect(berth.environments.build({ name: "shop", files: [import.meta.filename] })).rejects.toThrow("stop"),
    berth.environments.list().toArray(),
    berth.environments.get("shop"),
    berth.environments.delete("shop"),
    berth.images.list().toArray(),
    Promise.allSettled([
      berth.images.build("agents"),
      berth.images.pull("registry.example.test/a:1", { login: { username: "a", password: "b" }, insecure: true }),
      berth.images.import(new Uint8Array(1), { name: "a", maxSize: "1G" }),
    ]),
    berth.images.delete("a/b:1"),
    machine.agents.start("claude", "fix it", { unattended: true, args: ["--verbose"] }),
    berth.hosts.list().toArray(),
    berth.hosts.get("a"),
    berth.hosts.drain("a"),
    berth.hosts.undrain("a"),
    berth.hosts.forget("a"),
    berth.hosts.move("dev", { to: "b" }),
    machine.recover(),
    berth.storage.report(),
    berth.usage.report({ by: "label:team", since: new Date(0), labels: { a: "b" } }),
    berth.usage.series({ step: "1h", allProjects: true }),
    berth.usage.live(),
    berth.usage.prices(),
    berth.usage.setPrices({ cpuHour: 1 }),
    berth.usage.quota(),
    berth.usage.setQuota({ memory: "8G", budget: null }),
    berth.storage.prune({ dryRun: true }),
    berth.storage.offload({ machine: "dev" }),
    berth.keys.create({ scope: "read" }),
    berth.keys.list().toArray(),
    berth.keys.delete("ci"),
    berth.sshKeys.gateway(),
    berth.sshKeys.connect("dev").catch(() => "the stand-in does not upgrade"),
    berth.sshKeys.add({ publicKey: "ssh-ed25519 AAAA", name: "laptop" }),
    berth.sshKeys.list().toArray(),
    berth.sshKeys.delete("laptop"),
    berth.projects.create({ name: "web" }),
    berth.projects.list().toArray(),
    berth.projects.delete("web"),
    berth.eval({ bash: "cat a b", files: { a: "text", b: new Uint8Array([255]) }, memory: "64M", allow: ["a.test"] }),
    machine.exec("cat", { stdin: "text", maxOutput: "1M", timeout: "1m" }),
    machine.commands.list({ state: "running" }).toArray(),
    machine.update({ env: { GONE: null } }),
    machine.network.show(),
    machine.network.allow("POST api.example.test/send", { writes: "once", identity: ["to"], window: "1h" }),
    machine.effects({ pending: true, own: true }).toArray(),
    machine.keep({ rmSiblings: true }),
    berth.effects.get("e-1"),
    berth.effects.approve({ id: "e-1" }, { always: true }),
    berth.effects.reject("e-1", { reason: "no" }),
    berth.effects.status(),
    berth.effects.acknowledgeRestore(),
    berth.webhook.set("https://hooks.example.test/berth"),
    berth.webhook.get(),
    berth.webhook.delete(),
    machine.secrets.grant("token", { variable: "TOKEN" }),
    berth.secrets.set("token", { value: "value", hosts: ["api.example.test"] }),
    berth.secrets.list().toArray(),
    berth.secrets.delete("token"),
    berth.volumes.create({ name: "data", size: "1G" }),
    berth.volumes.list().toArray(),
    berth.volumes.delete("data"),
    machine.stats(),
    berth.tasks.get("t-1"),
    berth.tasks.list({ state: "open" }).toArray(),
    machine.task.start({ prompt: "do it" }),
    machine.task.report({ command: "make", exitCode: 2, cwd: "/root", output: "no rule" }),
    machine.task.update({ prompt: "do it" }),
    machine.task.end({ outcome: "done" }),
    machine.task.delete(),
    machine.task.checkpoints.save({ step: 1 }, { ifVersion: 0, snapshot: true }),
    machine.task.checkpoints.get({ version: 1 }),
    machine.task.checkpoints.list().toArray(),
    machine.task.decide("this", { why: "because", rejected: ["that"] }),
    machine.task.decisions().toArray(),
    machine.task.tried("npm", { failed: true, limit: 3 }),
    machine.task.brief({ budget: 100 }),
    machine.task.once("key", () => 1).catch(() => "the stand-in never says that it is done"),
    machine.task.keys().toArray(),
    machine.task.settle("key", "done", { result: 1 }),
    machine.services.add("web", ["serve"], { port: 80, wait: "1m" }),
    machine.services.list().toArray(),
    machine.services.restart("web"),
    machine.services.remove("web"),
    machine.services.logs("web", { follow: true }).next(),
    machine.url(80, { expires: "1h" }),
    machine.previews.list(),
    machine.previews.revoke(80),
    machine.ports(),
    expect(machine.connect(80)).rejects.toMatchObject({ code: "bad_response" }),
    machine.sleep(),
    machine.archive(),
    machine.resume(),
    machine.restart(),
    machine.rebuild({ image: "new", keep: ["/srv"], dryRun: true }),
    machine.lastRebuild(),
    machine.applyPackages(),
    machine.delete(),
    machine.snapshot("ready"),
    machine.snapshots({ labels: { a: "b" } }).toArray(),
    machine.fork({ count: 2 }),
    machine.rollback("ready", { snapshotFirst: false }),
    machine.diff({ from: "a", to: { id: "b" }, path: "/etc", patch: true }).toArray(),
    Array.fromAsync(machine.exportStream()),
    command.result({ encoding: "bytes", maxOutput: 10 }),
    Array.fromAsync(command.output({ cursor: 4 })),
    command.screen(),
    machine.timeline.list({ kind: ["command", "file"], since: new Date(), order: "newest" }).toArray(),
    machine.timeline.follow({ since: 60, failed: true }).next(),
    berth.timeline.verify({ task: "t-1" }),
    command.write("text"),
    command.closeStdin(),
    command.resize({ cols: 1, rows: 1 }),
    command.signal("TERM"),
    command.kill(),
    files.read("a", { offset: 1, length: 2, user: "user" }),
    files.write("a", "text", { mode: 0o7 }),
    files.remove("a", { recursive: true }),
    files.stat("a", { follow: true }),
    files.list("a").toArray(),
    files.mkdir("a", { mode: 0o1777 }),
    files.move("a", "b"),
    files.watch("a", { recursive: true }).next(),
    Array.fromAsync(files.readTree("a")),
    files.symlink("target", "a/link"),
    berth.desktopRequests(),
    desktop.start({ mode: "browser", width: 800 }),
    desktop.waitForHandBack(),
    desktop.stop(),
    desktop.screenshot(),
    desktop.mouse.drag(1, 2, 3, 4),
    desktop.clipboard.read({ viewer }),
    desktop.clipboard.write("text"),
    desktop.askForPerson("log in"),
    desktop.withdrawRequest(),
    desktop.takeOver(viewer, { force: true }),
    desktop.handBack({ viewer, note: "done" }),
    desktop.vncUrl({ viewer }),
    browser.select("e1", "One", { limit: 0 }),
  ]);
}

test("the SDK reaches every route of the API, with requests that the contract accepts", async () => {
  const anything = { ...EXITED, items: [], nextCursor: null, forks: [], data: "", stdout: "", stderr: "", open: true };
  const server = await standIn(async ({ body, response, path }) => {
    const sent = String(await body());
    if (path === "/v1/builds") {
      const { digest } = JSON.parse(sent).recipe.files[0].upload;
      response.write(line({ type: "started", build: "b-1" }) + line({ type: "upload", digest }));
      response.write(line({ error: { code: "build_failed", detail: "stop", hint: "" } }));
    }
    if (path === "/v1/eval") return response.end(line({ files: {} }));
    response.end(line({ ...anything, claimed: true, taskId: "t-1", type: "end", command: EXITED }));
  });
  await callEverything(new Berth({ url: server.url, apiKey: "key", project: "web" }));

  // The SDK gives the address of a WebSocket, for another client to open.
  const reached = new Set(routes.flatMap(([name, route]) => (route.upgrade === "websocket" ? name : [])));
  for (const { request, path, query, body } of server.seen) {
    const [name, route] =
      routes.find(
        ([, { method, path: pattern }]) =>
          method === request.method && new RegExp(`^${pattern.replace(/\{\w+\}/g, "[^/]+")}$`).test(path),
      ) ?? [];
    if (!name || !route) throw new Error(`${request.method} ${path} is no route`);
    reached.add(name);
    expect(request.headers).toMatchObject({ authorization: "Bearer key", "berth-project": "web" });
    expect("idempotency-key" in request.headers, name).toBe(route.method === "POST");
    if (route.query) expect(route.query.safeParse(query).error, name).toBeUndefined();
    else expect(query, name).toEqual({});
    if (route.body && "stream" in route.body) expect(request.headers["content-type"]).toBe(route.body.mediaType);
    else if (route.body) {
      expect((route.body as z.ZodType).safeParse(JSON.parse(String(await body()))).error, name).toBeUndefined();
    }
  }
  expect([...reached].sort()).toEqual(routes.map(([name]) => name).sort());
});
