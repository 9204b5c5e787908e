// Installs Berth outside the checkout with the host's own npm, and uses it as a new user would.
import { existsSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { MARKER } from "../../src/cli/operator/home-directory.ts";
import { run } from "../../src/lib/programs.ts";
import { makeHome } from "../harness/homes.ts";
import { freePort } from "../harness/server.ts";
import { CLONE, environmentFor, outcome } from "./launcher.ts";

/** What git tracks or would, as it stands. */
export async function copyCheckout(to: string): Promise<void> {
  await mkdir(to);
  const copy = 'git ls-files -zco --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$1"';
  await run("sh", ["-c", copy, "sh", to], { cwd: CLONE });
}

export async function installAndUse(directory: string, source: string): Promise<void> {
  const config = { listen: `127.0.0.1:${await freePort()}`, sshListen: `127.0.0.1:${await freePort()}` };
  const home = await makeHome({ config });
  await writeFile(join(home.root, MARKER), "1\n");
  // The host's Node and npm, where it has them, come ahead of the clone's.
  const PATH = `/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:${join(CLONE, ".runtime/bin")}`;
  const env = { ...environmentFor(home), PATH };
  const prefix = join(directory, "installed");
  const flags = ["--prefix", prefix, "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier"];
  await mkdir(prefix);
  expect(await outcome("npm", ["install", ...flags, source], env)).toMatchObject({ code: 0 });
  expect((await readdir(join(prefix, "node_modules"))).filter((name) => !name.startsWith("."))).toEqual(["berth"]);

  const command = join(prefix, "node_modules/.bin/berth");
  const berth = (...args: string[]) => outcome(command, args, env);
  onTestFinished(async () => expect(await berth("uninstall", "--yes")).toMatchObject({ code: 0 }));
  expect(await berth("version")).toMatchObject({ code: 0 });
  expect(existsSync(join(prefix, "node_modules/berth/node_modules"))).toBe(false);

  expect(await berth("quickstart")).toMatchObject({ code: 0, stdout: expect.stringContaining("Hello from first") });
  expect(await berth("exec", "first", "--", "sh", "-c", "echo hi; exit 3")).toMatchObject({ code: 3, stdout: "hi\n" });
  expect(await berth("eval", "--ts", "6 * 7")).toMatchObject({ code: 0, stdout: "42\n" });
  expect((await fetch(`http://${config.listen}/console/`)).status).toBe(200);
  expect(await berth("upgrade")).toMatchObject({ code: 0 });

  // A client: no root, none of the server's dependencies, and told that it is on a Mac.
  const key = (await berth("key", "create", "laptop", "--json")).stdout;
  const client = join(directory, "client");
  await run(
    "sh",
    [
      "-c",
      'mkdir "$1" && cp -r bin dist package.json "$1" && cp "$2" "$1/node" && chmod 755 "$1/.."',
      "sh",
      client,
      process.execPath,
    ],
    {
      cwd: join(prefix, "node_modules/berth"),
    },
  );
  const asMac = 'data:text/javascript,Object.defineProperty(process,"platform",{value:"darwin"})';
  const onLaptop = (...args: string[]) =>
    outcome(
      "setpriv",
      [
        "--reuid=54321",
        "--regid=54321",
        "--clear-groups",
        join(client, "node"),
        "--import",
        asMac,
        join(client, "bin/berth.js"),
        ...args,
      ],
      {
        PATH,
        HOME: client,
        BERTH_URL: `http://${config.listen}`,
        BERTH_API_KEY: JSON.parse(key).key,
      },
    );
  expect(await onLaptop("exec", "first", "--", "hostname")).toMatchObject({ code: 0, stdout: "first\n" });
  expect(await onLaptop("quickstart")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("berth login ssh://"),
  });
}
