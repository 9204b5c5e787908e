import * as fc from "fast-check";
import { expect, test } from "vitest";
import { withHostname } from "./hosts-file.ts";

test("a new name replaces the old one, and every other line stays", async () => {
  const lines = fc.array(fc.oneof(fc.string({ minLength: 1 }), fc.constant("127.0.0.1 localhost")), { minLength: 1 });
  const property = fc.property(lines, (own) => {
    const hosts = own.join("\n");
    const renamed = withHostname(withHostname(hosts, "old"), "new");
    expect(renamed).toBe(withHostname(hosts, "new"));
    expect(renamed).toContain(hosts);
    expect(renamed).toMatch(/\slocalhost\s[^]*^127\.0\.1\.1\tnew /m);
  });
  await fc.assert(property, { seed: 7 });
});
