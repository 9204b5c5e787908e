import { existsSync, readdirSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { runQuiet, start } from "./spawn.ts";

async function outputOf(program: string, ...args: string[]) {
  const { pipes, ended } = await start(program, args, ["ignore", "pipe", "ignore"]);
  return { output: await text(pipes[1] as NodeJS.ReadableStream), ...(await ended) };
}

test("a program gets its words as they are, and nothing else of this process's", async () => {
  expect(await outputOf("printf", "%s|", "a b", "", "$HOME", "é")).toEqual({
    output: "a b||$HOME|é|",
    code: 0,
    signal: null,
  });
  expect((await outputOf("env")).output).toBe(`PATH=${process.env.PATH}\n`);
  expect((await outputOf("ls", "/proc/self/fd")).output).toBe("0\n1\n2\n3\n");
  // Node ignores SIGPIPE. The two above 31 are the C library's own.
  expect((await outputOf("grep", "^Sig[BI]", "/proc/self/status")).output).toMatch(
    /^SigBlk:\t0+\nSigIgn:\t0+(18)?0{7}\n$/,
  );
});

test("a failure says how it ended", async () => {
  await expect(runQuiet("sh", [], "echo sorry >&2; exit 3")).rejects.toThrow("sh failed (exit 3): sorry");
  await expect(runQuiet("no-such-program", [], "")).rejects.toThrow("cannot run no-such-program: no such file");
  await expect(runQuiet("true", ["a\0b"], "")).rejects.toThrow("has a NUL");
  const child = await start("sleep", ["600"], ["ignore", "ignore", "ignore"]);
  child.kill();
  expect(await child.ended).toEqual({ code: null, signal: "SIGKILL" });
  expect(existsSync(`/proc/${child.pid}`)).toBe(false);
  child.kill();
});

test("many at once leave no descriptor, even if they do not read their input or cannot start", async () => {
  const open = () => readdirSync("/proc/self/fd").length;
  await runQuiet("true", [], "");
  const before = open();
  const runs = Array.from({ length: 60 }, (_, n) => runQuiet(n % 3 ? "true" : "absent", [], "x".repeat(100_000)));
  expect((await Promise.allSettled(runs)).filter(({ status }) => status === "fulfilled")).toHaveLength(40);
  await expect.poll(open, { timeout: 30_000 }).toBeLessThanOrEqual(before);
});
