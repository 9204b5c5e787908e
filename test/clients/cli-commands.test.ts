import { once } from "node:events";
import { expect } from "vitest";
import { PATIENCE } from "../harness/index.ts";
import { test } from "./fixtures.ts";

test("exec keeps the streams apart, and exits as the command did", async ({ cli, dev }) => {
  const script = 'echo "$A in $PWD as $USER"; echo problem >&2; exit 7';
  expect(await cli.run("exec", dev, "-e", "A=b", "--cwd", "/tmp", "--user", "user", "--", "sh", "-c", script)).toEqual({
    code: 7,
    stdout: "b in /tmp as user\n",
    stderr: "problem\n",
  });
  expect((await cli.run("exec", dev, "--", "sh", "-c", "kill -TERM $$")).code).toBe(143);
  expect((await cli.run("exec", dev, "--timeout", "100ms", "--", "sleep", "60")).code).toBe(124);
  expect((await cli.run("exec", dev, "--", "no-such-program")).code).toBe(127);
  expect(await cli.run("exec", "nobody", "--", "true")).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/nobody.*\nhint: /),
  });
  const { code, stdout } = await cli.script(`echo in | berth exec ${dev} -i --json -- sh -c 'cat; exit 2'`);
  expect([code, JSON.parse(stdout)]).toMatchObject([2, { stdout: "in\n", exitCode: 2 }]);
});

test("more random bytes than a log holds pass through exec -i intact, to a reader that starts late", async ({
  cli,
  dev,
}) => {
  const script = `head -c 80M /dev/urandom > data; berth exec ${dev} -i -- cat < data | (sleep 2; cmp - data)`;
  expect(await cli.script(script)).toEqual({ code: 0, stdout: "", stderr: "" });
});

test("either end of a pipeline may stop first", async ({ cli, dev }) => {
  const reader = await cli.script(`berth exec ${dev} -- yes | head -1`);
  expect(reader).toEqual({ code: 141, stdout: "y\n", stderr: "" });
  const [{ id }] = await cli.json("ps", dev, "-n", "1");
  expect(await cli.run("wait", id)).toMatchObject({ code: 141 });
  expect(await cli.script(`berth exec ${dev} -i -- head -1 < <(yes)`)).toMatchObject({ code: 0, stdout: "y\n" });
  // Its stdin stays open here, and must not keep the client alive.
  expect((await cli.run("exec", dev, "-i", "--", "true")).code).toBe(0);
  expect((await cli.run("exec", dev, "-i", "--json", "--", "true")).code).toBe(0);
});

test("Ctrl-C goes to the command, and a client that is told to go leaves it running", async ({ cli, dev }) => {
  const client = cli.start(
    "exec",
    dev,
    "--",
    "sh",
    "-c",
    "trap 'echo caught' INT; echo ready; while :; do sleep 0.1; done",
  );
  await client.says("ready");
  client.child.kill("SIGINT");
  await client.says("caught");
  client.child.kill("SIGTERM");
  const { code, stderr } = await client.ended;
  expect(code).toBe(143);
  const id = /berth attach (\S+)/.exec(stderr)?.[1] ?? "";
  expect(await cli.ok("ps", dev, "--running")).toContain(id);
  await cli.ok("kill", id, "--signal", "HUP");
  expect(await cli.run("wait", id)).toMatchObject({ code: 129, stdout: "129\n" });
});

test("a repeat under --key prints the first run, and does not feed it", async ({ cli, dev }) => {
  const keyed = (input: string) => cli.script(`berth exec ${dev} -i --key once -- sh -c 'cat; exit 4' <<< ${input}`);
  expect(await keyed("first")).toEqual({ code: 4, stdout: "first\n", stderr: "" });
  expect(await keyed("second")).toEqual({ code: 4, stdout: "first\n", stderr: "" });
  expect((await cli.run("exec", dev, "--key", "once", "--", "true")).code).toBe(125);
});

test("a detached command can be followed, fed and killed", async ({ cli, dev }) => {
  const id = await cli.ok("exec", dev, "--detach", "-i", "--", "sh", "-c", "echo one; cat");
  const following = cli.start("logs", id, "-f");
  await following.says("one");
  expect(await cli.ok("logs", id)).toBe("one");
  expect(await cli.script(`echo two | berth attach ${id}`)).toMatchObject({ code: 0, stdout: "one\ntwo\n" });
  expect(await following.ended).toMatchObject({ code: 0, stdout: "one\ntwo\n" });
  expect(await cli.ok("logs", id, "--cursor", "4")).toBe("two");

  const sleeper = await cli.ok("exec", dev, "--detach", "--", "sleep", "600");
  await cli.ok("kill", sleeper);
  expect((await cli.run("wait", sleeper)).code).toBe(137);
});

test("a command whose machine stops under it exits 125 with the reason", async ({ cli }) => {
  const machine = await cli.ok("create");
  const client = cli.start("exec", machine, "--", "sh", "-c", "trap '' TERM HUP; echo ready; sleep 600");
  await client.says("ready");
  await cli.ok("rm", machine);
  expect(await client.ended).toMatchObject({ code: 125, stderr: expect.stringMatching(/interrupted: .*delet/) });
});

test("run leaves no machine, whether its command ends, runs out of memory, or loses its client", async ({ cli }) => {
  const left = () => cli.json("ls", "--label", "by=run");
  const run = (...words: string[]) => cli.start("run", "--label", "by=run", ...words);
  expect(await run("-e", "A=b", "--", "sh", "-c", "echo $A; exit 5").ended).toEqual({
    code: 5,
    stdout: "b\n",
    stderr: "",
  });
  expect(await left()).toEqual([]);

  const greedy = await run("--memory", "128M", "--", "python3", "-c", "b'x' * (1 << 30)").ended;
  expect(greedy).toMatchObject({ code: 137, stderr: expect.stringContaining("memory") });

  const doomed = run("--", "sh", "-c", "echo ready; sleep 1");
  await doomed.says("ready");
  doomed.child.kill("SIGKILL");
  await expect.poll(left, PATIENCE).toEqual([]);
});

test("a shell follows the window, takes Ctrl-C, survives a detach, and gives the terminal back", async ({
  cli,
  dev,
}) => {
  const terminal = await cli.terminal();
  await terminal.type(`before=$(stty -g); berth shell ${dev}`);
  await terminal.shows(`root@${dev}`);
  await terminal.type("stty size");
  await terminal.shows("30 100");
  await terminal.resize(90, 25);
  await terminal.type("until stty size | grep ^25; do sleep 0.1; done; sleep 600");
  await terminal.shows("25 90");
  await terminal.press("C-c");
  await terminal.type(String.raw`printf '\e[?1049h\e[?25l\e[5;1Hfull-%s' screen; read; printf '\e[?1049l'; exit 9`);
  await terminal.shows("full-screen");

  await terminal.press("C-p", "C-q");
  await terminal.shows(/berth attach \S+\nlocal> ?\n/);
  expect([await terminal.state("alternate_on"), await terminal.state("cursor_flag")]).toEqual(["0", "1"]);
  const id = /berth attach (\S+)/.exec(await terminal.screen())?.[1];

  await terminal.type(`clear; berth attach ${id}; echo "code $?"; test "$before" = "$(stty -g)" && echo restored-$?`);
  await terminal.shows(/^\n{4}full-screen/);
  await terminal.type("");
  await terminal.shows(/code 9\nrestored-0/);
});

test("exec -i passes each byte once, both ways, through a crash of the server", async ({ cli, dev, server }) => {
  const lines = Array.from({ length: 300_000 }, (_, at) => `${at}\n`);
  const client = cli.start("exec", dev, "-i", "--", "sh", "-c", "cat; exit 6");
  client.child.stdin.write("ready\n");
  await client.says("ready");
  client.child.stdin.write(lines.slice(0, 200_000).join(""));
  await once(client.child.stdout, "data");
  await server.crash();
  client.child.stdin.end(lines.slice(200_000).join(""));
  const { code, stdout, stderr } = await client.ended;
  expect({ code, stderr, exact: stdout === `ready\n${lines.join("")}` }).toEqual({ code: 6, stderr: "", exact: true });
});
