import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { BerthError } from "../../contract/errors.ts";
import { openBucket } from "./bucket.ts";
import { rememberOutages } from "./outage.ts";

test("a store that accepts connections and then says nothing is given up", async () => {
  const store = createServer((socket) => socket.on("error", () => undefined).resume()).listen(0, "127.0.0.1");
  onTestFinished(() => void store.close());
  await once(store, "listening");
  const endpoint = `http://127.0.0.1:${(store.address() as AddressInfo).port}`;
  const settings = { endpoint, region: "us-east-1", accessKeyId: "id", secretAccessKey: "key" };
  using bucket = openBucket(settings, "s3://berth/home", 200);
  const failures = [bucket.get("a"), bucket.put("a", Buffer.from("a"))].map((call) => call.catch((error) => error));
  const silence = { code: "unavailable", message: "the object store at s3://berth/home does not answer: timed out" };
  expect(await Promise.all(failures)).toMatchObject([silence, silence]);
});

test("only a slow failure to reach the store stands as the answer, and only for a while", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const attempt = rememberOutages();
  const succeed = () => attempt(async () => "fetched");
  async function fail(code: "unavailable" | "invalid_archive", afterMs: number) {
    const failing = attempt(async () => {
      vi.advanceTimersByTime(afterMs);
      throw new BerthError(code, "no", { hint: "" });
    });
    await expect(failing).rejects.toMatchObject({ code });
  }

  await fail("unavailable", 2000);
  await fail("invalid_archive", 20_000);
  expect(await succeed()).toBe("fetched");
  await fail("unavailable", 20_000);
  vi.advanceTimersByTime(19_000);
  await expect(succeed()).rejects.toMatchObject({ code: "unavailable" });
  vi.advanceTimersByTime(1000);
  expect(await succeed()).toBe("fetched");
});
