// Calls into a sandbox, by the current JavaScript client.
import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import {
  AuthenticationError,
  CommandExitError,
  FileNotFoundError,
  InvalidArgumentError,
  Sandbox,
  SandboxNotRunningError,
  TimeoutError,
} from "e2b";
import { expect } from "vitest";
import { envelope } from "../../src/doors/e2b/envelopes.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, test } from "../harness/index.ts";
import { pointClientsAt, run } from "./clients.ts";

test("commands run as `user`, by real process ids, and outlive the server", async ({ server, berth }) => {
  await pointClientsAt(server);
  const sandbox = await Sandbox.create({ envs: { A: "of the sandbox", B: "hidden" } });
  const { commands, sandboxId } = sandbox;
  expect(await run(sandbox, 'echo "$(whoami) $PWD $(sudo whoami) $A $B $E2B_SANDBOX_ID"', { envs: { B: "é" } })).toBe(
    `user /home/user root of the sandbox é ${sandboxId}`,
  );
  expect(await run(sandbox, "whoami; pwd", { user: "root", cwd: "/etc" })).toBe("root\n/etc");
  const failure = await commands.run("echo out; echo err >&2; exit 3").catch((error) => error);
  expect(failure).toBeInstanceOf(CommandExitError);
  expect(failure).toMatchObject({ exitCode: 3, stdout: "out\n", stderr: "err\n", error: "exit status 3" });
  await expect(commands.run("true", { cwd: "/nowhere" })).rejects.toThrow(InvalidArgumentError);
  await expect(commands.run("true", { user: "nobody-at-all" })).rejects.toThrow(/no user "nobody-at-all"/);
  expect((await commands.run("head -c 6000000 /dev/zero | tr '\\0' x")).stdout).toHaveLength(6_000_000);

  // A timeout ends the shell, and spares what that started.
  await expect(commands.run("sleep 601 & echo $$ >shell; wait", { timeoutMs: 5000 })).rejects.toThrow(TimeoutError);
  await expect.poll(() => commands.list(), PATIENCE).toEqual([]);
  expect(await run(sandbox, "pgrep -cx sleep; test -d /proc/$(cat shell) || echo gone")).toBe("1\ngone");

  const cat = await commands.run("echo $$; exec cat", { background: true, stdin: true, timeoutMs: 0, cwd: "/tmp" });
  await expect.poll(() => cat.stdout, PATIENCE).toBe(`${cat.pid}\n`);
  await cat.disconnect();
  await server.crash();
  await expect
    .poll(() => commands.list(), PATIENCE)
    .toEqual([{ pid: cat.pid, cmd: "/bin/bash", args: ["-l", "-c", "echo $$; exec cat"], envs: {}, cwd: "/tmp" }]);
  const again = await commands.connect(cat.pid);
  await commands.sendStdin(cat.pid, "one ");
  const input = commands.streamInput(cat.pid);
  await input.send("two ");
  await input.send("three");
  await input.close();
  await commands.closeStdin(cat.pid);
  expect(await again.wait()).toMatchObject({ exitCode: 0, stdout: "one two three" });
  await expect(commands.connect(cat.pid)).rejects.toMatchObject({ name: "NotFoundError" });

  const sleeper = await commands.run("sleep 600", { background: true });
  await expect(commands.sendStdin(sleeper.pid, "x")).rejects.toThrow(/start it with stdin: true/);
  expect([await commands.kill(sleeper.pid), await commands.kill(sleeper.pid)]).toEqual([true, false]);
  await expect(sleeper.wait()).rejects.toMatchObject({ exitCode: -1, error: "signal: killed" });

  let screen = "";
  const terminal = await sandbox.pty.create({
    cols: 91,
    rows: 17,
    onData: (data) => void (screen += Buffer.from(data)),
  });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size\n"));
  await expect.poll(() => screen, PATIENCE).toContain("17 91");
  await sandbox.pty.resize(terminal.pid, { cols: 120, rows: 40 });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit 0\n"));
  await terminal.wait();
  expect(screen).toContain("40 120");

  await sandbox.git.init("/home/user/repo");
  await sandbox.files.write("repo/a.txt", "a");
  await sandbox.git.add("/home/user/repo");
  await sandbox.git.commit("/home/user/repo", "First", { authorName: "A", authorEmail: "a@example.test" });
  await sandbox.git.clone("/home/user/repo", { path: "/home/user/copy" });
  expect(await sandbox.git.status("/home/user/copy")).toMatchObject({ isClean: true });
  expect(await sandbox.files.read("copy/a.txt")).toBe("a");

  const timeline = await cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey }).ok("timeline", sandboxId);
  expect(timeline).toMatch(/user\$ .*sleep 600/);
  expect(timeline).toContain("file written: repo/a.txt");

  const cutOff = await commands.run("sleep 600", { background: true });
  await (await berth.machines.get(sandboxId)).delete();
  await expect(cutOff.wait()).rejects.toThrow(SandboxNotRunningError);
  await expect(commands.run("true")).rejects.toThrow(SandboxNotRunningError);
  await expect(sandbox.files.read("a")).rejects.toThrow(SandboxNotRunningError);
  await expect(sandbox.files.exists("a")).rejects.toThrow(SandboxNotRunningError);
});

test("every file call works, and large files are streamed", async ({ server, berth: _ }) => {
  await pointClientsAt(server);
  const sandbox = await Sandbox.create();
  const { files } = sandbox;
  expect(await files.write("d/e/a.txt", "héllo", { metadata: { Kind: "note", empty: "" } })).toMatchObject({
    name: "a.txt",
    type: "file",
    path: "/home/user/d/e/a.txt",
  });
  expect(await files.getInfo("~/d/e/a.txt")).toMatchObject({
    size: 6,
    mode: 0o644,
    permissions: "-rw-r--r--",
    owner: "user",
    group: "user",
    modifiedTime: expect.any(Date),
    metadata: { kind: "note", empty: "" },
  });
  const odd = 'd/odd "näme" 100%.txt';
  await files.write([
    { path: odd, data: "odd" },
    { path: "d/empty", data: "" },
  ]);
  expect([await files.read(odd), await files.read("d/empty")]).toEqual(["odd", ""]);
  await files.write("d/e/a.txt", "zipped", { gzip: true, user: "user" });
  expect(await files.read("d/e/a.txt", { gzip: true })).toBe("zipped");
  expect((await files.getInfo("d/e/a.txt")).metadata).toBeUndefined();
  expect(await files.write("r", "", { user: "root" })).toMatchObject({ path: "/root/r" });

  await run(sandbox, "ln -s e d/link; mkdir many; cd many; touch $(seq 1100)");
  const listed = async (depth) => (await files.list("d", { depth })).map(({ name, type }) => `${type} ${name}`);
  expect(await listed(1)).toEqual(["dir e", "file empty", "symlink link", 'file odd "näme" 100%.txt']);
  expect((await listed(2)).slice(0, 3)).toEqual(["dir e", "file a.txt", "file empty"]);
  expect(await files.list("many")).toHaveLength(1100);
  expect([await files.makeDir("new/deep"), await files.makeDir("new/deep")]).toEqual([true, false]);
  expect(await files.rename("d/e", "new/e")).toMatchObject({ path: "/home/user/new/e", type: "dir" });
  await files.remove("new");
  await files.remove("new");
  expect([await files.exists("new"), await files.exists("d")]).toEqual([false, true]);
  for (const missing of [() => files.read("no"), () => files.list("no"), () => files.rename("no", "x")])
    await expect(missing()).rejects.toThrow(FileNotFoundError);
  for (const wrong of [
    () => files.read("d"),
    () => files.write("d", "x"),
    () => files.makeDir(odd),
    () => files.remove(""),
  ])
    await expect(wrong()).rejects.toThrow(InvalidArgumentError);

  const seen: string[] = [];
  const watch = await files.watchDir("d", ({ type, name }) => void seen.push(`${type} ${name}`), { recursive: true });
  await files.write("d/w", "1");
  await run(sandbox, "cd d; chmod 600 w; mv w v; echo 2 >>v; rm v");
  await expect
    .poll(() => seen, PATIENCE)
    .toEqual(["create w", "write w", "chmod w", "rename w", "create v", "write v", "remove v"]);
  await watch.stop();
  await expect(files.watchDir("no", () => undefined)).rejects.toThrow(FileNotFoundError);

  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid()}/status`, "utf8"))?.[1]) / 1024;
  const [before, piece, sent, received] = [peak(), randomBytes(1 << 20), createHash("md5"), createHash("md5")];
  const pieces = Array.from({ length: 256 }, () => piece);
  for (const each of pieces) sent.update(each);
  await files.write("large", ReadableStream.from(pieces.slice(0, 8)));
  expect((await files.getInfo("large")).size).toBe(8 << 20);
  await files.write("large", new Blob(pieces), { requestTimeoutMs: 0 });
  for await (const each of await files.read("large", { format: "stream" })) received.update(each);
  expect(received.digest("hex")).toBe(sent.digest("hex"));
  expect(peak() - before).toBeLessThan(160);
});

test("tokens and signed URLs give what their key gives, in one sandbox, until it is revoked", async ({
  server,
  berth,
}) => {
  await pointClientsAt(server);
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const apiKey = (await cli.ok("key", "create", "short-lived", "--e2b")).trim();
  expect(apiKey).toMatch(/^e2b_[0-9a-f]+$/);
  const [sandbox, other] = [await Sandbox.create({ apiKey }), await Sandbox.create()];
  const status = async (url, init = {}) => (await fetch(url, init)).status;
  const form = (content, name = "ignored") => {
    const body = new FormData();
    body.append("file", new Blob([content]), name);
    return { method: "POST", body };
  };

  const upload = await sandbox.uploadUrl("page.html", { useSignatureExpiration: 600 });
  expect(await status(upload, form("<script>1</script>"))).toBe(200);
  expect(await status(await sandbox.uploadUrl(), form("named", "by/form.txt"))).toBe(200);
  expect(await sandbox.files.read("by/form.txt")).toBe("named");
  expect(await other.files.exists("page.html")).toBe(false);
  const download = await sandbox.downloadUrl("page.html");
  const page = await fetch(download, { headers: { origin: "https://app.example.test" } });
  expect(await page.text()).toBe("<script>1</script>");
  expect(Object.fromEntries(page.headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": "attachment; filename*=UTF-8''page.html",
    "x-content-type-options": "nosniff",
    "access-control-allow-origin": "*",
  });
  expect(await status(download, form("a URL to read"))).toBe(401);
  expect(await status(download.replace("page.html", ".bashrc"))).toBe(401);
  expect(await status(`${download}&username=root`)).toBe(401);
  const expired = await sandbox.downloadUrl("page.html", { useSignatureExpiration: -5 });
  expect(await status(expired)).toBe(401);
  expect(await status(expired.replace(/expiration=\d/, "expiration=9"))).toBe(401);

  const cutShort = '--b\r\ncontent-disposition: form-data; name="file"; filename="x"\r\n\r\nhalf';
  const headers = { "content-type": "multipart/form-data; boundary=b" };
  expect(await status(upload, { method: "POST", headers, body: cutShort })).toBe(400);
  expect(await status(upload, { method: "POST", headers: { "content-encoding": "gzip" }, body: "not gzip" })).toBe(400);
  expect(await sandbox.files.read("page.html")).toBe("<script>1</script>");

  const token = sandbox.envdAccessToken;
  const health = (id, token) =>
    status(`${server.url}/health`, { headers: { "e2b-sandbox-id": id, "x-access-token": token } });
  expect(await health(sandbox.sandboxId, token)).toBe(204);
  expect(await health(other.sandboxId, token)).toBe(401);
  expect(await health(other.sandboxId, token.replace(sandbox.sandboxId, other.sandboxId))).toBe(401);
  expect(await health(sandbox.sandboxId, sandbox.trafficAccessToken)).toBe(401);
  expect((await server.fetch("/v1/machines", { key: token })).status).toBe(401);

  const reader = await Sandbox.connect(sandbox.sandboxId, { apiKey: (await berth.keys.create({ scope: "read" })).key });
  expect(await reader.files.read("by/form.txt")).toBe("named");
  for (const change of [() => reader.commands.run("true"), () => reader.files.write("x", "x"), () => reader.kill()])
    await expect(change()).rejects.toThrow(/needs a key with the operate scope/);
  await berth.projects.create({ name: "others" });
  const stranger = { apiKey: (await berth.keys.create({ project: "others" })).key };
  expect(await Sandbox.list(stranger).nextItems()).toEqual([]);
  await expect(Sandbox.connect(sandbox.sandboxId, stranger)).rejects.toMatchObject({ name: "SandboxNotFoundError" });

  // More tokens than the server tries at once. It goes by their keys' ids, so this signer comes late.
  const keys = await Promise.all(Array.from({ length: 205 }, () => berth.keys.create({ scope: "read" })));
  const holders = await Promise.all(
    keys.sort((a, b) => (a.id < b.id ? -1 : 1)).map(({ key }) => Sandbox.connect(sandbox.sandboxId, { apiKey: key })),
  );
  expect(await status(await holders.at(-1).downloadUrl("page.html"))).toBe(200);

  // A quiet stream is kept alive, until its key goes.
  const quiet = await fetch(`${server.url}/process.Process/Start`, {
    method: "POST",
    headers: { "content-type": "application/connect+json", "x-access-token": token, "keepalive-ping-interval": "1" },
    body: envelope("message", { process: { cmd: "sleep", args: ["600"] } }),
  });
  let heard = "";
  for await (const piece of quiet.body) {
    const revoked = heard.includes("keepalive");
    heard += Buffer.from(piece);
    if (!revoked && heard.includes("keepalive")) await cli.ok("key", "rm", "short-lived");
  }
  expect(heard).toMatch(/"start".*"keepalive".*"code":"unauthenticated"/s);
  await expect(sandbox.commands.run("true")).rejects.toThrow(AuthenticationError);
  await expect(sandbox.getInfo()).rejects.toThrow(AuthenticationError);
  expect(await status(download)).toBe(401);
  expect(await reader.isRunning()).toBe(true);
});
