// Run by each JavaScript runtime, against the packed SDK and the stand-in of runtimes.test.ts.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { Berth, ConnectionError } from "@berth/sdk";

const { STAND_IN_URL: url, STAND_IN_SOCKET: socketPath, CLOSED_URL } = process.env;

for (const berth of [new Berth({ url, apiKey: "key" }), new Berth({ socketPath })]) {
  const { files, commands, exec } = berth.machines.ref("dev");
  assert.equal((await exec("false")).exitCode, 3);

  const command = await commands.start(["cat"]);
  let output = "";
  for await (const chunk of command.output()) output += new TextDecoder().decode(chunk.data);
  assert.equal(output, "before after");

  const work = fs.mkdtempSync("work-");
  const large = new Uint8Array(3_000_000).map((_, at) => at % 251);
  fs.mkdirSync(`${work}/up`);
  fs.writeFileSync(`${work}/up/large`, large, { mode: 0o700 });
  fs.symlinkSync("/absolute", `${work}/up/link`);
  await files.upload(`${work}/up`, "/tree");
  await files.download("/tree", `${work}/down`);
  assert.ok(fs.readFileSync(`${work}/down/large`).equals(large));
  assert.equal(fs.statSync(`${work}/down/large`).mode & 0o777, 0o700);
  assert.equal(fs.readlinkSync(`${work}/down/link`), "/absolute");
  await files.upload(`${work}/up/large`, "/file");
  await files.download("/file", `${work}/file`);
  assert.ok(fs.readFileSync(`${work}/file`).equals(large));

  let megabytes = 0;
  async function* endless() {
    while (++megabytes < 500) yield new Uint8Array(1 << 20);
  }
  await assert.rejects(files.write("/full", endless()), { code: "disk_full", hint: "a hint" });
  assert.ok(megabytes < 64, `an upload ran ${megabytes} MiB ahead of the server`);

  await assert.rejects(async () => {
    for await (const _ of files.stream("/cut"));
  }, ConnectionError);
  await assert.rejects(files.read("/silent", { signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
}

const nobody = new Berth({ url: CLOSED_URL, apiKey: "key", retry: { firstContact: 0 } });
await assert.rejects(nobody.whoAmI(), { code: "connection_failed", connected: false });

// The process must now end by itself, with connections still kept for reuse.
console.log("ok");
