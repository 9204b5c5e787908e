import { mkdir, readFile, writeFile } from "node:fs/promises";
import { get } from "node:http";
import { join } from "node:path";
import { Berth, disconnectSsh } from "@berth/sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { readConfig, updateConfig } from "../../src/server/config.ts";
import { PATIENCE, ROOT, sh } from "../harness/index.ts";
import { outcome } from "../setup/launcher.ts";
import { homeIn, scratch, serve, setUpSmallHome } from "./small-home.ts";
import { startSshd } from "./sshd.ts";

const client = (env: NodeJS.ProcessEnv, ...args: string[]) =>
  outcome("sh", ["-c", 'exec "$@" </dev/null', "sh", process.execPath, join(ROOT, "dist/cli.js"), ...args], env);

/** As a browser does, it takes `.localhost` for loopback. */
function browse(link: string): Promise<string> {
  const { port, host, pathname } = new URL(link);
  return new Promise((resolve, reject) => {
    const options = { host: "127.0.0.1", port, path: pathname, headers: { host }, agent: false };
    get(options, (response) => resolve(response.toArray().then((parts) => parts.join("")))).on("error", reject);
  });
}

test("`berth login ssh://` needs no key, and carries commands, the SDK, SSH, forwards and previews", async () => {
  const directory = await scratch();
  const home = homeIn(directory, "home");
  await setUpSmallHome(home);
  const root = await serve(home);
  const apiPort = (await readConfig(home)).listen.port;
  const sshd = await startSshd(directory, home.root);
  for (const [name, value] of Object.entries(sshd.laptop)) vi.stubEnv(name, value);
  onTestFinished(async () => {
    for (const url of ["ssh://me@box", `ssh://boss@127.0.0.1:${sshd.port}`]) await disconnectSsh(url);
    vi.unstubAllEnvs();
  });
  const berth = (...args: string[]) => client(sshd.laptop, ...args);

  expect((await berth("login", "ssh://stranger@box")).stderr).toMatch(/Permission denied.*\n.*ssh -l stranger box/);
  expect((await berth("login", `ssh://boss@127.0.0.1:${sshd.port}`)).stderr).toContain("Logged in");

  // What quickstart leaves for the user who ran it.
  const url = `http://127.0.0.1:${apiPort}`;
  const { key, id } = await root.keys.create({ scope: "admin" });
  await mkdir(join(directory, "me/.config/berth"), { recursive: true });
  await writeFile(
    join(directory, "me/.config/berth/credentials.json"),
    JSON.stringify({ version: 1, url, keys: { [url]: key } }, null, 2),
  );
  expect((await berth("login", "ssh://me@box")).stderr).toContain(`Logged in to ssh://me@box?api=${apiPort}`);

  const runs = await sshd.sshRuns();
  const laptop = new Berth();
  expect(await laptop.whoAmI()).toMatchObject({ keyId: id });
  const dev = await laptop.machines.create({ name: "dev" });
  expect(await berth("exec", "dev", "--", "hostname")).toMatchObject({ code: 0, stdout: "dev\n" });
  expect([await sshd.sshRuns(), sshd.logins()]).toEqual([runs, 2]);

  await sh(dev, "echo served > index.html; httpd -p 8000 -h /root");
  const link = (await berth("url", "dev", "8000", "--expires", "1h")).stdout.trim();
  expect(Number(new URL(link).port)).not.toBe(apiPort);
  expect(await browse(link)).toBe("served\n");
  const signedIn = (await berth("console")).stdout.trim();
  expect([new URL(signedIn).port, await browse(signedIn)]).toEqual([
    new URL(link).port,
    expect.stringContaining("<title>Berth"),
  ]);
  const forward = await dev.forward(8000);
  expect(await browse(`http://127.0.0.1:${forward.localPort}/`)).toBe("served\n");
  forward.close();
  const viaSsh = await client({ ...sshd.laptop, HOME: join(directory, "laptop") }, "ssh", "dev", "--", "hostname");
  expect(viaSsh, viaSsh.stderr).toMatchObject({ code: 0, stdout: "dev\n" });

  const command = await dev.commands.start("echo before; until [ -e go ]; do usleep 20000; done; echo after");
  let output = "";
  for await (const chunk of command.output()) {
    output += Buffer.from(chunk.data).toString();
    if (output !== "before\n") continue;
    await disconnectSsh("ssh://me@box");
    await sh(await root.machines.get("dev"), "touch go");
  }
  expect([output, sshd.logins()]).toEqual(["before\nafter\n", 3]);
  await expect.poll(() => browse(link), PATIENCE).toBe("served\n");
});

test("with a certificate the API speaks only TLS, and a client that does not trust it says so", async () => {
  const directory = await scratch();
  const home = homeIn(directory, "home");
  await setUpSmallHome(home);
  const [tlsCert, tlsKey] = [join(directory, "cert.pem"), join(directory, "key.pem")];
  const subject = ["-subj", "/CN=berth", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "1"];
  await run("openssl", [
    "req",
    "-x509",
    "-newkey",
    "ed25519",
    "-nodes",
    ...subject,
    "-keyout",
    tlsKey,
    "-out",
    tlsCert,
  ]);

  await updateConfig(home, { tlsCert, tlsKey: tlsCert });
  await expect(serve(home)).rejects.toThrow(`cannot use ${tlsCert}`);
  const { listen } = await updateConfig(home, { tlsKey });
  await serve(home);
  const env = {
    BERTH_URL: `https://127.0.0.1:${listen.port}`,
    BERTH_API_KEY: await readFile(home.adminKey, "utf8"),
    HOME: directory,
  };
  expect(await client({ ...env, NODE_EXTRA_CA_CERTS: tlsCert }, "run", "--", "echo", "hi")).toMatchObject({
    code: 0,
    stdout: "hi\n",
  });
  expect((await client(env, "ls")).stderr).toContain("cannot trust the server");
  await expect(fetch(`http://127.0.0.1:${listen.port}/healthz`)).rejects.toThrow("fetch failed");
});
