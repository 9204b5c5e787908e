// Runs pytest once for a file of vitest's, and makes each Python test a test there, so that it is counted.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { syncTwin } from "../../scripts/python-sdk/sync-twin.ts";
import { ROOT } from "../harness/index.ts";
import { outcome } from "../setup/launcher.ts";

export const VENV = join(ROOT, ".venv");

/** With the SDK of this clone, and none of the caller's logins. */
export function python(args: string[], env: NodeJS.ProcessEnv = {}, program = join(VENV, "bin/python")) {
  if (!existsSync(program)) throw new Error("there is no Python to test with: run scripts/prepare-python");
  return outcome(program, args, { PYTHONPATH: join(ROOT, "sdk/python/src"), XDG_CONFIG_HOME: VENV, ...env });
}

/** The blocking twin of async test code, which was written once. */
function twinOf(path: string): string {
  return syncTwin(readFileSync(path, "utf8"));
}

/** Its name, and what it does to the folder's files before they are run. */
type Flavour = [name: string, read: (path: string) => string];

export const AS_WRITTEN: Flavour[] = [["python", (path) => readFileSync(path, "utf8")]];
export const BOTH_CLIENTS: Flavour[] = [
  ["async", (path) => readFileSync(path, "utf8")],
  ["sync", twinOf],
];

/** `PYTEST_ADDOPTS="-k NAME"` runs some of them, and the rest then fail. */
export function pytest(folder: string, flavours: Flavour[], env: () => NodeJS.ProcessEnv = () => ({})): void {
  const source = join(import.meta.dirname, folder);
  const files = readdirSync(source).filter((name) => name.endsWith(".py"));

  describe.each(flavours)("%s", (_, read) => {
    let reports: { id: string; when: string; outcome: string; text: string }[] = [];
    let ended: Awaited<ReturnType<typeof python>>;
    let directory: string;

    beforeAll(async () => {
      directory = mkdtempSync(join(tmpdir(), "berth-pytest-"));
      for (const name of files) writeFileSync(join(directory, name), read(join(source, name)));
      const outcomes = join(directory, "outcomes");
      writeFileSync(outcomes, "");
      const flags = ["-c", join(import.meta.dirname, "pytest.ini"), "--rootdir", directory, "--confcutdir", directory];
      ended = await python(["-m", "pytest", "-q", ...flags, "--basetemp", join(directory, "tmp"), directory], {
        ...env(),
        OUTCOMES: outcomes,
      });
      reports = readFileSync(outcomes, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    }, 600_000);
    afterAll(() => rmSync(directory, { recursive: true, force: true }));

    for (const file of files) {
      for (const [, name = ""] of readFileSync(join(source, file), "utf8").matchAll(/^(?:async )?def (test_\w+)/gm)) {
        test(name.slice(5).replaceAll("_", " "), () => {
          const own = reports.filter(({ id }) => id.split("[")[0] === `${file}::${name}`);
          const faults = own.filter((report) => report.outcome !== "passed");
          if (faults.length > 0)
            throw new Error(faults.map((each) => `${each.id} ${each.outcome}\n${each.text}`).join("\n"));
          expect(
            own.some(({ when }) => when === "call"),
            "pytest did not run it",
          ).toBe(true);
        });
      }
    }
    test("pytest ends well, and skips nothing", () => {
      expect(reports.filter((report) => report.outcome !== "passed").map(({ id }) => id)).toEqual([]);
      expect(ended.code, ended.stdout + ended.stderr).toBe(0);
    });
  });
}
