import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startServer, type TestServer } from "../harness/index.ts";
import { BOTH_CLIENTS, pytest } from "./pytest.ts";

let server: TestServer;
/** A request here kills the server with -9, and is answered once it is back. */
const crasher = createServer((_, response) => void server.crash().then(() => response.end()));

beforeAll(async () => {
  server = await startServer();
  await once(crasher.listen(0, "127.0.0.1"), "listening");
});
afterAll(async () => {
  crasher.close();
  await server[Symbol.asyncDispose]();
});

pytest("twinned", BOTH_CLIENTS, () => ({
  BERTH_URL: server.url,
  BERTH_API_KEY: server.adminKey,
  TEST_HOME: server.home.root,
  TEST_CRASH_URL: `http://127.0.0.1:${(crasher.address() as AddressInfo).port}`,
}));

test("the server logged no error meanwhile", () => {
  expect(server.log().match(/^.*"level":"(error|fatal)".*$/gm) ?? []).toEqual([]);
});
