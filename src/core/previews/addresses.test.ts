import * as fc from "fast-check";
import { expect, test } from "vitest";
import { looksLikePreview, newSecret, originOf, type PreviewSettings, parseHost } from "./addresses.ts";

const plain: PreviewSettings = { listen: { port: 7420 }, previewWait: 60 };
const machineId = "m-0h3k9x2m7q4w8r5t";

test("every address fits one DNS label, is kept from the API, and reads back as itself", async () => {
  const settings = fc.constantFrom<PreviewSettings>(
    plain,
    { ...plain, listen: { port: 443 }, tlsCert: "cert.pem" },
    { ...plain, previewListen: { port: 80 }, previewDomain: "a.example.test" },
    { ...plain, previewScheme: "https" },
    { ...plain, previewScheme: "https", previewPort: 8443 },
  );
  await fc.assert(
    fc.property(settings, fc.integer({ min: 1, max: 65_535 }), fc.boolean(), (site, port, shared) => {
      const name = { machineId, port, shareSecret: shared ? newSecret() : undefined };
      const { host, origin } = new URL(originOf(site, name));
      expect(host.indexOf(".")).toBeLessThanOrEqual(63);
      expect(looksLikePreview(host)).toBe(true);
      expect(parseHost(site, host.toUpperCase())).toEqual({ ...name, origin });
    }),
    { seed: 1 },
  );
});

test.each([
  `0-${machineId}.localhost`,
  `65536-${machineId}.localhost`,
  `80-${machineId}.localhost:99999`,
  `80-${machineId}.a.localhost`,
  `80-${machineId}-short.localhost`,
  "80-m-dev.localhost",
])("%s names no preview, and does not reach the API either", (host) =>
  expect([parseHost(plain, host), looksLikePreview(host)]).toEqual([undefined, true]),
);
