import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { sh, test } from "../harness/index.ts";

/** Requests from inside a machine, all by one curl. Each answer is its status, and its body. */
async function ask(machine: Machine, requests: { method?: string; path: string; json?: unknown; header?: string }[]) {
  const config = requests.map(({ method = "GET", path, json, header }) =>
    [
      `url = "http://berth.internal${path}"`,
      `request = ${method}`,
      'write-out = "\\t%{http_code}\\n"',
      ...(json === undefined ? [] : [`data = ${JSON.stringify(JSON.stringify(json))}`]),
      ...(header ? [`header = "${header}"`] : []),
    ].join("\n"),
  );
  const { stdout, stderr } = await machine.exec(["curl", "-sSg", "-K", "-"], { stdin: config.join("\nnext\n") });
  const answers = [...stdout.matchAll(/([^\t]*)\t(\d+)\n/g)].map(([, body, status]) => ({
    status: Number(status),
    body: body!,
  }));
  expect(answers, stderr).toHaveLength(requests.length);
  return answers;
}

const refusal = async (machine: Machine, script: string) => {
  const { exitCode, stderr } = await machine.exec(script);
  expect(exitCode, script).not.toBe(0);
  return stderr;
};

test("with no key and a closed network, berth in a machine keeps its own task's memory", async ({ berth, server }) => {
  const machine = await berth.machines.create({ name: "dev", net: "closed" });
  await machine.task.start({ prompt: "Mend the build" });
  await machine.exec("echo no such module: left-pad >&2; exit 1");

  // A project's own settings for Bun must not reach the client.
  await sh(machine, `echo 'preload = ["./absent.js"]' > bunfig.toml; echo BERTH_TASK=other > .env`);
  expect(await sh(machine, `echo '{"step": "ä1"}' | berth checkpoint save --if-version 0`)).toBe("1");
  await sh(machine, "berth decide 'Vendor it' --why 'It is ten lines' --rejected 'A fork'", { user: "nobody" });
  expect(await machine.task.checkpoints.get()).toMatchObject({ data: { step: "ä1" }, actor: `machine:${machine.id}` });
  expect(await sh(machine, "bash -lc 'berth tried left-pad'")).toMatch(/failed \(exit 1\).*\n.*no such module/);
  expect(await sh(machine, "berth timeline --kind decision")).toContain("Vendor it");
  expect(
    await sh(
      machine,
      "for i in 1 2; do berth once mail -- sh -c 'echo sent >> mail' -- -x; done; berth exec --once mail self -- rm mail; cat mail",
    ),
  ).toBe("sent");

  expect(await machine.exec("berth exec --once own dev --cwd /etc -- sh -c 'pwd; exit 9'")).toMatchObject({
    exitCode: 9,
    stdout: "/etc\n",
  });

  await server.crash();
  expect(await sh(machine, "berth brief")).toMatch(/Mend the build[^]*ä1[^]*Vendor it[^]*left-pad/);
  expect((await machine.diff().toArray()).map(({ path }) => path)).not.toContain("/usr/bin/berth");

  expect(await refusal(machine, "berth fork self")).toContain("berth update dev --self-fork");
  expect(await refusal(machine, "berth checkpoint save 2 --snapshot")).toContain("--self-fork");
  await machine.task.once("deploy", () => Promise.reject(new Error("no"))).catch(() => undefined);
  expect(await refusal(machine, "berth task settle self deploy --retry")).toContain("asked for from outside");
});

/** Written out here, so that opening one more operation to machines takes a change to this test. */
const OWN_TASK =
  `getTask listTasks endTask saveCheckpoint getCheckpoint listCheckpoints decide listDecisions searchAttempts
  getBrief claimOnce finishOnce settleOnce listOnceRuns listEffects getLedger listEvents streamEvents verifyTimeline
  reportAttempt getDesktop askForPerson withdrawDesktopRequest`.split(/\s+/);
const WITH_SELF_FORK = "forkMachine createSnapshot listSnapshots listMachines getMachine getMachineUsage".split(" ");
const holder = "h".repeat(16);
const VALID: Record<string, object> = {
  exec: { argv: ["true"] },
  startCommand: { argv: ["true"] },
  resizeCommand: { cols: 1, rows: 1 },
  signalCommand: { signal: "KILL" },
  makeDirectory: { path: "x" },
  moveFile: { from: "note", to: "x" },
  askForPerson: { reason: "x" },
  useBrowser: { action: "read" },
  sendDesktopInput: { action: "press", keys: "a" },
  saveCheckpoint: { data: 1 },
  reportAttempt: { command: "x", exitCode: 0 },
  decide: { text: "x", why: "y" },
  claimOnce: { key: "x", holder },
  finishOnce: { key: "x", holder },
  settleOnce: { key: "x", as: "retry" },
};

test("of every route in the OpenAPI document, a machine reaches the listed ones, and only for itself", async ({
  berth,
  server,
}) => {
  // Each round has a machine of its own, as three rounds are more than one machine's burst of requests.
  const [self, forker, snooper, other] = await Promise.all([
    berth.machines.create(),
    berth.machines.create(),
    berth.machines.create({ selfFork: true }),
    berth.machines.create({ name: "neighbour" }),
  ]);
  await other.task.update({ prompt: "private" });
  const [command, snapshot] = [await other.commands.start("sleep 600"), await other.snapshot("mark")];
  const { paths } = await (await server.fetch("/v1/openapi.json")).json();
  const operations = Object.entries<
    Record<string, { operationId: string; parameters?: { name: string; in: string }[] }>
  >(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, about]) => ({ ...about, method: method.toUpperCase(), path })),
  );
  expect(operations.length).toBeGreaterThan(70);

  /** The operations that were not refused. The operator's key is sent along, and must count for nothing. */
  async function reached(asker: Machine, target = asker) {
    const ids: Record<string, string> = {
      machine: target.id,
      task: target.taskId,
      command: command.id,
      snapshot: snapshot.id,
    };
    const requests = operations.map(({ method, path, operationId, parameters = [] }) => {
      const takes = (name: string) => parameters.some((each) => each.name === name && each.in === "query");
      const query = takes("path") ? "?path=note" : takes("machine") ? `?machine=${target.id}` : "";
      return {
        method,
        path: path.replace(/\{(\w+)\}/g, (_, name) => ids[name] ?? "1") + query,
        json: method === "GET" || method === "DELETE" ? undefined : (VALID[operationId] ?? {}),
        header: `Authorization: Bearer ${server.adminKey}`,
      };
    });
    const answers = await ask(asker, requests);
    return operations
      .flatMap(({ operationId }, at) => {
        const { status, body } = answers[at]!;
        if (status === 403) return [];
        expect(status, `${operationId}: ${body}`).toBeLessThan(400);
        for (const word of ["neighbour", other.taskId, snapshot.id]) expect(body, operationId).not.toContain(word);
        return operationId;
      })
      .sort();
  }

  expect(await reached(self)).toEqual(OWN_TASK.toSorted());
  await forker.update({ selfFork: true });
  expect(await reached(forker)).toEqual([...OWN_TASK, ...WITH_SELF_FORK].sort());
  // These name nothing that counts, and tell it only of its own.
  expect(await reached(snooper, other)).toEqual(["getLedger", "listMachines", "listTasks"]);
  expect((await berth.commands.get(command.id)).state).toBe("running");

  const odd = await ask(self, [
    { path: "/metrics" },
    { path: "/v1/tasks/self", header: "Origin: http://page.example.test" },
    { path: "/v1/tasks/absent" },
    { method: "POST", path: "/v1/tasks/self/checkpoints", json: { data: "x".repeat(140_000) } },
  ]);
  expect(odd.map(({ status }) => status)).toEqual([403, 403, 403, 400]);
  const flood = await sh(
    self,
    "curl -s -o /dev/null -w '%{http_code}\\n' 'http://berth.internal/v1/tasks/self/decisions?limit=[1-300]' | grep -c 429$",
  );
  expect(Number(flood)).toBeGreaterThan(0);
  expect((await ask(other, [{ path: "/v1/tasks/self" }]))[0]!.body).toContain("private");
});

test("with --self-fork an agent fans out, within its limit, and its forks gain nothing", async ({ berth }) => {
  const dev = await berth.machines.create({
    name: "dev",
    selfFork: true,
    selfForkLimit: 3,
    ttl: "1h",
    allow: ["a.example.test"],
  });
  await sh(dev, "echo start > note; berth checkpoint save '{\"at\": 0}' --snapshot");
  expect(await sh(dev, "berth fork self try --speculative --count 2 --ttl never")).toBe("dev-try-1\ndev-try-2");
  const [first, second] = [await berth.machines.get("dev-try-1"), await berth.machines.get("dev-try-2")];
  expect(first).toMatchObject({ speculative: true, taskId: dev.taskId, expiresAt: dev.expiresAt });
  expect((await first.network.show()).allow).toEqual(["a.example.test"]);

  const script = "cat note -; berth checkpoint save 7; exit 3";
  expect(await dev.exec(`echo more | berth exec try-1 -i -- sh -c '${script}'`)).toMatchObject({
    exitCode: 3,
    stdout: "start\nmore\n2\n",
  });
  expect(await sh(dev, "berth cp try-1:/root/note copy; cat copy; berth checkpoint get --task try-1")).toBe("start\n7");
  expect((await dev.task.checkpoints.get())?.data).toEqual({ at: 0 });

  // Two forks race for the last place.
  const fork = { method: "POST", path: "/v1/machines/self/fork", json: {} };
  const raced = await Promise.all([ask(first, [fork]), ask(second, [fork])]);
  expect(raced.map(([answer]) => answer!.status).sort((a, b) => a - b)).toEqual([201, 403]);
  expect(await refusal(dev, "berth fork self")).toContain("may have 3 forks at a time");
  expect((await sh(dev, "berth ls -q")).split("\n")).toHaveLength(3);

  const exec = { argv: ["true"] };
  const upward = await ask(first, [
    { method: "POST", path: "/v1/machines/dev/exec", json: exec },
    { method: "POST", path: `/v1/machines/${second.id}/exec`, json: exec },
    { method: "POST", path: "/v1/machines/self/snapshots", json: { name: "for-ever" } },
  ]);
  expect(upward.map(({ status }) => status)).toEqual([403, 403, 403]);

  expect(await refusal(dev, "berth effects && berth keep try-1")).toContain("/keep is out of reach");
  await sh(dev, "berth rm try-2");
  const gains = await ask(dev, [
    { ...fork, json: { newTask: true } },
    { ...fork, json: { labels: { role: "prod" } } },
  ]);
  expect(gains.map(({ body }) => JSON.parse(body).field)).toEqual(["newTask", "labels"]);
  await dev.update({ selfFork: false });
  expect((await ask(first, [fork]))[0]!.body).toContain("does not have --self-fork");
});
