import { expect, test } from "vitest";
import { missingPackages, parsePlan, requireHarmless } from "./packages.ts";

const lacking = (...absent: string[]) => missingPackages((need) => !absent.includes(need));

test("a package is installed only if one of its programs is missing", () => {
  expect(lacking()).toEqual([]);
  expect(lacking("mkfs.btrfs", "nft")).toEqual(["btrfs-progs", "nftables"]);
  expect(lacking("runc")).toEqual(["runc"]);
});

const ADDS =
  "Inst libnftnl11 (1.2.4-2 Debian:12.11/stable [amd64])\nConf libnftnl11 (1.2.4-2 Debian:12.11/stable [amd64])\n";

test("a plan that only adds is accepted", () => {
  const plan = parsePlan(`The following NEW packages will be installed:\n  libnftnl11\n${ADDS}`);
  expect(plan).toEqual({ install: ["libnftnl11"], upgrade: [], remove: [] });
  expect(() => requireHarmless(plan, ["nftables"])).not.toThrow();
});

test.for([
  { line: "Remv docker-ce [5:28.2.2-1~debian.12~bookworm]", harm: "remove docker-ce" },
  { line: "Inst perl-base [5.36.0-7] (5.36.0-7+deb12u2 Debian:12.11/stable [amd64]) []", harm: "upgrade perl-base" },
])("a plan that would $harm is left to the operator", ({ line, harm }) => {
  expect(() => requireHarmless(parsePlan(`${line}\n${ADDS}`), ["runc"])).toThrow(
    expect.objectContaining({
      message: expect.stringContaining(harm),
      hint: expect.stringContaining("apt-get install"),
    }),
  );
});
