import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, ROOT, sh } from "../harness/index.ts";
import { createOutside } from "../network/outside.ts";
import { connectTo, overHttp } from "./client.ts";

const { test, host, upstreams } = await createOutside();
const [api, other] = [host("api"), host("other")];
const machine = "dev";

test("the example's configuration starts it on stdio, where an agent works with files and snapshots", async ({
  server,
  berth,
}) => {
  const { mcpServers } = JSON.parse(await readFile(join(ROOT, "examples/mcp/mcp.json"), "utf8"));
  const env = { PATH: `${ROOT}:${process.env.PATH}`, BERTH_URL: server.url, BERTH_API_KEY: server.adminKey };
  const { call, attempt } = await connectTo(new StdioClientTransport({ ...mcpServers.berth, env }));

  expect(await call("machines", { action: "create", machine })).toMatch(
    /^created dev: running.*\nnetwork: allowlist: GET api/,
  );
  expect(await call("machines", { action: "create", machine })).toMatch(/^found dev/);
  expect((await berth.machines.get(machine)).expiresAt).toMatch(/^20/);
  await call("write", { machine, path: "app/a.py", content: "one = 1\ntwo = 2\n" });
  await call("snapshot", { machine, name: "before" });
  await Promise.all(
    ["one", "two"].map((old) => call("edit", { machine, path: "app/a.py", old, new: old.toUpperCase() })),
  );
  expect(await call("read", { machine, path: "app/a.py" })).toBe("1\tONE = 1\n2\tTWO = 2");
  expect(await call("read", { machine, path: "app" })).toMatch(/^a\.py /);
  expect(await call("search", { machine, path: "app", pattern: "tw[o] =|$(x)", ignoreCase: true })).toBe(
    "./app/a.py:2:TWO = 2",
  );
  expect(await call("search", { machine, name: "*.py" })).toBe("./app/a.py");
  expect(await call("search", { machine, pattern: "-absent" })).toBe("no match");
  expect(await call("search", { machine, pattern: "(" })).toMatch(/^exit 2\n.*nmatched/);
  for (const name of ["**/*.py", "app/*.py", "./app/**/*.{js,py}"])
    expect(await call("search", { machine, name, pattern: "TWO" })).toBe("./app/a.py:2:TWO = 2");
  expect((await attempt("search", { machine, pattern: String.raw`= \d` })).text).toContain("[0-9]");
  await call("exec", {
    machine,
    cwd: "~",
    command: String.raw`ln -s app link; echo gone >not.png; printf '\xff\xd8\xff' >jpeg.png; printf %09000d 7 >long`,
  });
  expect(await call("search", { machine, path: "~/link", pattern: "TWO" })).toBe("./link/a.py:2:TWO = 2");
  expect(await call("read", { machine, path: "~/not.png" })).toBe("1\tgone");
  expect((await attempt("read", { machine, path: "jpeg.png" })).first.mimeType).toBe("image/jpeg");
  const [, cursor] = /cursor="(.*?)"/.exec(await call("read", { machine, path: "long" }));
  expect(await call("read", { machine, path: "long", cursor })).toMatch(/^0{1001}7$/);
  expect(await call("snapshot", { machine, action: "diff", path: "/root/app" })).toContain("-one = 1\n");

  expect(await call("fork", { machine, name: "try" })).toMatch(/^try: running/);
  expect(await call("rollback", { machine, snapshot: "before" })).toMatch(/to undo that, roll back to s-/);
  expect(await call("exec", { machine, command: "head -1 a.py; echo no >&2; exit 3", cwd: "app" })).toMatch(
    /^exit 3\n(one = 1\nno|no\none = 1)$/,
  );
  expect(await attempt("read", { machine: "absent", path: "a" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("hint:"),
  });
  expect(await attempt("edit", { machine, path: "app/a.py", old: " = ", new: "" })).toMatchObject({ isError: true });

  await server.crash();
  expect(await call("machines", { action: "list" })).toMatch(/^dev: .*\ntry: /);
  for (const setting of ["ttl=soon", "isolation=none", "writes=never", "allow=http://"])
    expect(await (await server.fetch(`/mcp?${setting}`, { json: {} })).json()).toMatchObject({
      field: expect.stringContaining(setting.split("=")[0]),
    });
  const wrong = await cliWith(env).run("mcp", "--can", "everything");
  expect(wrong).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("network") });
});

test("output stays within the budget, and its cursors lead through all of it", async ({ server, berth }) => {
  await berth.machines.create({ name: machine });
  const { call, client } = await overHttp(server, { query: "?budget=1000", versionNegotiation: { mode: "auto" } });
  expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
  const first = await call("exec", { machine, command: "seq 1000" });
  expect(first).toMatch(/^exit 0\n1\n2\n.*bytes not shown.*\n999\n1000$/s);
  expect(first.length).toBeLessThan(1150);

  const numbers = (text) => text.split("\n[")[0].split("\n").slice(1);
  const seen = numbers(first);
  for (let text = first; text.includes("not shown"); seen.push(...numbers(text))) {
    const [, command, cursor] = /command="(.*?)", cursor=(\d+)/.exec(text);
    text = await call("output", { command, cursor: Number(cursor) });
  }
  expect(seen).toEqual(Array.from({ length: 1000 }, (_, index) => String(index + 1)));
  expect(await call("exec", { machine, command: String.raw`printf '10%%\r\033[1m100%%\033[0m\n'` })).toBe(
    "exit 0\n100%",
  );

  const [, command] = /still running as (\S+);/.exec(await call("exec", { machine, command: "sleep 1000", wait: 0 }));
  expect(await call("output", { command, kill: true })).toMatch(/^exit 137/);
});

test("a result says what changed since this agent's last call, once", async ({ server, berth }) => {
  const dev = await berth.machines.create({ name: machine, allow: [api], writes: "ask" });
  const [agent, bystander] = [await overHttp(server), await overHttp(server)];
  await agent.call("exec", { machine, command: "until [ -e go ]; do sleep 0.1; done; exit 7", wait: 0 });
  expect(agent.news).toEqual([]);

  await dev.commands.start("exec python3 -m http.server 8123");
  await sh(dev, `touch go; curl -s https://${other}/`);
  const posting = dev.exec(`curl -s -d x https://${api}/`);
  await expect.poll(() => berth.effects.list({ pending: true }).toArray(), PATIENCE).toHaveLength(1);
  await berth.effects.approve((await berth.effects.list({ pending: true }).toArray())[0].id);
  await posting;

  const heard = () => agent.call("machines", { action: "list" }).then(() => agent.news.join("\n"));
  for (const news of [
    /ended with exit 7: until/,
    /dev: port 8123 opened/,
    new RegExp(`dev: denied .*${other}`),
    /dev: .*approved/,
  ]) {
    await expect.poll(heard, PATIENCE).toMatch(news);
  }
  expect(new Set(agent.news).size).toBe(agent.news.length);
  const before = agent.news.length;
  await heard();
  await bystander.call("machines", { action: "list" });
  expect([agent.news.length, bystander.news]).toEqual([before, []]);
});

test("the task's memory brings an agent back in a new machine", async ({ server }) => {
  const { call } = await overHttp(server);
  const [, task] = /task (t-\w+)/.exec(await call("machines", { action: "create", machine }));
  await call("memory", { machine, action: "prompt", text: "Port the parser" });
  await call("memory", { machine, action: "save", data: { done: ["lexer"] } });
  await call("memory", { machine, action: "decide", text: "Keep yacc", why: "it works" });
  await call("exec", { machine, command: "make parser" });
  expect(await call("exec", { machine, command: "make parser" })).toContain("already failed the same way");
  await call("machines", { action: "delete", machine });

  await call("machines", { action: "create", machine: "next", task });
  expect(await call("memory", { machine: "next", action: "brief" })).toMatch(/Port the parser.*lexer.*Keep yacc/s);
  expect(JSON.parse(await call("memory", { machine: "next", action: "load" }))).toEqual({ done: ["lexer"] });
  expect(await call("memory", { machine: task, action: "tried", text: "parser" })).toMatch(
    /^\$ make parser\n {2}failed.*2×/,
  );
});

test("it cannot widen rules, grant secrets or approve effects unless it is told that it can", async ({
  server,
  berth,
}) => {
  await berth.machines.create({ name: machine });
  await berth.secrets.set("token", { value: "a-long-enough-value", hosts: [other] });
  const plain = await overHttp(server);
  for (const name of ["allow", "grant", "effects"]) {
    expect(await plain.names()).not.toContain(name);
    await expect(plain.call(name, { machine, rules: [api], secret: "token", action: "keep" })).rejects.toThrow(
      /not found/,
    );
  }
  for (const smuggled of [{ allow: [api] }, { secrets: ["token"] }, { net: "open" }, { environment: "shop" }]) {
    expect(await plain.attempt("machines", { action: "create", ...smuggled })).toMatchObject({ isError: true });
  }

  const trusted = await overHttp(server, {
    query: `?can=network,secrets&can=effects&deny=${other}&ttl=never&writes=off`,
  });
  await trusted.call("machines", { action: "create", machine: "denied" });
  expect(await berth.machines.ref("denied").network.show()).toMatchObject({ deny: [other], writes: null });
  await trusted.call("allow", { machine, rules: [api] });
  expect(await trusted.call("grant", { machine, secret: "TOKEN=token" })).toContain("$TOKEN");
  await trusted.call("fork", { machine, name: "try", speculative: true });
  await trusted.call("exec", { machine: "try", command: `curl -s -d x https://${api}/` });
  expect(upstreams.seen).toEqual([]);
  expect(await trusted.call("effects", { action: "keep", machine: "try" })).toMatch(/ sent: POST /);

  const reader = await overHttp(server, { key: (await berth.keys.create({ name: "reader", scope: "read" })).key });
  expect(await reader.attempt("exec", { machine, command: "true" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("scope"),
  });
  await berth.machines.ref(machine).update({ snapshotBeforeCommand: true });
  const snapshots = await berth.snapshots.list().toArray();
  expect(await reader.call("search", { machine, path: "/etc/hostname", pattern: "." })).toBe("/etc/hostname:1:dev");
  expect(await reader.call("search", { machine, path: "-delete" })).toBe("exit 2\nthere is no ./-delete");
  expect(await berth.snapshots.list().toArray()).toHaveLength(snapshots.length);
  expect((await server.fetch("/mcp", { method: "POST", key: null, json: {} })).status).toBe(401);
  expect((await server.fetch("/mcp", { method: "POST", json: {}, headers: { origin: server.url } })).status).toBe(403);
});
