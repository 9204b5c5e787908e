import { mkdir, mkdtempDisposable, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  chooseMirrors,
  chooseUbuntuMirrors,
  hostMirrors,
  sourcesList,
  transportSettings,
  ubuntuSources,
  withoutCredentials,
} from "./mirrors.ts";

const source = (uri: string, suite: string, origin?: string) => ({ uri, suite, origin });

/** What the real apt makes of these files, with nothing fetched. */
async function mirrorsOf(files: (directory: string) => Record<string, string>) {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "berth-apt-"));
  const { path } = scratch;
  for (const name of ["sources", "lists"]) await mkdir(join(path, name));
  const settings = `Dir::Etc::sourcelist "/dev/null"; Dir::Etc::sourceparts "${path}/sources";
    Dir::State::lists "${path}/lists"; Dir::Cache "${path}";`;
  for (const [name, text] of Object.entries({ ...files(path), "apt.conf": settings }))
    await writeFile(join(path, name), text);
  return await hostMirrors({ ...process.env, APT_CONFIG: join(path, "apt.conf") });
}

test("a vendor's repository that is named after Debian's release is not taken for Debian", async () => {
  const mirrors = await mirrorsOf(() => ({
    "sources/a-vendor.list": "deb https://vendor.example.test/debian bookworm main\n",
    "sources/debian.sources": [
      "Types: deb\nURIs: http://mirror.example.test/debian/\nSuites: bookworm bookworm-updates\nComponents: contrib main\n",
      "Types: deb\nURIs: http://safe.example.test/security\nSuites: bookworm-security\nComponents: main\n",
    ].join("\n"),
  }));
  expect(mirrors).toEqual({ main: "http://mirror.example.test/debian", security: "http://safe.example.test/security" });
});

test("a cloud image's mirror list is followed to its first mirror", async () => {
  const mirrors = await mirrorsOf((directory) => ({
    "debian.list": "# nearest first\nhttps://near.example.test/debian/\tpriority:1\nhttps://far.example.test/debian\n",
    "sources/debian.sources": `Types: deb\nURIs: mirror+file://${directory}/debian.list\nSuites: trixie trixie-updates\nComponents: main\n`,
  }));
  expect(mirrors).toEqual({ main: "https://near.example.test/debian", security: undefined });
});

test("a private mirror keeps its password for the build", async () => {
  const uri = "https://builder:secret@mirror.example.test/debian";
  const mirrors = await mirrorsOf(() => ({
    "sources/a.list": `deb ${uri} trixie main\ndeb ${uri} trixie-updates main\n`,
  }));
  expect(mirrors?.main).toBe(uri);
});

test("an Ubuntu host has no Debian mirror", async () => {
  const lines = ["noble", "noble-updates", "noble-security"].map(
    (suite) => `deb http://u.example.test/ubuntu ${suite} main\n`,
  );
  const vendor = "deb https://vendor.example.test/deb stable main\n";
  expect(await mirrorsOf(() => ({ "sources/ubuntu.list": lines.join("") + vendor }))).toBeUndefined();
});

test("Ubuntu's recipe takes the host's mirror of any Ubuntu release, and never Debian's or a vendor's", () => {
  const debian = ["trixie", "trixie-updates"].map((suite) => source("http://d.example.test", suite));
  const vendor = source("http://vendor.example.test", "jammy-updates", "Vendor");
  expect(chooseUbuntuMirrors([...debian, vendor])).toBeUndefined();
  const mirrors = chooseUbuntuMirrors([...debian, vendor, source("http://u.example.test", "jammy-updates")]);
  expect(ubuntuSources(mirrors!, "noble", ["main", "universe"])).toContain(
    "deb http://u.example.test noble-security main universe\n",
  );
});

test("the signed origin decides, where apt knows it", () => {
  const vendor = ["stable", "stable-updates"].map((suite) => source("https://vendor.example.test", suite, "Vendor"));
  const disc = source("cdrom://[Debian 13]", "trixie", "Debian");
  expect(chooseMirrors([...vendor, disc])).toBeUndefined();
  expect(chooseMirrors([...vendor, disc, source("http://m.example.test", "sid", "Debian")])?.main).toBe(
    "http://m.example.test",
  );
});

test("the image's sources have security updates only from a mirror that the host has", () => {
  expect(sourcesList({ main: "http://m.test", security: undefined }, "trixie")).not.toContain("security");
  expect(sourcesList({ main: "http://m.test", security: "http://s.test" }, "trixie")).toContain(
    "deb http://s.test trixie-security main\n",
  );
});

test("no password survives in a URL", async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^[\w%@:.!-]+$/), (secret) => {
      const line = (login: string) => `deb https://${login}mirror.example.test/a@b trixie main`;
      expect(withoutCredentials(line(`user:${secret}@`))).toBe(line(""));
    }),
    { seed: 1 },
  );
});

test("the build takes the host's proxy, and none of its settings that skip signatures", () => {
  const proxy = 'Acquire::http::Proxy "http://proxy.example.test:3142";';
  const others = [
    'Acquire::http "";',
    'Acquire::AllowInsecureRepositories "1";',
    'APT::Get::AllowUnauthenticated "1";',
  ];
  expect(transportSettings([...others, proxy].join("\n"))).toEqual([proxy]);
});
