import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { expect, test } from "vitest";
import { BASE_IMAGE, openImages } from "../../src/host/images/store.ts";
import { createPresets } from "../../src/host/network/presets.ts";
import { makeHome } from "../harness/homes.ts";
import { scratchDirectory } from "../setup/scratch-pool.ts";

test("on a host with no npm and no Python, the presets still follow its settings", async () => {
  await using home = await makeHome();
  const images = openImages(home.pool);
  const bin = await scratchDirectory();
  await symlink("/usr/sbin/chroot", join(bin, "chroot"));
  const presets = createPresets({
    env: {
      PATH: bin,
      HOME: bin,
      npm_config_registry: "https://npm.example.test/",
      PIP_INDEX_URL: "https://pip.example.test/simple",
    },
    log: pino({ level: "silent" }),
    baseImage: images.rootOf((await images.find(BASE_IMAGE))!.digest),
  });
  expect((await presets.expand("@npm")).rules).toEqual(["npm.example.test"]);
  expect((await presets.expand("@pip")).rules).toEqual(["pip.example.test"]);
});
