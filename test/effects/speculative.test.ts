import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { run as onHost } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { ROOT, sh } from "../harness/index.ts";
import { curl, PORTS, SECRET } from "../network/outside.ts";
import { sshUser } from "../ssh/client.ts";
import { createCounting, run } from "./counting.ts";

const { test, shop, host, directory, upstream, upstreams, arrivals, write, bodies } = await createCounting();

test("of five speculative forks, only the kept one's message is posted, even if two keeps race", async ({
  server,
  berth,
}) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  await berth.machines.create({ name: "dev", allow: [shop] });
  const names = (await cli.ok("fork", "dev", "try", "--count", "5", "--speculative")).split("\n");
  const message = (name: string) => write("POST", "/messages", name);
  for (const name of names) {
    expect(await run(berth.machines.ref(name), write("GET", "/"), message(name), message(name))).toEqual([
      "read 200",
      "423 held",
      "423 held",
    ]);
  }
  const held = await berth.effects.list({ pending: true }).toArray();
  expect([arrivals.length, held.length]).toEqual([0, 5]);
  await expect(berth.effects.approve(held[0]!)).rejects.toMatchObject({ hint: "berth keep try-1" });

  const race = await Promise.allSettled(["try-2", "try-4"].map((name) => berth.machines.ref(name).keep()));
  expect(race.map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"]);
  const winner = await berth.machines.get(race[0]!.status === "fulfilled" ? "try-2" : "try-4");
  expect([bodies(), winner.speculative]).toEqual([[winner.name], false]);
  expect(await berth.effects.list({ machine: "dev", state: "rejected" }).toArray()).toHaveLength(4);
  expect(await run(berth.machines.ref("try-1"), message("late"))).toEqual(["403 refused"]);
  expect(await run(winner, message(winner.name), message("next"))).toEqual(["#1 200 replayed", "#2 200 sent"]);

  await cli.ok("keep", winner.name, "--rm-siblings");
  expect((await berth.machines.list().toArray()).map(({ name }) => name)).toEqual(["dev", winner.name]);
  expect(bodies()).toEqual([winner.name, "next"]);
});

test("nothing escapes speculation, and keep stops at a failure and goes on from there", async ({ server, berth }) => {
  const api = host("api");
  const dev = await berth.machines.create({ allow: [shop, `${api}:*`] });
  await dev.network.allow(`${shop}/welcome`, { identity: ["to"] });
  const [fork] = await dev.fork({ speculative: true });
  expect(await curl(fork!, `--http2 -d x https://${api}/`)).toMatch(/^held \(effect e-[^]*berth keep[^]* 423$/);
  await berth.effects.reject((await fork!.effects().toArray())[0]!);
  expect(await curl(fork!, `--http1.1 -H 'Upgrade: websocket' -H 'Connection: Upgrade' https://${api}/`)).toMatch(
    / 403$/,
  );
  expect(
    await sh(fork!, `head -c 5000000 /dev/zero > big; timeout 20 head -c 3 < /dev/tcp/${api}/${PORTS.greeter} || true`),
  ).toBe("");
  expect(await curl(fork!, `-T big https://${api}/digest`)).toMatch(/cannot be held[^]* 413$/);
  expect([upstreams.seen, upstreams.openConnections()]).toEqual([[], 0]);

  const laptop = await sshUser(server, fork!);
  const tunnel = `ssh -o ExitOnForwardFailure=yes -R 7000:${upstreams.address}:80 m true`;
  expect((await laptop.run(tunnel)).stderr).toContain("remote port forwarding failed");

  const post = (body: string) => write("POST", "/steps", body);
  await run(fork!, post("one"), write("POST", "/welcome", "to=ann&id=1"));
  const mark = await fork!.snapshot("mark");
  await run(fork!, post("abandoned"));
  await fork!.rollback(mark);
  const copy = await berth.machines.create({ from: mark.id, allow: [shop] });
  const [child] = await fork!.fork();
  expect([copy.speculative, child!.speculative]).toEqual([true, true]);
  await run(child!, post("two"), post("three"), post("four"));
  await run(dev, write("POST", "/welcome", "to=ann&id=2"));

  const statuses: Record<string, number[]> = { two: [409], three: [500] };
  upstream.react = ({ body }) => statuses[body]?.shift();
  await expect(child!.keep()).rejects.toThrow(/stopped at effect .* the upstream answered 409/);
  expect((await child!.refresh()).speculative).toBe(true);
  await expect(child!.keep()).rejects.toThrow(/answered 500/);
  await expect(child!.keep()).rejects.toThrow(/its outcome is unknown/);
  await berth.effects.reject((await child!.effects({ pending: true }).toArray())[0]!);
  const { effects, siblings } = await child!.keep();
  expect(effects.map(({ state }) => state)).toEqual(["sent", "rejected", "sent", "unknown", "sent"]);
  expect([bodies(), siblings]).toEqual([
    ["to=ann&id=2", "one", "two", "two", "three", "four"],
    [fork!.name, copy.name],
  ]);
  expect(await sh(child!, `head -c 3 < /dev/tcp/${api}/${PORTS.greeter}`)).toBe("220");

  const [another] = await dev.fork({ speculative: true });
  await run(another!, post("discarded"));
  expect((await another!.keep({ discardHeld: true })).effects).toMatchObject([{ state: "rejected" }]);
  expect(bodies()).not.toContain("discarded");

  // A retry under a new task is still a retry, and a POST that a DELETE has undone is not.
  const [last] = await dev.fork({ speculative: true });
  await run(last!, post("once"));
  await last!.task.start();
  const join = write("POST", "/member", "join");
  await run(last!, post("once"), join, write("DELETE", "/member", "leave"), join);
  arrivals.length = 0;
  upstream.react = () => 200;
  await last!.keep();
  expect(bodies()).toEqual(["once", "join", "leave", "join"]);
});

test("the example: in a best-of-five fix, the winner pushes a branch and opens one pull request", async ({
  server,
  berth,
}) => {
  const repository = join(directory, "shop.git");
  await mkdir(repository);
  await onHost("git", ["init", "-q", "--bare", "-b", "main", repository]);
  await berth.secrets.set("GIT_TOKEN", { value: SECRET, hosts: [host("git")] });
  const example = await cliWith({
    BERTH_URL: server.url,
    BERTH_API_KEY: server.adminKey,
    REPO: `https://${host("git")}/shop.git`,
    PULLS: `http://${shop}/pulls`,
  }).script(join(ROOT, "examples/effects/best-of-five.sh"));
  expect(example, example.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("pull request: #1") });
  expect(example.stdout).toContain("[remote rejected] HEAD -> fix (held");
  expect(arrivals).toMatchObject([{ url: "/pulls", body: expect.stringContaining("fix-4") }]);
  const show = (what: string) => onHost("git", ["-C", repository, "show", what]);
  expect(await show("fix:answer")).toBe("42\n");

  // Of two pushes of one branch the later is sent, however large; and git's refusal, which is a 200, is a failure.
  const winner = berth.machines.ref("fix-4");
  const [fork] = await winner.fork({ speculative: true });
  const push = (text: string, branch: string) =>
    `cd /root/work; echo ${text} > answer; git add -A; git commit -qm ${text}; git push -q origin HEAD:${branch}`;
  await run(fork!, push("a", "next"), "head -c 2000000 /dev/urandom > blob", push("b", "next"), push("c", "fix"));
  // A rollback takes back the latest push, and leaves the one before.
  const pushed = await fork!.snapshot();
  await run(fork!, push("abandoned", "next"));
  await fork!.rollback(pushed);
  await sh(winner, push("d", "fix"));
  await expect(fork!.keep()).rejects.toThrow(/the git server refused: refs\/heads\/fix/);
  expect([await show("next:answer"), await show("fix:answer")]).toEqual(["b\n", "d\n"]);
});
