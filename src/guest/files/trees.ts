// Whole directories, as tar streams.
import { stat } from "node:fs/promises";
import { BerthError } from "../../contract/errors.ts";
import { bytesOf, type Channel } from "../../contract/guest/channel.ts";
import { BUSYBOX } from "../../contract/guest/layout.ts";
import { ignoring } from "../failures.ts";
import { ERRNO, systemError } from "../linux/libc.ts";
import { startTool } from "../tools.ts";
import { findUser, type User } from "../users.ts";
import { failureOf } from "./busybox.ts";
import { makeDirectories, removeIfEmpty } from "./entries.ts";
import { createTarEndFinder } from "./tar-end.ts";

export async function readTree(path: string, channel: Channel): Promise<void> {
  if (!(await stat(path)).isDirectory()) throw systemError(ERRNO.ENOTDIR, "open");
  await using tar = startTool([BUSYBOX, "tar", "-c", "-f", "-", "."], { cwd: path, user: findUser() });
  channel.onClose(() => void tar.kill());
  await channel.send("opened");
  for await (const piece of tar.stdout) await channel.write(piece);
  const failure = await failureOf(tar, `cannot pack ${JSON.stringify(path)}`);
  if (failure) throw failure;
}

export async function writeTree(path: string, user: User, channel: Channel): Promise<void> {
  await using undo = new AsyncDisposableStack();
  undo.adopt(await makeDirectories(path, user), removeIfEmpty);
  // As the user, who then owns each file; but able to fill a read-only directory, as root is.
  const unpacker = { ...user, overridesPermissions: true };
  await using tar = startTool([BUSYBOX, "tar", "-x", "-o", "-f", "-"], { cwd: path, user: unpacker });
  const end = createTarEndFinder();
  for await (const piece of bytesOf(channel)) {
    end.feed(piece);
    const taken = await tar.stdin.write(piece).then(() => true, ignoring(["EPIPE"]));
    // After the end mark comes padding, which tar need not read.
    if (!taken && !end.found()) break;
  }
  tar.stdin.close();

  const what = `cannot unpack into ${JSON.stringify(path)}`;
  const failure = await failureOf(tar, what, "invalid_archive");
  if (failure && failure.code !== "invalid_archive") throw failure;
  if (end.found() && (!failure || end.isEmpty())) return void undo.move();
  throw new BerthError("invalid_archive", failure?.message ?? `${what}: the archive was cut short`, {
    hint: "Send a whole, uncompressed tar archive. What came before the fault may have been unpacked.",
  });
}
