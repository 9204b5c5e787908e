// Starts programs from a worker thread, with posix_spawn. Node's own spawn forks on the event loop, which holds up every
// request for milliseconds, and then makes the server fault its pages in again. A boot starts six programs.
import { closeSync, constants } from "node:fs";
import { Socket } from "node:net";
import { constants as os } from "node:os";
import { text } from "node:stream/consumers";
import { getSystemErrorMessage, promisify } from "node:util";
import koffi from "koffi";
import { type Ending, failureOf } from "../../lib/programs.ts";
import { bindAsync, bindSync, libc } from "./libc.ts";

const posixSpawn = promisify(
  libc.func("int posix_spawnp(void *pid, str file, void *actions, void *attributes, str *argv, str *envp)").async,
);
const initActions = libc.func("int posix_spawn_file_actions_init(void *actions)");
const addOpen = libc.func("int posix_spawn_file_actions_addopen(void *actions, int fd, str path, int flags, int mode)");
const addCopy = libc.func("int posix_spawn_file_actions_adddup2(void *actions, int from, int to)");
const addChdir = libc.func("int posix_spawn_file_actions_addchdir_np(void *actions, str path)");
const addCloseFrom = bindCloseFrom();
const freeActions = libc.func("int posix_spawn_file_actions_destroy(void *actions)");
const setFlags = libc.func("int posix_spawnattr_setflags(void *attributes, short flags)");
const setDefaultSignals = libc.func("int posix_spawnattr_setsigdefault(void *attributes, void *signals)");
const pipe2 = bindSync("int pipe2(void *fds, int flags)");
const syscall = bindSync("long syscall(long number, long first, long second)");
const reap = bindSync("int waitpid(int pid, void *status, int options)");
const waitFor = bindAsync("int waitpid(int pid, void *status, int options)");

const [SETSIGDEF, SETSIGMASK, SETSID] = [0x04, 0x08, 0x80];
const O_CLOEXEC = 0x80000;
const PIDFD_OPEN = 434;
/** More than glibc's attributes or file actions take. Attributes that are all zero are as its init leaves them. */
const OPAQUE_BYTES = 512;
const ALL_SIGNALS = new Uint8Array(128).fill(0xff);

/** The collector never moves it, so another thread may use it. */
const block = (bytes: number): Buffer => Buffer.from(new ArrayBuffer(bytes));

/** In glibc since 2.34. Without it, what is not marked close-on-exec is passed on, as Node's own spawn does. */
function bindCloseFrom(): ReturnType<typeof libc.func> | undefined {
  try {
    return libc.func("int posix_spawn_file_actions_addclosefrom_np(void *actions, int from)");
  } catch {
    return undefined;
  }
}

export interface Child {
  pid: number;
  /** This process's end of each pipe, by the child's descriptor. Read or destroy each. */
  pipes: (Socket | undefined)[];
  ended: Promise<Ending>;
  kill(): void;
}

function endingOf(status: number): Ending {
  const number = status & 0x7f;
  if (number === 0) return { code: (status >> 8) & 0xff, signal: null };
  return { code: null, signal: Object.entries(os.signals).find(([, each]) => each === number)?.[0] ?? String(number) };
}

/** Node reaps only its own children, so until this one is reaped here, its id is given to no other process. */
async function follow(pid: number): Promise<Pick<Child, "ended" | "kill">> {
  const status = block(4);
  let isReaped = false;
  function kill(): void {
    if (!isReaped) process.kill(pid, "SIGKILL");
  }
  let fd: number;
  try {
    fd = syscall("following a program", PIDFD_OPEN, pid, 0);
  } catch (error) {
    kill();
    await waitFor("waiting for a program", pid, status, 0);
    throw error;
  }
  const { promise: exited, resolve } = Promise.withResolvers<void>();
  const watch = koffi.node.poll(fd, { readable: true }, () => {
    watch.stop();
    // A handle is not closed from inside its own callback.
    setImmediate(resolve);
  });
  const ended = exited.then(() => {
    watch.close();
    closeSync(fd);
    isReaped = true;
    reap("reaping a program", pid, status, 0);
    return endingOf(status.readInt32LE());
  });
  return { ended, kill };
}

/** It gets a session of its own, `/` as its directory, PATH as its one variable, and `stdio` as its descriptors from 0 up. */
export async function start(
  program: string,
  args: readonly string[],
  stdio: readonly ("pipe" | "ignore" | number)[],
): Promise<Child> {
  if ([program, ...args].some((word) => word.includes("\0"))) throw new Error(`an argument of ${program} has a NUL`);
  const [actions, attributes, born] = [block(OPAQUE_BYTES), block(OPAQUE_BYTES), block(4)];
  using lent = new DisposableStack();
  using undo = new DisposableStack();
  initActions(actions);
  lent.defer(() => freeActions(actions));
  addChdir(actions, "/");
  setDefaultSignals(attributes, ALL_SIGNALS);
  setFlags(attributes, SETSIGDEF | SETSIGMASK | SETSID);

  const pipes = stdio.map((source, target) => {
    if (source === "ignore") return void addOpen(actions, target, "/dev/null", constants.O_RDWR, 0);
    if (source !== "pipe") {
      if (source < target) throw new Error(`descriptor ${source} would be overwritten before ${program} got it`);
      return void addCopy(actions, source, target);
    }
    const ends = new Int32Array(2);
    pipe2(`making a pipe for ${program}`, new Uint8Array(ends.buffer), O_CLOEXEC);
    const [theirs = -1, ours = -1] = target === 0 ? ends : ends.toReversed();
    addCopy(actions, lent.adopt(theirs, closeSync), target);
    const pipe = new Socket({ fd: ours, readable: target > 0, writable: target === 0 });
    // A program that exits without reading its input is judged by its exit code.
    return undo.adopt(
      pipe.on("error", () => pipe.destroy()),
      () => pipe.destroy(),
    );
  });

  // Such as those that this process inherited.
  addCloseFrom?.(actions, stdio.length);

  const [argv, variables] = [
    [program, ...args, null],
    [`PATH=${process.env.PATH}`, null],
  ];
  const errno: number = await posixSpawn(born, program, actions, attributes, argv, variables);
  if (errno !== 0) throw new Error(`cannot run ${program}: ${getSystemErrorMessage(-errno)}`);
  const pid = born.readInt32LE();
  const child = { pid, pipes, ...(await follow(pid)) };
  undo.move();
  return child;
}

/** Runs a program that has nothing to say to its end. A failure names it and quotes its stderr. */
export async function runQuiet(program: string, args: readonly string[], input: string): Promise<void> {
  const { pipes, ended } = await start(program, args, ["pipe", "ignore", "pipe"]);
  pipes[0]?.end(input);
  const [ending, said] = await Promise.all([ended, pipes[2] ? text(pipes[2]) : ""]);
  if (ending.code !== 0) throw failureOf([program, ...args], ending, said);
}
