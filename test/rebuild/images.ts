// Images that differ a little from the base, and whose apt knows only a few packages that are made here.
import { hash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BASE_IMAGE, openImages } from "../../src/host/images/store.ts";
import { setReadOnly, snapshotSubvolume } from "../../src/host/storage/btrfs.ts";
import { run } from "../../src/lib/programs.ts";
import type { TestServer } from "../harness/index.ts";

/** `greeter` needs `words`. `slow` does not finish installing while /root/hold exists and is empty. */
const REPOSITORY = String.raw`
mkdir -p opt/repo && rm -rf etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/opt/repo ./' >etc/apt/sources.list
deb() {
  mkdir -p made/DEBIAN made/usr/bin made/etc
  printf 'Package: %s\nVersion: 1.0\nArchitecture: all\nMaintainer: nobody\nDescription: a test\n%b' $1 "$2" >made/DEBIAN/control
  printf '#!/bin/sh\necho %s\n' $1 >made/usr/bin/$1
  printf '#!/bin/sh\n%s\n' "$3" >made/DEBIAN/postinst
  echo default >made/etc/$1.conf && echo /etc/$1.conf >made/DEBIAN/conffiles
  chmod 755 made/usr/bin/$1 made/DEBIAN/postinst
  dpkg-deb -Znone --build made opt/repo/$1.deb >/dev/null
  { cat made/DEBIAN/control; echo Filename: ./$1.deb; echo Size: $(stat -c %s opt/repo/$1.deb); echo SHA256: $(sha256sum <opt/repo/$1.deb | cut -c-64); echo; } >>opt/repo/Packages
  rm -r made
}
deb words
deb greeter 'Depends: words\n' 'echo made >/etc/greeter.generated'
deb slow '' 'while [ -e /root/hold ] && ! grep -q . /root/hold; do sleep 0.1; done'
`;

/** `script` runs on the host, in the new image's root. Hashing its files would take seconds, so its digest is made up. */
export async function deriveImage({ home }: TestServer, name: string, script = ""): Promise<void> {
  const images = openImages(home.pool);
  if (await images.find(name)) return;
  const base = (await images.find(BASE_IMAGE))!;
  const digest = hash("sha256", name);
  await snapshotSubvolume(images.rootOf(base.digest), images.rootOf(digest));
  await run("sh", ["-ec", `umask 022\n${REPOSITORY}${script}`], { cwd: images.rootOf(digest) });
  await setReadOnly(images.rootOf(digest));
  const file = join(home.pool, "images/index.json");
  const index = JSON.parse(await readFile(file, "utf8"));
  await writeFile(file, JSON.stringify({ ...index, images: [{ ...base, name, digest }, ...index.images] }));
}
