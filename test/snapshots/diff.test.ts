import { mkdir, mkdtemp, readdir, readFile, readlink, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Berth, type Machine } from "@berth/sdk";
import { expect, onTestFinished } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { trueState } from "../harness/host.ts";
import { PATIENCE, sh, test } from "../harness/index.ts";

const MARKS = { added: "A", changed: "C", deleted: "D" };

async function listed(machine: Machine, options: Parameters<Machine["diff"]>[0] = {}): Promise<string[]> {
  return (await machine.diff(options).toArray()).map(({ change, path }) => `${MARKS[change]} ${path}`);
}

test("a machine that has only booted does not differ from its image", async ({ machine }) => {
  await sh(machine, "systemctl is-system-running --wait || true");
  expect(await listed(machine)).toEqual([]);
  expect(await listed(machine, { path: "/etc/hostname" })).toEqual(["C /etc/hostname"]);
  expect(await listed(machine, { all: true })).toContain("C /etc/machine-id");
  await sh(machine, "echo '10.0.0.1 db' >> /etc/hosts");
  expect(await listed(machine)).toEqual(["C /etc/hosts"]);
});

test("a diff shows the trees as the guest sees them", async ({ machine }) => {
  await sh(
    machine,
    String.raw`cd /etc
    rm issue; touch issue.net; chmod 600 debian_version
    rm -r sudoers.d; mkdir sudoers.d; echo new > sudoers.d/mine
    rm shells; mkdir shells
    python3 -c 'import os; os.rename("/etc/skel", "/srv/moved")'; rm /srv/moved/.profile
    touch $'/srv/a\nb' $'/srv/\xff'; mkfifo /srv/pipe`,
  );
  expect(await listed(machine)).toEqual([
    "C /etc/debian_version",
    "D /etc/issue",
    "D /etc/shells",
    "A /etc/shells",
    "D /etc/skel",
    "D /etc/skel/.bash_logout",
    "D /etc/skel/.bashrc",
    "D /etc/skel/.profile",
    "D /etc/sudoers.d/README",
    "A /etc/sudoers.d/mine",
    "D /etc/sudoers.d/user",
    "A /srv/a\nb",
    "A /srv/moved",
    "A /srv/moved/.bash_logout",
    "A /srv/moved/.bashrc",
    "A /srv/pipe",
    "A /srv/\ufffd",
  ]);
  expect((await machine.diff({ path: "/srv", patch: true }).toArray()).at(-1)).toMatchObject({
    pathBase64: Buffer.from("/srv/\xff", "latin1").toString("base64"),
  });
  await machine.snapshot({ name: "one" });
  expect(await listed(machine)).toEqual([]);
  await sh(machine, "touch /srv/moved/.bashrc; touch /bin/tool");
  expect(await listed(machine)).toEqual(["A /usr/bin/tool"]);
  expect(await listed(machine, { path: "/bin/tool" })).toEqual(["A /usr/bin/tool"]);
});

test("branches are compared, and no write hides behind its times, a hard link or a long path", async ({ machine }) => {
  const deep = "import os\nfor _ in range(30): os.makedirs('d' * 200, exist_ok=True); os.chdir('d' * 200)";
  await sh(machine, `mkdir -p a/b c x y; echo 1 > a/b/f; ln a/b/f c/g; echo x > x/f; echo y > y/f; truncate -s 1T big`);
  await sh(machine, `cd /srv; python3 -c "${deep}"`);
  const base = await machine.snapshot();
  await sh(machine, "touch -r c/g /dev/shm/t; echo 2 1<> c/g; touch -r /dev/shm/t c/g; touch big");
  const left = await machine.snapshot();
  await machine.rollback(base);
  await sh(machine, `mv x t; mv y x; mv t y; cd /srv; python3 -c "${deep}\nopen('f', 'w')"`);
  const changes = await listed(machine, { from: left, to: await machine.snapshot() });
  const far = `A /srv${`/${"d".repeat(200)}`.repeat(30)}/f`;
  expect(changes).toEqual(["C /root/a/b/f", "C /root/c/g", "C /root/x/f", "C /root/y/f", far]);
});

test("Docker's volumes are listed, and the rest of its data is one line unless asked for", async ({ machine }) => {
  await machine.snapshot();
  await sh(machine, "cd /var/lib/docker; mkdir -p volumes/v overlay2/l; touch volumes/v/f overlay2/l/{1,2}");
  const volumes = ["", "/v", "/v/f"].map((path) => `A /var/lib/docker/volumes${path}`);
  expect(await listed(machine)).toEqual([...volumes, "C /var/lib/docker"]);
  expect(await listed(machine, { path: "/var/lib/docker" })).toContain("A /var/lib/docker/overlay2/l/2");
});

test("git apply and patch both take the patches", async ({ machine }) => {
  const before =
    "mkdir w; cd w; seq 100 > edited; echo x > gone; echo y > tool; : > empty; ln -s a link; printf z > 'a b'";
  await sh(machine, before);
  await machine.snapshot();
  await sh(
    machine,
    String.raw`cd w; sed -i s/50/fifty/ edited; rm gone empty; chmod +x tool; ln -sf b link; printf é > 'a b'; : > blank
    echo n > $'new\n"line'; printf '\0' > binary; seq 400000 > huge`,
  );
  const patch = (await machine.diff({ path: "w", patch: true }).toArray()).map((change) => change.patch).join("");
  expect(patch).toContain("No patch for /root/w/binary: it is binary");
  expect(patch).toContain("No patch for /root/w/huge: it is larger than 1 MiB");
  expect(patch).not.toContain("\n 10\n");
  for (const [program, ...args] of [
    ["git", "apply"],
    ["patch", "-p1", "-f"],
  ] as const) {
    const directory = await mkdtemp("/var/tmp/berth-patch-");
    onTestFinished(() => rm(directory, { recursive: true }));
    await mkdir(join(directory, "root"));
    await run("sh", ["-c", before], { cwd: join(directory, "root") });
    await run(program, args, { cwd: directory, input: patch });
    const at = (name: string): string => join(directory, "root/w", name);
    expect((await readdir(at(""))).sort()).toEqual(["a b", "blank", "edited", "link", 'new\n"line', "tool"]);
    expect(await readFile(at("edited"), "utf8")).toBe(`${await sh(machine, "cat w/edited")}\n`);
    expect([await readFile(at("a b"), "utf8"), await readlink(at("link"))]).toEqual(["é", "b"]);
    expect((await stat(at("tool"))).mode & 0o100).toBe(0o100);
  }
});

test("a diff wakes nothing and leaves no snapshot, even if its client leaves", async ({ machine, server }) => {
  await sh(machine, "for i in $(seq 60); do seq 100000 > f$i; done");
  for (const [verb, state] of [
    ["sleep", "asleep"],
    ["archive", "archived"],
  ] as const) {
    await machine[verb]();
    expect(await listed(machine)).toHaveLength(60);
    expect(await trueState(server, machine.id)).toBe(state);
  }
  const stored = () => readdir(join(server.home.pool, "snapshots"));
  const changes = machine.diff({ patch: true });
  await changes.next();
  expect(await stored()).toHaveLength(1);
  expect(await server.berth.snapshots.list().toArray()).toEqual([]);
  await changes.return(undefined);
  await expect.poll(stored, PATIENCE).toEqual([]);
});

test("a file is read out of a snapshot, with links kept inside it", async ({ machine, berth, server }) => {
  const outside = join(server.home.root, "outside");
  await writeFile(outside, "the host's");
  await sh(
    machine,
    `echo inside > f; ln -s ../../../../../../root/f up; ln -s ${outside} out; ln -s loop loop; mkfifo pipe
    rm /etc/issue; echo d > /var/lib/docker/d`,
  );
  const snapshot = await machine.snapshot({ name: "kept" });
  await machine.delete();
  const read = (path: string) => berth.snapshots.readText(snapshot, path);
  expect([await read("up"), await read("/var/lib/docker/d")]).toEqual(["inside\n", "d\n"]);
  expect(await read("/etc/os-release")).toContain("Debian");
  for (const path of ["out", "/etc/issue", "f/x"])
    await expect(read(path)).rejects.toMatchObject({ code: "file_not_found" });
  for (const path of ["loop", "pipe", "/etc"])
    await expect(read(path)).rejects.toMatchObject({ code: "invalid_argument" });
  expect((await berth.snapshots.get(snapshot)).lastUsedAt > snapshot.lastUsedAt).toBe(true);

  await berth.projects.create({ name: "other" });
  const stranger = new Berth({ url: server.url, apiKey: server.adminKey, project: "other" });
  await expect(stranger.snapshots.readText(snapshot, "f")).rejects.toMatchObject({ code: "not_found" });
});
