import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { DatabaseSync } from "node:sqlite";
import { Berth } from "@berth/sdk";
import * as fc from "fast-check";
import ssh2, { type ParsedKey } from "ssh2";
import { expect, onTestFinished } from "vitest";
import { PATIENCE, type TestServer, test } from "../harness/index.ts";
import { sshUser, userWith } from "./client.ts";

async function otherProject(server: TestServer, name: string): Promise<Berth> {
  await server.berth.projects.create({ name });
  const other = new Berth({ url: server.url, apiKey: (await server.berth.keys.create({ project: name })).key });
  onTestFinished(async () => {
    for await (const machine of other.machines.list()) await machine.delete();
    await server.berth.projects.delete(name);
  });
  return other;
}

test("a wrong key, an unknown machine and another project's machine are refused alike", async ({ server, machine }) => {
  const theirs = await (await otherProject(server, "theirs")).machines.create({ name: "secret" });
  const [me, stranger] = [await sshUser(server, machine), await sshUser(server, machine, { addTo: [] })];
  const refusal = async (user: typeof me, name: string) => {
    const { code, stderr } = await user.run(`ssh -v ${name}@gateway true`);
    const dialogue = stderr.slice(stderr.indexOf("debug1: Authentications that"));
    return [
      code,
      dialogue
        .replaceAll(name, "M")
        .replaceAll(user.home, "")
        .replace(/SHA256:\S+/g, ""),
    ];
  };
  const wrongKey = await refusal(stranger, machine.name);
  expect(wrongKey).toEqual([255, expect.stringContaining("Permission denied (publickey)")]);
  for (const name of ["missing", theirs.name, theirs.id]) expect(await refusal(me, name)).toEqual(wrongKey);
});

test("knowing a public key is not enough to log in", async ({ server, machine }) => {
  const [me, stranger] = [await sshUser(server, machine), await sshUser(server, machine, { addTo: [] })];
  const keyOf = (user: typeof me) => ssh2.utils.parseKey(readFileSync(user.identity)) as ParsedKey;
  const mismatched = Object.assign(keyOf(stranger), { getPublicSSH: () => keyOf(me).getPublicSSH() });
  const client = new ssh2.Client();
  const authHandler = [{ type: "publickey" as const, username: machine.name, key: mismatched }];
  client.connect({ host: "127.0.0.1", port: server.sshPort, username: machine.name, authHandler });
  await expect(once(client, "ready")).rejects.toThrow("All configured authentication methods failed");
});

test("RSA and ECDSA keys log in, but not with SHA-1", async ({ server, machine }) => {
  const [rsa, ecdsa] = [
    await sshUser(server, machine, { type: "rsa" }),
    await sshUser(server, machine, { type: "ecdsa" }),
  ];
  for (const user of [rsa, ecdsa]) expect(await user.sh("ssh m echo in")).toBe("in");
  expect((await rsa.run("ssh -o PubkeyAcceptedAlgorithms=ssh-rsa m true")).stderr).toContain("Permission denied");
});

test("a key in two projects reaches both, and never guesses between two machines of one name", async ({
  server,
  berth,
}) => {
  const other = await otherProject(server, "twin");
  const [ours, theirs] = [await berth.machines.create({ name: "dev" }), await other.machines.create({ name: "dev" })];
  const me = await sshUser(server, ours, { addTo: [berth, other] });
  expect((await me.run("ssh m true")).stderr).toContain("Permission denied");
  await me.sh(`ssh ${theirs.id}@gateway touch theirs; ssh ${ours.id}@gateway test ! -e theirs`);
  await expect(other.sshKeys.delete(me.keyId)).rejects.toMatchObject({ code: "not_found" });
  expect(await other.sshKeys.list().toArray()).toHaveLength(1);
  await theirs.delete();
  await me.sh("ssh m true");
});

test("revoking a key, or the API key that added it, ends its sessions; all is on record", async ({
  server,
  berth,
  machine,
}) => {
  const clientWith = async (scope: "read" | "operate") =>
    new Berth({ url: server.url, apiKey: (await berth.keys.create({ name: scope, scope })).key });
  const [reader, operator] = [await clientWith("read"), await clientWith("operate")];
  const [mine, lent] = [await sshUser(server, machine), await sshUser(server, machine, { addTo: [operator] })];
  await expect(reader.sshKeys.add({ publicKey: mine.publicKey })).rejects.toMatchObject({ code: "forbidden" });
  await expect(reader.sshKeys.connect(machine.name)).rejects.toMatchObject({ code: "forbidden" });
  await expect(operator.sshKeys.delete(mine.keyId)).rejects.toMatchObject({ code: "forbidden" });
  await expect(berth.sshKeys.delete("laptop")).rejects.toMatchObject({ code: "conflict" });
  expect((await berth.sshKeys.add({ publicKey: mine.publicKey })).id).toBe(mine.keyId);
  const adopted = await sshUser(server, machine, { addTo: [operator, berth, operator] });
  await expect(operator.sshKeys.delete(adopted.keyId)).rejects.toMatchObject({ code: "forbidden" });

  const sessions = [mine, lent].map((user) => user.run("ssh -tt m sleep 600"));
  const running = () => machine.commands.list({ state: "running" }).toArray();
  await expect.poll(running, PATIENCE).toHaveLength(2);
  await berth.sshKeys.delete(mine.keyId);
  await berth.keys.delete("operate");
  for (const session of sessions) expect((await session).code).toBe(255);
  await expect.poll(running, PATIENCE).toEqual([]);
  for (const user of [mine, lent]) expect((await user.run("ssh m true")).stderr).toContain("Permission denied");
  await adopted.sh("ssh m true");

  using db = new DatabaseSync(server.home.database, { readOnly: true });
  const events = db
    .prepare("select distinct kind from events where machineId = ? and actor = 'ssh:laptop' order by kind")
    .all(machine.id);
  expect(events.map(({ kind }) => kind)).toEqual(["command.started", "ssh.connected", "ssh.disconnected"]);
});

test("garbage and idle connections on the port keep nobody out", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  const open = () =>
    connect(server.sshPort, "127.0.0.1")
      .on("error", () => undefined)
      .resume();
  const closed = (socket: ReturnType<typeof open>) => new Promise((resolve) => socket.once("close", resolve));
  const packet = (type: number, body: Uint8Array) => {
    const bytes = Buffer.alloc(Math.ceil((body.length + 10) / 8) * 8);
    bytes.writeUInt32BE(bytes.length - 4);
    bytes.set([bytes.length - body.length - 6, type, ...body], 4);
    return bytes;
  };
  const hello = Buffer.from("SSH-2.0-test\r\n");
  const hangsUp = async (type: number, body: Uint8Array) => {
    const openings = [body, Buffer.concat([hello, body]), Buffer.concat([hello, packet(type, body)])];
    await Promise.all(openings.map((bytes) => closed(open().end(bytes))));
  };
  const types = fc.constantFrom(1, 2, 5, 20, 21, 30, 50, 80, 90, 98);
  await fc.assert(fc.asyncProperty(types, fc.uint8Array({ maxLength: 200 }), hangsUp), { seed: 1, numRuns: 40 });
  await closed(open().end("GET / HTTP/1.1\r\n\r\n"));

  // Well-formed messages that say nothing, from a client that does not hang up.
  const chatter = open();
  chatter.write(Buffer.concat([hello, ...Array(2000).fill(packet(2, new Uint8Array(100)))]));
  await closed(chatter);

  const idle = Array.from({ length: 150 }, open);
  await expect.poll(() => idle.filter((socket) => !socket.closed).length, PATIENCE).toBe(128);
  expect(await me.sh("ssh m echo in")).toBe("in");
  for (const socket of idle) socket.destroy();

  const guesses = await me.run(
    "for n in $(seq 25); do ssh-keygen -qt ed25519 -N '' -f k$n; keys+=(-i k$n); done; ssh \"${keys[@]}\" m true",
  );
  expect(guesses).toMatchObject({ code: 255, stderr: expect.stringContaining("Received disconnect") });
});

test("`berth ssh` needs no set-up", async ({ server, berth, machine }) => {
  const me = userWith({ BERTH_HOME: server.home.root });
  const before = (await berth.sshKeys.list().toArray()).length;
  expect(await me.run(`berth ssh ${machine.name} -- sh -c 'echo "$1"; exit 3' sh "it's \\$HOME"`)).toEqual({
    code: 3,
    stdout: "it's $HOME\n",
    stderr: "",
  });
  expect(await me.sh(`echo piped | berth ssh user@${machine.name} -- 'cat; id -un'`)).toBe("piped\nuser");
  expect(await me.run("berth ssh -- -oProxyCommand=false")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("there is no machine"),
  });
  expect(await berth.sshKeys.list().toArray()).toHaveLength(before + 1);

  await me.sh("ssh-keygen -qt ed25519 -N '' -f own; berth ssh-key add own.pub --name own");
  expect(await me.sh("berth ssh-key ls")).toContain((await me.sh("ssh-keygen -lf own.pub")).split(" ")[1]);
  expect(await me.run("berth ssh-key add own")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is a private key"),
  });
  expect(await me.sh("berth ssh-key rm own; berth ssh-key ls")).not.toMatch(/ own /);
});

test("`berth ssh-config` makes M.berth work through the API port, for machines made later too", async ({
  server,
  berth,
}) => {
  const me = userWith({});
  const { key } = await berth.keys.create();
  await me.sh(`export XDG_CONFIG_HOME="$HOME/it's my config"; echo ${key} | berth login ${server.url}
    printf 'Host elsewhere\\n  User mine\\n' > .ssh/config; berth ssh-config --install; berth ssh-config --install`);
  expect(readFileSync(me.config, "utf8")).toMatch(/^Include "[^\n]+"\n\nHost elsewhere\n {2}User mine\n$/);

  await berth.machines.create({ name: "dev" });
  const printed = await me.sh(`export XDG_CONFIG_HOME="$HOME/it's my config"
    ssh user@dev.berth id -un
    ssh dev.berth 'git init -qb main app; cd app; git -c user.name=a -c user.email=a@example.test commit -qm work --allow-empty'
    head -c 3M /dev/urandom > f; scp f dev.berth:; rsync dev.berth:f back; cmp f back
    git init -q; git fetch -q dev.berth:/root/app main; git log --format=%s FETCH_HEAD
    ssh missing.berth true 2>&1 | grep -c 'there is no machine "missing"' || :`);
  expect(printed).toBe("user\nwork\n1");
});
