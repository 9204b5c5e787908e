import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Machine } from "@berth/sdk";
import { expect, onTestFinished } from "vitest";
import { PATIENCE, sh, testWith } from "../harness/index.ts";
import { freePort } from "../harness/server.ts";
import { sshUser, WAITING } from "./client.ts";

// On a remote host, so that sockets and listeners cross the wire as well.
const test = testWith({ remote: true });

/** Answers with all that it was sent, once that has ended. It takes a port on loopback, or a socket's path. */
const ECHO = `import socket, sys
at = ("127.0.0.1", int(sys.argv[1])) if sys.argv[1].isdigit() else sys.argv[1]
server = socket.create_server(at, family=socket.AF_UNIX if isinstance(at, str) else socket.AF_INET)
while True:
    peer = server.accept()[0]
    peer.sendall(b"".join(iter(lambda: peer.recv(65536), b"")))
    peer.close()`;

async function serveIn(machine: Machine, argv: string[], listensOn: string): Promise<void> {
  await machine.commands.start(["python3", ...argv], { background: true });
  await expect.poll(() => sh(machine, "ss -lntx"), PATIENCE).toContain(listensOn);
}

/** A web server beside the gateway, outside the machine. */
async function serveHere(): Promise<number> {
  const web = createServer((_request, response) => response.end("from the laptop")).listen(0, "127.0.0.1");
  onTestFinished(() => void web.close());
  await once(web, "listening");
  return (web.address() as AddressInfo).port;
}

test("-L and -D reach the machine's loopback, and never the server's", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  await sh(machine, "echo inside > page");
  await serveIn(machine, ["-m", "http.server", "-b", "127.0.0.1", "8000"], ":8000");
  const [local, socks, outside] = [await freePort(), await freePort(), await serveHere()];
  const printed = await me.sh(`${WAITING}
    ssh -N -L ${local}:localhost:8000 -D ${socks} m &
    until_ok curl -sf 127.0.0.1:${local}/page
    curl -s --socks5-hostname 127.0.0.1:${socks} 127.0.0.1:${outside} || echo refused
    curl -sf --socks5-hostname 127.0.0.1:${socks} localhost:8000/page`);
  expect(printed).toBe("inside\nrefused\ninside");
  expect((await me.run("ssh -n -W localhost:9 m")).stderr).toContain('cannot connect to "localhost" port 9');
});

test("a forward carries exact bytes and a half-close, to a port or a Unix socket", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  await serveIn(machine, ["-c", ECHO, "9000"], ":9000");
  await serveIn(machine, ["-c", ECHO, "/run/echo"], "/run/echo");
  await me.sh("head -c 8M /dev/urandom > f; ssh -W localhost:9000 m < f | cmp - f");
  const ask = `import socket; s = socket.socket(socket.AF_UNIX); s.connect("here"); s.sendall(b"hi"); s.shutdown(1); print(s.recv(9).decode())`;
  expect(await me.sh(`${WAITING}\nssh -N -L $PWD/here:/run/echo m & until_ok test -S here; python3 -c '${ask}'`)).toBe(
    "hi",
  );
});

test("an open forward lets the machine sleep, and its next bytes wake it", async ({ server, berth }) => {
  const machine = await berth.machines.create();
  const me = await sshUser(server, machine);
  await serveIn(machine, ["-c", ECHO, "9000"], ":9000");
  const answer = me.sh(`${WAITING}\n(until_ok test -e go; echo late) | ssh -W localhost:9000 m`);
  await expect.poll(() => sh(machine, "ss -nt"), PATIENCE).toContain(":9000");
  await machine.update({ sleepAfter: "1s" });
  await expect.poll(async () => (await berth.machines.get(machine.id)).state, PATIENCE).toBe("asleep");
  await me.sh("touch go");
  expect(await answer).toBe("late");
});

test("a download that its reader held back goes on, though the machine fell asleep", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  const source = `import socket; socket.create_server(("", 9000)).accept()[0].sendall(bytes(32 << 20))`;
  await serveIn(machine, ["-c", source], ":9000");
  const count = me.sh(`${WAITING}\nssh -n -W localhost:9000 m | (until_ok test -e go; wc -c)`);
  await expect.poll(() => sh(machine, "ss -nt"), PATIENCE).toContain(":9000");
  await machine.update({ sleepAfter: "1s" });
  await expect.poll(async () => (await machine.refresh()).state, PATIENCE).toBe("asleep");
  await me.sh("touch go");
  expect(await count).toBe(String(32 << 20));
});

test("with autoResume off, what is sent to a sleeping machine waits for it", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  await serveIn(machine, ["-c", ECHO, "9000"], ":9000");
  const answer = me.sh(`${WAITING}\n(until_ok test -e go; echo late; sleep 1; touch sent) | ssh -W localhost:9000 m`);
  await expect.poll(() => sh(machine, "ss -nt"), PATIENCE).toContain(":9000");
  await machine.update({ autoResume: false });
  await machine.sleep();
  await me.sh(`${WAITING}\ntouch go; until_ok test -e sent`);
  expect(await machine.refresh()).toMatchObject({ state: "asleep" });
  await machine.resume();
  expect(await answer).toBe("late");
});

test("-R listens in the machine for as long as the client wants it", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  const to = `127.0.0.1:${await serveHere()}`;
  const printed = await me.sh(`${WAITING}
    ssh -M -S control -N -R 7000:${to} -R /run/laptop:${to} m & until_ok test -S control
    until_ok ssh m curl -sf --unix-socket /run/laptop localhost; echo
    ssh m curl -sf localhost:7000; echo
    ssh -R 7000:${to} m true 2>/dev/null || echo taken
    port=$(ssh -S control -O forward -R 0:${to} m); ssh m curl -sf localhost:$port; echo
    ssh -S control -O cancel -R 7000:${to} m; until_ok ssh m '! curl -s localhost:7000 >/dev/null'`);
  expect(printed.split("\n")).toEqual(["from the laptop", "from the laptop", "taken", "from the laptop"]);
  await expect.poll(() => sh(machine, "ss -Hlnt src 127.0.0.1; ls /run | grep laptop || :"), PATIENCE).toBe("");
});

test("the agent is forwarded only when asked for, and only while its session lasts", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  const printed = await me.sh(`${WAITING}
    export SSH_AUTH_SOCK=$PWD/agent; ssh-agent -D -a $SSH_AUTH_SOCK >/dev/null & until_ok test -S agent; ssh-add -q key
    ssh m ssh-add -L 2>/dev/null || echo none
    ssh -A user+${machine.name}@gateway 'ssh-add -L > k.pub; ssh-add -T k.pub && cat k.pub; echo $SSH_AUTH_SOCK'`);
  const [without, key, socket] = printed.split("\n");
  expect([without, key]).toEqual(["none", me.publicKey.trim()]);
  await expect.poll(async () => (await machine.exec(["test", "-e", `${socket}`])).exitCode, PATIENCE).toBe(1);
});
