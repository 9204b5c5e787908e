import { expect, test } from "vitest";
import { freePort, startServer } from "../harness/server.ts";
import { createOutside, curl } from "./outside.ts";

const { host, upstreams } = await createOutside();

test("a machine cannot reach the server itself, even where the operator has opened its address", async () => {
  const port = await freePort();
  await using server = await startServer({
    config: { allowPrivate: [`${upstreams.address}/32`], previewListen: `0.0.0.0:${port}` },
    env: { NO_PROXY: "*", no_proxy: "*" },
  });
  const api = host("api");
  const machine = await server.berth.machines.create({ net: "open" });
  expect(await curl(machine, `http://${api}/`)).toBe("hello 200");
  expect(await curl(machine, `http://${api}:${port}/`)).toMatch(/Berth's own server.* 403$/s);
});
