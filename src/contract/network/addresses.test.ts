import { expect, test } from "vitest";
import {
  forbiddenKind,
  GATEWAY_ADDRESS,
  MACHINE_ADDRESS,
  parseRange,
  reachesListener,
  SHARED_STAND_IN,
} from "./addresses.ts";

const none = { allowPrivate: [], hostAddresses: ["93.184.0.1"], viaPreset: false };

test.each([
  ["93.184.0.2", undefined],
  ["2606:2800::1", undefined],
  ["64:ff9b::5db8:2", undefined],
  ["93.184.0.1", "host's own"],
  ["::ffff:93.184.0.1", "host's own"],
  ["127.9.9.9", "loopback"],
  ["::1", "loopback"],
  ["::ffff:7f00:1", "loopback"],
  ["64:ff9b::a00:1", "private"],
  ["172.31.0.1", "private"],
  ["100.64.0.1", "private"],
  ["fd12::1", "private"],
  ["169.254.1.1", "link-local"],
  ["fe80::1%eth0", "link-local"],
  ["169.254.169.254", "metadata"],
  ["::ffff:169.254.169.254", "metadata"],
  ["168.63.129.16", "metadata"],
  ["fd00:ec2::254", "metadata"],
  ...["0.0.0.0", "::", "::7f00:1", "2002:7f00:1::", "64:ff9b:1::1", "224.0.0.1", "255.255.255.255", "0177.0.0.1"].map(
    (each) => [each, "reserved"],
  ),
  ...[GATEWAY_ADDRESS, MACHINE_ADDRESS, SHARED_STAND_IN].map((each) => [each, "reserved"]),
])("%s is forbidden as: %s", (address, kind) => {
  expect(forbiddenKind(address!, none)).toBe(kind);
});

test("the operator's ranges open those ranges and no others", () => {
  const rules = { ...none, allowPrivate: [parseRange("10.1.0.0/16")!] };
  const kinds = ["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "fd12::1"].map((each) => forbiddenKind(each, rules));
  expect(kinds).toEqual([undefined, undefined, "private", "private"]);
});

test("a preset may lead to a private mirror, and never to metadata", () => {
  const kinds = ["10.1.2.3", "169.254.169.254", "169.254.1.1"].map((each) =>
    forbiddenKind(each, { ...none, viaPreset: true }),
  );
  expect(kinds).toEqual([undefined, "metadata", "link-local"]);
});

test.each([
  ["127.0.0.1", "127.0.0.1", 7420, true],
  ["127.0.0.1", "::ffff:127.0.0.1", 7420, true],
  ["127.0.0.1", "0.0.0.0", 7420, true],
  ["127.0.0.1", "127.0.0.2", 7420, false],
  ["127.0.0.1", "127.0.0.1", 7421, false],
  ["0.0.0.0", "127.0.0.2", 7420, true],
  ["::", "93.184.0.1", 7420, true],
  ["localhost", "::1", 7420, true],
  ["0.0.0.0", "10.1.2.3", 7420, false],
])("a server on %s:7420 is reached at %s:%i: %s", (bound, host, port, reached) => {
  expect(reachesListener({ host, port }, [{ host: bound, port: 7420 }], none.hostAddresses)).toBe(reached);
});
