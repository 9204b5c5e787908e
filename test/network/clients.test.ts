// Real programs in a real machine, on a host that has a secret, so that everything is intercepted.
import { hash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Berth, Machine } from "@berth/sdk";
import { expect } from "vitest";
import { PATIENCE, sh } from "../harness/index.ts";
import { createOutside, SECRET } from "./outside.ts";

const { test, host, upstreams, directory, lastAuthorization } = await createOutside((directory) => ({
  APT_CONFIG: join(directory, "apt.conf"),
}));
const [api, other, mirror] = [host("api"), host("other"), host("mirror")];

async function intercepted(berth: Berth): Promise<Machine> {
  await berth.secrets.set("TOKEN", { value: SECRET, hosts: [api] });
  return berth.machines.create({ secrets: ["TOKEN"] });
}

/** Makes the upstream a registry that has `box`, with this one layer. */
function publish(layer: Uint8Array): void {
  const digestOf = (bytes: Uint8Array) => `sha256:${hash("sha256", bytes)}`;
  function add(area: string, kind: string, body: Buffer) {
    const type = `application/vnd.oci.image.${kind}`;
    for (const name of [digestOf(body), "latest"]) upstreams.files.set(`/v2/box/${area}/${name}`, { type, body });
    return { mediaType: type, digest: digestOf(body), size: body.length };
  }
  const json = (value: object) => Buffer.from(JSON.stringify(value));
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const rootfs = { type: "layers", diff_ids: [digestOf(layer)] };
  const config = add("blobs", "config.v1+json", json({ architecture, os: "linux", rootfs }));
  const layers = [add("blobs", "layer.v1.tar+gzip", gzipSync(layer, { level: 1 }))];
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  add("manifests", "manifest.v1+json", json({ schemaVersion: 2, mediaType, config, layers }));
}

test("strict clients, other users and systemd units accept the gateway's certificates", async ({ berth }) => {
  const dev = await intercepted(berth);
  const python = `import ssl, urllib.request as u; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT; print(u.urlopen("https://${api}/", context=c).read().decode())`;
  const node = `fetch("https://${api}/").then((r) => r.text()).then(console.log)`;
  const said = await sh(
    dev,
    `openssl s_client -connect ${api}:443 </dev/null 2>/dev/null | openssl x509 > leaf.pem
     openssl x509 -in leaf.pem -noout -issuer
     env -i openssl verify -x509_strict -purpose sslserver -verify_hostname ${api} leaf.pem
     python3 -c '${python}'; node -e '${node}'; env -i curl -sS https://${api}/; echo
     systemd-run -q --wait --pipe node -e '${node}'
     test $(grep -c BEGIN /etc/ssl/certs/ca-certificates.crt) -gt 100`,
  );
  expect(said).toMatch(/Berth gateway.*\nleaf.pem: OK(\nhello){4}$/);
  expect(await sh(dev, `node -e '${node}'`, { user: "user" })).toBe("hello");
  expect(await sh(dev, `sudo node -e '${node}'`, { user: "user" })).toBe("hello");
});

test("server-sent events, HTTP/2 trailers and WebSockets pass", async ({ berth }) => {
  const dev = await intercepted(berth);
  const stream = await dev.commands.start(["curl", "-sN", `https://${api}/held`]);
  expect(String(Buffer.from((await stream.output().next()).value.data))).toBe("data: first\n\n");
  upstreams.release();
  expect((await stream.result()).stdout).toBe("data: first\n\ndata: last\n\n");

  const script = `
    const authorization = process.env.TOKEN;
    const session = require("node:http2").connect("https://${api}");
    const stream = session.request({ ":method": "POST", ":path": "/trailers", te: "trailers", authorization }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "x-sum": "42" })).on("trailers", (fields) => console.log(fields["x-result"]));
    stream.resume().end("data").on("close", () => {
      session.close();
      const socket = new WebSocket("wss://${api}/", { headers: { authorization } });
      socket.onmessage = ({ data }) => { console.log(data); data === "ping" ? socket.close() : socket.send("ping"); };
    });`;
  expect((await dev.exec(["node", "-e", script])).stdout).toMatch(
    /^42 berth_placeholder_\w+\nberth_placeholder_\w+\nping\n$/,
  );
  expect(upstreams.seen.slice(1)).toMatchObject([
    { version: "2.0", headers: { authorization: SECRET } },
    { version: "1.1", headers: { authorization: SECRET } },
  ]);
});

test("Docker pulls with no set-up, and containers are under the same rules", async ({ berth }) => {
  const dev = await intercepted(berth);
  await sh(dev, "mkdir -p box/bin; cp /usr/bin/busybox box/bin; tar -C box -cf box.tar .");
  publish(await dev.files.read("/root/box.tar"));
  await sh(dev, `docker pull -q ${api}/box; docker network create own`);
  expect((await dev.exec(`docker pull ${other}/box`)).stderr).toContain(`berth net allow ${dev.name} ${other}`);

  for (const network of ["bridge", "own"]) {
    const script = `busybox wget -qO- http://${api}/; busybox wget -qO- http://${other}/`;
    const { stdout, stderr } = await dev.exec(
      `docker run --rm --network ${network} ${api}/box busybox sh -c '${script}'`,
    );
    expect(stdout, stderr).toBe("hello");
    expect(stderr).toContain(" 403 ");
  }

  // The machine's curl, without its /etc.
  const borrowed = "-v /usr:/usr:ro -v /lib:/lib:ro $(test -e /lib64 && echo -v /lib64:/lib64:ro)";
  const call = (flags: string) =>
    dev.exec(
      `docker run --rm ${borrowed} ${flags} ${api}/box /usr/bin/curl -sS -H "Authorization: $TOKEN" https://${api}/`,
    );
  expect((await call("")).stderr).toMatch(/certificate|CA/);
  expect(await call("$(cat /etc/berth/docker-trust)")).toMatchObject({ exitCode: 0, stdout: "hello" });
  expect(lastAuthorization()).toBe(SECRET);
});

test("apt follows the host to a mirror that the image was not built from", async ({ berth }) => {
  const sources = join(directory, "sources.list");
  const line = (suite: string) => `deb http://me:hunter2@${mirror}/debian ${suite} main\n`;
  await writeFile(sources, line("stable") + line("stable-updates"));
  await writeFile(
    join(directory, "apt.conf"),
    `Dir::Etc::SourceList "${sources}"; Dir::Etc::SourceParts "/none"; Dir::Cache ""; Dir::State::Lists "${directory}";\n`,
  );
  const dev = await berth.machines.create({ allow: ["@apt"] });
  await dev.exec("apt-get update");
  await expect
    .poll(() => upstreams.seen, PATIENCE)
    .toContainEqual(expect.objectContaining({ host: mirror, url: "/debian/dists/trixie/InRelease" }));
  expect(await dev.network.show()).toMatchObject({ denials: [] });
  expect(await sh(dev, "grep -rl hunter2 /etc || echo absent")).toBe("absent");

  await dev.network.remove("@apt");
  expect(await sh(dev, "apt-get update --print-uris")).not.toContain(mirror);
});
