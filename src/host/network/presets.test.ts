import { pino } from "pino";
import { expect, test } from "vitest";
import { compilePolicy, decide } from "../../contract/network/decide.ts";
import { closedPolicy, type Policy } from "../../contract/network/policy.ts";
import { createPresets } from "./presets.ts";

test("a preset whose client the host lacks is refused, and in an older policy it fails closed", async () => {
  const host = createPresets({ env: { PATH: "/nonexistent" }, log: pino({ level: "silent" }) });
  await expect(host.expand("@npm")).rejects.toMatchObject({ code: "unsupported" });

  async function reaches(rules: Partial<Policy>, name: string): Promise<boolean> {
    const { policy, presets } = await host.resolve({ ...closedPolicy("dev"), mode: "allowlist", ...rules });
    return decide(compilePolicy(policy, presets), { host: name, port: 443 }).allowed;
  }
  expect(await reaches({ allow: ["@npm", "a.test"] }, "a.test")).toBe(true);
  expect(await reaches({ allow: ["@npm", "a.test"] }, "b.test")).toBe(false);
  expect(await reaches({ mode: "open" }, "b.test")).toBe(true);
  expect(await reaches({ mode: "open", deny: ["@npm"] }, "b.test")).toBe(false);
});
