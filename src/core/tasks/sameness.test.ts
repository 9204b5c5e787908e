import * as fc from "fast-check";
import { expect, test } from "vitest";
import { gistOf } from "./sameness.ts";

const run = fc.record({
  at: fc.date({ min: new Date("2001-09-10"), max: new Date("2099-01-01"), noInvalidDate: true }),
  pid: fc.integer({ min: 10, max: 4_000_000 }),
  random: fc.stringMatching(/^[A-Za-z0-9]{6,10}$/),
  ms: fc.integer({ min: 0, max: 900_000 }),
  port: fc.integer({ min: 32_768, max: 60_999 }),
  id: fc.uuid(),
  host: fc.constantFrom("dev", "dev-fork-1", "brisk-otter"),
});

function report({ at, pid, random, ms, port, id, host }: typeof run extends fc.Arbitrary<infer Run> ? Run : never) {
  const [iso, [weekday, day, month, year, clock]] = [at.toISOString(), at.toUTCString().split(/,? /)];
  const output = `${iso} ERROR request ${id} failed (pid ${pid}) at ${at.getTime()}
${weekday} ${month} ${String(Number(day)).padStart(2)} ${clock} UTC ${year}
${month} ${day} ${clock} ${host} nginx[${pid}]: bind failed
${at.toUTCString()}
npm error A complete log is in /root/.npm/_logs/${iso.replace(/[:.]/g, "_")}-debug-0.log
(node:${pid}) Warning; ==${pid}==ERROR: at 0x${(pid * 4096 + 2 ** 32).toString(16)}
bash: line 1: ${String(pid).padStart(5)} Segmentation fault /tmp/tmp.${random}/a.out
/tmp/pytest-of-root/pytest-${pid}/test_x0/conf.py:12: in /tmp/cc${random}.o, /tmp/build/${random}.${pid}.tmp
read tcp 127.0.0.1:${port}->127.0.0.1:5432: reset; root@${host}
1 failed in ${ms / 1000}s (${ms} ms)`;
  return gistOf(output, host);
}

test("times, pids, temporary paths and the like do not make a failure another one", async () => {
  await fc.assert(
    fc.asyncProperty(run, run, async (a, b) => {
      expect(report(a)).toBe(report(b));
    }),
    { seed: 1 },
  );
});

test.each([
  ["3 failed, 9 passed", "2 failed, 10 passed"],
  ["src/app.ts:12:5: error TS2304", "src/app.ts:48:5: error TS2304"],
  ["expected 10000, got 10001", "expected 10000, got 10002"],
  ["connect to 127.0.0.1:5432 refused", "connect to 127.0.0.1:6379 refused"],
  ["/tmp/work/test_a.py failed", "/tmp/work/test_b.py failed"],
  ["/srv/tmp/a: missing", "/srv/tmp/b: missing"],
  ["needs left-pad@1.2.3", "needs left-pad@1.2.4"],
])("%j is not the same failure as %j", (a, b) => expect(gistOf(a, "dev")).not.toBe(gistOf(b, "dev")));
