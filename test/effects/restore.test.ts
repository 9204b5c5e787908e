import { join } from "node:path";
import { expect, test } from "vitest";
import { down } from "../../src/cli/operator/down.ts";
import { updateConfig } from "../../src/server/config.ts";
import { cli, homeIn, scratch, serve, setUpSmallHome, succeed } from "../operations/small-home.ts";
import { createCounting, run } from "./counting.ts";

const { shop, upstreams, bodies } = await createCounting();
/** The small image has no curl. */
const post = (path: string, body: string) =>
  `wget -SqO /dev/null --post-data ${body} http://${shop}${path} 2>&1 | grep -m1 -o 'HTTP/1.1 [0-9]*' | cut -c10-`;

test("nothing that was sent after a back-up is sent again from its restore, until a person says so", async () => {
  const directory = await scratch();
  const [home, second, backup] = [homeIn(directory, "home"), homeIn(directory, "second"), join(directory, "backup")];
  await setUpSmallHome(home);
  await updateConfig(home, { allowPrivate: [`${upstreams.address}/32`] });
  const berth = await serve(home);
  const writeRules = [
    { rule: shop, wait: 0 },
    { rule: `${shop}/asked`, writes: "ask" as const },
  ];
  const dev = await berth.machines.create({ name: "dev", allow: [shop], writes: "once", writeRules });
  const [before, asked, after] = [post("/mail", "before"), post("/asked", "asked"), post("/mail", "after")];
  expect(await run(dev, before, asked)).toEqual(["200", "423"]);
  const [fork] = await dev.fork({ speculative: true });
  expect(await run(fork!, post("/mail", "kept"))).toEqual(["423"]);
  await succeed(home, "backup", backup);

  await berth.effects.approve((await dev.effects({ pending: true, own: true }).toArray())[0]!);
  await fork!.keep();
  await run(dev, after);
  await down(home);
  await succeed(second, "restore", backup, "--vault-key", home.vaultKey);
  const again = await serve(second);
  const restored = again.machines.ref("dev");
  expect((await restored.effects().toArray()).map(({ state }) => state)).toEqual(["sent", "unknown", "unknown"]);
  expect(await run(restored, before, asked, after)).toEqual(["200", "423", "423"]);
  expect((await cli(second, "keep", fork!.name)).stderr).toContain("restored from a back-up");
  expect(bodies()).toEqual(["before", "asked", "kept", "after"]);

  await succeed(second, "effects", "--acknowledge-restore");
  expect(await run(restored, asked, after, post("/mail", "new"))).toEqual(["423", "423", "200"]);
  await again.effects.approve((await again.effects.list({ pending: true }).toArray())[0]!);
  await succeed(second, "keep", fork!.name);
  expect(bodies().slice(4)).toEqual(["new", "kept"]);
});
