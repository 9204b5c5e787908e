import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import ssh2, { type ClientChannel } from "ssh2";
import { expect, onTestFinished } from "vitest";
import { PATIENCE, sh, test } from "../harness/index.ts";
import { sshUser, WAITING } from "./client.ts";

const running = async (machine: Machine) => (await machine.commands.list({ state: "running" }).toArray()).length;

test("a command gets its input, and gives back its two streams and its exit code", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  expect(await me.run("printf in | ssh m 'cat; echo err >&2; exit 7'")).toEqual({
    code: 7,
    stdout: "in",
    stderr: "err\n",
  });
  expect(await me.sh("echo 'echo $0 $PWD' | ssh -T m")).toBe("-bash /root");
  expect(await me.sh("ssh -o SetEnv=COLOUR=red m 'echo $COLOUR $SSH_CONNECTION ${SSH_AUTH_SOCK-none}'")).toMatch(
    new RegExp(`^red 127.0.0.1 \\d+ 127.0.0.1 ${server.sshPort} none$`),
  );
  await sh(machine, "usermod -s /bin/dash user");
  expect(await me.sh(`ssh user+${machine.id}@gateway 'echo $0 $(id -un) $PWD'`)).toBe("dash user /home/user");
  expect(await me.run(`ssh nemo+${machine.name}@gateway true`)).toMatchObject({
    code: 255,
    stderr: expect.stringContaining('no user "nemo"'),
  });
  expect((await machine.commands.list().toArray()).at(-1)).toMatchObject({
    shell: "cat; echo err >&2; exit 7",
    exitCode: 7,
    why: "ssh",
  });
});

test("bytes are exact in both streams, past a slow reader, a slow program and new keys", async ({
  server,
  machine,
}) => {
  const me = await sshUser(server, machine);
  await me.sh(`head -c 70M /dev/urandom > big; head -c 8M big > small
    ssh -o RekeyLimit=16M m 'sleep 1; cat' < big | (sleep 2; cmp - big)
    ssh m 'cat > f; cat f >&2 & cat f; wait' < small 2> >(sleep 1; cat > err; touch done) | (sleep 0.5; cmp - small)
    ${WAITING}
    until_ok test -e done; cmp err small`);
});

test("a client can send a signal, and hears which one ended the command", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  expect((await me.run("ssh -v m 'kill -TERM $$'")).stderr).toContain("rtype exit-signal");
  // OpenSSH cannot send one.
  const client = new ssh2.Client();
  onTestFinished(() => void client.destroy());
  client.connect({
    host: "127.0.0.1",
    port: server.sshPort,
    username: machine.name,
    privateKey: readFileSync(me.identity),
  });
  await once(client, "ready");
  // It also closes a session that was refused, and the connection carries on.
  expect(await new Promise((resolve) => client.subsys("unknown", resolve))).toBeInstanceOf(Error);
  const channel = await new Promise<ClientChannel>((resolve) =>
    client.exec("echo up; exec sleep 600", (_, opened) => resolve(opened)),
  );
  await once(channel, "data");
  channel.signal("USR1");
  expect((await once(channel, "exit")).slice(0, 2)).toEqual([null, "SIGUSR1"]);
});

test("a terminal has the client's type, modes and size; a drop hangs it up, and tmux and nohup live on", async ({
  server,
  machine,
}) => {
  const me = await sshUser(server, machine);
  const terminal = await me.terminal();
  await terminal.type("stty erase ^H -ixon; TERM=screen ssh m");
  await terminal.shows(/root@.*#/);
  await terminal.type("echo is $TERM $(stty size) $(stty -a | grep -oE ' erase = ..|-ixon')");
  await terminal.shows(/is screen \d+ 100 erase = \^H -ixon/);
  await terminal.resize(120, 40);
  await terminal.type("until [ $(tput cols) = 120 ]; do sleep 0.1; done; echo now $(stty size)");
  await terminal.shows("now 40 120");
  await terminal.type("tmux new -d 'sleep 701'; nohup sleep 702 & sleep 703");
  const sleepers = async () => (await machine.exec("pgrep -ax sleep | grep -o '70.$' | sort | xargs")).stdout.trim();
  await expect.poll(sleepers, PATIENCE).toBe("701 702 703");
  await terminal.press("Enter", "~", ".");
  await expect.poll(sleepers, PATIENCE).toBe("701 702");
  await expect.poll(() => running(machine), PATIENCE).toBe(0);
});

test("a dropped client closes a command's pipes, and does not kill it", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  await me.sh(`${WAITING}
    mkfifo in; exec 3<>in
    ssh m 'echo up; cat; touch saw-the-end' < in > a & ssh m 'while echo up; do sleep 0.1; done' > b &
    until_ok test -s a -a -s b; kill -9 $(jobs -p)`);
  await expect.poll(() => running(machine), PATIENCE).toBe(0);
  await sh(machine, "test -e saw-the-end");
});

test("scp, sftp, rsync and git carry files, which stay in no log", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  await sh(
    machine,
    "git init -qb main app; cd app; echo work > f; git add f; git -c user.name=a -c user.email=a@example.test commit -qm done",
  );
  await me.sh(`mkdir -p tree/sub; head -c 3M /dev/urandom > 'tree/sub/a b'; chmod 750 'tree/sub/a b'
    scp -rp tree m:new; scp -rp m:new back-new; diff -r tree back-new
    scp -O -rp tree m:old; scp -O -rp m:old back-old; diff -r tree back-old
    rsync -a tree/ m:synced; rsync -a m:synced/ back-synced; diff -r tree back-synced
    printf '%s\\n' 'put "tree/sub/a b" up' 'rename up moved' 'get moved got' | sftp -b - m; cmp got 'tree/sub/a b'
    git init -q repo; cd repo; git fetch -q m:/root/app main; test "$(git show FETCH_HEAD:f)" = work
    git push -q m:/root/app FETCH_HEAD:refs/heads/pushed
    ssh m echo kept`);
  const [kept, ...transfers] = await machine.commands.list().toArray();
  const logged = (id = "") => existsSync(join(server.home.commandLogs, "v1", id));
  expect(transfers.filter(({ why }) => why).length).toBe(9);
  await expect.poll(() => transfers.filter(({ id, why }) => why && logged(id)), PATIENCE).toEqual([]);
  expect(logged(kept?.id)).toBe(true);
  expect(await sh(machine, "stat -c %a 'new/sub/a b' 'old/sub/a b' 'synced/sub/a b' | xargs")).toBe("750 750 750");
});

test("one connection carries many sessions at once", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  const printed = await me.sh(`${WAITING}
    ssh -M -S control -N m & until_ok test -S control; rm key
    for n in $(seq 12); do ssh -S control m "touch at-$n; until [ \\$(ls at-* | wc -l) = 12 ]; do sleep 0.1; done; echo $n" & jobs+=($!); done
    wait "\${jobs[@]}"`);
  expect(new Set(printed.split("\n")).size).toBe(12);
});

test("a quiet login lets the machine sleep, typing wakes it, and a login resumes it", async ({ server, berth }) => {
  const machine = await berth.machines.create({ sleepAfter: "2s" });
  const state = async () => (await berth.machines.get(machine.id)).state;
  const me = await sshUser(server, machine);
  const terminal = await me.terminal();
  await terminal.type("ssh -o ServerAliveInterval=1 m");
  await terminal.shows(/root@.*#/);
  await expect.poll(state, PATIENCE).toBe("asleep");
  await terminal.type("echo $((6 * 7))");
  await terminal.shows(/^42$/m);
  expect(await me.sh("ssh m 'sleep 4; echo finished'")).toBe("finished");

  await machine.archive();
  await terminal.shows(/berth: .*archived/);
  expect(await me.sh("ssh m echo back")).toBe("back");
  await machine.update({ autoResume: false });
  await machine.sleep();
  expect(await me.run("ssh m true")).toMatchObject({
    code: 255,
    stderr: expect.stringMatching(/autoResume is off\nhint: berth resume/),
  });
});

test("a script on stdin and a git hook finish, however quiet they are", async ({ server, machine }) => {
  const me = await sshUser(server, machine);
  await sh(machine, "git init -q --bare app; cd app/hooks; echo 'sleep 4' > post-receive; chmod +x post-receive");
  await machine.update({ sleepAfter: "1s" });
  expect(await me.sh("echo 'sleep 4; echo finished' | ssh -T m bash")).toBe("finished");
  await me.sh(`git init -q app; cd app; git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m a
    git push -q m:app HEAD:refs/heads/pushed`);
  await expect.poll(async () => (await machine.refresh()).state, PATIENCE).toBe("asleep");
});

test("the host key outlasts a restart of the machine and of the server, and no session does", async ({
  server,
  machine,
}) => {
  const me = await sshUser(server, machine);
  const before = await server.berth.sshKeys.gateway();
  const sessions = me.run("mkfifo in; exec 3<>in; ssh -tt m < in & ssh m cat < in & ssh -s m sftp < in & wait");
  await expect.poll(() => running(machine), PATIENCE).toBe(3);
  await server.crash();
  await sessions;
  await expect.poll(() => running(machine), PATIENCE).toBe(0);
  await machine.restart();
  expect(await me.sh("ssh m echo same")).toBe("same");
  expect(await server.berth.sshKeys.gateway()).toEqual(before);
});
