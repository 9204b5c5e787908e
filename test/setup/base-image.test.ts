import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { digestTree } from "../../src/host/images/digest.ts";
import { BASE_IMAGE, openImages } from "../../src/host/images/store.ts";
import { sh, test } from "../harness/index.ts";

test("a machine boots cleanly, with nothing running that it does not need", async ({ machine }) => {
  expect(await sh(machine, "systemctl is-system-running --wait")).toBe("running");
  const active = await sh(
    machine,
    "systemctl list-units --type=service,timer --state=running,waiting --plain --no-legend",
  );
  expect(active).toContain("systemd-journald.service");
  expect(active).not.toMatch(/docker|containerd|logind|getty|\.timer/);
  expect(await sh(machine, "findmnt --noheadings --output TARGET --target /tmp")).toBe("/");
});

test("the promised tools run, for the ordinary user too", async ({ machine }) => {
  const script = `for tool in git gh rg nano vim htop curl rsync make g++ jq sqlite3 npm pip python; do "$tool" --version; done >/dev/null
    (tmux -V; docker compose version; docker buildx version) >/dev/null
    node -p 'parseInt(process.versions.node) >= 22'; sudo -n id -u; id -Gn; locale charmap`;
  expect(await sh(machine, script, { user: "user" })).toBe("true\n0\nuser sudo docker\nUTF-8");
});

test("pip installs without a virtual environment, even over one of Debian's packages", async ({ machine }) => {
  const script = `mkdir -p /tmp/wheel/packaging-999.dist-info && cd /tmp/wheel
    echo 'version = 999' > packaging.py
    printf 'Metadata-Version: 2.1\\nName: packaging\\nVersion: 999\\n' > packaging-999.dist-info/METADATA
    printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > packaging-999.dist-info/WHEEL
    touch packaging-999.dist-info/RECORD
    python -m zipfile --create ../packaging-999-py3-none-any.whl * && cd /
    pip install --quiet --no-index /tmp/packaging-999-py3-none-any.whl
    python -c 'import packaging; print(packaging.version)'`;
  expect(await sh(machine, script)).toBe("999");
});

test("the image matches its digest, and holds no identity and no setting of its build", async ({ server }) => {
  const images = openImages(server.home.pool);
  const { digest = "" } = (await images.find(BASE_IMAGE)) ?? {};
  const at = (path: string) => join(images.rootOf(digest), path);
  expect((await digestTree(at("."))).digest).toBe(digest);

  const texts = await Promise.all(
    ["machine-id", "resolv.conf", "hostname"].map((name) => readFile(at(`etc/${name}`), "utf8")),
  );
  expect(texts).toEqual(["", "", "berth\n"]);
  const names = await Promise.all(
    ["ssh", "apt/apt.conf.d", "dpkg/dpkg.cfg.d"].map((name) => readdir(at(`etc/${name}`))),
  );
  expect(names.flat().filter((name) => /_key|mmdebstrap/.test(name))).toEqual([]);
});
