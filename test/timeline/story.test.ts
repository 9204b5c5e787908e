// What the timeline holds, from every door.
import { globSync } from "node:fs";
import { Berth, type TimelineEvent } from "@berth/sdk";
import { expect, onTestFinished } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { createOutside, curl, SECRET } from "../network/outside.ts";
import { statusOf } from "../previews/visitor.ts";
import { sshUser } from "../ssh/client.ts";

const { test, host } = await createOutside();
const [api, www] = [host("api"), host("www")];

const kindsOf = (events: TimelineEvent[]) => events.map(({ kind }) => kind);
/** Each path that `file.changed` events name, as `CHANGE PATH`. */
const changesIn = (events: TimelineEvent[]) =>
  events.flatMap(({ data }) =>
    (data.files as { change: string; path: string }[]).map((it) => `${it.change} ${it.path}`),
  );

test("a machine's story outlives its rollback and its deletion, and is its task's too", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const dev = await berth.machines.create({ name: "story" });
  const followed = Array.fromAsync(dev.timeline.follow());
  const before = await dev.snapshot("before");
  const script = String.raw`printf '\033]0;x\007\033[31mno such widget\033[0m\n'; touch $'odd\e[2J\n'; exit 3`;
  const failed = await dev.exec(script, { why: "try \x1b[2Jit" });
  const long = await dev.exec("seq 200000; echo lastword");
  await expect(dev.exec("true", { cwd: "/nowhere" })).rejects.toThrow(/nowhere/);
  const [fork] = await dev.fork();
  await fork!.exec("echo from the fork");
  await dev.rollback(before);
  await dev.exec("echo last > /root/last");
  await dev.delete();
  await fork!.delete();

  // A follower is told everything, and then that there is no more.
  await followed;
  const events = await berth.timeline.list({ machine: "story" }).toArray();
  expect((await followed).map(({ hash }) => hash)).toEqual(
    events.slice(0, (await followed).length).map(({ hash }) => hash),
  );
  expect(kindsOf(await followed)).toEqual(
    expect.arrayContaining(["machine.rolledBack", "machine.deleted", "command.failed"]),
  );
  const timeline = berth.machines.ref(dev.id).timeline;
  expect(changesIn(await timeline.list({ kind: "file.changed" }).toArray())).toEqual([
    "added /root/odd\x1b[2J\n",
    "added /root/last",
  ]);
  expect(await timeline.list({ command: failed.id, kind: ["command", "file"] }).toArray()).toMatchObject([
    { kind: "command.started", actor: "key:admin", data: { command: script, why: "try \x1b[2Jit", user: "root" } },
    { kind: "command.ended", data: { exitCode: 3, durationMs: expect.any(Number), output: "no such widget\n" } },
    { kind: "file.changed", data: { snapshotId: before.id } },
  ]);
  expect(await timeline.list({ search: "LASTWORD 199999" }).toArray()).toMatchObject([
    {
      data: {
        commandId: long.id,
        outputOmitted: "middle",
        output: expect.stringMatching(/^1\n2\n.{16000,16500}\nlastword\n$/s),
      },
    },
  ]);
  expect(kindsOf(await timeline.list({ failed: true }).toArray())).toEqual(["command.ended", "command.failed"]);
  const inTask = await berth.timeline.list({ task: dev.taskId }).toArray();
  expect(inTask.filter(({ machineId }) => machineId === dev.id)).toEqual(events);
  expect(inTask).toContainEqual(expect.objectContaining({ machineName: fork!.name, summary: "$ echo from the fork" }));

  // Pages in either direction, and by time.
  const first = await timeline.page({ order: "newest", limit: 3 });
  const rest = await timeline.list({ order: "newest", cursor: first.nextCursor! }).toArray();
  expect([...first.items, ...rest].reverse()).toEqual(events);
  expect(await timeline.page({ cursor: first.latestCursor })).toMatchObject({ items: [], nextCursor: null });
  const middle = new Date(events.find(({ kind }) => kind === "machine.rolledBack")!.time);
  const [earlier, later] = [
    await timeline.list({ until: middle }).toArray(),
    await timeline.list({ since: middle }).toArray(),
  ];
  expect([...earlier, ...later]).toEqual(events);
  expect([kindsOf(earlier), kindsOf(later)]).toEqual([
    expect.arrayContaining(["machine.created"]),
    expect.arrayContaining(["machine.rolledBack"]),
  ]);

  const { stdout, stderr, code } = await cli.script(`
    berth timeline story -o --since 1h
    berth timeline story --kind command.ended -n 1
    berth timeline --task ${dev.taskId} --export | tee all.jsonl
    berth timeline story --verify
    BERTH_URL=http://127.0.0.1:1 berth timeline --verify --file all.jsonl --anchor ${inTask.at(-1)?.hash}
    sed 2d all.jsonl > cut.jsonl; berth timeline --verify --file cut.jsonl`);
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(stdout).toMatch(/command\.ended +berth +exit 3 after \d+ms: printf.*\n {4}\| no such widget\n/);
  expect(stdout).toContain(`intact: ${events.length} events of ${dev.id}\n`);
  expect(stdout).toContain(`intact: ${inTask.length} events of ${dev.taskId}\n`);
  expect({ code, stderr }).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("missing, altered or out of order"),
  });

  // The name now means another machine, and the id still the first.
  const next = await berth.machines.create({ name: "story" });
  expect((await berth.timeline.page({ machine: "story" })).items[0]?.machineId).toBe(next.id);
  await berth.projects.create({ name: "else" });
  const stranger = new Berth({ url: server.url, apiKey: server.adminKey, project: "else" });
  for (const scope of [{ machine: dev.id }, { machine: "story" }, { task: dev.taskId }])
    await expect(stranger.timeline.page(scope)).rejects.toMatchObject({ code: "not_found" });
  expect((await stranger.timeline.page({ search: "widget" })).items).toEqual([]);
  for (const [field, value] of Object.entries({ since: "yesterday", kind: "no kind", cursor: "x", search: "" }))
    await expect(timeline.page({ [field]: value })).rejects.toMatchObject({
      code: "invalid_argument",
      field: expect.stringContaining(field),
    });
  await expect(timeline.page({ cursor: "99999999" })).rejects.toMatchObject({ code: "conflict" });
});

test("every door and every decision is there, and no secret", async ({ server, berth }) => {
  await berth.secrets.set("TOKEN", { value: SECRET, hosts: [api] });
  const dev = await berth.machines.create({ allow: [www], secrets: ["TOKEN"] });
  const only = async (kind: string) => dev.timeline.list({ kind }).toArray();

  await curl(dev, `-H "Authorization: Bearer $TOKEN" https://${api}/echo`);
  await curl(dev, `http://${host("other")}/`);
  await sh(dev, `curl -s "http://${www}/package-[1-400]" >/dev/null`);
  expect(await only("secret.used")).toMatchObject([{ data: { secrets: ["TOKEN"], target: `GET ${api}:443/echo` } }]);
  expect((await only("network.denied")).at(-1)?.summary).toMatch(`denied GET ${host("other")}:80/: `);
  const burst = (await only("network.allowed")).filter(({ data }) => data.rule === www);
  expect(burst.length).toBeLessThan(100);
  expect([...burst, ...(await only("network.dropped"))].reduce((sum, { data }) => sum + Number(data.count), 0)).toBe(
    400,
  );

  await dev.files.write("private", `contents of ${"a private file"}`);
  await dev.files.read("private");
  const user = await sshUser(server, dev);
  await user.sh("ssh m 'echo over ssh'; scp m:private copy; scp copy m:uploaded");
  const ended = async () => (await only("command.ended")).slice(-3).map(({ data }) => data);
  await expect.poll(ended, PATIENCE).toMatchObject([
    { why: "ssh", exitCode: 0, output: "over ssh\n" },
    { why: "sftp", outputOmitted: "transfer" },
    { why: "sftp", outputOmitted: "transfer" },
  ]);
  const upload = await dev.timeline.list({ command: String((await ended())[2]?.commandId), kind: "file" }).toArray();
  expect(changesIn(upload)).toContain("added /root/uploaded");
  expect(kindsOf(await dev.timeline.list({ actor: "ssh:laptop" }).toArray())).toContain("ssh.connected");
  await dev.services.add("web", "exec /.berth/busybox httpd -f -p 80 -h /etc", { port: 80 });
  const url = await dev.url(80, { expires: "1h" });
  for (const path of ["hosts", "passwd"]) expect(await statusOf(url + path)).toBe(200);
  expect(await only("preview.visited")).toMatchObject([{ actor: "preview:shared", data: { port: 80 } }]);

  const pasted = `echo ${SECRET} ${server.adminKey}; touch ${SECRET}; printf %s ${SECRET} | base64 -w0`;
  await dev.exec(["bash", "-c", `${pasted}; for n in $(seq 3000); do echo ${SECRET}; done`], { why: SECRET });
  await berth.secrets.set("TOKEN", { value: "the-next-value" });
  await dev.exec(`echo ${SECRET} the-next-value`);
  const all = await dev.timeline.list().toArray();
  expect(kindsOf(all)).toEqual(
    expect.arrayContaining(["file.written", "file.read", "service.added", "preview.opened"]),
  );
  const text = JSON.stringify(all);
  expect(text).toContain("echo [secret TOKEN] [API key]");
  for (const hidden of [
    SECRET.slice(0, 12),
    SECRET.slice(-12),
    btoa(SECRET).slice(0, 20),
    server.adminKey,
    "the-next-value",
    "a private file",
  ])
    expect(text).not.toContain(hidden);
  expect((await berth.timeline.page({ search: SECRET })).items).toEqual([]);
});

test("programs and changed files are told with their commands, and bursts are folded", async ({ machine }) => {
  const changesBy = async (target: typeof machine, script: string) => {
    const { id, exitCode, stderr } = await target.exec(script);
    expect(exitCode, stderr).toBe(0);
    // A reader waits for the survey only so long, which a busy host can exceed.
    const read = () => target.timeline.list({ command: id, kind: "file.changed" }).toArray();
    await expect.poll(read, PATIENCE).not.toEqual([]);
    return read();
  };
  // A whole boot changes nothing that is worth telling.
  const booted = await changesBy(machine, "systemctl is-system-running --wait; : > booted; sleep 0.05");
  expect(changesIn(booted)).toEqual(["added /root/booted"]);

  const made = await changesBy(
    machine,
    "mkdir -p app/src app/empty; echo 1 | tee app/src/{a,b} >> /etc/motd; rm /etc/issue; sleep 0.05",
  );
  expect(changesIn(made)).toEqual([
    "deleted /etc/issue",
    "changed /etc/motd",
    "added /root/app/empty",
    "added /root/app/src/a",
    "added /root/app/src/b",
  ]);
  const install = "for n in $(seq 30); do mkdir -p app/node_modules/$n; touch app/node_modules/$n/{1..50}; done";
  const installed = await changesBy(machine, `${install}; echo 2 >> app/src/a; ln -s / app/host`);
  expect(changesIn(installed)).toEqual(["added /root/app/host", "changed /root/app/src/a"]);
  expect(installed.flatMap(({ data }) => data.directories)).toEqual([
    { path: "/root/app/node_modules", added: 1500, changed: 0, deleted: 0 },
  ]);
  const programs = await machine.timeline.list({ kind: "program", search: "/usr/bin/touch" }).toArray();
  const touches = programs
    .flatMap(({ data }) => data.programs as { path: string; count: number }[])
    .filter(({ path }) => path === "/usr/bin/touch");
  expect(touches.reduce((sum, { count }) => sum + count, 0)).toBe(30);
  expect(programs[0]?.data.commands).toContainEqual(expect.stringContaining("seq 30"));

  // A fork starts from what it was given, and its last changes are read after its disk is gone.
  const [fork] = await machine.fork();
  expect(changesIn(await changesBy(fork!, "rm app/src/b"))).toEqual(["deleted /root/app/src/b"]);
  await sh(fork!, "mkdir many; cd many; touch {1..10000}");
  await fork!.delete();
  const last = await Array.fromAsync(fork!.timeline.follow({ kind: "file" }));
  expect(new Set(kindsOf(last))).toEqual(new Set(["file.changed"]));
  expect(last.reduce((sum, { data }) => sum + Number(data.added), 0)).toBe(10_000);
  expect((await machine.timeline.page({ search: "many" })).items).toEqual([]);
});

test("a change names the snapshot before it, even one taken while a survey was waiting", async ({
  server,
  machine,
}) => {
  const files = () => machine.timeline.list({ kind: "file.changed" }).toArray();
  await sh(machine, ": > first");
  await expect.poll(files, PATIENCE).not.toEqual([]);
  const surveyor = Number(await run("pgrep", ["-P", String(server.pid()), "-f", '"job":"survey"']));
  process.kill(surveyor, "SIGSTOP");
  onTestFinished(() => void process.kill(surveyor, "SIGCONT"));
  await sh(machine, "true");
  // This asks for a survey, and gives up waiting for it.
  await files();
  const snapshot = await machine.snapshot();
  await sh(machine, ": > second");
  process.kill(surveyor, "SIGCONT");
  await expect.poll(async () => changesIn(await files()), PATIENCE).toContain("added /root/second");
  expect((await files()).at(-1)?.data.snapshotId).toBe(snapshot.id);
});

test("a survey that ends after its machine was deleted still names the snapshot before a change", async ({
  server,
  berth,
}) => {
  const dev = await berth.machines.create();
  const changes = () => berth.machines.ref(dev.id).timeline.list({ kind: "file.changed", search: "late" }).toArray();
  await sh(dev, "touch early");
  await expect.poll(() => dev.timeline.list({ kind: "file.changed" }).toArray(), PATIENCE).not.toEqual([]);
  const surveyor = Number(await run("pgrep", ["-P", String(server.pid()), "-f", '"job":"survey"']));
  const before = await dev.snapshot({ name: "before-late" });
  process.kill(surveyor, "SIGSTOP");
  try {
    await sh(dev, "sleep 0.1; touch late");
    // One with no name goes with the machine.
    await dev.snapshot();
    await dev.rollback(before);
    await dev.delete();
  } finally {
    process.kill(surveyor, "SIGCONT");
  }
  await expect.poll(changes, PATIENCE).toMatchObject([{ data: { snapshotId: before.id } }]);
});

test("a machine that floods the host with programs is told so, and hides none of another's", async ({
  berth,
  machine,
}) => {
  const other = await berth.machines.create();
  const flood = `import os, time
for n in range(2000):
    open(f"/tmp/{n}", "w").close(); os.chmod(f"/tmp/{n}", 0o755)
while True:
    for n in range(2000):
        try: os.execv(f"/tmp/{n}", ["x"])
        except OSError: pass
    time.sleep(0.1)`;
  const flooding = await machine.commands.start(["python3", "-c", flood]);
  const gaps = () => machine.timeline.list({ kind: "program.missed", search: "too fast" }).toArray();
  await expect.poll(gaps, { ...PATIENCE, interval: 500 }).not.toEqual([]);
  await other.exec(["uptime"]);
  await flooding.kill();
  // The search also finds what systemd started while that command ran.
  const found = await other.timeline.list({ kind: "program", search: "uptime" }).toArray();
  const programs = found.flatMap(({ data }) => data.programs as { path: string; count: number }[]);
  expect(programs.filter(({ path }) => path === "/usr/bin/uptime")).toEqual([{ path: "/usr/bin/uptime", count: 1 }]);
  expect(await other.timeline.list({ kind: "program.missed" }).toArray()).toEqual([]);
});

test("what was acknowledged survives kill -9, and a follower skips and repeats nothing", async ({
  server,
  berth,
  machine,
}) => {
  const stop = new AbortController();
  const seen: TimelineEvent[] = [];
  const following = (async () => {
    for await (const event of berth.timeline.follow({ task: machine.taskId, signal: stop.signal })) seen.push(event);
  })().catch((error: Error) => expect(error.name).toBe("AbortError"));
  await sh(machine, "touch gone");
  await machine.timeline.page();
  const waiting = await machine.commands.start(
    "until test -e /run/go; do sleep 0.1; done; sleep 0.5; rm gone; touch meanwhile",
  );

  // Killed in the middle of a run of commands, with no retry to mend anything.
  const acknowledged: string[] = [];
  const run = async () => {
    for (;;) {
      const answer = await server
        .fetch(`/v1/machines/${machine.id}/exec`, { json: { argv: ["echo", "hello"] } })
        .then((it) => it.json())
        .catch(() => undefined);
      if (!answer) return;
      acknowledged.push(answer.id);
    }
  };
  const runs = Promise.all([run(), run(), run()]);
  await expect.poll(() => acknowledged.length, PATIENCE).toBeGreaterThan(20);
  await sh(machine, "touch /run/go");
  await server.stop("SIGKILL");
  await runs;
  await expect.poll(() => globSync(`${server.home.pool}/disks/*/upper/root/meanwhile`), PATIENCE).toHaveLength(1);
  await server.start();
  await waiting.wait();

  const ended = await machine.timeline.list({ kind: "command.ended", search: "hello" }).toArray();
  expect(ended.map(({ data }) => data.commandId)).toEqual(expect.arrayContaining(acknowledged));
  const changes = () => machine.timeline.list({ kind: "file.changed" }).toArray().then(changesIn);
  await expect
    .poll(async () => (await changes()).sort(), PATIENCE)
    .toEqual(["added /root/gone", "added /root/meanwhile", "deleted /root/gone"]);
  await machine.exec(["uptime"]);
  expect(kindsOf(await machine.timeline.list({ kind: "program" }).toArray())).toContain("program.missed");
  expect(await machine.timeline.list({ kind: "program.started", search: "/usr/bin/uptime" }).toArray()).toHaveLength(1);
  const all = await berth.timeline.list({ task: machine.taskId }).toArray();
  await expect.poll(() => seen.slice(0, all.length), PATIENCE).toEqual(all);
  stop.abort();
  await following;
  expect(await berth.timeline.verify()).toMatchObject({ intact: true });
});
