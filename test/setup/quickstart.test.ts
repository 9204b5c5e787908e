import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { chmod, chown, mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MARKER } from "../../src/cli/operator/home-directory.ts";
import { isHealthy } from "../../src/cli/operator/server-process.ts";
import type { Home } from "../../src/lib/home.ts";
import { makeHome } from "../harness/homes.ts";
import { PATIENCE } from "../harness/index.ts";
import { freePort } from "../harness/server.ts";
import { berth, CLONE, environmentFor, outcome } from "./launcher.ts";
import { scratchDirectory } from "./scratch-pool.ts";

/** As set-up leaves a home, with the base image that the suite has already built. */
async function readyHome() {
  const config = { listen: `127.0.0.1:${await freePort()}`, sshListen: `127.0.0.1:${await freePort()}` };
  const home = await makeHome({ config });
  await writeFile(join(home.root, MARKER), "1\n");
  onTestFinished(async () => expect(await berth(home, "uninstall", "--yes")).toMatchObject({ code: 0 }));
  return home;
}

const serverPid = async (home: Home) => Number(await readFile(home.pidFile, "utf8"));
const HELLO = { code: 0, stdout: expect.stringContaining("Hello from first: Debian GNU/Linux 13") };

test("quickstart runs a command, can be repeated, and brings the machine back after down", async () => {
  const home = await readyHome();
  const inFirst = async (script: string) => (await berth(home, "exec", "first", "--", "sh", "-c", script)).stdout;
  expect(await berth(home, "quickstart")).toMatchObject(HELLO);
  expect(await berth(home, "doctor")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ok +server/m) });
  const pid = await serverPid(home);
  await inFirst("echo disk > /tmp/kept; echo memory > /run/kept");

  expect(await berth(home, "quickstart")).toMatchObject(HELLO);
  expect(await serverPid(home)).toBe(pid);

  // A new address takes a new server, which leaves the machine running.
  const url = `http://127.0.0.1:${await freePort()}`;
  expect(
    await outcome(join(CLONE, "berth"), ["quickstart"], { ...environmentFor(home), BERTH_URL: url }),
  ).toMatchObject(HELLO);
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  expect(await inFirst("cat /tmp/kept /run/kept")).toBe("disk\nmemory\n");

  expect(await berth(home, "down")).toMatchObject({ code: 0 });
  expect([await isHealthy(home), existsSync(home.run)]).toEqual([false, false]);
  expect(await berth(home, "quickstart")).toMatchObject(HELLO);
  expect(await inFirst("cat /tmp/kept /run/kept")).toBe("disk\n");

  expect(await berth(home, "uninstall", "--yes")).toMatchObject({ code: 0 });
  expect([home.root, home.pool, home.run].filter((path) => existsSync(path))).toEqual([]);
});

test("the user who ran sudo is logged in, once, with a file of their own", async () => {
  const home = await readyHome();
  expect(await berth(home, "quickstart")).toMatchObject(HELLO);

  // The account exists only in a mount namespace, which also has the clone at a path that it can reach.
  const [scratch, id] = [await scratchDirectory(), 54_321];
  await chmod(scratch, 0o755);
  for (const name of ["home", "clone"]) await mkdir(join(scratch, name));
  await chown(join(scratch, "home"), id, id);
  await writeFile(
    join(scratch, "passwd"),
    `root:x:0:0::/root:/bin/sh\nsudoer:x:${id}:${id}::${scratch}/home:/bin/sh\n`,
  );
  const script = `mount --bind "$0/passwd" /etc/passwd && mount --bind "$1" "$0/clone" &&
    "$0/clone/berth" quickstart && "$0/clone/berth" quickstart &&
    setpriv --reuid=${id} --regid=${id} --clear-groups --reset-env "$0/clone/berth" exec first -- echo as the user`;
  const env = { ...environmentFor(home), SUDO_USER: "sudoer", SUDO_UID: `${id}`, SUDO_GID: `${id}` };
  const result = await outcome("unshare", ["--mount", "sh", "-c", script, scratch, CLONE], env);

  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/as the user\n$/) });
  expect(await stat(join(scratch, "home/.config/berth/credentials.json"))).toMatchObject({ uid: id, mode: 0o100600 });
  expect((await berth(home, "key", "ls")).stdout.match(/sudoer/g)).toHaveLength(1);
});

test("a port that is taken is named, with the way out", async () => {
  const home = await readyHome();
  const other = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");
  const { code, stderr } = await berth(home, "quickstart", "--listen", `${(other.address() as AddressInfo).port}`);
  expect(stderr).toMatch(/another program is using that port\nhint: .*--listen/);
  expect(code).toBe(1);
});

test("serve becomes the server, with its flags", async () => {
  const home = await readyHome();
  const address = `127.0.0.1:${await freePort()}`;
  const server = spawn(join(CLONE, "berth"), ["serve", "--listen", address], {
    env: environmentFor(home),
    stdio: "ignore",
  });
  const closed = once(server, "close");
  await expect.poll(() => fetch(`http://${address}/healthz`).then(({ status }) => status), PATIENCE).toBe(200);
  expect(await serverPid(home)).toBe(server.pid);
  expect(await berth(home, "down")).toMatchObject({ code: 0 });
  expect(await closed).toEqual([0, null]);
});
