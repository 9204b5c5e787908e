import { readdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command, Machine } from "@berth/sdk";
import { expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { test } from "../clients/fixtures.ts";
import { PATIENCE, sh, type TestServer } from "../harness/index.ts";
import { deriveImage } from "./images.ts";

async function twoImages(server: TestServer): Promise<void> {
  const shared =
    "mkdir -p root/app/src; echo $V >etc/edition; for f in gone edited app/src/a; do echo $V >root/$f; done";
  await deriveImage(server, "old", `V=old; ${shared}; echo x >root/one; ln root/one root/two; echo x >root/only-old`);
  await deriveImage(
    server,
    "new",
    `V=new; ${shared}; echo x >root/only-new
    echo 'rival:x:1001:1001::/:/bin/sh' >>etc/passwd; echo 'rival:x:1001:' >>etc/group; mkdir usr/real; ln -s usr/real linked`,
  );
}

const disks = (server: TestServer) => readdir(join(server.home.pool, "disks"));

const isInstalling = async (machine: Machine) =>
  (await machine.commands.list({ state: "running" }).toArray()).some(({ why }) => why === "rebuild");

/** All that a guest can see of the kept trees, with owners by name. */
const inventory = (machine: Machine) =>
  sh(
    machine,
    `find /root /home /srv/site /var/lib/docker/mine ! -name only-new -printf '%p %y %m %u:%g %n %l %T@\\n' | sort
    find /root /home /srv/site -type f ! -name only-new -size -1000 | sort | xargs md5sum
    python3 -c 'import os; print(os.getxattr("/root/edited", "user.note"), os.getxattr("/home/ada/tool", "security.capability"))'`,
  );

test("a rebuild keeps the machine and its work, lists the rest, and can be undone", async ({ server, berth, cli }) => {
  await twoImages(server);
  const machine = await berth.machines.create({ name: "dev", image: "old", allow: ["api.example.test"] });
  await berth.secrets.set("TOKEN", { value: "hidden", hosts: ["api.example.test"] });
  await machine.secrets.grant("TOKEN");
  await sh(
    machine,
    `apt-get update; apt-get install -y greeter; echo mine >/etc/greeter.conf
    useradd -m -G sudo ada; useradd -r web
    rm gone only-old; echo mine >>edited; mv app moved; mkfifo fifo; touch $'odd\\xff'; head -c 40M /dev/urandom >big
    mkdir -p /srv/site /srv/other /opt/tool/bin /var/lib/docker/mine; echo page >/srv/site/index.html; touch /opt/tool/bin/x
    ln /srv/site/index.html hard; ln -s ${server.home.root} host; ln -s / /home/up; rm /usr/bin/jq
    install -o ada -g ada /bin/true /home/ada/tool; chmod 4750 /home/ada/tool
    python3 -c 'import os; os.setxattr("edited", "user.note", b"hi"); os.setxattr("/home/ada/tool", "security.capability", bytes([1,0,0,2,0,32]) + bytes(14))'`,
  );
  await machine.exec("touch /opt/tool/bin/y", { key: "tool" });
  await machine.exec("echo ran >>log", { key: "clone" });
  await machine.services.add("web", "greeter && exec /.berth/busybox httpd -f -p 8080 -h /srv/site", {
    port: 8080,
    user: "web",
  });
  const identity = async () => [
    await sh(machine, "hostname; cat /etc/machine-id; echo $TOKEN"),
    (await machine.network.show()).allow,
    await berth.sshKeys.gateway(),
  ];
  const [files, who, used] = [await inventory(machine), await identity(), (await machine.stats()).disk];
  const pid = await sh(machine, "pgrep -f '[h]ttpd -f'");

  const flags = ["dev", "--image", "new", "--keep", "/srv/site", "--keep-key", "clone"];
  expect(await cli.ok("rebuild", ...flags, "--dry-run")).toContain("To install again: greeter\n");
  expect(await sh(machine, "cat /etc/edition; pgrep -f '[h]ttpd -f'")).toBe(`old\n${pid}`);

  const report = await cli.json("rebuild", ...flags);
  expect(report).toMatchObject({
    machine: { id: machine.id, image: "new", state: "running" },
    kept: ["/home", "/root", "/srv/site", "/var/lib/containerd", "/var/lib/docker", "/var/log/berth"],
    packages: { reinstalled: ["greeter"], skipped: [] },
    forgottenKeys: ["tool"],
  });
  expect(report.accounts).toContainEqual({ kind: "user", name: "ada", formerId: 1001, id: 1002 });
  expect(report.leftBehind.map(({ change, path }: { change: string; path: string }) => `${change} ${path}`)).toEqual([
    "changed /etc/greeter.conf",
    "changed /etc/subgid",
    "changed /etc/subuid",
    "added /opt/tool",
    "added /srv/other",
    "deleted /usr/bin/jq",
  ]);
  expect(await inventory(machine)).toBe(files);
  expect(await identity()).toEqual(who);
  expect(await sh(machine, "cat /etc/edition only-new; id -nG ada; apt-mark showauto words; test ! -e /opt/tool")).toBe(
    "new\nx\nada sudo\nwords",
  );
  expect(await sh(machine, "curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:8080")).toBe("page");
  expect((await machine.stats()).disk - used).toBeLessThan(30 * MiB);
  expect((await machine.exec("touch /opt/tool/bin/y", { key: "tool" })).exitCode).toBe(1);
  await machine.exec("echo ran >>log", { key: "clone" });
  expect(await sh(machine, "cat log")).toBe("ran");
  expect(await machine.lastRebuild()).toEqual({ ...report, machine: undefined });

  expect((await machine.rollback(report.undo)).machine.image).toBe("old");
  expect(await sh(machine, "cat /etc/edition /etc/greeter.conf; id -u ada")).toBe("old\nmine\n1001");
  expect((await machine.exec("touch /opt/tool/bin/y", { key: "tool" })).exitCode).toBe(0);
  await berth.secrets.delete("TOKEN");
});

/** A machine whose rebuild stays in its install. */
async function slowToRebuild(server: TestServer) {
  await twoImages(server);
  const machine = await server.berth.machines.create({ name: "dev", image: "old" });
  await machine.exec("apt-get update && apt-get install -y slow && touch hold && mkdir -p /linked/x", { key: "setup" });
  const before = await disks(server);
  async function expectUnchanged(): Promise<void> {
    expect(await sh(machine, "cat /etc/edition; slow; ls -d /linked/x")).toBe("old\nslow\n/linked/x");
    expect(await machine.refresh()).toMatchObject({ image: "old", state: "running" });
    await expect(machine.exec("true", { key: "setup" })).rejects.toMatchObject({ code: "key_conflict" });
    expect(await disks(server)).toEqual(before);
  }
  return { machine, before, expectUnchanged };
}

test("a rebuild that is refused, fails or is cut off leaves the machine as it was", async ({
  server,
  berth: _cleansUp,
}) => {
  const { machine, before, expectUnchanged } = await slowToRebuild(server);

  const bystander = await machine.commands.start("sleep 600");
  for (const [settings, code] of [
    [{ image: "none" }, "not_found"],
    [{ keepKeys: ["none"] }, "not_found"],
    [{ keep: ["/none"] }, "file_not_found"],
    [{ keep: ["/root/../usr"] }, "invalid_argument"],
  ] as [object, string][])
    await expect(machine.rebuild(settings)).rejects.toMatchObject({ code });
  expect((await bystander.refresh()).state).toBe("running");

  await expect(machine.rebuild({ image: "new", keep: ["/linked/x"] })).rejects.toThrow('"/linked" is no directory');
  await deriveImage(server, "bare", ": >opt/repo/Packages");
  await expect(machine.rebuild({ image: "bare" })).rejects.toMatchObject({
    message: expect.stringContaining("is as it was: cannot install apt:slow"),
    hint: expect.stringContaining("--skip-package slow"),
  });
  expect(await machine.snapshots().toArray()).toEqual([]);
  await expectUnchanged();

  const moments = [async () => (await disks(server)).length > before.length, () => isInstalling(machine)];
  for (const moment of moments) {
    const cutOff = Promise.allSettled([server.fetch("/v1/machines/dev/rebuild", { json: { image: "new" } })]);
    await expect.poll(moment, { ...PATIENCE, interval: 5 }).toBe(true);
    await server.crash();
    await cutOff;
    await expectUnchanged();
  }

  const [doomed] = await machine.fork();
  const abandoned = expect(doomed!.rebuild({ image: "new" })).rejects.toMatchObject({ code: "not_found" });
  await expect.poll(() => isInstalling(doomed!), PATIENCE).toBe(true);
  await doomed!.delete();
  await abandoned;
  expect(await disks(server)).toEqual(before);

  await machine.archive();
  const { packages } = await machine.rebuild({ image: "bare", skipPackages: ["slow"] });
  expect(packages).toEqual({ reinstalled: [], skipped: ["slow"], commandId: null });
  expect(machine).toMatchObject({ image: "bare", state: "archived" });
  expect(await sh(machine, "cat edited")).toBe("old");
});

test("so does one whose install is killed, whose server is shut down, or whose new disk does not start", async ({
  server,
}) => {
  const { machine, before, expectUnchanged } = await slowToRebuild(server);
  /** Its first answer, with no retry. `meanwhile` runs while the install is held, and is given that command. */
  async function disturbed(meanwhile: (install: Command) => Promise<unknown>) {
    const answer = server.fetch("/v1/machines/dev/rebuild", { json: { image: "new" } }).then((each) => each.json());
    await expect.poll(() => isInstalling(machine), PATIENCE).toBe(true);
    const [install] = await machine.commands.list({ state: "running" }).toArray();
    return (await Promise.all([answer, meanwhile(install!)]))[0];
  }
  const killed = await disturbed(async (install) => {
    const waiting = sh(machine, "cat /etc/edition");
    await install.kill();
    expect(await waiting).toBe("old");
  });
  expect(killed).toMatchObject({ detail: expect.stringContaining("is as it was") });
  await expectUnchanged();

  // As `berth down` does. It would never return if it waited for the install.
  expect(await disturbed(() => server.stop("SIGUSR2"))).toMatchObject({ code: "unavailable" });
  await server.start();
  await expectUnchanged();

  // The trial has the disk mounted and goes well, but nothing can mount it again.
  const unstartable = await disturbed(async () => {
    const disk = join(server.home.pool, "disks", (await disks(server)).find((each) => !before.includes(each))!);
    await rename(join(disk, "work"), join(disk, "moved"));
    await writeFile(join(disk, "work"), "");
    await writeFile(join(disk, "upper/root/hold"), "go");
  });
  expect(unstartable).toMatchObject({ detail: expect.stringContaining('is as it was: machine "dev" did not start') });
  await expect(machine.lastRebuild()).rejects.toMatchObject({ code: "not_found" });
  await expectUnchanged();
});
