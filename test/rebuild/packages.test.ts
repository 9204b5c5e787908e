import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { test } from "../clients/fixtures.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { deriveImage } from "./images.ts";

/** A wheel in /srv/wheels, and in /srv/npm what a registry would serve. */
const PUBLISH = `
mkdir -p /srv/wheels /srv/npm /tmp/w/tiny_lib-1.2.dist-info /tmp/n/package && cd /tmp/w
printf 'Metadata-Version: 2.1\\nName: tiny-lib\\nVersion: 1.2\\n' >tiny_lib-1.2.dist-info/METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >tiny_lib-1.2.dist-info/WHEEL
touch tiny_lib.py tiny_lib-1.2.dist-info/RECORD && python3 -m zipfile -c /srv/wheels/tiny_lib-1.2-py3-none-any.whl *
echo '{"name":"tiny","version":"2.1.0"}' >/tmp/n/package/package.json && tar -C /tmp/n -czf /srv/npm/tiny.tgz package
echo '{"name":"tiny","dist-tags":{"latest":"2.1.0"},"versions":{"2.1.0":{"name":"tiny","version":"2.1.0","dist":{"tarball":"http://127.0.0.1:4873/tiny.tgz"}}}}' >/srv/npm/tiny`;
const env = { PIP_NO_INDEX: "1", PIP_FIND_LINKS: "/srv/wheels", NPM_CONFIG_REGISTRY: "http://127.0.0.1:4873" };

const installs = async (machine: Machine) =>
  (await machine.commands.list().toArray())
    .filter(({ why }) => why?.startsWith("apply"))
    .map(({ argv }) => argv!.slice(3));

test("a boot installs what the manifest lists and is missing, and otherwise starts nothing", async ({
  server,
  berth,
}) => {
  await deriveImage(server, "old");
  const machine = await berth.machines.create({ image: "old", env });
  expect(await machine.waitForPackages()).toEqual({ state: "none", commandId: null, problems: [] });
  await sh(machine, PUBLISH);
  await machine.services.add("npm", "/.berth/busybox httpd -f -p 4873 -h /srv/npm", { port: 4873 });
  await machine.services.add("app", "greeter && exec sleep 600", { wait: 0 });
  await machine.files.write(
    "berth.packages",
    "\ufeff# tools\r\ngit\r\n\r\n greeter=1.0 \r\npip: Tiny_Lib >= 1 # why\r\nnpm:tiny@^2\r\n",
  );

  await machine.restart();
  expect(await machine.waitForPackages()).toMatchObject({ state: "satisfied", problems: [] });
  expect(await installs(machine)).toEqual([["apt:greeter=1.0", "pip:tiny-lib>=1", "npm:tiny@^2"]]);
  await sh(machine, "greeter; python3 -c 'import tiny_lib'; test -d /usr/local/lib/node_modules/tiny");
  await expect.poll(async () => (await machine.services.list().toArray())[0]?.state, PATIENCE).toBe("ready");

  const [fork] = await machine.fork();
  expect(await fork!.waitForPackages()).toEqual({ state: "satisfied", commandId: null, problems: [] });
  expect(await installs(fork!)).toEqual([]);

  await sh(fork!, "dpkg --remove greeter");
  await fork!.restart();
  expect(await fork!.waitForPackages()).toMatchObject({ state: "satisfied" });
  expect(await installs(fork!)).toEqual([["apt:greeter=1.0"]]);
});

test("a line that fails is named with the way out, and costs neither the boot nor the other lines", async ({
  server,
  berth,
  cli,
}) => {
  await deriveImage(server, "old");
  const machine = await berth.machines.create({ name: "dev", image: "old" });
  await sh(machine, "touch hold; printf 'slow\\nno-such-thing\\n\\n$(touch /owned)\\n' >berth.packages");
  await machine.restart();
  // The machine takes commands meanwhile, and the install outlasts the server.
  await sh(machine, "until [ -e /usr/bin/slow ]; do sleep 0.1; done");
  expect((await machine.refresh()).packages.state).toBe("installing");
  await server.crash();
  await sh(machine, "rm hold");

  const waited = await cli.run("packages", "dev", "--wait");
  expect(waited).toMatchObject({ code: 1, stdout: "failed\n" });
  expect(waited.stderr).toContain("/root/berth.packages:2: cannot install apt:no-such-thing: Unable to locate package");
  expect((await machine.refresh()).packages.problems.map(({ line }) => line)).toEqual([2, 4]);
  expect(await sh(machine, "test ! -e /owned; dpkg-query -Wf '${Status}' slow")).toBe("install ok installed");

  await sh(machine, "echo 'deb http://mirror.test/debian x main' >/etc/apt/sources.list; echo greeter >berth.packages");
  const { problems } = await machine.applyPackages();
  expect(problems).toEqual([
    { line: 1, message: expect.stringContaining("greeter"), hint: expect.stringContaining("berth net allow dev @apt") },
  ]);
});
