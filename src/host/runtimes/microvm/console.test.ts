import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createConsole } from "./console.ts";

const WARNING = "[ 1.0] WARNING: CPU: 0\r\n[ 1.0] RIP: 0010:harmless+0x1/0x2\r\n[ 1.0] ---[ end trace 0 ]---\r\n";
const OOPS = `[ 31.1] Oops: invalid opcode: 0000 [#1]\x1b[2J\r
[ 31.1] RIP: 0010:copy_process+0x0/0x25d0\r
[ 31.2] RIP: 0033:0x4b2a17\r
[ 31.2] ---[ end trace 0000000000000000 ]---\r
`;

test("a fault of the kernel is named however its report is cut up, and a warning is not one", async () => {
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 300 }), async (size) => {
      const printed = createConsole();
      const hear = (text: string) => {
        for (let at = 0; at < text.length; at += size) printed.hear(text.slice(at, at + size));
        return Promise.race([printed.oops, Promise.resolve("none")]);
      };
      expect(await hear(WARNING)).toBe("none");
      expect(await hear(OOPS)).toBe("Oops: invalid opcode: 0000 [#1][2J, in copy_process+0x0/0x25d0");
      expect(printed.whole()).toBe(WARNING + OOPS);
    }),
    { seed: 1 },
  );
});

test("a flood costs neither the first fault nor the last words", () => {
  const printed = createConsole();
  for (const text of [OOPS, ...Array(100).fill("x".repeat(50_000)), "\x07the end\n"]) printed.hear(text);
  expect(printed.whole().startsWith(OOPS)).toBe(true);
  expect(printed.whole().length).toBeLessThan(66_000);
  expect(printed.brief()).toMatch(/^x{1,2000}the end \| $/);
});
