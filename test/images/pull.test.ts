import { spawn } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { issue } from "../gateway/world/upstreams.ts";
import { PATIENCE } from "../harness/index.ts";
import { freePort } from "../harness/server.ts";
import { createOutside } from "../network/outside.ts";
import { busyboxOf, ociArchive } from "./archives.ts";

const { test, host, names, upstreams, directory } = await createOutside((directory) => ({
  SSL_CERT_FILE: join(directory, "Registry-ca.pem"),
}));
await issue(directory, "Registry", names.domain);
const PASSWORD = "open sesame: 7";
const HTPASSWD = "ci:$2b$04$UJvOO3qnAsB0Tuo0GJsSK.bQVETVZth3UKIjVfzvHg60G0KPvAJfi\n";

/** Debian's docker-registry. All of them serve the same store. */
async function startRegistry(settings: { tls?: object; auth?: object }): Promise<string> {
  const port = await freePort();
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: join(directory, "registry") } },
    http: { addr: `${upstreams.address}:${port}`, tls: settings.tls },
    auth: settings.auth,
  };
  const file = join(directory, `registry-${port}.yml`);
  await writeFile(file, JSON.stringify(config));
  const child = spawn("docker-registry", ["serve", file], {
    env: { PATH: process.env.PATH, OTEL_TRACES_EXPORTER: "none" },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let said = "";
  child.stdout.resume();
  child.stderr.on("data", (text) => (said += text));
  await expect.poll(() => said, PATIENCE).toContain("listening on");
  return `${host("mirror")}:${port}`;
}

test("images are pulled from a private registry and from a plain one", async ({ server, berth }) => {
  const file = (name: string) => join(directory, name);
  await writeFile(file("htpasswd"), HTPASSWD);
  const [plain, secure] = await Promise.all([
    startRegistry({}),
    startRegistry({
      tls: { certificate: file("Registry-cert.pem"), key: file("Registry-key.pem") },
      auth: { htpasswd: { realm: "test", path: file("htpasswd") } },
    }),
  ]);
  const layers = [await busyboxOf(server), [{ name: "version", data: "one" }]];
  await writeFile(file("shop.tar"), ociArchive({ layers, config: { Env: ["SHOP=open"] } }));
  const push = (tag: string, ...flags: string[]) =>
    run(
      "skopeo",
      [
        "copy",
        "--dest-tls-verify=false",
        ...flags,
        `oci-archive:${file("shop.tar")}`,
        `docker://${plain}/team/shop:${tag}`,
      ],
      {
        env: { PATH: process.env.PATH },
      },
    );
  await push("1", `--digestfile=${file("digest")}`);
  await writeFile(file("shop.tar"), ociArchive({ layers: layers.slice(0, 1) }));
  await push("docker", "--format=v2s2");

  const reference = `${secure}/team/shop:1`;
  const login = { username: "ci", password: PASSWORD };
  const refused = (code: string, hint: string) => ({ code, hint: expect.stringContaining(hint) });
  await expect(berth.images.pull(reference)).rejects.toMatchObject(refused("permission_denied", "--username"));
  await expect(berth.images.pull(`${reference}0`, { login })).rejects.toMatchObject(refused("not_found", "tag"));
  await expect(berth.images.pull(`${plain}/team/shop:1`)).rejects.toMatchObject(refused("unavailable", "--insecure"));
  for (const odd of [`https://${reference}`, "--help", `dir:${directory}`])
    await expect(berth.images.pull(odd)).rejects.toMatchObject({ code: "invalid_argument", field: "reference" });

  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey, PASSWORD });
  const pulled = await cli.script(`echo "$PASSWORD" | berth image pull ${reference} --username ci`);
  expect(pulled).toMatchObject({ code: 0, stdout: `${reference}\n`, stderr: expect.stringContaining("unpacking") });
  const machine = await berth.machines.create({ image: reference });
  expect((await machine.exec("cat /version; echo $SHOP")).stdout).toBe("oneopen\n");
  expect(server.log()).not.toContain(PASSWORD);

  const pinned = `${plain}/team/shop:any@${await readFile(file("digest"), "utf8")}`;
  const again = await cli.json("image", "pull", pinned, "shop", "--insecure");
  const first = (await berth.images.list().toArray()).find(({ name }) => name === reference);
  expect(again).toMatchObject({ name: "shop", source: pinned, digest: first?.digest });

  // A name moves to what is pulled next, and prune frees only what nothing stands on.
  const other = await berth.images.pull(`${plain}/team/shop:docker`, { name: reference, insecure: true });
  expect(other.digest).not.toBe(again.digest);
  await berth.images.delete("shop");
  expect((await berth.storage.prune({ dryRun: true })).removed).toEqual([]);
  await machine.restart();
  await machine.delete();
  expect((await berth.storage.prune({ dryRun: true })).removed).toMatchObject([{ kind: "image" }]);
});
