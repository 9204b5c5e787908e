import { expect, test } from "vitest";
import { DEFAULT_HOME, homeAt } from "../../lib/home.ts";
import { carryOver, unitFiles } from "./unit-files.ts";

const unitsOf = (root: string, poolDirectory?: string) =>
  unitFiles({ home: homeAt(root), poolDirectory, environmentFile: `${root}/server.env`, node: "/n", programs: "/d" });

test("only the default home has the plain names", () => {
  const { tag } = homeAt("/srv/b");
  expect(Object.keys(unitsOf(DEFAULT_HOME))).toEqual(["berth.service", "berth-machines.service"]);
  expect(Object.keys(unitsOf("/srv/b"))).toEqual([`berth-${tag}.service`, `berth-${tag}-machines.service`]);
});

test("paths stay as they are, and both units wait for the pool's disk", () => {
  const units = Object.values(unitsOf("/srv/my 100%", "/mnt/pool"));
  expect(units).toHaveLength(2);
  for (const text of units) {
    expect(text).toContain('Environment="BERTH_HOME=/srv/my 100%%"\n');
    expect(text).toContain('RequiresMountsFor="/srv/my 100%%" "/d" "/mnt/pool"\n');
  }
});

test.each(["/a\nExecStart=/b", '/a"b', "/a\\b", "/$HOME", "/a "])("the path %j is refused", (root) => {
  expect(() => unitsOf(root)).toThrow("a systemd unit cannot name");
});

test("a proxy is remembered until it is set again, and nothing else is carried over", () => {
  const stored = carryOver("OWN=1\n", { HTTPS_PROXY: 'http://u:p$"@proxy.test', BERTH_API_KEY: "secret" });
  expect(stored).toBe('OWN=1\nHTTPS_PROXY="http://u:p\\$\\"@proxy.test"\n');
  expect(carryOver(stored, {})).toBe(stored);
  expect(carryOver(stored, { HTTPS_PROXY: "http://other.test" })).toBe('OWN=1\nHTTPS_PROXY="http://other.test"\n');
  expect(carryOver(stored, { HTTPS_PROXY: "" })).toBe("OWN=1\n");
});
