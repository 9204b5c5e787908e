// Programs that the agent runs for its own ends.
import { closeSync } from "node:fs";
import { Descriptor, pipe } from "./linux/descriptor.ts";
import { endTree } from "./process-trees.ts";
import { DEFAULT_PATH, startProgram } from "./programs.ts";
import { findUser, type User } from "./users.ts";

const MAX_TEXT_BYTES = 2048;
let started = 0;

export interface Tool extends AsyncDisposable {
  stdin: Descriptor;
  stdout: Descriptor;
  /** Its exit code (null after a signal), and the start of its stderr. */
  finished: Promise<{ code: number | null; errors: string }>;
  kill(): Promise<void>;
}

async function textOf(descriptor: Descriptor): Promise<string> {
  let text = "";
  try {
    for await (const piece of descriptor) if (text.length < MAX_TEXT_BYTES) text += piece.toString();
  } catch (error) {
    // Closed because the tool was let go of.
    if (descriptor.fd >= 0) throw error;
  }
  return text.slice(0, MAX_TEXT_BYTES);
}

export function startTool(
  argv: [string, ...string[]],
  options: { cwd: string; user: User; env?: Record<string, string> },
): Tool {
  using theirs = new DisposableStack();
  using ours = new DisposableStack();
  const connect = (toChild: boolean) => {
    const { reader, writer } = pipe();
    return [
      theirs.adopt(toChild ? reader : writer, closeSync),
      ours.use(new Descriptor(toChild ? writer : reader)),
    ] as const;
  };
  const [[in0, stdin], [out1, stdout], [out2, stderr]] = [connect(true), connect(false), connect(false)];
  const tree = `tool-${process.pid}-${++started}`;
  const kill = () => endTree(tree);
  ours.defer(() => void kill());
  const child = startProgram(tree, { ...options, name: argv[0], argv, env: { PATH: DEFAULT_PATH, ...options.env } }, [
    in0,
    out1,
    out2,
  ]);
  const held = ours.move();
  return {
    stdin,
    stdout,
    finished: Promise.all([child.exited, textOf(stderr)]).then(([{ code }, errors]) => ({ code, errors })),
    kill,
    async [Symbol.asyncDispose]() {
      await kill();
      held.dispose();
    },
  };
}

/** The start of a program's stdout. It is killed after `timeoutMs`. */
export async function outputOf(argv: [string, ...string[]], timeoutMs: number): Promise<string> {
  await using tool = startTool(argv, { cwd: "/", user: findUser() });
  const timer = setTimeout(() => void tool.kill(), Math.max(0, timeoutMs));
  return await textOf(tool.stdout).finally(() => clearTimeout(timer));
}
