import { expect } from "vitest";
import { test } from "./fixtures.ts";

test("Tab completes commands, flags, choices and machines' names in Bash, zsh and fish", async ({ cli, berth }) => {
  await berth.machines.create({ name: "workbench" });
  const terminal = await cli.terminal();
  for (const [shell, setUp] of [
    ["bash --norc", "source <(berth completion bash)"],
    ["zsh -f", "autoload compinit; compinit -u -D; source <(berth completion zsh)"],
    ["fish -N", "berth completion fish | source"],
  ]) {
    await terminal.type(shell);
    await terminal.type(`${setUp}; clear; echo ready in ${shell} | tr a-z A-Z`);
    await terminal.shows(`READY IN ${shell.toUpperCase()}`);
    await terminal.press("berth rollb", "Tab");
    await terminal.shows("berth rollback");
    await terminal.press("wo", "Tab");
    await terminal.shows("berth rollback workbench");
    await terminal.press("C-u", "berth create --isol", "Tab");
    await terminal.shows("--isolation");
    await terminal.press("gv", "Tab");
    await terminal.shows("--isolation gvisor");
    await terminal.press("C-u");
  }

  const after = (...words) => cli.ok("__complete", "--", ...words);
  expect(await after("net", "al")).toBe("allow");
  expect(await after("exec", "--cwd", "/tmp", "")).toBe("workbench");
  expect(await after("exec", "workbench", "--", "-")).toBe("");
  expect(await after("create", "--image", "")).toBe("debian-13");
  expect(await cli.script("BERTH_URL=http://127.0.0.1:1 berth __complete -- rm ''")).toEqual({
    code: 0,
    stdout: "",
    stderr: "",
  });
});
