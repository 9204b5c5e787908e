import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh, test } from "../harness/index.ts";

const WEB = ["python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", "3000"];

const states = async (machine: Machine) =>
  Object.fromEntries((await machine.services.list().toArray()).map(({ name, state }) => [name, state]));
const reaches = (machine: Machine, wanted: Record<string, string>) =>
  expect.poll(() => states(machine), PATIENCE).toEqual(wanted);
const logOf = async (machine: Machine, name: string) =>
  Buffer.concat((await Array.fromAsync(machine.services.logs(name))).map(({ data }) => data)).toString();

test("berth service adds, lists, follows, restarts and removes a service", async ({ machine, server }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  expect(await cli.ok("service", "add", machine.name, "web", "--port", "3000", "--", ...WEB)).toBe("web");
  await sh(machine, "curl -fsS localhost:3000");
  expect(await cli.ok("service", "ls", machine.name)).toMatch(/^web +ready +3000 +0 +- +python3/m);
  const follower = cli.start("service", "logs", machine.name, "web", "-f");
  await follower.says("GET / HTTP");

  const [before] = await machine.services.list().toArray();
  const restarted = await cli.json("service", "restart", machine.name, "web");
  expect(restarted).toMatchObject({ state: "ready", restarts: 1 });
  expect(restarted.pid).not.toBe(before?.pid);
  await sh(machine, `kill -9 ${restarted.pid}`);
  await expect
    .poll(() => machine.services.list().toArray(), PATIENCE)
    .toMatchObject([{ state: "ready", restarts: 2, lastExit: { signal: "SIGKILL" } }]);

  await cli.ok("service", "rm", machine.name, "web");
  expect([(await follower.ended).code, await machine.ports(), await states(machine)]).toEqual([0, [], {}]);
  expect(await cli.run("service", "logs", machine.name, "web")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no service "web"'),
  });
  const failed = await cli.run(
    "service",
    "add",
    machine.name,
    "bad",
    "--shell",
    "printf '\\e[31mno database\\n'; exit 3",
  );
  expect(failed).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/keeps failing: it exited with code 3\nits log ends:\n {2}no database\n/),
  });
});

test("a service that does not get ready says why, and wrong definitions change nothing", async ({ machine }) => {
  const { services } = machine;
  await services.add("web", WEB, { port: 3000 });
  await Promise.all([
    expect(services.add("deaf", "echo hello; sleep 600", { port: 4000, wait: 2 })).rejects.toThrow(
      /nothing listens on port 4000 \(in use: 3000.*hello/s,
    ),
    expect(services.add("missing", ["no-such-program"])).rejects.toThrow(/cannot be started.*no-such-program/),
  ]);
  await expect(services.add("web", "true")).rejects.toMatchObject({ code: "already_exists" });
  await expect(services.add("twin", WEB, { port: 3000 })).rejects.toMatchObject({ code: "conflict" });
  await expect(services.add("pathless", WEB, { readyPath: "/" })).rejects.toMatchObject({ code: "invalid_argument" });
  await expect(services.add("Bad Name", WEB)).rejects.toMatchObject({ code: "invalid_argument", field: "name" });
  expect(await services.add("web", WEB, { port: 3000 })).toMatchObject({ state: "ready", restarts: 0 });
  expect(Object.keys(await states(machine))).toEqual(["deaf", "missing", "web"]);

  await machine.sleep();
  await expect(services.add("web", WEB, { port: 3000, readyPath: "/absent", replace: true, wait: 3 })).rejects.toThrow(
    /GET \/absent.*404/s,
  );
});

test("services get the machine's variables, and start again after a restart, a rollback, a fork and a crash", async ({
  berth,
  server,
}) => {
  const greeter = {
    shell: 'echo "$GREETING $WHO from $(whoami)@$(hostname)"; exec sleep 600',
    env: { WHO: "all" },
    user: "user",
  };
  const machine = await berth.machines.create({ name: "dev", env: { GREETING: "hello" }, services: { greeter } });
  await expect.poll(() => logOf(machine, "greeter"), PATIENCE).toBe("hello all from user@dev\n");
  const snapshot = await machine.snapshot("early");
  const { pid } = await machine.services.add("web", WEB, { port: 3000 });
  const both = { greeter: "ready", web: "ready" };

  await server.crash();
  expect((await machine.services.list().toArray())[1]).toMatchObject({ state: "ready", pid });
  await reaches(await machine.restart(), both);
  await reaches((await machine.rollback(snapshot)).machine, both);
  const [fork = machine] = await machine.fork({ name: "twin" });
  await reaches(fork, both);
  await expect.poll(() => logOf(fork, "greeter"), PATIENCE).toContain("user@twin");
  await machine.delete();
  await reaches(await berth.machines.create({ from: snapshot.id }), { greeter: "ready" });

  await expect(berth.machines.create({ name: "wrong", services: { web: {} } })).rejects.toMatchObject({
    code: "invalid_argument",
  });
  await expect(berth.machines.get("wrong")).rejects.toMatchObject({ code: "not_found" });
});

test("running, failing, being probed and being watched keep no machine awake, and an archived one is not woken", async ({
  berth,
}) => {
  const unready = { argv: WEB, port: 3000, readyPath: "/absent" };
  const machine = await berth.machines.create({ sleepAfter: 2, services: { unready, failing: { shell: "exit 1" } } });
  const followed = Array.fromAsync(machine.services.logs("unready", { follow: true }));
  await reaches(machine, { unready: "asleep", failing: "asleep" });

  await machine.archive();
  expect((await followed).length).toBeGreaterThan(0);
  expect(await machine.services.add("late", "sleep 600")).toMatchObject({ state: "stopped" });
  for (const name of ["unready", "failing"]) await machine.services.remove(name);
  expect([await states(machine), (await machine.refresh()).state]).toEqual([{ late: "stopped" }, "archived"]);
  await machine.update({ sleepAfter: null });
  await reaches(await machine.resume(), { late: "ready" });
});
